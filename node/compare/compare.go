// Package compare has OM, SM, PBFT and the OM ledger engine each agree on one
// digest, on the same in-memory network, and counts what that takes.
//
// It imports the engines and drill, and neither executes nor stores anything.
package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/drill"
)

// The timers are those of a node with default settings.
const (
	timeout = 2 * time.Second
	delta   = timeout / 8
	// slowLink is more than a round of OM, and less than PBFT's timeout.
	slowLink = 400 * time.Millisecond
)

// Protocol is one of the things compared.
type Protocol string

// The protocols. OMLedger is OM with the START, prepare and commit votes around it.
const (
	OM       Protocol = "OM"
	SM       Protocol = "SM"
	PBFT     Protocol = "PBFT"
	OMLedger Protocol = "OM ledger"
)

var protocols = []Protocol{OM, SM, PBFT, OMLedger}

// Scenario says what is wrong. Node 0 leads, and m is ⌊(n−1)/3⌋.
type Scenario string

// The scenarios.
const (
	Healthy Scenario = "healthy"
	// Silent has nodes 1 to m send nothing.
	Silent Scenario = "m silent"
	// Lying has nodes 1 to m relay the opposite under OM and SM, and sign their
	// votes wrongly under the engines.
	Lying Scenario = "m lying"
	// SilentLeader has node 0 send nothing.
	SilentLeader Scenario = "silent leader"
	// Slow has no faulty node, but messages to the upper half take slowLink longer.
	Slow Scenario = "slow links"
)

var scenarios = []Scenario{Healthy, Silent, Lying, SilentLeader, Slow}

// Verdict is what the loyal nodes came to.
type Verdict string

// The verdicts.
const (
	// Agreed means that all took the same proposal.
	Agreed Verdict = "agreed"
	// Default means that all took the default, which is no block.
	Default Verdict = "default"
	// Split means that they differ, a loyal leader included.
	Split Verdict = "SPLIT"
	// Undecided means that one never decided.
	Undecided Verdict = "UNDECIDED"
)

// Counts is the cost of one decision, over all nodes.
type Counts struct {
	// Rounds counts the steps of the protocol in which messages were sent.
	Rounds int `json:"rounds"`
	// Messages travel between two nodes, and hold the generals' Orders.
	Messages int `json:"messages"`
	Orders   int `json:"orders"`
	// Signs and Verifies are the loyal nodes'. Checking an aggregate counts once.
	Signs    int `json:"signs"`
	Verifies int `json:"verifies"`
}

// Row is one protocol at one size in one scenario.
type Row struct {
	Scenario Scenario `json:"scenario"`
	N        int      `json:"n"`
	M        int      `json:"m"`
	Protocol Protocol `json:"protocol"`
	Counts
	// Formula is what a healthy run should count.
	Formula *Counts `json:"formula,omitempty"`
	Bytes   int     `json:"bytes"`
	// Milliseconds pass until the last loyal node has decided.
	Milliseconds float64 `json:"milliseconds"`
	Verdict      Verdict `json:"verdict"`
}

// Options say what to run.
type Options struct {
	Sizes []int
	// Latency is the one-way delay of every link.
	Latency time.Duration
	// Runs is how often each row is timed. The median counts.
	Runs int
}

// DefaultOptions are those of tagma compare.
func DefaultOptions() Options {
	return Options{Sizes: []int{4, 7, 10, 13}, Latency: time.Millisecond, Runs: 3}
}

func (o Options) validate() error {
	const maxRuns = 100
	switch {
	case len(o.Sizes) == 0:
		return errors.New("no size is given")
	case o.Latency <= 0 || o.Latency > delta/4:
		return fmt.Errorf("the latency is above zero and at most %v, to fit a round of %v; not %v", delta/4, delta, o.Latency)
	case o.Runs < 1 || o.Runs > maxRuns:
		return fmt.Errorf("each row is timed 1 to %d times, not %d", maxRuns, o.Runs)
	}
	for i, n := range o.Sizes {
		if n < 4 || (i > 0 && n <= o.Sizes[i-1]) {
			return fmt.Errorf("the sizes start at 4 or more and rise, and %v do not", o.Sizes)
		}
		if err := drill.NewPlan(generals.OM, n, (n-1)/3).Validate(); err != nil {
			return err
		}
	}
	return nil
}

