package explorer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestActivityHoldsWholeSecondsForTwoMinutes(t *testing.T) {
	var a Activity
	at := func(second int64) time.Time { return time.Unix(1000+second, 0) }
	a.Record(at(0), 5, 30*time.Millisecond)
	a.Record(at(0), 2, 10*time.Millisecond)
	first := Second{Unix: 1000, Blocks: 2, Transactions: 7, LatencySumMs: 40, LatencyMaxMs: 30}
	require.NotContains(t, a.Before(at(0)), first, "the second has not ended")
	require.Equal(t, first, a.Before(at(1))[chartSeconds-1])

	a.Record(at(chartSeconds), 1, 0)
	require.Equal(t, first, a.Before(at(chartSeconds))[0], "the current second does not overwrite the oldest")
	require.Equal(t, Second{Unix: 1000 + chartSeconds + 1}, a.Before(at(chartSeconds + 2))[chartSeconds-1], "an idle second does not show the last round's")
	a.Record(at(chartSeconds+1), 3, 0)
	require.Equal(t, 3, a.Before(at(chartSeconds + 2))[chartSeconds-1].Transactions)
}
