package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func TestNodesHoldTheSameBlocksAndAnIdleChainMakesNone(t *testing.T) {
	n := start(t, procnet.Options{})
	var receipts []client.Receipt
	for node := range n.Nodes {
		receipts = append(receipts, n.pay(node))
	}
	height := n.agree()
	time.Sleep(3 * quickTimeout)
	require.Equal(t, height, n.agree())
	for node := range n.Nodes {
		n.holds(node, receipts)
	}
}

func TestTheSameBytesGiveTheSameReceiptOnAnyNodeAndAfterARestart(t *testing.T) {
	n := start(t, procnet.Options{})
	tx := n.transfer(0)
	first := n.commit(1, tx)[0].Receipt
	traffic := n.load(4, 50)
	n.goesOn(traffic, 2000)
	traffic.stop(t)
	n.Nodes[2].Kill()
	require.NoError(t, n.Start(n.ctx))
	n.agree()

	for _, node := range n.Nodes {
		again, err := node.Client.SendTransaction(n.ctx, tx, true)
		require.NoError(t, err)
		require.Equal(t, first, *again)
		sender, err := node.Client.Account(n.ctx, account(0).Public(), false)
		require.NoError(t, err)
		require.EqualValues(t, startingBalance-1, sender.Balance)
	}
}

func TestThePrimaryIsReplacedAndVotesAgain(t *testing.T) {
	for name, fault := range map[string]struct{ strike, heal func(*procnet.Node) }{
		"kill -9": {func(p *procnet.Node) { p.Kill() }, func(p *procnet.Node) { require.NoError(t, p.Start()) }},
		"SIGSTOP": {func(p *procnet.Node) { p.Freeze() }, func(p *procnet.Node) { p.Thaw() }},
	} {
		t.Run(name, func(t *testing.T) {
			n := start(t, procnet.Options{})
			n.pay(0)
			primary, err := n.Primary(n.ctx)
			require.NoError(t, err)
			fault.strike(n.Nodes[primary])
			receipt := n.pay((primary + 2) % 4)
			fault.heal(n.Nodes[primary])
			n.holds(primary, []client.Receipt{receipt})
			n.votesAgain(primary)
		})
	}
}

func TestKillingAllUnderLoadLosesNoReceipt(t *testing.T) {
	n := start(t, procnet.Options{})
	traffic := n.load(4, 100)
	for range 3 {
		n.goesOn(traffic, 3000)
		for _, node := range n.Nodes {
			node.Freeze() // so that they die at one moment
		}
		for _, node := range n.Nodes {
			node.Kill()
		}
		require.NoError(t, n.Start(n.ctx))
	}
	n.goesOn(traffic, 1000)
	receipts := traffic.stop(t)
	n.agree()
	for node := range n.Nodes {
		n.holds(node, receipts)
	}
}

func TestOneValidatorResumesItsChain(t *testing.T) {
	n := start(t, procnet.Options{Testnet: testnet.Options{Validators: 1}})
	before := n.pay(0)
	n.Nodes[0].Kill()
	require.NoError(t, n.Start(n.ctx))
	n.holds(0, []client.Receipt{before, n.pay(0)})
}

func TestCommitsWhenOnlyOneValidatorIsLinkedToTheOthers(t *testing.T) {
	n := start(t, procnet.Options{Proxied: true, Testnet: testnet.Options{Configure: func(_ int, c *home.Config) {
		c.Consensus.Timeout = 2 * time.Second // gossip is slow to find its way on a busy machine
	}}})
	for _, pair := range [][2]int{{0, 1}, {0, 2}, {1, 2}} {
		n.Between(pair[0], pair[1]).Cut()
	}
	for node := range n.Nodes {
		n.pay(node)
	}
	n.agree()
	n.Links().Heal()
	n.pay(0)
	n.agree()
}
