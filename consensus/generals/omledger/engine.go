// Package omledger is the engine in which OM(m) chooses each block. It is kept for
// comparison with PBFT. docs/generals.md states rules G1 to G4, and each is named
// where it is implemented; the lock and the commit phase are consensus.Slot's.
//
// It imports consensus, generals and ledger/chain.
package omledger

import (
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Engine implements consensus.Engine. A chain.View is here a turn.
type Engine struct {
	consensus.Voter
	now consensus.Now

	// record is on disk before any message that depends on it leaves.
	record
	dirty bool // the record has changed in this step
	// highest is the latest prepared certificate known for the next height. It is
	// never older than the lock.
	highest *chain.Certificate

	// turn is the one that record.Started opened, until its height commits.
	turn *turn
	// finishing is the slot of the turn before, if that was for a lower height: the
	// others have committed it, and their votes may still be on the way.
	finishing *consensus.Slot
	// starts counts the START votes for the turn that this validator would enter next.
	starts *consensus.Tally
	// strain rose with each turn that failed, and fell with each block.
	strain uint64

	pending  bool // the pool has executable transactions
	peers    []peer
	repeatAt time.Duration
}

// New implements consensus.Factory.
func New(cfg consensus.Config, now consensus.Now) (consensus.Engine, error) {
	if err := chain.OM.Admits(cfg.Committee.Charter); err != nil {
		return nil, err
	}
	e := &Engine{Voter: consensus.NewVoter(cfg), now: now, peers: make([]peer, cfg.Committee.Size()), repeatAt: now.Mono}
	if len(cfg.Record) > 0 {
		saved, err := codec.Decode[record](cfg.Record)
		if err != nil {
			return nil, fmt.Errorf("the vote record is damaged: %w", err)
		}
		e.record = *saved
	}
	// A commit does not rewrite the record.
	if e.Lock != nil && e.Lock.Height <= e.Height() {
		e.Lock = nil
	}
	e.highest = e.Lock
	// G1: a restarted validator no longer knows what it relayed or prepared in the
	// turn in progress, so it does neither again.
	if e.Started != nil && e.Started.Height > e.Height() {
		e.turn = e.newTurn()
		e.turn.closed, e.turn.failed = true, true
	}
	return e, nil
}

// View implements consensus.Engine.
func (e *Engine) View() chain.View { return placeOf(e.Started).Turn }

// Primary implements consensus.Engine. It is the next commander, since the one of
// the turn in progress has already made its proposal.
func (e *Engine) Primary() chain.Seat { return e.Committee.Primary(e.next().Turn) }

// Step implements consensus.Engine. An event only changes what the validator
// knows. The rules are then applied to all that it knows, in a fixed order.
func (e *Engine) Step(now consensus.Now, event consensus.Event) consensus.Output {
	e.now = now
	e.Out.Wake = now.Mono + e.Timeout
	e.learn(event)

	// The driver forgets bodies when the turn changes, so that comes before any use of one.
	e.startTurn()
	e.playTurn()
	e.repeat()

	if e.dirty {
		e.dirty, e.Out.Record = false, e.encodeRecord()
	}
	return e.TakeOutput()
}

func (e *Engine) learn(event consensus.Event) {
	switch event := event.(type) {
	case consensus.Received:
		e.receive(event.From, event.Data)
	case consensus.Backlog:
		e.pending = event.Executable > 0
	case consensus.Built:
		if t := e.turn; t != nil && t.building && t.Height == event.Height {
			t.built = &event
		}
	case consensus.Checked:
		if s := e.slotAt(event.Height); s != nil {
			s.OnChecked(event)
		}
	case consensus.Executed:
		if s := e.slotAt(event.Header.Height); s != nil {
			s.OnExecuted(event)
		}
	case consensus.Observed:
		e.audit(event.Certificate)
	case consensus.Committed:
		e.onCommitted(event.Block)
	}
}

func (e *Engine) slotAt(height chain.Height) *consensus.Slot {
	switch {
	case e.turn != nil && e.turn.Height == height:
		return e.turn.Slot
	case e.finishing != nil && e.finishing.Height == height:
		return e.finishing
	}
	return nil
}

func (e *Engine) onCommitted(block *chain.Certified) {
	e.strain = max(e.strainAt(block.Certificate.View), 1) - 1
	e.Head, e.Lock, e.highest = block, nil, nil
	e.pending = false // the next Backlog says what is left
	if e.finishing != nil && e.finishing.Height <= e.Height() {
		e.finishing = nil
	}
	if e.turn != nil && e.turn.Height <= e.Height() {
		e.turn = nil
	}
}

// due reports whether a time has come, and otherwise asks to be woken then.
func (e *Engine) due(at time.Duration) bool {
	if at > e.now.Mono {
		e.Out.Wake = min(e.Out.Wake, at)
	}
	return at <= e.now.Mono
}

// audit looks for a vote of this validator, in a verified certificate, that it can
// only have cast in a state that its disk has since lost.
func (e *Engine) audit(cert *chain.Certificate) {
	if !cert.Signers.Has(e.Seat) || cert.Epoch != e.Committee.Epoch() || cert.Height <= e.Height() {
		return
	}
	forgotten := placeOf(e.Started).before(placeOf(cert))
	switch cert.Kind {
	case chain.Start:
		forgotten = e.next().before(placeOf(cert))
	case chain.Commit:
		forgotten = placeOf(e.Lock).before(placeOf(cert))
	}
	if forgotten {
		e.Out.Unrecorded = &cert.Statement
	}
}

// RunOf is the run of OM that chooses a block in one turn of committee.
func RunOf(committee *chain.Committee, turn chain.View, delta time.Duration) generals.Run {
	n := committee.Size()
	return generals.Run{
		Algorithm: generals.OM, Serial: uint64(turn), Commander: generals.ID(committee.Primary(turn)),
		N: n, M: (n - 1) / 3, Delta: delta, MaxValueBytes: crypto.HashSize,
	}
}
