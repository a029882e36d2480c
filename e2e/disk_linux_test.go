package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func TestANodeWhoseDiskFillsSaysSoAndRecovers(t *testing.T) {
	const diskBytes = 256 << 20
	small := t.TempDir()
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=256m"); err != nil {
		t.Skip("this test needs the right to mount a tmpfs: ", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(small, syscall.MNT_DETACH)) })

	n := start(t, procnet.Options{})
	node, data := n.Nodes[3], filepath.Join(small, "data")
	require.NoError(t, node.Stop())
	require.NoError(t, os.CopyFS(data, os.DirFS(node.DataDir())))
	require.NoError(t, node.Wipe())
	require.NoError(t, os.Symlink(data, node.DataDir()))
	require.NoError(t, n.Start(n.ctx))
	receipts := []client.Receipt{n.pay(3)}

	ballast := filepath.Join(small, "ballast")
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, diskBytes), 0o600), syscall.ENOSPC)
	for node.Running() {
		var txs chain.Txs
		for range 16 {
			txs = append(txs, n.sign(0, accounts.Put(recordKey, make([]byte, 60_000))))
		}
		receipts = append(receipts, n.commit(0, txs...)[0].Receipt)
	}
	require.ErrorContains(t, node.Wait(), "exit status 1")
	lines := strings.Split(strings.TrimSpace(node.Log()), "\n")
	require.Contains(t, lines[len(lines)-1], "no space left")
	require.Equal(t, 1, strings.Count(node.Log(), "no space left"))

	require.NoError(t, os.Remove(ballast))
	require.NoError(t, n.Start(n.ctx))
	n.holds(3, receipts)
	n.votesAgain(3)
	require.Zero(t, n.await(3, func(*client.Status) bool { return true }).Epoch, "it has kept its vote record")
}
