package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func TestANodeBehindSlowLinksKeepsUpAnswersAndExits(t *testing.T) {
	n := start(t, procnet.Options{Proxied: true})
	traffic := n.load(3, 20)
	n.Around(3).SetDelay(quickTimeout)
	n.goesOn(traffic, 1000)
	height := n.pay(0).Height
	n.await(3, func(s *client.Status) bool { return s.Height >= height })
	require.NoError(t, n.Nodes[3].Stop())

	n.Links().SetDelay(0)
	require.NoError(t, n.Start(n.ctx))
	n.holds(3, traffic.stop(t))
}

func TestANodeFrozenUnderLoadCatchesUpAnswersAndExits(t *testing.T) {
	n := start(t, procnet.Options{})
	traffic := n.load(3, 50)
	n.Nodes[3].Freeze()
	n.goesOn(traffic, 3000)
	n.Nodes[3].Thaw()
	n.pay(3)

	n.Nodes[3].Freeze()
	n.goesOn(traffic, 1000)
	require.NoError(t, n.Nodes[3].Stop(), "with all that it missed still waiting in its sockets")
	require.NoError(t, n.Start(n.ctx))
	n.holds(3, traffic.stop(t))
	n.votesAgain(3)
}

func TestANodeThatRestartsBehindSilentLinksVotesAgain(t *testing.T) {
	n := start(t, procnet.Options{Proxied: true})
	for range 2 {
		n.Around(3).Silence()
		n.Nodes[3].Kill()
		n.restart()
		n.pay(1)
		n.Links().Heal()
		n.votesAgain(3)
	}
}

// newcomer writes the home of a node that no other knows of, and returns it with its member.
func (n *network) newcomer(name string) (node *procnet.Node, memberFile string) {
	port, err := procnet.FreePorts(2)
	require.NoError(n.t, err)
	address, err := endpoint.ParseAddress(procnet.Loopback(port))
	require.NoError(n.t, err)
	node = new(*n.Nodes[0])
	node.Process, node.Name, node.Home = nil, name, filepath.Join(n.t.TempDir(), name)
	n.run("init", "--home", node.Home, "--name", name, "--address", address.String(), "--genesis", n.Genesis())
	node.Config = home.ConfigFor([]endpoint.Address{address})
	node.Config.Consensus.Timeout = quickTimeout
	require.NoError(n.t, node.WriteConfig())
	node.Client, err = client.New(node.Config.RPC.Listen.String(), client.Options{})
	require.NoError(n.t, err)
	n.Nodes = append(n.Nodes, node)
	require.NoError(n.t, node.Start())
	return node, filepath.Join(node.Home, home.MemberFile)
}

// follows shows that a node gets blocks by gossip, and its clients' transactions into them.
func (n *network) follows(node int) {
	n.t.Helper()
	for n.metrics(node)[`tagma_p2p_gossip_verdicts_total{channel="blocks",verdict="accept"}`] == 0 {
		n.pay(1)
	}
	n.holds(node, []client.Receipt{n.pay(node)})
	require.False(n.t, n.await(node, func(*client.Status) bool { return true }).Voting)
}

func TestANewOrganisationFollowsForwardsAndIsPromoted(t *testing.T) {
	n := start(t, procnet.Options{})
	n.pay(0)
	east, memberFile := n.newcomer("east")
	n.govern(0, 3, "add-member", memberFile)
	n.follows(4)
	n.govern(4, 3, "promote", east.Name)
	n.votesAgain(4) // four of five are the least quorum
}

func TestAnAllowedNodeFollowsThroughOneMemberAndNoOtherDoes(t *testing.T) {
	n := start(t, procnet.Options{})
	n.pay(0)
	_, memberFile := n.newcomer("auditor")
	n.awaitLog(4, "refused this node")
	require.Zero(t, n.await(4, func(*client.Status) bool { return true }).Height)

	auditor, err := founding.ReadMember(memberFile)
	require.NoError(t, err)
	host := n.Nodes[2]
	host.Config.P2P.Allowed = append(host.Config.P2P.Allowed, auditor.NodeKey)
	require.NoError(t, host.WriteConfig())
	require.NoError(t, host.Stop())
	require.NoError(t, host.Start())
	n.follows(4)
	require.Equal(t, 1, n.await(4, func(s *client.Status) bool { return s.Peers > 0 }).Peers)
}
