package p2p

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	p2pcrypto "github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/multiformats/go-multiaddr"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// learntAddresses bounds how many addresses of one peer are taken from each source but the configuration.
const learntAddresses = 16

var (
	loopback4 = netip.MustParsePrefix("127.0.0.0/8")
	loopback6 = netip.MustParsePrefix("::1/128")
)

// peerID is libp2p's name for a key. Neither step can fail on 32 bytes.
func peerID(key crypto.PublicKey) peer.ID {
	public, _ := p2pcrypto.UnmarshalEd25519PublicKey(key[:])
	id, _ := peer.IDFromPublicKey(public)
	return id
}

// publicKey undoes peerID. It reports false for an id made from another kind of key.
func publicKey(id peer.ID) (crypto.PublicKey, bool) {
	public, err := id.ExtractPublicKey()
	if err != nil || public.Type() != p2pcrypto.Ed25519 {
		return crypto.PublicKey{}, false
	}
	raw, err := public.Raw()
	if err != nil {
		return crypto.PublicKey{}, false
	}
	return crypto.PublicKey(raw), true
}

// multiaddrs leaves DNS names unresolved, and skips what is no address at all.
func multiaddrs(addresses []endpoint.Address) []multiaddr.Multiaddr {
	var converted []multiaddr.Multiaddr
	for _, address := range addresses {
		kind := "/dns/"
		if ip, _ := netip.ParseAddr(address.Host); ip.Is4() {
			kind = "/ip4/"
		} else if ip.Is6() {
			kind = "/ip6/"
		}
		if m, err := multiaddr.NewMultiaddr(kind + address.Host + "/tcp/" + strconv.Itoa(int(address.Port))); err == nil {
			converted = append(converted, m)
		}
	}
	return converted
}

func tcpAddress(address net.Addr) endpoint.Address {
	tcp := address.(*net.TCPAddr)
	return endpoint.Address{Host: tcp.IP.String(), Port: uint16(tcp.Port)}
}

func appendNew(addresses []endpoint.Address, address endpoint.Address) []endpoint.Address {
	if slices.Contains(addresses, address) {
		return addresses
	}
	return append(addresses, address)
}

// addressBook decides which addresses libp2p dials and the DHT hands out: the
// configured ones, and with discovery those that were learnt.
type addressBook struct {
	peerstore.Peerstore
	net *Network
}

func (b addressBook) Addrs(id peer.ID) []multiaddr.Multiaddr {
	r := b.net.remote(id)
	if r == nil {
		return b.learnt(id)
	}
	r.mu.Lock()
	configured, remembered := r.configured, r.remembered
	r.mu.Unlock()
	if b.net.config.NoDiscovery {
		return multiaddrs(configured)
	}
	return multiaddr.Unique(slices.Concat(multiaddrs(configured), remembered, b.learnt(id)))
}

func (b addressBook) PeerInfo(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: b.Addrs(id)}
}

// learnt is what the peer and the DHT have said, which libp2p forgets within minutes.
func (b addressBook) learnt(id peer.ID) []multiaddr.Multiaddr {
	return firstFew(b.Peerstore.Addrs(id))
}

func firstFew(addresses []multiaddr.Multiaddr) []multiaddr.Multiaddr {
	return addresses[:min(len(addresses), learntAddresses)]
}

func (r *remote) remember(addresses []multiaddr.Multiaddr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(addresses) > 0 {
		r.remembered = firstFew(addresses)
	}
}
