package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/bench/comet"
	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func TestMain(m *testing.M) {
	if os.Getenv(comet.HomeVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestBothSystemsAreMeasured(t *testing.T) {
	out := t.TempDir()
	require.NoError(t, run(t.Context(), []string{"--rows", "four,disk", "--comet", "flood", "--runs", "1",
		"--duration", "300ms", "--clients", "8", "--batch", "20", "--history", "500", "--out", out}))
	text, err := os.ReadFile(filepath.Join(out, "results.json"))
	require.NoError(t, err)
	var r results.Results
	require.NoError(t, json.Unmarshal(text, &r))
	for _, system := range []results.System{results.Tagma, results.CometBFT} {
		for _, row := range []results.Row{rateRow(topRate), latencyRow(idleLatency), diskRow} {
			figure, found := r.Best(row, system)
			require.True(t, found, "%s has no %s", system, row.Name)
			require.Positive(t, figure.Median())
		}
	}
}

func TestTheChecksCanFail(t *testing.T) {
	b := &bench{options: options{runs: 1, duration: 100 * time.Millisecond}, scratch: t.TempDir(), people: newPopulation(10)}
	b.onComet(t.Context(), shape{validators: 1}, "app", func(ctx context.Context, bed *testbed) error {
		// A forged transfer is checked, and left out of the block that holds the real one.
		genuine := bed.stream.Take(1)
		raw := slices.Clone(genuine[0].Bytes())
		raw[len(raw)-40] ^= 1
		forged, err := chain.ParseTx(raw)
		require.NoError(t, err)
		node := bed.validators[0]
		require.NoError(t, alongside(ctx, func(ctx context.Context) error {
			_, err := node.Submit(ctx, chain.Txs{forged})
			return errors.Join(err, errors.New("the forged transfer was executed"))
		}, func(ctx context.Context) error {
			require.Eventually(t, func() bool { n, _ := node.checked(ctx); return n == 1 }, patience, 10*time.Millisecond)
			tally, err := node.Submit(ctx, genuine)
			require.Equal(t, load.Tally{Committed: 1}, tally)
			return err
		}))

		bed.stream.SetPayload(load.Transfers(b.people.addresses, funds+2))
		_, err = bed.once(ctx, bed.job(1, 1))
		require.ErrorContains(t, err, "0 transactions committed")

		bed.audit(ctx, rateRow("honest"))
		require.Empty(t, b.results.Problems)
		bed.final[node.process()] += 3
		bed.audit(ctx, rateRow("short"))
		return nil
	})
	require.Len(t, b.results.Problems, 1)
	require.Contains(t, b.results.Problems[0], "signatures for")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		`"fuor"`:         {"--rows", "fuor"},
		`"fast"`:         {"--comet", "app+fast"},
		"timeout_comit":  {"--comet", "consensus.timeout_comit=0s"},
		"must be above":  {"--runs", "0"},
		"tagma or comet": {"--only", "besu"},
	} {
		require.ErrorContains(t, run(t.Context(), args), want)
	}
}
