package replica

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

func countTxs(jobs []*Job) (n int) {
	for _, job := range jobs {
		n += len(job.Txs)
	}
	return n
}

func (r *rig) submit(txs chain.Txs) *pool.Submission {
	s := pool.NewSubmission(txs, false)
	r.Submit(r.clock, s)
	r.verify(r.flush().Jobs...)
	return s
}

func TestAPeerThatFloodsTransactionsHoldsUpFewChecksAndNoClient(t *testing.T) {
	r, early := newRig(t, 1, pool.DefaultLimits()), slices.Repeat(transfers(0, 5, 1), maxBatchTxs)
	for range 100 {
		r.hear(3, &Transactions{early})
	}
	flood := r.flush().Jobs
	require.Equal(t, 2*maxBatchTxs, countTxs(flood))
	require.Equal(t, maxQueued.Txs, r.peers.find(keyOf(3)).source.queuedSize.Txs)

	r.hear(2, &Transactions{transfers(2, 0, 1)})
	require.Equal(t, pool.Pending, r.submit(transfers(1, 0, 1)).Outcomes[0].Verdict)
	require.Equal(t, 2, r.Pool().Len())

	r.Verified(r.clock, flood[0], nil)
	r.Verified(r.clock, flood[1], nil)
	require.Equal(t, source{queued: []peerTxs{}}, r.peers.find(keyOf(3)).source)
}

func TestQueuedTransactionsAreCheckedInOrderUnlessTheirPeerHasForgedOne(t *testing.T) {
	txs := transfers(0, 0, 3*maxBatchTxs)
	for _, bad := range [][]int{nil, {7}} {
		r := newRig(t, 1, pool.DefaultLimits())
		for batch := range slices.Chunk(txs, maxBatchTxs) {
			r.hear(3, &Transactions{batch})
		}
		r.Verified(r.clock, r.flush().Jobs[0], bad)
		if next := r.flush().Jobs; bad == nil {
			require.Equal(t, txs[2*maxBatchTxs], next[0].Txs[0])
		} else {
			require.Empty(t, next)
		}
	}
}

func TestAPeerThatKeepsThePoolFullLeavesEachSourceItsShare(t *testing.T) {
	size := func(txs int) pool.Size { return pool.Size{Txs: txs, Bytes: 1 << 20} }
	r := newRig(t, 1, pool.Limits{Clients: size(32), Peers: size(40), Early: size(8)})
	r.hear(3, &Transactions{transfers(0, 0, 50)})
	r.hear(2, &Transactions{transfers(2, 0, 20)})
	r.verify(r.flush().Jobs...)
	require.Equal(t, 40+2, r.Pool().Len())

	own := transfers(1, 0, 3)
	require.Equal(t, []pool.Outcome{{}, {}, {Verdict: pool.Busy}}, r.submit(own).Outcomes)
	require.Equal(t, pool.Busy, r.submit(own[2:]).Outcomes[0].Verdict)
	r.commit(own[0])
	require.Equal(t, pool.Pending, r.submit(own[2:]).Outcomes[0].Verdict)
}

func TestAPrimaryCannotPileUpChecks(t *testing.T) {
	r := newRig(t, 1, pool.DefaultLimits())
	for i := range 12 {
		r.hear(0, prePrepare(chain.Height(i+1), transfers(0, uint64(i), 1)))
	}
	for range 12 / maxBodyJobs {
		jobs := r.flush().Jobs
		require.Len(t, jobs, maxBodyJobs)
		r.verify(jobs...)
	}
	require.Empty(t, r.flush().Jobs)
}

func TestOneAuthorsGossipIsRelayedWithinABudget(t *testing.T) {
	r, batch := newRig(t, 1, pool.DefaultLimits()), slices.Repeat(transfers(0, 1<<20, 1), 1000)
	for name, kind := range map[string]struct {
		bytes   int
		relayed func(author int) bool
	}{
		"votes": {1 << 20, func(author int) bool { return r.hear(author, &Consensus{Data: make([]byte, 1<<20)}) == Pass }},
		"transactions": {batch.Size(), func(author int) bool {
			return r.Offer(r.clock, keyOf(author), 0, pool.NewSubmission(batch, false))
		}},
	} {
		relayed := 0
		for range 100 {
			if kind.relayed(3) {
				relayed += kind.bytes
			}
		}
		require.InEpsilon(t, relayedBytesPerSecond, relayed, 0.1, name)
		require.True(t, kind.relayed(2), name)
		r.pass(2 * time.Second)
		require.True(t, kind.relayed(3), name)
	}
}

func TestBeaconsCannotFillTheLogOrBeEchoed(t *testing.T) {
	r := newRig(t, 1, pool.DefaultLimits())
	r.silence(chain.Statement{})
	r.hear(0, &Beacon{Voting: true})
	r.flush()
	for i := range 300 {
		r.hear(3, &Beacon{Clock: chain.Time(i % 3 * 60_000), Voting: i%2 == 0})
		require.Empty(t, r.flush().Sends)
	}
	require.Equal(t, 1, strings.Count(r.log.String(), "skewed"))
}
