package node

import (
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/replica"
)

func TestVerifierFindsBadSignaturesInMergedAndSplitJobs(t *testing.T) {
	genesis, key := crypto.Hash{1}, chaintest.Key("sender", 0)
	good, bad := chain.Draft{Genesis: genesis, Kind: chain.ApplicationTx}.Sign(key), chain.Draft{Kind: chain.ApplicationTx}.Sign(key)
	want := map[*replica.Job][]int{}
	var jobs []*replica.Job
	for _, c := range []struct {
		txs int
		bad []int
	}{{1, nil}, {3, []int{0, 2}}, {2, nil}, {maxBatchTxs + 1, []int{5, maxBatchTxs}}, {1, []int{0}}} {
		job := &replica.Job{Txs: make(chain.Txs, c.txs)}
		for i := range job.Txs {
			job.Txs[i] = good
		}
		for _, i := range c.bad {
			job.Txs[i] = bad
		}
		jobs, want[job] = append(jobs, job), c.bad
	}

	type answer struct {
		job *replica.Job
		bad []int
	}
	answers, workers := make(chan answer, len(jobs)), new(sync.WaitGroup)
	t.Cleanup(workers.Wait)
	v := newVerifier(genesis, prometheus.NewCounter(prometheus.CounterOpts{Name: "checked"}), func(job *replica.Job, bad []int) { answers <- answer{job, bad} })
	v.add(jobs)
	v.start(t.Context(), workers)
	for range jobs {
		a := <-answers
		require.Equal(t, want[a.job], a.bad)
	}
}
