package drill

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// Outcome is what came of a Plan.
type Outcome struct {
	Plan Plan
	// Decisions has each loyal general's, the commander's too.
	Decisions map[generals.ID]generals.Value
	// Agreement is the paper's IC1: all loyal lieutenants obey the same order.
	Agreement bool
	// Validity is IC2: if the commander is loyal, that order is the one it sent.
	Validity bool
	// Rounds and Total count what everyone sent, traitors included.
	Rounds []Traffic
	Total  Traffic
	// Stats adds up the loyal generals' counts.
	Stats generals.Stats
	// Elapsed is when the last loyal general decided, on the network's clock.
	Elapsed time.Duration

	loyal map[generals.ID]*generals.General
}

func judge(plan Plan, loyal map[generals.ID]*generals.General, logs []Log) *Outcome {
	o := &Outcome{
		Plan:      plan,
		Decisions: map[generals.ID]generals.Value{},
		Validity:  true,
		Rounds:    make([]Traffic, plan.M+1),
		Total:     Total(logs),
		Stats:     generals.Stats{Dropped: map[generals.Reason]int{}},
		loyal:     loyal,
	}
	for _, log := range logs {
		for round, sent := range log.Sent {
			o.Rounds[round].add(sent)
		}
	}
	obeyed := map[generals.Value]bool{}
	for id, general := range loyal {
		decision, _ := general.Decision()
		o.Decisions[id] = decision
		if id != plan.Commander {
			obeyed[decision] = true
		}
		if loyal[plan.Commander] != nil && decision != plan.Order {
			o.Validity = false
		}
		o.Elapsed = max(o.Elapsed, logs[id].Finished)
		stats := general.Stats()
		o.Stats.Signs += stats.Signs
		o.Stats.Verifies += stats.Verifies
		for why, orders := range stats.Dropped {
			o.Stats.Dropped[why] += orders
		}
	}
	o.Agreement = len(obeyed) <= 1
	return o
}

// Tree shows how id decided, down to depth levels below the root. It is nil unless
// id is a loyal lieutenant.
func (o *Outcome) Tree(id generals.ID, depth int) *generals.Node {
	if o.loyal[id] == nil {
		return nil
	}
	return o.loyal[id].Tree(depth)
}
