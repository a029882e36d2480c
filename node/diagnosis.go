package node

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/doctor"
)

func (n *Node) diagnose() (*client.Diagnostics, *chain.Charter) {
	view := n.View()
	defer view.Release()
	return n.server.Diagnostics(view), view.Charter()
}

func (n *Node) examine() doctor.Findings { return doctor.Examine(n.diagnose()) }

var (
	ownPower      = prometheus.NewDesc("tagma_consensus_power", "This node's voting power; 0 for a follower.", nil, nil)
	memberPower   = memberMetric("power", "The voting power of each other member.")
	memberLinked  = memberMetric("connected", "1 if this node has a link to the member.")
	memberVoting  = memberMetric("voting", "1 if a linked member says that it votes.")
	memberHeight  = memberMetric("height", "The height that a linked member last reported.")
	memberSkew    = memberMetric("clock_skew_seconds", "A linked member's clock less this node's.")
	memberLatency = memberMetric("round_trip_seconds", "The least recent round trip to a linked member.")
)

func memberMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tagma_member_"+name, help, []string{"member"}, nil)
}

// memberMetrics shows the other members by name. It reads them when it is scraped,
// so one that is removed leaves no series behind.
type memberMetrics struct{ node *Node }

func (memberMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ownPower, memberPower, memberLinked, memberVoting, memberHeight, memberSkew, memberLatency} {
		out <- desc
	}
}

func (c memberMetrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	d, charter := c.node.diagnose()
	var power chain.Power
	if m := charter.MemberNamed(d.Name); m != nil {
		power = m.Power
	}
	gauge(ownPower, float64(power))
	for _, link := range d.Links {
		if link.Name == "" {
			continue
		}
		gauge(memberPower, float64(link.Power), link.Name)
		gauge(memberLinked, oneIf(link.Connected), link.Name)
		if link.Connected && link.Heard {
			gauge(memberVoting, oneIf(link.Voting), link.Name)
			gauge(memberHeight, float64(link.Height), link.Name)
			gauge(memberSkew, float64(link.SkewMs)/1000, link.Name)
			gauge(memberLatency, link.RoundTripMs/1000, link.Name)
		}
	}
}
