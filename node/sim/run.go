package sim

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Options choose the schedules to run.
type Options struct {
	// The schedules have the seeds from Seed to Seed+Runs-1.
	Seed uint64
	Runs int
	// Consensus is PBFT unless given.
	Consensus chain.Engine
	// RealCrypto uses BLS and Ed25519 in place of their stand-ins.
	RealCrypto bool
	// Progress, unless nil, is told now and then how many schedules have been clean.
	Progress func(clean int)
}

// Report sums up the clean schedules. It is the same for the same Options.
type Report struct {
	Schedules int `json:"schedules"`
	Blocks    int `json:"blocks"`
	Events    int `json:"events"`
	// Digest covers every message delivered, every flush and every commit, in order.
	Digest string `json:"digest"`
	// LongestRecovery is the longest time, in timeouts, from healing to the last check.
	LongestRecovery float64 `json:"longestRecovery"`
	// Each of these counts the schedules that had a size, a trick or a hard state.
	Sizes  []Count `json:"validators"`
	Tricks []Count `json:"tricks"`
	States []Count `json:"states"`
	// Violation is the first, or nil. No later schedule is counted.
	Violation *Violation `json:"violation,omitempty"`

	digest uint64
	states []state // what States counts
}

// Count is the number of schedules in which something happened.
type Count struct {
	Name      string `json:"name"`
	Schedules int    `json:"schedules"`
}

// Violation is a failed check.
type Violation struct {
	Seed     uint64   `json:"seed"`
	Check    string   `json:"check"`
	Detail   string   `json:"detail"`
	Timeline []string `json:"timeline"`
}

func (v *Violation) Error() string {
	return fmt.Sprintf("the schedule with seed %d fails the %s check: %s", v.Seed, v.Check, v.Detail)
}

// chunk is how many schedules run side by side before they are added up in order.
const chunk = 32

// Run runs schedules on all processors, until one fails or ctx ends.
func Run(ctx context.Context, o Options) *Report {
	r := newReport(o)
	for r.Schedules < o.Runs && ctx.Err() == nil {
		first := o.Seed + uint64(r.Schedules)
		results := make([]result, min(chunk, o.Runs-r.Schedules))
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i := range results {
			group.Go(func() error { results[i] = runSeed(o, first+uint64(i), nil); return nil })
		}
		group.Wait() //nolint:errcheck // none returns an error
		for i := range results {
			if r.Violation = results[i].violation; r.Violation != nil {
				r.Violation.Timeline = Trace(o, r.Violation.Seed)
				return r
			}
			r.add(&results[i])
		}
		if o.Progress != nil {
			o.Progress(r.Schedules)
		}
	}
	return r
}

// Trace returns the timeline of one schedule.
func Trace(o Options, seed uint64) []string {
	t := new(timeline)
	runSeed(o, seed, t)
	return t.lines
}

// result is what is left of a world.
type result struct {
	validators int
	blocks     chain.Height
	digest     uint64
	usage      usage
	tricks     []*trick
	reached    stateSet
	violation  *Violation
}

func runSeed(o Options, seed uint64, t *timeline) result {
	d := newDice(seed)
	w := newWorld(d, drawSetting(d, o), t)
	v := w.try(w.play)
	if v != nil {
		v.Seed = seed
	}
	return result{w.Committee.Size(), w.top(), w.digest, w.usage, w.tricks, w.reached, v}
}

// try returns the violation that ends a script, or nil. Any other panic is one too.
func (w *world) try(script func()) (v *Violation) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		var checked bool
		if v, checked = cause.(*Violation); !checked {
			v = &Violation{Check: "panic", Detail: fmt.Sprint(cause)}
			w.logf(nil, "%s", debug.Stack())
		}
		w.logf(nil, "VIOLATION: %s", v.Detail)
	}()
	script()
	return nil
}

func newReport(o Options) *Report {
	r := new(Report)
	for i := range sizes {
		r.Sizes = append(r.Sizes, Count{Name: fmt.Sprint(i + 1)})
	}
	for _, t := range slices.Compact(slices.Concat(commonTricks, protocolOf(o.Consensus).tricks)) {
		r.Tricks = append(r.Tricks, Count{Name: t.name})
	}
	for s := range stateCount {
		if !slices.Contains(foreignStates[cmp.Or(o.Consensus, chain.PBFT)], s) {
			r.States, r.states = append(r.States, Count{Name: states[s].name}), append(r.states, s)
		}
	}
	return r
}

func (r *Report) add(s *result) {
	r.Schedules, r.Blocks, r.Events = r.Schedules+1, r.Blocks+int(s.blocks), r.Events+s.usage.Events
	r.digest = fold(r.digest, s.digest)
	r.Digest = fmt.Sprintf("%016x", r.digest)
	r.LongestRecovery = max(r.LongestRecovery, float64(s.usage.Recovery/(T/10))/10)
	r.Sizes[s.validators-1].Schedules++
	for i := range r.Tricks {
		if slices.ContainsFunc(s.tricks, func(t *trick) bool { return t.name == r.Tricks[i].Name }) {
			r.Tricks[i].Schedules++
		}
	}
	for i, state := range r.states {
		if s.reached[state] {
			r.States[i].Schedules++
		}
	}
}

// usage is what a world has spent.
type usage struct {
	Events, Messages, Bytes       int
	Signatures, TransactionChecks int
	Recovery                      time.Duration
}
