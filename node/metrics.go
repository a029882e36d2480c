package node

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tagma-ledger/tagma/node/explorer"
	"github.com/tagma-ledger/tagma/node/replica"
)

// metrics are those of consensus, the pool and storage. The network and the RPC
// server add their own to the registry.
type metrics struct {
	registry *prometheus.Registry
	make     promauto.Factory

	signatures, transactions prometheus.Counter
	events, alarms           *prometheus.CounterVec
	blockTxs, commitSeconds  prometheus.Histogram
	latency                  prometheus.Histogram
	activity                 explorer.Activity
	// recentCommit is a moving average of commitSeconds, in nanoseconds.
	recentCommit atomic.Int64
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.make = promauto.With(m.registry)
	m.signatures = m.make.NewCounter(prometheus.CounterOpts{Name: "tagma_signatures_checked_total", Help: "Transaction signatures checked."})
	m.transactions = m.make.NewCounter(prometheus.CounterOpts{Name: "tagma_consensus_transactions_total", Help: "Transactions committed."})
	m.events = m.make.NewCounterVec(prometheus.CounterOpts{Name: "tagma_consensus_events_total", Help: "Complaints, view changes and the like."}, []string{"event"})
	m.alarms = m.make.NewCounterVec(prometheus.CounterOpts{Name: "tagma_consensus_alarms_total", Help: "What never happens among honest, healthy validators."}, []string{"alarm"})
	m.blockTxs = m.make.NewHistogram(prometheus.HistogramOpts{Name: "tagma_consensus_block_transactions", Help: "Transactions in each block.",
		Buckets: prometheus.ExponentialBuckets(1, 4, 9)})
	m.commitSeconds = m.make.NewHistogram(prometheus.HistogramOpts{Name: "tagma_storage_commit_seconds", Help: "Time to make committed blocks durable.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15)})
	m.latency = m.make.NewHistogram(prometheus.HistogramOpts{Name: "tagma_consensus_block_latency_seconds",
		Help: "Time from a block's proposal, by the primary's clock, until it is on this node's disk.", Buckets: prometheus.ExponentialBuckets(0.002, 2, 14)})
	// A series that starts at zero lets a chart or an alert see its first rise.
	m.events.WithLabelValues("view-entered")
	for _, alarm := range []string{"bad-share", "commits-differ", "evidence", "invalid-message", "lying-peer", "unrecorded-vote"} {
		m.alarms.WithLabelValues(alarm)
	}
	return m
}

// watch exports the gauges, which are read from n when they are scraped.
func (m *metrics) watch(n *Node) {
	for _, gauge := range []struct {
		name, help string
		value      func(*replica.Status) float64
	}{
		{"consensus_height", "The committed height.", func(s *replica.Status) float64 { return float64(s.Height) }},
		{"consensus_epoch", "The current epoch.", func(s *replica.Status) float64 { return float64(s.Epoch) }},
		{"consensus_view", "The current view.", func(s *replica.Status) float64 { return float64(s.View) }},
		{"consensus_voting", "1 if this node votes.", func(s *replica.Status) float64 { return oneIf(s.Voting) }},
		{"consensus_syncing", "1 if this node is far behind.", func(s *replica.Status) float64 { return oneIf(s.Syncing) }},
		{"consensus_quorum", "1 if this node hears from a quorum.", func(s *replica.Status) float64 { return oneIf(s.Quorum) }},
		{"consensus_stalled_seconds", "How long work has waited with nothing committed.", func(s *replica.Status) float64 { return s.Stalled.Seconds() }},
		{"storage_snapshot_progress", "The part of a snapshot that has arrived.", func(s *replica.Status) float64 { return s.Snapshot }},
		{"pool_transactions", "Transactions in the pool.", func(s *replica.Status) float64 { return float64(s.Pending) }},
		{"storage_size_bytes", "The size of the store's files.", func(*replica.Status) float64 { return float64(n.store.Disk.Size()) }},
		{"storage_capacity_bytes", "The size of the store's file system.", func(*replica.Status) float64 { return float64(n.diskUsage().TotalBytes) }},
		{"storage_free_bytes", "Free room on the store's file system.", func(*replica.Status) float64 { return float64(n.diskUsage().AvailBytes) }},
	} {
		m.make.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "tagma", Name: gauge.name, Help: gauge.help},
			func() float64 { return gauge.value(n.status.Load()) })
	}
}

func (m *metrics) observe(out *replica.Output, took time.Duration) {
	for _, note := range out.Notes {
		if note.Alarm {
			m.alarms.WithLabelValues(note.Name).Inc()
		} else {
			m.events.WithLabelValues(note.Name).Inc()
		}
	}
	for _, header := range out.Committed {
		m.transactions.Add(float64(header.TxCount))
		m.blockTxs.Observe(float64(header.TxCount))
	}
	if len(out.Committed) > 0 {
		m.commitSeconds.Observe(took.Seconds())
		m.recentCommit.Store((7*m.recentCommit.Load() + int64(took)) / 8)
	}
}

// observeLatency leaves out the blocks that were proposed before the node started.
func (m *metrics) observeLatency(out *replica.Output, started time.Time) {
	for _, header := range out.Committed {
		if proposed := header.Time.Std(); proposed.After(started) {
			now := time.Now()
			latency := max(now.Sub(proposed), 0)
			m.latency.Observe(latency.Seconds())
			m.activity.Record(now, int(header.TxCount), latency)
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
