package e2e

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Small blocks on slow links set the capacity, so that one machine can offer ten times as much.
func TestTenTimesTheCapacityKeepsTheViewAndDropsNothingAdmitted(t *testing.T) {
	const batch, firstAccount = 1000, 8
	// The short run fills one pool at once, and no slow machine is to change its view.
	gateways, timeout, delay := 1, 20*time.Second, 200*time.Millisecond
	if *long > 0 {
		gateways, timeout, delay = 4, defaultTimeout, 25*time.Millisecond
	}
	n := start(t, withTimeout(procnet.Options{Proxied: true}, timeout))
	n.govern(0, 3, "set-limits", "blockTransactions=100")
	n.agree()
	n.Links().SetDelay(delay)
	commitRate := func(during func()) float64 {
		began, before := time.Now(), n.metrics(0)["tagma_consensus_transactions_total"]
		during()
		return (n.metrics(0)["tagma_consensus_transactions_total"] - before) / time.Since(began).Seconds()
	}
	pace := rate.NewLimiter(rate.Inf, batch)
	if *long > 0 {
		traffic := n.load(4, 400)
		n.goesOn(traffic, 1)
		capacity := commitRate(func() { time.Sleep(*long / 6) })
		traffic.stop(t)
		t.Logf("the capacity is %.0f/s", capacity)
		pace.SetLimit(rate.Limit(10 * capacity))
	}

	began := time.Now()
	admitted := make([]uint64, gateways)
	var offered, refused atomic.Int64
	var clients errgroup.Group
	for i := range gateways {
		clients.Go(func() error {
			for txs := (chain.Txs{}); refused.Load() < 20*batch || time.Since(began) < *long/2; {
				for len(txs) < batch {
					txs = append(txs, n.transfer(firstAccount+i))
				}
				if err := pace.WaitN(n.ctx, batch); err != nil {
					return err
				}
				outcomes, err := n.Nodes[i].Client.SendTransactions(n.ctx, txs, false)
				if err != nil {
					return err
				}
				var again chain.Txs
				for k := range outcomes {
					if err := outcomes[k].Err(); errors.Is(err, client.ErrBusy) {
						again = append(again, txs[k])
					} else if err != nil {
						return err
					} else {
						admitted[i] = max(admitted[i], txs[k].Nonce()+1)
					}
				}
				offered.Add(batch)
				refused.Add(int64(len(again)))
				txs = again
			}
			return nil
		})
	}
	overloaded := commitRate(func() { require.NoError(t, clients.Wait()) })
	t.Logf("with %.0f/s offered it committed %.0f/s, and refused %d of %d",
		float64(offered.Load())/time.Since(began).Seconds(), overloaded, refused.Load(), offered.Load())

	// Nothing is sent again from here on.
	n.Links().SetDelay(0)
	require.NoError(t, n.Await(n.ctx, func(s *client.Status) bool { return s.Pending == 0 }))
	n.agree()
	for i, node := range n.Nodes {
		require.Zero(t, n.await(i, func(*client.Status) bool { return true }).View)
		for k, nonce := range admitted {
			sender, err := node.Client.Account(n.ctx, account(firstAccount+k).Public(), false)
			require.NoError(t, err)
			require.Equal(t, nonce, sender.Nonce)
		}
	}
}
