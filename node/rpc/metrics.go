package rpc

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tagma-ledger/tagma/client"
)

type metrics struct {
	factory      promauto.Factory
	duration     *prometheus.HistogramVec
	errors       *prometheus.CounterVec
	limited      *prometheus.CounterVec
	transactions prometheus.Counter
	refusals     *prometheus.CounterVec
	events       prometheus.Counter
}

func newMetrics(registry *prometheus.Registry) *metrics {
	f := promauto.With(prometheus.WrapRegistererWithPrefix("tagma_rpc_", registry))
	m := &metrics{
		factory: f,
		duration: f.NewHistogramVec(prometheus.HistogramOpts{Name: "call_duration_seconds", Help: "Time to answer a call, with its wait for receipts.",
			Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}}, []string{"method"}),
		errors:       f.NewCounterVec(prometheus.CounterOpts{Name: "errors_total", Help: "Calls that were answered with an error."}, []string{"code"}),
		limited:      f.NewCounterVec(prometheus.CounterOpts{Name: "limited_total", Help: "Requests that were turned away at a limit."}, []string{"limit"}),
		transactions: f.NewCounter(prometheus.CounterOpts{Name: "transactions_total", Help: "Transactions that clients sent."}),
		refusals:     f.NewCounterVec(prometheus.CounterOpts{Name: "refused_transactions_total", Help: "Transactions that were refused."}, []string{"code"}),
		events:       f.NewCounter(prometheus.CounterOpts{Name: "events_total", Help: "Events that were sent to subscribers."}),
	}
	// A series that starts at zero lets an alert see its first rise.
	m.errors.WithLabelValues(label(client.ErrInternal))
	m.refusals.WithLabelValues(label(client.ErrBusy))
	return m
}

func label(code client.ErrorCode) string { return strconv.Itoa(int(code)) }

// quota makes a quota whose use is the gauge of that name.
func (m *metrics) quota(name, what string, limit int) *quota {
	q := &quota{what: what, limit: limit, refused: m.limited.WithLabelValues(name)}
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: "The number of " + what + "."}, func() float64 { return float64(q.used.Load()) })
	return q
}
