package p2p

import (
	"context"
	"fmt"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
)

const (
	lookupTimeout   = 3 * time.Second
	emptyTablePause = 250 * time.Millisecond
)

// startDHT joins a Kademlia DHT that holds addresses and nothing else. Its
// table fills from the links, so it needs no bootstrap list and no refreshes.
func (n *Network) startDHT() (err error) {
	if n.config.NoDiscovery {
		return nil
	}
	n.dht, err = dht.New(n.host,
		// The default mode serves only on public addresses.
		dht.Mode(dht.ModeServer),
		dht.ProtocolPrefix(protocolPrefix),
		dht.DisableValues(),
		dht.DisableProviders(),
		dht.DisableAutoRefresh(),
	)
	if err != nil {
		return fmt.Errorf("starting the DHT: %w", err)
	}
	n.services = append(n.services, n.dht)
	return nil
}

// lookUp asks the other peers where r is. Whether or not the lookup's own dial
// succeeds, the answers land in the address book for the next one.
func (r *remote) lookUp(ctx context.Context) {
	for r.net.dht.RoutingTable().Size() == 0 {
		if !sleep(ctx, emptyTablePause) {
			return
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, _ = r.net.dht.FindPeer(ctx, r.id)
}

func (n *Network) startMDNS() error {
	if !n.config.MDNS {
		return nil
	}
	// A service name has at most 15 characters.
	service := mdns.NewMdnsService(n.host, fmt.Sprintf("_tagma-%x._udp", n.config.Chain[:4]), neighbours{n})
	n.services = append(n.services, service)
	if err := service.Start(); err != nil {
		return fmt.Errorf("starting mDNS: %w", err)
	}
	return nil
}

// neighbours takes what mDNS finds.
type neighbours struct{ net *Network }

func (h neighbours) HandlePeerFound(found peer.AddrInfo) {
	if r := h.net.remote(found.ID); r != nil {
		r.remember(found.Addrs)
	}
}
