package comet

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// checkBatch is the size past which a larger batch of signatures saves little.
const checkBatch = 1024

// checker checks each signature once, with the verifier that Tagma uses: in the
// background whenever a full batch waits in the pool, and otherwise with its block.
type checker struct {
	genesis  crypto.Hash
	verifier *crypto.BatchVerifier
	count    atomic.Int64
	full     chan struct{}

	// checking is held for a whole check, so that none is done twice.
	checking sync.Mutex

	mu      sync.Mutex
	waiting map[crypto.Hash]chain.Tx
	good    map[crypto.Hash]bool
}

func newChecker(genesis crypto.Hash) *checker {
	return &checker{genesis: genesis, verifier: crypto.NewBatchVerifier(), full: make(chan struct{}, 1),
		waiting: map[crypto.Hash]chain.Tx{}, good: map[crypto.Hash]bool{}}
}

// expect notes a transaction that has entered the pool.
func (c *checker) expect(tx chain.Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.good[tx.Hash()] {
		c.waiting[tx.Hash()] = tx
	}
	if len(c.waiting) >= checkBatch {
		select {
		case c.full <- struct{}{}:
		default:
		}
	}
}

func (c *checker) run(ctx context.Context) {
	for {
		select {
		case <-c.full:
			c.checkWaiting()
		case <-ctx.Done():
			return
		}
	}
}

func (c *checker) checkWaiting() {
	c.checking.Lock()
	defer c.checking.Unlock()
	var txs chain.Txs
	c.mu.Lock()
	if len(c.waiting) >= checkBatch {
		for _, tx := range c.waiting {
			txs = append(txs, tx)
		}
	}
	c.mu.Unlock()
	c.verify(txs)
}

// check returns those of txs whose signatures are bad.
func (c *checker) check(txs chain.Txs) map[crypto.Hash]bool {
	c.checking.Lock()
	defer c.checking.Unlock()
	c.mu.Lock()
	txs = slices.DeleteFunc(slices.Clone(txs), func(tx chain.Tx) bool { return c.good[tx.Hash()] })
	c.mu.Unlock()
	return c.verify(txs)
}

// verify uses as many cores as it has full batches for.
func (c *checker) verify(txs chain.Txs) map[crypto.Hash]bool {
	bad, parts := map[crypto.Hash]bool{}, max(1, min(len(txs)/checkBatch, runtime.GOMAXPROCS(0)))
	var wg sync.WaitGroup
	for i := range parts {
		wg.Go(func() {
			part := txs[len(txs)*i/parts : len(txs)*(i+1)/parts]
			failed := part.BadSignatures(c.verifier, c.genesis)
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, tx := range part {
				c.good[tx.Hash()] = true
				delete(c.waiting, tx.Hash())
			}
			for _, at := range failed {
				bad[part[at].Hash()] = true
				delete(c.good, part[at].Hash())
			}
		})
	}
	wg.Wait()
	c.count.Add(int64(len(txs)))
	return bad
}

// forget drops what is known of transactions that have been executed.
func (c *checker) forget(txs chain.Txs) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tx := range txs {
		delete(c.good, tx.Hash())
	}
}
