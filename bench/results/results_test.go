package results_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/bench/results"
)

func TestEachRowIsComparedWithItsOwnBestSetting(t *testing.T) {
	rate, wait := results.Row{Name: "Rate", Unit: "tx/s"}, results.Row{Name: "Wait", Unit: "ms"}
	r := results.Results{Method: "Method.", Problems: []string{"lost\nand a log"}, Figures: []results.Figure{
		{Row: rate, System: results.Tagma, Samples: []float64{31234, 9000, 30012}},
		{Row: wait, System: results.Tagma, Samples: []float64{6, 7}},
		{Row: rate, System: results.CometBFT, Setting: "a", Samples: []float64{10000}},
		{Row: wait, System: results.CometBFT, Setting: "a", Samples: []float64{50}},
		{Row: rate, System: results.CometBFT, Setting: "b", Samples: []float64{5000}},
		{Row: wait, System: results.CometBFT, Setting: "b", Samples: []float64{19.4}},
		{Row: results.Row{Name: "Restart", Unit: "s"}, System: results.Tagma, Samples: []float64{0.12345}},
	}, Curve: []results.Point{{System: results.Tagma, Rate: 10, P50: 5, P99: 9}, {System: results.Tagma, Rate: 20, P50: 6, P99: 30}}}
	text := r.Markdown()
	require.Contains(t, text, "| Rate | 30,000 tx/s (9,000–31,200) | 10,000 tx/s | `a` | 3.00× |\n")
	require.Contains(t, text, "| Wait | 6.5 ms (6–7) | 19.4 ms | `b` | 1/2.9 |\n", "2.98 is not rounded up to a target")
	require.Contains(t, text, "| Restart | 0.123 s |\n")
	require.Contains(t, text, "**Problem:** lost\n")

	dir := t.TempDir()
	require.NoError(t, r.Write(dir))
	for _, name := range []string{"results.md", "results.json", "latency.svg", "latency.png"} {
		require.FileExists(t, filepath.Join(dir, name))
	}
}
