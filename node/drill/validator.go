package drill

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// patienceTimeouts is how long, in base timeouts, a Validator tries.
const patienceTimeouts = 300

// Validator is an Actor around a consensus engine, so that agreement alone can be
// watched and counted. A block is only a digest: every body is valid and at hand,
// and building or executing one takes no time. There is no disk and no catch-up.
type Validator struct {
	// Committed are the blocks so far.
	Committed []*chain.Certified

	cfg    consensus.Config
	engine consensus.Engine
	blocks int
	// clock is the last step's time, and wake the engine's next.
	clock, wake time.Duration
	started     bool
}

// NewValidator starts an engine at height 0, with work in its pool for that many
// blocks. It has finished when they are committed, or when it has given up.
func NewValidator(factory consensus.Factory, cfg consensus.Config, blocks int) (*Validator, error) {
	cfg.Head = &chain.Certified{}
	engine, err := factory(cfg, consensus.Now{})
	return &Validator{cfg: cfg, engine: engine, blocks: blocks}, err
}

// Deadline implements Actor.
func (v *Validator) Deadline() (time.Duration, bool) {
	return v.wake, len(v.Committed) < v.blocks && v.clock < patienceTimeouts*v.cfg.Timeout
}

// Tick implements Actor.
func (v *Validator) Tick(now time.Duration) []generals.Envelope { return v.step(now, consensus.Tick{}) }

// Receive implements Actor.
func (v *Validator) Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope {
	return v.step(now, consensus.Received{From: chain.Seat(from), Data: data})
}

func (v *Validator) step(now time.Duration, event consensus.Event) (sent []generals.Envelope) {
	v.clock = now
	wall, events := chain.Time(now.Milliseconds()), []consensus.Event{event}
	if !v.started {
		v.started = true
		events = slices.Insert(events, 0, v.backlog())
	}
	for ; len(events) > 0; events = events[1:] {
		out := v.engine.Step(consensus.Now{Mono: now, Wall: wall}, events[0])
		v.wake = out.Wake
		for _, send := range out.Sends {
			for seat := range send.To.All() {
				sent = append(sent, generals.Envelope{To: generals.ID(seat), Data: send.Data})
			}
		}
		events = append(events, v.answer(&out, wall)...)
	}
	return sent
}

func (v *Validator) backlog() consensus.Event {
	left := max(v.blocks-len(v.Committed), 0)
	return consensus.Backlog{Executable: left, Unproposed: left, ExecutableSince: v.clock, OldestSince: v.clock}
}

func (v *Validator) answer(out *consensus.Output, wall chain.Time) (answers []consensus.Event) {
	if build := out.Build; build != nil {
		digest := crypto.Sum(codec.U64(nil, uint64(build.Height), uint64(v.engine.View())))
		answers = append(answers, consensus.Built{Ref: consensus.Ref{Height: build.Height, Digest: digest}, Empty: int(build.Height) > v.blocks})
	}
	for _, ref := range out.Checks {
		answers = append(answers, consensus.Checked{Ref: ref, Time: wall})
	}
	if ref := out.Execute; ref != nil {
		answers = append(answers, consensus.Executed{Header: chain.Header{Height: ref.Height, Proposal: ref.Digest}})
	}
	for _, block := range out.Commits {
		if int(block.Header.Height) == len(v.Committed)+1 {
			v.Committed = append(v.Committed, block)
			answers = append(answers, consensus.Committed{Block: block}, v.backlog())
		}
	}
	return answers
}
