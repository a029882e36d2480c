package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// These are the procedures of docs/recovery.md.

func TestALostDiskNeedsNoOperator(t *testing.T) {
	n := start(t, procnet.Options{})
	traffic := n.load(3, 20)
	n.goesOn(traffic, 500)
	require.NoError(t, n.Nodes[3].Wipe())
	require.NoError(t, n.Nodes[3].Start())

	status := n.await(3, func(s *client.Status) bool { return s.Voting })
	require.NotZero(t, status.Epoch, "it may vote only in an epoch that its REJOIN opened")
	require.Contains(t, n.Nodes[3].Log(), "it has no vote record")
	n.holds(3, traffic.stop(t))
	n.votesAgain(3)
}

func TestABackupOfARunningNodeRestoresAndIsNeverVotedOn(t *testing.T) {
	n := start(t, procnet.Options{})
	node, backup := n.Nodes[3], filepath.Join(t.TempDir(), "backup")
	traffic := n.load(3, 20)
	n.goesOn(traffic, 500)
	n.run("backup", "--home", node.Home, backup)
	n.goesOn(traffic, 500)
	receipts := traffic.stop(t)
	require.NoDirExists(t, filepath.Join(backup, home.KeysFolder))

	_, err := tagma.Run(n.ctx, "backup", "--home", node.Home, backup)
	require.ErrorContains(t, err, backup)
	_, err = tagma.Run(n.ctx, "restore", "--home", node.Home, backup)
	require.ErrorContains(t, err, "move its data folder away")

	require.NoError(t, node.Wipe())
	require.NotContains(t, n.run("restore", "--json", "--home", node.Home, backup), `"height": 0`)
	n.run("backup", "--home", node.Home, backup+"-of-a-stopped-node")
	require.NoError(t, node.Start())
	require.NotZero(t, n.await(3, func(s *client.Status) bool { return s.Voting }).Epoch)
	n.holds(3, receipts)
	n.votesAgain(3)
}

func TestAnOldCopyOfTheDataStopsVoting(t *testing.T) {
	n := start(t, procnet.Options{})
	node, old := n.Nodes[3], filepath.Join(t.TempDir(), "data")
	require.NoError(t, node.Stop())
	require.NoError(t, os.CopyFS(old, os.DirFS(node.DataDir())))
	require.NoError(t, node.Start())
	n.votesAgain(3) // so a certificate holds a vote that the copy lacks

	require.NoError(t, node.Wipe())
	require.NoError(t, os.CopyFS(node.DataDir(), os.DirFS(old)))
	require.NoError(t, node.Start())
	n.awaitLog(3, "a vote of its own that it never recorded")
	height := n.pay(0).Height
	require.False(t, n.await(3, func(s *client.Status) bool { return s.Height >= height }).Voting)

	require.NoError(t, node.Stop())
	require.NoError(t, node.Start())
	n.votesAgain(3)
}

func TestRecoverLetsHalfThePowerVoteAgain(t *testing.T) {
	n := start(t, procnet.Options{})
	before := n.pay(0)
	n.agree()
	for _, i := range []int{2, 3} {
		require.NoError(t, n.Nodes[i].Wipe())
	}
	for _, i := range []int{2, 3} {
		require.NoError(t, n.Nodes[i].Start())
		require.False(t, n.await(i, func(s *client.Status) bool { return s.Height == before.Height }).Voting)
		require.Contains(t, n.Nodes[i].Log(), "tagma recover")
	}

	node := n.Nodes[2]
	require.NoError(t, node.Stop())
	_, err := tagma.Run(n.ctx, "recover", "--home", node.Home)
	require.ErrorContains(t, err, "the chain can fork")
	n.run("recover", "--home", node.Home, "--accept-risk")
	_, err = tagma.Run(n.ctx, "recover", "--home", node.Home, "--accept-risk")
	require.ErrorContains(t, err, "nothing to recover")

	require.NoError(t, n.Start(n.ctx)) // node3 then rejoins by itself
	n.holds(3, []client.Receipt{before, n.pay(3)})
}

