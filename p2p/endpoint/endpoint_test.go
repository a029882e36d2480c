package endpoint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var key = strings.Repeat("ab", 32)

func TestAddressesAsTyped(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1:7100":           "192.0.2.1:7100",
		"192.0.2.1:07100":          "192.0.2.1:7100",
		"[2001:DB8:0::1]:7100":     "[2001:db8::1]:7100",
		"[::ffff:192.0.2.1]:1":     "192.0.2.1:1",
		"Node-1.Example.ORG:65535": "node-1.example.org:65535",
		"net_node0_1:7100":         "net_node0_1:7100",
		"example.org.:7100":        "example.org.:7100",
		"0.0.0.0:0":                "0.0.0.0:0",
	} {
		address, err := ParseAddress(" " + text + "\r\n")
		require.NoError(t, err)
		require.Equal(t, want, address.String())
	}
}

func TestBadPeersNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                          "want KEY@host:port",
		"example.org:7100":          "want KEY@host:port",
		key + "@":                   "want host:port",
		key + "@example.org":        "want host:port",
		key + "@2001:db8::1:7100":   "want host:port",
		key + "@tcp://example.org":  "want host:port",
		key + "@example.org:70000":  "the port must be",
		key + "@example.org:0":      "cannot be dialled",
		key + "@:7100":              "the host is missing",
		key + "@192.0.2.256:7100":   "neither an IP address",
		key + "@a..b:7100":          "neither an IP address",
		key + "@a b:7100":           "neither an IP address",
		key + "@[fe80::1%eth0]:710": "zone",
	} {
		_, err := ParsePeer(text)
		require.ErrorContains(t, err, cause, text)
	}
}

func FuzzPeer(f *testing.F) {
	f.Add(key)
	f.Add(" 0x" + strings.ToUpper(key) + " @ Example.org:1, [::1]:2")
	f.Fuzz(func(t *testing.T, text string) {
		var peer, again Peer
		if peer.UnmarshalText([]byte(text)) != nil {
			return
		}
		clean, err := peer.MarshalText()
		require.NoError(t, err)
		require.NoError(t, again.UnmarshalText(clean))
		require.Equal(t, peer, again)
	})
}
