package drill

import (
	"fmt"
	"runtime"
	"testing"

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
