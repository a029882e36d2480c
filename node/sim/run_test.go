package sim

import (
	"context"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

func requireClean(t *testing.T, o Options) *Report {
	t.Helper()
	r := Run(t.Context(), o)
	if v := r.Violation; v != nil {
		for _, line := range v.Timeline[max(0, len(v.Timeline)-100):] {
			t.Log(line)
		}
		require.NoError(t, v, "replay: tagma sim --seed %d --trace, with %+v", v.Seed, o)
	}
	require.Equal(t, o.Runs, r.Schedules)
	require.GreaterOrEqual(t, r.Blocks, MinBlocks*o.Runs)
	return r
}

func TestSeededBatchIsCleanAndReachesEveryHardState(t *testing.T) {
	if testing.Short() {
		t.Skip("takes some 20 s")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	r := requireClean(t, Options{Seed: 1, Runs: 3000})
	for _, counts := range [][]Count{r.Sizes, r.Tricks, r.States} {
		for _, count := range counts {
			require.Positive(t, count.Schedules, count.Name)
		}
	}
}

func TestWithRealSignatures(t *testing.T) {
	requireClean(t, Options{Seed: 1, Runs: 3, RealCrypto: true})
}

func TestOneSeedDecidesEverything(t *testing.T) {
	o := Options{Seed: 5000, Runs: 40}
	first := requireClean(t, o)
	require.Equal(t, first, requireClean(t, o))
	require.Equal(t, Trace(o, o.Seed), Trace(o, o.Seed))
	require.Equal(t, runSeed(o, o.Seed, nil).digest, runSeed(o, o.Seed, new(timeline)).digest, "tracing changes nothing")
	o.Seed++
	require.NotEqual(t, first.Digest, requireClean(t, o).Digest)
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	require.Equal(t, chunk, Run(ctx, Options{Runs: 1 << 30, Progress: func(int) { cancel() }}).Schedules)
}

// The checks can fail: with half of the power, traitors split the chain.
func TestTooManyTraitorsFork(t *testing.T) {
	w := newWorld(newDice(1), healthy(4), nil)
	v := w.try(func() {
		w.conspire(&plot{tricks: []*trick{equivocates}}, w.nodes[0], w.nodes[1])
		w.nodes[0].traitor.plot.camps = 0b0100
		w.cut(w.nodes[2:3], w.nodes[3:4])
		w.startAll()
		w.busy = true
		w.setLoad(T / 10)
		w.run(T)
	})
	require.NotNil(t, v)
	require.Equal(t, "agreement", v.Check, v.Detail)
}

func TestCostOfABlock(t *testing.T) {
	const n = 7
	cost, err := MeasureCost(n, chain.PBFT)
	require.NoError(t, err)
	require.Equal(t, 2*n, cost.Signed, "a prepare and a commit each")
	require.Equal(t, n, cost.Aggregated, "the commits; unanimous prepares need none")
	require.Zero(t, cost.Verified, "no vote is verified alone")
	require.Equal(t, n*CostTransfers, cost.TransactionChecks, "once on each node")
	require.InDelta(t, 2*n*(n-1), cost.Messages, n)
}
