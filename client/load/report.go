package load

import (
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Tally counts transactions by outcome.
type Tally struct {
	// Committed transactions succeeded. Failed ones are final too, but did not.
	Committed int `json:"committed"`
	Failed    int `json:"failed"`
}

// Final counts the transactions that are in a block.
func (t Tally) Final() int { return t.Committed + t.Failed }

// Add adds u to t.
func (t *Tally) Add(u Tally) {
	t.Committed += u.Committed
	t.Failed += u.Failed
}

// Report holds the figures of a run, or of one interval of it.
type Report struct {
	Tally
	Seconds float64 `json:"seconds"`
	// Rate is in final transactions a second.
	Rate float64 `json:"rate"`
	// Latencies are in milliseconds. A transaction's is that of its request, which
	// lasts until the slowest transaction in it is final.
	P50 float64 `json:"p50Ms"`
	P90 float64 `json:"p90Ms"`
	P99 float64 `json:"p99Ms"`
	Max float64 `json:"maxMs"`
}

func (r Report) String() string {
	return fmt.Sprintf("%7.0f tx/s   p50 %6.1f ms   p90 %6.1f ms   p99 %6.1f ms   max %6.1f ms   %d committed, %d failed",
		r.Rate, r.P50, r.P90, r.P99, r.Max, r.Committed, r.Failed)
}

// longestLatency is the top of the histogram; anything slower counts as this.
const longestLatency = time.Hour

// meter gathers a Report in constant memory.
type meter struct {
	mu     sync.Mutex
	since  time.Time
	tally  Tally
	micros *hdrhistogram.Histogram
}

func newMeter(since time.Time) *meter {
	return &meter{since: since, micros: hdrhistogram.New(1, longestLatency.Microseconds(), 3)}
}

func (m *meter) record(t Tally, latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.Add(t)
	if t.Final() > 0 {
		_ = m.micros.RecordValues(min(latency, longestLatency).Microseconds(), int64(t.Final())) // It fails only out of range.
	}
}

// take returns the figures so far and starts afresh.
func (m *meter) take() Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	ms := func(percentile float64) float64 { return float64(m.micros.ValueAtPercentile(percentile)) / 1000 }
	r := Report{Tally: m.tally, Seconds: now.Sub(m.since).Seconds(), P50: ms(50), P90: ms(90), P99: ms(99), Max: ms(100)}
	if r.Seconds > 0 {
		r.Rate = float64(r.Final()) / r.Seconds
	}
	m.since, m.tally = now, Tally{}
	m.micros.Reset()
	return r
}
