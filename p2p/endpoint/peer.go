package endpoint

import (
	"fmt"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
)

// Peer is a node and where to find it. Its text is KEY@host:port, with more
// addresses after commas, or the bare KEY of a node that has to be looked up.
type Peer struct {
	Key       crypto.PublicKey
	Addresses []Address
}

// ParsePeer reads the text form of a Peer.
func ParsePeer(text string) (Peer, error) {
	var peer Peer
	key, addresses, located := strings.Cut(text, "@")
	if err := peer.Key.UnmarshalText([]byte(strings.TrimSpace(key))); err != nil {
		return Peer{}, fmt.Errorf("peer %.300q: want KEY@host:port or KEY, where KEY is the node's public key: %w", text, err)
	}
	if !located {
		return peer, nil
	}
	for field := range strings.SplitSeq(addresses, ",") {
		address, err := ParseAddress(field)
		if err != nil {
			return Peer{}, fmt.Errorf("peer %s: %w", peer.Key, err)
		}
		if address.Port == 0 {
			return Peer{}, fmt.Errorf("peer %s: address %q: port 0 cannot be dialled", peer.Key, address)
		}
		peer.Addresses = append(peer.Addresses, address)
	}
	return peer, nil
}

func (p Peer) String() string {
	var text strings.Builder
	text.WriteString(p.Key.String())
	separator := "@"
	for _, address := range p.Addresses {
		text.WriteString(separator + address.String())
		separator = ","
	}
	return text.String()
}

// MarshalText implements encoding.TextMarshaler.
func (p Peer) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Peer) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePeer(string(text))
	return err
}
