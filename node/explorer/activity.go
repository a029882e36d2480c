package explorer

import (
	"sync"
	"time"
)

// chartSeconds is how far back the charts reach.
const chartSeconds = 120

// Second sums up the blocks that the node committed in one second.
type Second struct {
	Unix         int64 `json:"unix"`
	Blocks       int   `json:"blocks"`
	Transactions int   `json:"transactions"`
	// Latencies run from a block's proposal until it is on this node's disk.
	LatencySumMs int64 `json:"latencySumMs"`
	LatencyMaxMs int64 `json:"latencyMaxMs"`
}

// Activity remembers the last two minutes, so that a page opens with full charts.
// Its zero value is ready, and any goroutine may use it.
type Activity struct {
	mu sync.Mutex
	// ring has one more place than the charts, for the second that has not ended.
	ring [chartSeconds + 1]Second
}

// Record notes a block that was committed at that time.
func (a *Activity) Record(at time.Time, transactions int, latency time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.place(at.Unix())
	if s.Unix != at.Unix() {
		*s = Second{Unix: at.Unix()}
	}
	s.Blocks++
	s.Transactions += transactions
	s.LatencySumMs += latency.Milliseconds()
	s.LatencyMaxMs = max(s.LatencyMaxMs, latency.Milliseconds())
}

// Before returns each whole second of the two minutes before now, oldest first.
func (a *Activity) Before(now time.Time) []Second {
	a.mu.Lock()
	defer a.mu.Unlock()
	seconds := make([]Second, chartSeconds)
	for i := range seconds {
		unix := now.Unix() - chartSeconds + int64(i)
		if seconds[i] = *a.place(unix); seconds[i].Unix != unix {
			seconds[i] = Second{Unix: unix}
		}
	}
	return seconds
}

func (a *Activity) place(unix int64) *Second { return &a.ring[uint64(unix)%uint64(len(a.ring))] }
