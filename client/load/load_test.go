package load_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// slowNode commits everything after a delay.
type slowNode struct {
	delay time.Duration
	err   error
	mu    sync.Mutex
	txs   chain.Txs
}

func (n *slowNode) Submit(ctx context.Context, txs chain.Txs) (load.Tally, error) {
	select {
	case <-time.After(n.delay):
	case <-ctx.Done():
		return load.Tally{}, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.txs = append(n.txs, txs...)
	return load.Tally{Committed: len(txs)}, n.err
}

var genesis = crypto.Sum([]byte("load"))

func newStream(senders int) *load.Stream {
	keys := load.Keys(crypto.Seed{1}, senders)
	return load.NewStream(genesis, keys, 5, load.Transfers(load.Addresses(keys), 1))
}

// inBubble runs a test on a fake clock, on which times are exact.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestRun(t *testing.T) {
	plan := func(nodes ...load.Target) load.Plan {
		return load.Plan{Targets: nodes, Stream: newStream(7), Clients: 4, Batch: 5, Duration: time.Second}
	}
	inBubble(t, "a closed loop keeps its clients busy", func(t *testing.T) {
		a, b := &slowNode{delay: 100 * time.Millisecond}, &slowNode{delay: 100 * time.Millisecond}
		p, intervals := plan(a, b), []int{}
		p.Progress, p.Interval = func(r load.Report) { intervals = append(intervals, r.Committed) }, 420*time.Millisecond
		report, err := p.Run(t.Context())
		require.NoError(t, err)
		require.Equal(t, 200.0, report.Rate)
		require.InEpsilon(t, 100, report.P99, 0.01)
		require.Equal(t, []int{80, 80}, intervals)
		require.Len(t, a.txs, 100)
		require.Len(t, b.txs, 100)
	})
	inBubble(t, "a fixed rate is kept", func(t *testing.T) {
		p := plan(&slowNode{delay: 10 * time.Millisecond})
		p.Rate = 50
		report, err := p.Run(t.Context())
		require.NoError(t, err)
		require.Equal(t, 50, report.Committed)
		require.InEpsilon(t, 10, report.Max, 0.01)
	})
	inBubble(t, "the wait for a free client counts as latency", func(t *testing.T) {
		p := plan(&slowNode{delay: 200 * time.Millisecond})
		p.Clients, p.Rate = 1, 50
		report, err := p.Run(t.Context())
		require.NoError(t, err)
		require.Equal(t, 25, report.Committed)
		require.InEpsilon(t, 600, report.Max, 0.01) // due at 400 ms, and answered at 1,000
	})
	inBubble(t, "a count is exact", func(t *testing.T) {
		p := plan(&slowNode{delay: time.Millisecond})
		p.Count = 23
		report, err := p.Run(t.Context())
		require.NoError(t, err)
		require.Equal(t, 23, report.Committed)
	})
	inBubble(t, "an error ends the run", func(t *testing.T) {
		broken := errors.New("broken")
		p := plan(&slowNode{delay: time.Millisecond}, &slowNode{delay: time.Minute, err: broken})
		p.Duration = 0
		report, err := p.Run(t.Context())
		require.ErrorIs(t, err, broken)
		require.Equal(t, 20, report.Committed)
	})
	inBubble(t, "a bad plan is refused", func(t *testing.T) {
		p := plan(&slowNode{})
		p.Batch = 0
		_, err := p.Run(t.Context())
		require.ErrorContains(t, err, "at least 1")
	})
}

func TestStreamIsTheSameWheneverItIsSigned(t *testing.T) {
	late, early := newStream(3), newStream(3)
	want := late.Take(20)
	early.SignAhead(8)
	got := early.Take(5)
	early.SignAhead(10)
	require.Equal(t, want, append(got, early.Take(15)...))
	require.Equal(t, 5, early.SignedLate())
	require.Empty(t, want.BadSignatures(crypto.NewBatchVerifier(), genesis))

	sent := map[chain.Address]uint64{}
	for _, tx := range want {
		require.Equal(t, 5+sent[tx.Sender()], tx.Nonce())
		sent[tx.Sender()]++
	}
	require.Len(t, sent, 3)

	early.SignAhead(4)
	early.SetPayload(func(uint64) []byte { return []byte("other") })
	next := early.Take(1)[0]
	require.Equal(t, []byte("other"), next.Payload())
	require.Equal(t, late.Take(1)[0].Nonce(), next.Nonce())
}
