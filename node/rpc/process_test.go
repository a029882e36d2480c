package rpc_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/netfault"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// One subscriber stops reading, one vanishes without closing, and one reads, while
// a real node commits blocks of 5,000 transactions. The events are far more than
// socket buffers hold, so a node that waited for either of the first two would stop.
func TestSubscribersCannotHoldUpARealNode(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds and runs a node")
	}
	const blocks, blockTxs = 4, 5000
	binary, err := procnet.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	network, err := procnet.Start(t.Context(), procnet.Options{Binary: binary, Dir: t.TempDir(), Testnet: testnet.Options{Validators: 1}})
	require.NoError(t, err)
	defer network.Close()
	node := network.Nodes[0]
	key, err := keyfile.LoadKey(network.AccountKey(0), keyfile.Account, nil)
	require.NoError(t, err)
	signer := chaintest.Network{Hash: network.GenesisHash}
	txs := make(chain.Txs, 2*blocks*blockTxs)
	for i := range txs {
		txs[i] = signer.Tx(key, uint64(i), accounts.Transfer(key.Public(), 1, nil))
	}

	// commit holds back each block's first nonce, so that all become executable at once.
	commit := func(txs chain.Txs) (rate float64) {
		start := time.Now()
		for at := 0; at < len(txs); at += blockTxs {
			_, err := node.Client.SendTransactions(t.Context(), txs[at+1:at+blockTxs], false)
			require.NoError(t, err)
			out, err := node.Client.Deliver(t.Context(), txs[at:at+1])
			require.NoError(t, err)
			block, err := node.Client.Block(t.Context(), out[0].Height)
			require.NoError(t, err)
			require.Len(t, block.Transactions, blockTxs)
		}
		return float64(len(txs)) / time.Since(start).Seconds()
	}
	alone := commit(txs[:len(txs)/2])
	txs, from := txs[len(txs)/2:], client.Position{Height: node.Client.Seen() + 1}

	link, err := netfault.Listen(node.Config.RPC.Listen.String())
	require.NoError(t, err)
	defer link.Close()
	for _, address := range []string{node.Config.RPC.Listen.String(), link.Addr()} {
		require.Nil(t, dial(t, "http://"+address).call("tagma_subscribe", `["transactions"]`).Error)
	}
	link.Silence()

	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	var reader errgroup.Group
	reader.Go(func() error {
		got := 0
		for receipt, err := range node.Client.FollowTransactions(ctx, nil, from) {
			if err != nil || receipt.Hash != txs[got].Hash() {
				return fmt.Errorf("event %d is %v: %w", got, receipt, err)
			}
			if got++; got == len(txs) {
				break
			}
		}
		return nil
	})
	watched := commit(txs)
	require.NoError(t, reader.Wait())
	t.Logf("%.0f transactions a second without subscribers, and %.0f with them", alone, watched)
	require.NoError(t, node.Stop(), "stuck subscribers do not hold up a shutdown")
}
