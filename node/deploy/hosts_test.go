package deploy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHostsFileIsReadAsTyped(t *testing.T) {
	want := []Host{
		{Name: "ledger1"},
		{User: "root", Name: "ledger2.example.org", Port: 2222},
		{Name: "2001:db8::3"},
		{User: "ops", Name: "2001:db8::4", Port: 22, Peer: "[2001:db8::5]:9000"},
		{Name: "203.0.113.5", Peer: "10.0.0.5"},
	}
	for _, text := range []string{
		"ledger1\nroot@ledger2.example.org:2222\n2001:db8::3\nops@[2001:db8::4]:22 peer=[2001:db8::5]:9000\n203.0.113.5 peer=10.0.0.5",
		"# ours\nHost;Peer\n\n \"ledger1\";\nssh://root@ledger2.example.org:2222 # old\n;;\n[2001:db8::3]\nops@[2001:db8::4]:22\tPEER=[2001:db8::5]:9000\n203.0.113.5,peer=10.0.0.5,\n",
	} {
		hosts, err := parseHosts(text)
		require.NoError(t, err)
		require.Equal(t, want, hosts)
	}
}

func TestABadHostsFileIsRefusedByLine(t *testing.T) {
	for text, says := range map[string]string{
		"# none\n":              "there is no host",
		"Our test machines\na":  `line 1: unexpected "test"`,
		"a\n\nb,c":              `line 3: unexpected "c"`,
		"a\nb\nops@A":           "line 3: A is on line 1 too",
		"a:ssh":                 `line 1: "ssh" is not a port`,
		"a:65536":               "not a port",
		"-v":                    `line 1: "-v" is not a host`,
		"-v@a":                  "not a user's name",
		"a$b":                   "is not a host",
		"a peer=":               "unexpected",
		"a peer=b peer=c":       "unexpected",
		"a peer=http://b:7100/": "line 1: peer:",
	} {
		_, err := parseHosts(text)
		require.ErrorContains(t, err, says, text)
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("ops@[2001:db8::4]:22 peer=b:9000 # one\nb")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _ := parseHosts(text)
		for _, host := range hosts {
			require.False(t, strings.HasPrefix(host.String(), "-"))
			again, err := parseHost([]string{host.String()})
			require.NoError(t, err)
			host.Peer = ""
			require.Equal(t, host, again)
		}
	})
}
