package compare

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHealthyCountsMatchTheFormulas(t *testing.T) {
	pbftMessages := map[int]int{4: 24, 7: 84, 10: 180, 13: 312}
	for _, n := range DefaultOptions().Sizes {
		for _, protocol := range protocols {
			row := Row{Scenario: Healthy, N: n, M: (n - 1) / 3, Protocol: protocol}
			err := row.measure(t.Context(), Options{Latency: time.Millisecond, Runs: 1})
			if protocol == OMLedger && n == 13 {
				require.ErrorContains(t, err, "108,384")
				continue
			}
			require.NoError(t, err)
			require.Equal(t, *row.Formula, row.Counts, "%s with %d", protocol, n)
			require.Equal(t, Agreed, row.Verdict)
			if protocol == PBFT {
				require.Equal(t, pbftMessages[n], row.Messages)
			}
		}
	}
}

func TestFaultsTellTheProtocolsApart(t *testing.T) {
	result, err := Run(t.Context(), Options{Sizes: []int{4}, Latency: time.Millisecond, Runs: 1}, func(Scenario) {})
	require.NoError(t, err)
	verdicts, rows := map[Scenario][]Verdict{}, map[string]Row{}
	for _, row := range result.Rows {
		verdicts[row.Scenario] = append(verdicts[row.Scenario], row.Verdict)
		rows[string(row.Protocol)+", "+string(row.Scenario)] = row
	}
	all := []Verdict{Agreed, Agreed, Agreed, Agreed}
	require.Equal(t, map[Scenario][]Verdict{
		Healthy: all, Silent: all, Lying: all,
		SilentLeader: {Default, Default, Agreed, Agreed},
		Slow:         {Split, Agreed, Agreed, Agreed},
	}, verdicts)
	require.GreaterOrEqual(t, rows["OM, m silent"].Milliseconds, milliseconds(2*delta), "OM waits out its last deadline")
	require.Equal(t, 5, rows["PBFT, silent leader"].Rounds, "a complaint and a view change come first")
	require.Greater(t, rows["PBFT, m lying"].Verifies, rows["PBFT, healthy"].Verifies, "a bad share has to be found")

	var table strings.Builder
	result.WriteText(&table)
	require.Contains(t, table.String(), "4\tPBFT\t3 (3)\t24 (24)\t")

	name := filepath.Join(t.TempDir(), "chart.svg")
	require.NoError(t, result.SaveChart(name))
	chart, err := os.ReadFile(name)
	require.NoError(t, err)
	require.Contains(t, string(chart), ">OM ledger</text>")
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"start at 4":         {Sizes: []int{3}, Latency: 1, Runs: 1},
		"and rise":           {Sizes: []int{7, 4}, Latency: 1, Runs: 1},
		"174,865,860 orders": {Sizes: []int{19}, Latency: 1, Runs: 1},
		"to fit a round":     {Sizes: []int{4}, Latency: time.Second, Runs: 1},
		"1 to 100 times":     {Sizes: []int{4}, Latency: 1},
	} {
		_, err := Run(t.Context(), o, func(Scenario) {})
		require.ErrorContains(t, err, want)
	}
}
