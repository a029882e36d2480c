package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/p2p"
)

const unreachableCure = "start its node, and let TCP through to its address; if it has moved, put the new address in p2p.peers, or run `tagma gov propose set-addresses`"

// linkCures has what to do about each reason that the network gives for a missing link.
var linkCures = []struct {
	reason error
	check  Check
	cure   string
}{
	{p2p.ErrOtherGenesis, Genesis, "compare the genesis hash in `tagma status` on both nodes; give the wrong one the network's genesis.json, and move its data folder away"},
	{p2p.ErrOtherVersion, Unreachable, "compare `tagma version` on both nodes, and upgrade the older"},
	{p2p.ErrRefused, Unreachable, "have this node added as a member, or its node key put in that peer's p2p.allowed; a peer that is catching up may not know of it yet"},
	{p2p.ErrWrongKey, Unreachable, "correct its address in p2p.peers, or give that node the node key that the member list has"},
	{p2p.ErrNoAddress, Unreachable, "add KEY@host:port to p2p.peers, or run `tagma gov propose set-addresses`"},
}

func (f *Findings) links(links []client.Link) {
	var heights []uint64
	for i := range links {
		if links[i].Heard {
			heights = append(heights, uint64(links[i].Height))
		}
	}
	slices.Sort(heights)
	for i := range links {
		switch link := &links[i]; {
		case !link.Connected:
			f.missingLink(link)
		case !link.Heard:
		case link.Power > 0 && !link.Voting:
			f.add(Fault, NotVoting, "run `tagma doctor` on its host for the reason; one that lost its data votes again by itself, once a quorum commits its REJOIN",
				"validator %s is connected, but not voting", link.Name)
		case uint64(link.Height)+laggingBlocks < heights[len(heights)/2]:
			f.add(Warning, Behind, "wait if it has just started; otherwise run `tagma doctor` on its host",
				"%s is at height %d, and other peers are at %d", nameOf(link), link.Height, heights[len(heights)/2])
		}
	}
}

func (f *Findings) missingLink(link *client.Link) {
	check, cure := Unreachable, unreachableCure
	for _, known := range linkCures {
		if strings.Contains(link.LastError, known.reason.Error()) {
			check, cure = known.check, known.cure
		}
	}
	who := nameOf(link)
	if link.Address != "" {
		who += " at " + link.Address
	}
	f.add(faultIf(link.Power > 0 || check == Genesis), check, cure, "no link to %s: %s", who, cmp.Or(link.LastError, "the first attempt has not ended"))
}

func nameOf(link *client.Link) string { return cmp.Or(link.Name, "peer "+link.Key.String()) }
