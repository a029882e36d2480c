// Package report shows the outcome of a drill: as a summary, as one general's
// trace, and as a picture of that trace. It imports drill and generals.
package report

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/node/drill"
)

// Summary is the JSON form of an outcome.
type Summary struct {
	Algorithm generals.Algorithm `json:"algorithm"`
	N         int                `json:"n"`
	M         int                `json:"m"`
	Commander generals.ID        `json:"commander"`
	Order     generals.Value     `json:"order"`
	Traitors  []int              `json:"traitors"`
	Rounds    int                `json:"rounds"`
	// Messages counts orders, as the paper does. They travel in Batches.
	Messages  int                            `json:"messages"`
	Batches   int                            `json:"batches"`
	Bytes     int                            `json:"bytes"`
	PerRound  []Round                        `json:"perRound"`
	Dropped   map[generals.Reason]int        `json:"dropped"`
	Decisions map[generals.ID]generals.Value `json:"decisions"`
	Agreement bool                           `json:"agreement"`
	Validity  bool                           `json:"validity"`
	Trace     *Trace                         `json:"trace,omitempty"`

	outcome *drill.Outcome
}

// Round puts the orders that were sent in a round beside the number for a run
// without traitors.
type Round struct {
	Orders  int   `json:"orders"`
	Formula int64 `json:"formula"`
}

// Summarize returns the summary of o, without a trace.
func Summarize(o *drill.Outcome) *Summary {
	plan := o.Plan
	s := &Summary{
		Algorithm: plan.Algorithm, N: plan.N, M: plan.M, Commander: plan.Commander, Order: plan.Order, Traitors: []int{},
		Rounds: len(o.Rounds), Messages: o.Total.Orders, Batches: o.Total.Messages, Bytes: o.Total.Bytes,
		Dropped: o.Stats.Dropped, Decisions: o.Decisions, Agreement: o.Agreement, Validity: o.Validity, outcome: o,
	}
	for _, id := range slices.Sorted(slices.Values(plan.Traitors)) {
		s.Traitors = append(s.Traitors, int(id))
	}
	for round, sent := range o.Rounds {
		s.PerRound = append(s.PerRound, Round{sent.Orders, plan.OrdersInRound(round).Int64()})
	}
	return s
}

// WriteText writes the summary for a person, with tabs between the cells of its tables.
func (s *Summary) WriteText(w io.Writer) {
	plan := s.outcome.Plan
	fmt.Fprintf(w, "%s with %d generals. General %d commands: %s.\n\n", plan.Run, s.N, s.Commander, s.Order)
	s.writeDecisions(w)
	s.writeRounds(w)
	if len(s.Dropped) > 0 {
		fmt.Fprintln(w, "\nDropped by loyal generals\tOrders")
		for _, why := range slices.Sorted(maps.Keys(s.Dropped)) {
			fmt.Fprintf(w, "%s\t%s\n", why, comma(s.Dropped[why]))
		}
	}
	if s.Trace != nil {
		fmt.Fprintln(w)
		s.Trace.WriteText(w)
	}

	verdict := map[bool]string{true: "holds", false: "FAILS"}
	fmt.Fprintf(w, "\nAgreement (IC1)\t%s\nValidity (IC2)\t%s", verdict[s.Agreement], verdict[s.Validity])
	if slices.Contains(plan.Traitors, plan.Commander) {
		fmt.Fprint(w, " (it asks nothing when the commander is a traitor)")
	}
	fmt.Fprintln(w)
	switch {
	case len(s.Traitors) > s.M:
		fmt.Fprintf(w, "%s promises neither when the traitors number more than %d.\n", plan.Run, s.M)
	case !plan.Promised():
		fmt.Fprintf(w, "%s promises neither with fewer than 3m+1 = %d generals.\n", plan.Run, 3*s.M+1)
	case !s.Agreement || !s.Validity:
		fmt.Fprintf(w, "%s promises both only if loyal generals' orders arrive within a round, here %v.\n", plan.Run, plan.Delta)
	}
}

func (s *Summary) writeDecisions(w io.Writer) {
	plan := s.outcome.Plan
	lies := string(plan.Strategy)
	if len(plan.Script) > 0 {
		lies = "scripted, otherwise " + lies
	}
	fmt.Fprintln(w, "General\tRole\tDecision")
	for i := range s.N {
		id, role := generals.ID(i), "lieutenant"
		if id == s.Commander {
			role = "commander"
		}
		if decision, loyal := s.Decisions[id]; loyal {
			fmt.Fprintf(w, "%d\t%s\t%s\n", id, role, decision)
		} else {
			fmt.Fprintf(w, "%d\t%s\t- (traitor: %s)\n", id, role, lies)
		}
	}
}

func (s *Summary) writeRounds(w io.Writer) {
	formula := "(n−1)!/(n−2−r)!"
	if s.Algorithm == generals.SM {
		formula = "n−1, (n−1)(n−2), 0, …"
	}
	fmt.Fprintf(w, "\nRound\tMessages\tBytes\tOrders\tIf all are loyal: %s\n", formula)
	line := func(name string, sent drill.Traffic, formula int64) {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, comma(sent.Messages), comma(sent.Bytes), comma(sent.Orders), humanize.Comma(formula))
	}
	for round, sent := range s.outcome.Rounds {
		line(comma(round), sent, s.PerRound[round].Formula)
	}
	line("all", s.outcome.Total, s.outcome.Plan.Orders().Int64())
}

func comma(n int) string { return humanize.Comma(int64(n)) }
