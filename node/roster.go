package node

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// farewellTimeouts is how long a removed member stays connected, to get the block
// that removed it and to serve its last ones.
const farewellTimeouts = 15

// roster keeps the network's peers and topics in step with the charter.
type roster struct {
	charter   *chain.Charter
	leavers   []leaver
	following bool
}

type leaver struct {
	member chain.Member
	until  time.Time
}

func (n *Node) updateRoster(status *replica.Status) {
	r, now := &n.roster, time.Now()
	if r.following == status.Voting {
		r.following = !status.Voting
		n.network.Subscribe(p2p.Blocks, r.following)
	}
	charter, leavers := n.store.Charter(), len(r.leavers)
	r.leavers = slices.DeleteFunc(r.leavers, func(l leaver) bool { return now.After(l.until) })
	if charter.Epoch == r.charter.Epoch && len(r.leavers) == leavers {
		return
	}
	for _, m := range r.charter.Members {
		if charter.MemberAt(m.NodeKey) == nil {
			r.leavers = append(r.leavers, leaver{m, now.Add(farewellTimeouts * n.home.Config.Consensus.Timeout)})
		}
	}
	n.network.SetPeers(n.peers(), n.home.Config.P2P.Allowed)
}

// peers lists the configured peers, and the members. A member's addresses are the
// configured ones, or else those set by governance, or else those in genesis.
func (n *Node) peers() []endpoint.Peer {
	view := n.store.View()
	defer view.Release()
	n.roster.charter = view.Charter()
	members := slices.Clone(n.roster.charter.Members)
	for _, l := range n.roster.leavers {
		members = append(members, l.member)
	}

	configured := n.home.Config.P2P.Peers
	peers := slices.Clone(configured)
	for _, m := range members {
		if slices.ContainsFunc(configured, func(p endpoint.Peer) bool { return p.Key == m.NodeKey && len(p.Addresses) > 0 }) {
			continue
		}
		addresses := gov.Addresses(view.Reader(chain.GovernanceSpace), m.NodeKey)
		for _, founder := range n.home.Genesis.Members {
			if founder.NodeKey == m.NodeKey && len(addresses) == 0 {
				addresses = founder.Addresses
			}
		}
		peers = append(peers, endpoint.Peer{Key: m.NodeKey, Addresses: addresses})
	}
	return peers
}

// measureLinks tells the replica the median round trip to the other validators.
func (n *Node) measureLinks() {
	n.repeat(n.home.Config.Consensus.Timeout/2, func() {
		links := n.network.Peers()
		n.post(func(consensus.Now) {
			var trips []time.Duration
			for _, link := range links {
				if _, seated := n.replica.Committee().SeatOf(link.Key); seated && link.RoundTrip > 0 {
					trips = append(trips, link.RoundTrip)
				}
			}
			if slices.Sort(trips); len(trips) > 0 {
				n.replica.SetRoundTrip(trips[len(trips)/2])
			}
		})
	})
}
