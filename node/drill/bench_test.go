package drill

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// BenchmarkMemory reports, beside the time, all the memory that the process has
// taken from the system so far, which is at least its peak.
func BenchmarkMemory(b *testing.B) {
	for m := 1; m <= 5; m++ {
		b.Run(fmt.Sprintf("OM(%d)", m), func(b *testing.B) {
			for b.Loop() {
				require.True(b, play(b, NewPlan(generals.OM, 3*m+1, m)).Validity)
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.Sys)/1e6, "peak-MB")
		})
	}
}

// BenchmarkLibp2p times a whole play, in which the hosts start, link and close, and
// reports apart the cascade itself, from the commander's order to the last decision.
func BenchmarkLibp2p(b *testing.B) {
	for m := 1; m <= 4; m++ {
		b.Run(fmt.Sprintf("OM(%d)", m), func(b *testing.B) {
			var cascade time.Duration
			for b.Loop() {
				outcome, err := NewPlan(generals.OM, 3*m+1, m).Play(b.Context(), Libp2p{})
				require.NoError(b, err)
				require.True(b, outcome.Validity)
				cascade += outcome.Elapsed
			}
			b.ReportMetric(cascade.Seconds()*1000/float64(b.N), "cascade-ms")
		})
	}
}
