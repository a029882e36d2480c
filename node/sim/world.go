package sim

import (
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/pool"
)

const (
	// T is the base timeout of every simulated node.
	T = 2 * time.Second

	never = time.Duration(math.MaxInt64)
	// dawn is the wall time at which a schedule starts.
	dawn chain.Time = 1_800_000_000_000
	// maxStepsAtOnce is how many steps may pass with the clock standing still.
	maxStepsAtOnce = 100_000
)

// setting is what stays the same during a schedule.
type setting struct {
	chain chaintest.Options
	pool  pool.Limits
	// latency is the least that a message takes. syncTime is the most that a node
	// gathers inputs before a Flush, and the most that a signature job takes.
	latency, syncTime time.Duration
	// flushBlocks is ledger.Options.FlushBlocks.
	flushBlocks int
	// snapshotGap is replica.Config.SnapshotGap.
	snapshotGap chain.Height
	// wire has every message encoded and decoded. Otherwise nodes share them.
	wire bool
}

// world is one schedule in progress.
type world struct {
	setting
	*founding
	dice
	protocol  protocol
	meter     chaintest.Meter
	inspector inspector
	verifier  *crypto.BatchVerifier // nil with stand-in signatures

	now    time.Duration
	agenda agenda
	nodes  []*node
	network
	auditor
	clients
	governor

	// repairs undo the faults in progress, and ambushes wait for a message to be released.
	repairs  []func()
	ambushes []func(*node, messageKind) (sprung bool)

	onSnapshot func(*node) // or nil
	// tricks are those of the traitors, if there are any.
	tricks []*trick

	steps    int
	digest   uint64
	usage    usage
	reached  stateSet
	timeline *timeline // nil unless tracing
}

func newWorld(d dice, s setting, timeline *timeline) *world {
	w := &world{setting: s, founding: foundingOf(s.chain), dice: d, timeline: timeline}
	w.protocol, w.meter.Scheme = protocolOf(w.Genesis.Consensus), &w.inspector
	w.inspector.Scheme = w.Scheme
	if s.chain.RealBLS {
		w.verifier = crypto.NewBatchVerifier()
	}
	w.auditor = newAuditor(w.founding)
	w.governor = governor{charters: []*chain.Charter{w.Committee.Charter}, spare: len(w.Genesis.Members)}
	for _, key := range w.Accounts {
		w.senders = append(w.senders, &sender{key: key})
	}
	for i := range w.Genesis.Members {
		w.addNode(&w.Members[i])
	}
	return w
}

func (w *world) after(d time.Duration, do func()) { w.agenda.push(w.now+d, event{do: do}) }

// step does the next thing that is due by end, and reports whether there was one.
func (w *world) step(end time.Duration) bool {
	at, flushing := w.agenda.next(), (*node)(nil)
	for _, n := range w.nodes {
		if n.flushAt < at && n.frozen == 0 {
			at, flushing = n.flushAt, n
		}
	}
	if at > end {
		w.now = end
		return false
	}
	if w.steps++; at > w.now {
		w.now, w.steps = at, 0
	} else if w.steps > maxStepsAtOnce {
		w.violate("progress", "the nodes are busy for ever while no time passes")
	}
	w.usage.Events++
	if flushing != nil {
		flushing.flush()
	} else if e := w.agenda.pop(); e.to != nil {
		e.to.input(&e)
	} else {
		e.do()
	}
	return true
}

// run lets time pass.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for busy := true; busy; {
		busy = w.step(end)
	}
}

// await runs until lacking, which it asks after each commit, returns nothing.
func (w *world) await(bound time.Duration, lacking func() string) {
	end := w.now + bound
	for seen := -1; ; {
		if seen != w.commits {
			if seen = w.commits; lacking() == "" {
				return
			}
		}
		if !w.step(end) {
			break
		}
	}
	if what := lacking(); what != "" {
		w.violate("progress", "after %d timeouts, %s", bound/T, what)
	}
}

// record folds an event into the digest.
func (w *world) record(n *node, values ...uint64) {
	w.digest = fold(w.digest, uint64(w.now)<<8|uint64(n.index))
	for _, v := range values {
		w.digest = fold(w.digest, v)
	}
}

func fold(digest, v uint64) uint64 { return (bits.RotateLeft64(digest, 23) ^ v) * 0x9e3779b97f4a7c15 }

// violate ends the schedule.
func (w *world) violate(check, format string, args ...any) {
	panic(&Violation{Check: check, Detail: fmt.Sprintf(format, args...)})
}