func TestALostKeyIsReplaced(t *testing.T) {
	n := start(t, procnet.Options{})
	node, key := n.Nodes[3], filepath.Join(t.TempDir(), "new.key")
	n.run("keys", "new", key, "--kind", "bls")
	n.govern(0, 3, "replace-bls-key", node.Name, key)
	n.awaitLog(3, "another BLS key")
	require.NoError(t, node.Stop())
	require.NoError(t, os.Rename(key, filepath.Join(node.Home, home.BLSKeyFile)))
	require.NoError(t, node.Start())
	n.votesAgain(3)
}

func TestALostHostIsReplacedByANewHome(t *testing.T) {
	n := start(t, procnet.Options{})
	before, node := n.pay(0), n.Nodes[3]
	node.Kill()
	require.NoError(t, os.RemoveAll(node.Home))
	n.run("init", "--home", node.Home, "--name", node.Name, "--address", node.Config.P2P.Listen[0].String(), "--genesis", n.Genesis())
	require.NoError(t, node.WriteConfig())
	n.govern(0, 3, "replace-keys", filepath.Join(node.Home, home.MemberFile))
	require.NoError(t, node.Start())
	n.holds(3, []client.Receipt{before})
	n.votesAgain(3)
}

func TestAChainWithoutAQuorumOfKeysIsSucceededByANewGenesis(t *testing.T) {
	n := start(t, procnet.Options{})
	n.commit(0, n.transfer(0), n.sign(0, accounts.Put([]byte("deed"), []byte("ours"))))
	for _, node := range n.Nodes {
		node.Kill()
	}

	heir := n.Nodes[0]
	old := heir.Home + "-old"
	require.NoError(t, os.Rename(heir.Home, old))
	n.run("init", "--home", heir.Home, "--name", "heir", "--address", heir.Config.P2P.Listen[0].String())
	n.run("genesis", "create", "--name", "successor", "--state-from", old, "--out", filepath.Join(heir.Home, home.GenesisFile), filepath.Join(heir.Home, home.MemberFile))
	require.NoError(t, heir.WriteConfig())
	require.NoError(t, heir.Start())

	var err error
	heir.Client, err = client.New(heir.Client.URL(), client.Options{})
	require.NoError(t, err)
	n.GenesisHash = n.await(0, func(s *client.Status) bool { return s.Voting }).GenesisHash
	n.pay(0)
	sender, err := heir.Client.Account(n.ctx, account(0).Public(), false)
	require.NoError(t, err)
	require.EqualValues(t, startingBalance-2, sender.Balance)
	record, err := heir.Client.Record(n.ctx, account(0).Public(), []byte("deed"), false)
	require.NoError(t, err)
	require.NotZero(t, record.Version)
}

// Only node0 keeps its history, and it is down while the wiped node needs a state.
func TestANodeStartsFromASnapshotAndFillsInHistory(t *testing.T) {
	n := start(t, procnet.Options{Testnet: testnet.Options{Validators: 5, Configure: func(node int, c *home.Config) {
		if node != 0 && node != 4 {
			c.Storage.Retain = 3
		}
	}}})
	var receipts []client.Receipt
	for i := range 12 { // several chunks of state
		txs := make(chain.Txs, 8)
		for k := range txs {
			txs[k] = n.sign(0, accounts.Put([]byte{byte(i), byte(k)}, make([]byte, 60_000)))
		}
		for _, outcome := range n.commit(1, txs...) {
			receipts = append(receipts, outcome.Receipt)
		}
	}
	n.govern(1, 4, "set-limits", "window=3") // an epoch to cross
	height := n.agree()
	require.NoError(t, n.Nodes[4].Wipe())
	for _, node := range n.Nodes[:4] {
		require.NoError(t, node.Stop()) // which prunes
	}
	for _, node := range n.Nodes[1:] {
		require.NoError(t, node.Start())
	}

	n.await(4, func(s *client.Status) bool { return s.Height >= height })
	require.Contains(t, n.Nodes[4].Log(), "the snapshot of height")
	_, err := n.Nodes[4].Client.Block(n.ctx, 1)
	require.ErrorIs(t, err, client.ErrNoSuchBlock)
	record, err := n.Nodes[4].Client.Record(n.ctx, account(0).Public(), []byte{0, 0}, false)
	require.NoError(t, err)
	require.NotZero(t, record.Version)

	require.NoError(t, n.Start(n.ctx))
	n.holds(4, append(receipts, n.pay(4)))
}
