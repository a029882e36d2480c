package node

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

const (
	// A signature costs less the larger its batch, up to about goodBatchTxs. So a
	// job is split over cores, and a second core takes up clients' transactions,
	// only where each gets that many.
	goodBatchTxs = 1024
	maxBatchTxs  = 4096
)

// verifier checks signatures on all cores: first those that a vote waits for, and
// then the pool's, merged into batches that grow with the load.
type verifier struct {
	genesis crypto.Hash
	batches *crypto.BatchVerifier
	checked prometheus.Counter
	done    func(job *replica.Job, bad []int)
	cores   int

	mu   sync.Mutex
	wake *sync.Cond
	// The replica bounds both queues, by its window and by the pool's limits.
	urgent, ordinary []piece
	ordinaryTxs      int
	merging          int // workers that are on ordinary pieces
	stopped          bool
}

// task is a job in progress, and piece is job.Txs[from:to].
type (
	task struct {
		job    *replica.Job
		pieces int // not yet checked
		bad    []int
	}
	piece struct {
		*task
		from, to int
	}
)

func newVerifier(genesis crypto.Hash, checked prometheus.Counter, done func(*replica.Job, []int)) *verifier {
	v := &verifier{genesis: genesis, batches: crypto.NewBatchVerifier(), checked: checked, done: done, cores: runtime.GOMAXPROCS(0)}
	v.wake = sync.NewCond(&v.mu)
	return v
}

func (v *verifier) start(ctx context.Context, workers *sync.WaitGroup) {
	for range v.cores {
		workers.Go(v.work)
	}
	context.AfterFunc(ctx, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.stopped = true
		v.wake.Broadcast()
	})
}

func (v *verifier) add(jobs []*replica.Job) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, job := range jobs {
		n := len(job.Txs)
		t := &task{job: job, pieces: max(min(v.cores, n/goodBatchTxs), (n+maxBatchTxs-1)/maxBatchTxs)}
		for i := range t.pieces {
			p := piece{t, i * n / t.pieces, (i + 1) * n / t.pieces}
			if job.Urgent() {
				v.urgent = append(v.urgent, p)
			} else {
				v.ordinary, v.ordinaryTxs = append(v.ordinary, p), v.ordinaryTxs+p.to-p.from
			}
			v.wake.Signal()
		}
	}
}

// next waits for work, and returns nil once the node has stopped.
func (v *verifier) next() (pieces []piece) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for ; !v.stopped; v.wake.Wait() {
		if len(v.urgent) > 0 {
			pieces = []piece{v.urgent[0]}
			v.urgent = slices.Delete(v.urgent, 0, 1)
			return pieces
		}
		if v.ordinaryTxs > 0 && (v.merging == 0 || v.ordinaryTxs >= goodBatchTxs) {
			n, txs := 0, 0
			for ; n < len(v.ordinary) && txs < 2*goodBatchTxs; n++ {
				txs += v.ordinary[n].to - v.ordinary[n].from
			}
			pieces = slices.Clone(v.ordinary[:n])
			v.ordinary, v.ordinaryTxs = slices.Delete(v.ordinary, 0, n), v.ordinaryTxs-txs
			v.merging++
			return pieces
		}
	}
	return nil
}

func (v *verifier) work() {
	for pieces := v.next(); pieces != nil; pieces = v.next() {
		var txs chain.Txs
		for _, p := range pieces {
			txs = append(txs, p.job.Txs[p.from:p.to]...)
		}
		bad := txs.BadSignatures(v.batches, v.genesis)
		v.checked.Add(float64(len(txs)))
		for _, t := range v.record(pieces, bad) {
			slices.Sort(t.bad)
			v.done(t.job, t.bad)
		}
	}
}

// record shares out the bad positions of a batch, and returns the finished tasks.
func (v *verifier) record(pieces []piece, bad []int) (finished []*task) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !pieces[0].job.Urgent() {
		v.merging--
		v.wake.Signal()
	}
	start := 0
	for _, p := range pieces {
		end := start + p.to - p.from
		for ; len(bad) > 0 && bad[0] < end; bad = bad[1:] {
			p.bad = append(p.bad, p.from+bad[0]-start)
		}
		if p.pieces--; p.pieces == 0 {
			finished = append(finished, p.task)
		}
		start = end
	}
	return finished
}
