package procnet

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/internal/netfault"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Links is a set of proxies that fail together. A network that is not Proxied has none.
type Links []*netfault.Proxy

func (n *Network) proxy(members []chain.Founder) error {
	n.links = make([]Links, len(members))
	for i, node := range n.Nodes {
		n.links[i] = make(Links, len(members))
		for j, member := range members {
			if i == j {
				continue
			}
			proxy, err := netfault.Listen(member.Addresses[0].String())
			if err != nil {
				return err
			}
			n.links[i][j] = proxy
			address, err := endpoint.ParseAddress(proxy.Addr())
			if err != nil {
				return err
			}
			node.Config.P2P.Peers = append(node.Config.P2P.Peers, endpoint.Peer{Key: member.NodeKey, Addresses: []endpoint.Address{address}})
		}
		if err := node.WriteConfig(); err != nil {
			return err
		}
	}
	return nil
}

func (n *Network) linksWhere(wanted func(i, j int) bool) (links Links) {
	for i, row := range n.links {
		for j, proxy := range row {
			if proxy != nil && wanted(i, j) {
				links = append(links, proxy)
			}
		}
	}
	return links
}

// Links returns every link.
func (n *Network) Links() Links { return n.linksWhere(func(int, int) bool { return true }) }

// Between returns the link between nodes a and b, whichever dials.
func (n *Network) Between(a, b int) Links {
	return n.linksWhere(func(i, j int) bool { return i == a && j == b || i == b && j == a })
}

// Around returns the links between the nodes of group and all the others.
func (n *Network) Around(group ...int) Links {
	return n.linksWhere(func(i, j int) bool { return slices.Contains(group, i) != slices.Contains(group, j) })
}

// SetDelay holds every byte for d in each direction.
func (l Links) SetDelay(d time.Duration) { l.each(func(p *netfault.Proxy) { p.SetDelay(d) }) }

// Cut closes the connections, and refuses new ones until Heal.
func (l Links) Cut() { l.each((*netfault.Proxy).Cut) }

// Silence lets nothing through until Heal, and closes nothing.
func (l Links) Silence() { l.each((*netfault.Proxy).Silence) }

// Heal undoes Cut and Silence.
func (l Links) Heal() { l.each((*netfault.Proxy).Heal) }

func (l Links) each(do func(*netfault.Proxy)) {
	for _, proxy := range l {
		do(proxy)
	}
}