// Result is the whole comparison.
type Result struct {
	LatencyMilliseconds float64 `json:"latencyMilliseconds"`
	Rows                []Row   `json:"rows"`
}

// Run plays every row, and tells progress of each scenario as it begins.
func Run(ctx context.Context, o Options, progress func(Scenario)) (*Result, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	result := &Result{LatencyMilliseconds: milliseconds(o.Latency)}
	for _, scenario := range scenarios {
		progress(scenario)
		for _, n := range o.Sizes {
			for _, protocol := range protocols {
				if protocol == OMLedger && n > chain.MaxOMValidators {
					continue
				}
				row := Row{Scenario: scenario, N: n, M: (n - 1) / 3, Protocol: protocol}
				if err := row.measure(ctx, o); err != nil {
					return nil, fmt.Errorf("%s with %d nodes, %s: %w", protocol, n, scenario, err)
				}
				result.Rows = append(result.Rows, row)
			}
		}
	}
	return result, nil
}

// measure counts in a deterministic play, and times in plays that charge each node
// for its own computing.
func (r *Row) measure(ctx context.Context, o Options) error {
	network := drill.Memory{Delay: func(_, to generals.ID) time.Duration {
		if r.Scenario == Slow && int(to) >= r.N/2 {
			return o.Latency + slowLink
		}
		return o.Latency
	}}
	var play play
	switch {
	case r.Protocol == OM || r.Protocol == SM:
		play = r.generalsPlay()
	case r.Scenario == Healthy:
		play = r.secondBlock()
	default:
		play = r.enginePlay(1)
	}
	counted, err := play(ctx, network)
	if err != nil {
		return err
	}
	r.Counts, r.Bytes, r.Verdict = counted.Counts, counted.bytes, counted.verdict
	if r.Scenario == Healthy {
		r.Formula = r.formula()
	}
	network.ChargeWork = true
	times := make([]time.Duration, o.Runs)
	for i := range times {
		timed, err := play(ctx, network)
		if err != nil {
			return err
		}
		times[i] = timed.elapsed
	}
	slices.Sort(times)
	r.Milliseconds = milliseconds(times[len(times)/2])
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// faulty lists the nodes that are silent or lie.
func (r *Row) faulty() (ids []generals.ID) {
	switch r.Scenario {
	case Silent, Lying:
		for id := 1; id <= r.M; id++ {
			ids = append(ids, generals.ID(id))
		}
	case SilentLeader:
		ids = []generals.ID{0}
	}
	return ids
}

func (r *Row) formula() *Counts {
	n, all := r.N, r.N*(r.N-1)
	oral, signed := generals.Run{Algorithm: generals.OM, N: n, M: r.M}, generals.Run{Algorithm: generals.SM, N: n, M: r.M}
	orders := int(oral.Orders().Int64())
	switch r.Protocol {
	case OM:
		return &Counts{Rounds: r.M + 1, Messages: oral.Messages(), Orders: orders}
	case SM:
		return &Counts{Rounds: r.M + 1, Messages: signed.Messages(), Orders: int(signed.Orders().Int64()), Signs: n, Verifies: n - 1}
	case PBFT:
		return &Counts{Rounds: 3, Messages: 2 * all, Signs: 2 * n, Verifies: n}
	}
	// All send all a START, its certificate, a prepare and a commit.
	return &Counts{Rounds: r.M + 4, Messages: oral.Messages() + 4*all, Orders: orders, Signs: 3 * n, Verifies: 3 * n}
}
