package p2p

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// dropReason is why a message was lost.
type dropReason uint8

const (
	notLinked dropReason = iota
	queueFull
	tooLarge
	streamBroken
	overLimit
	rejected
	dropReasonCount
)

func (r dropReason) String() string {
	return nameOf(r, "not_linked", "queue_full", "too_large", "stream_broken", "over_limit", "rejected")
}

// metrics holds every counter ready-labelled, so that counting is one atomic addition.
type metrics struct {
	own      *prometheus.Registry
	shared   prometheus.Registerer
	lanes    [laneCount]traffic
	topics   [topicCount]traffic
	verdicts [topicCount][verdictCount]prometheus.Counter

	connected        prometheus.Gauge
	losses, refusals prometheus.Counter
}

// traffic counts one lane or topic.
type traffic struct {
	sent, received flow
	dropped        [dropReasonCount]prometheus.Counter
}

func (t *traffic) drop(reason dropReason, messages int) { t.dropped[reason].Add(float64(messages)) }

type flow struct{ messages, bytes prometheus.Counter }

func (f flow) add(messages, bytes int) {
	f.messages.Add(float64(messages))
	f.bytes.Add(float64(bytes))
}

func (n *Network) startMetrics() error {
	m := &metrics{own: prometheus.NewRegistry(), shared: n.config.Metrics}
	factory := promauto.With(m.own)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.connected = factory.NewGauge(prometheus.GaugeOpts{Name: "tagma_p2p_peers_connected", Help: "Peers with a working link."})
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "tagma_p2p_streams", Help: "Open streams, of every protocol."}, n.countStreams)
	m.losses = counters("tagma_p2p_links_lost_total", "Working links that ended.").WithLabelValues()
	m.refusals = counters("tagma_p2p_refused_total", "Connections refused for their key, genesis or version.").WithLabelValues()
	messages := counters("tagma_p2p_messages_total", "Messages by lane or topic, each copy counted.", "channel", "direction")
	bytes := counters("tagma_p2p_bytes_total", "Bytes of messages by lane or topic, each copy counted.", "channel", "direction")
	dropped := counters("tagma_p2p_dropped_total", "Messages lost, by lane or topic and by reason.", "channel", "reason")
	verdicts := counters("tagma_p2p_gossip_verdicts_total", "Gossiped messages judged by this node.", "channel", "verdict")

	newTraffic := func(channel string) (t traffic) {
		t.sent = flow{messages.WithLabelValues(channel, "sent"), bytes.WithLabelValues(channel, "sent")}
		t.received = flow{messages.WithLabelValues(channel, "received"), bytes.WithLabelValues(channel, "received")}
		for reason := range dropReasonCount {
			t.dropped[reason] = dropped.WithLabelValues(channel, reason.String())
		}
		return t
	}
	for lane := range laneCount {
		m.lanes[lane] = newTraffic(lane.String())
	}
	for topic := range topicCount {
		m.topics[topic] = newTraffic(topic.String())
		for verdict := range verdictCount {
			m.verdicts[topic][verdict] = verdicts.WithLabelValues(topic.String(), verdict.String())
		}
	}
	m.own.MustRegister(roundTrips{n})
	if err := m.shared.Register(m.own); err != nil {
		return fmt.Errorf("registering metrics: %w", err)
	}
	n.metrics, n.services = m, append(n.services, m)
	return nil
}

func (n *Network) countStreams() (streams float64) {
	select {
	case <-n.listening: // so there is a host
		for _, conn := range n.host.Network().Conns() {
			streams += float64(len(conn.GetStreams()))
		}
	default:
	}
	return streams
}

// Close takes the metrics out of the shared registry.
func (m *metrics) Close() error {
	m.shared.Unregister(m.own)
	return nil
}

var roundTripMetric = prometheus.NewDesc("tagma_p2p_round_trip_seconds", "Least recent round trip to each linked peer.", []string{"peer"}, nil)

// roundTrips reads the links when it is scraped, so a lost peer leaves no stale series.
type roundTrips struct{ net *Network }

func (roundTrips) Describe(out chan<- *prometheus.Desc) { out <- roundTripMetric }

func (c roundTrips) Collect(out chan<- prometheus.Metric) {
	for _, status := range c.net.Peers() {
		if status.Connected {
			out <- prometheus.MustNewConstMetric(roundTripMetric, prometheus.GaugeValue, status.RoundTrip.Seconds(), status.Key.String())
		}
	}
}
