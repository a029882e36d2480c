// Package pbft is Tagma's default engine: PBFT with signatures, a window and
// tentative execution. docs/protocol.md states rules C1 to C4 and V1 to V3, and
// each is named where it is implemented; C3 and C4 are in consensus.Slot.
package pbft

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Engine implements consensus.Engine.
type Engine struct {
	consensus.Voter
	now consensus.Now

	// timeoutCert ended the previous view; it is nil in view 0. lock is the latest
	// prepared certificate for the next height, or nil. Both are on disk, with the
	// prepare votes of this view, before any message that depends on them leaves.
	timeoutCert, lock *chain.Certificate
	lockShares        shares // unless nil, they stand in for the lock's signature
	dirty             bool   // the record has changed in this step

	current
	timers

	backlog   consensus.Backlog
	roundTrip time.Duration
	peers     []peer
	witnessed witnessed
}

// current is all that a validator forgets when it leaves a view.
type current struct {
	view chain.View
	// opening is nil until the view's NEW-VIEW is held. View 0 needs none.
	opening     *opening
	slots       map[chain.Height]*slot // for heights above the committed one
	complaints  *consensus.Tally
	viewChanges map[chain.Seat]*message.ViewChange // at the primary
	proposer    proposer
	// lastUnanimous says that every validator had prepared the last block by its commit.
	lastUnanimous bool
}

// New implements consensus.Factory.
func New(cfg consensus.Config, now consensus.Now) (consensus.Engine, error) {
	e := &Engine{Voter: consensus.NewVoter(cfg), now: now, peers: make([]peer, cfg.Committee.Size())}
	e.timeout = cfg.Timeout
	return e, e.restore(cfg.Record)
}

// View implements consensus.Engine.
func (e *Engine) View() chain.View { return e.view }

// Primary implements consensus.Engine.
func (e *Engine) Primary() chain.Seat { return e.Committee.Primary(e.view) }

func (e *Engine) isPrimary() bool { return e.Primary() == e.Seat }

// Step implements consensus.Engine. An event only changes what the validator
// knows. The rules are then applied to all that it knows, in a fixed order.
func (e *Engine) Step(now consensus.Now, event consensus.Event) consensus.Output {
	e.now = now
	e.learn(event)

	e.Out.Wake = now.Mono + e.Timeout
	e.watchPrimary()
	e.countComplaints()
	e.openView()
	e.proposeCarried()
	e.eachSlot(e.advance)
	e.propose()
	e.sendStatus()

	if e.dirty {
		e.dirty, e.Out.Record = false, e.record().Append(nil)
	}
	return e.TakeOutput()
}

func (e *Engine) learn(event consensus.Event) {
	switch event := event.(type) {
	case consensus.Received:
		e.receive(event.From, event.Data)
	case consensus.PeerLost:
		e.peers[event.Seat].lost = true
	case consensus.Latency:
		e.roundTrip = event.RoundTrip
	case consensus.Backlog:
		e.backlog = event
	case consensus.Built:
		e.onBuilt(event)
	case consensus.Checked:
		if s := e.slots[event.Height]; s != nil {
			s.OnChecked(event)
		}
	case consensus.Executed:
		if s := e.slots[event.Header.Height]; s != nil {
			s.OnExecuted(event)
		}
	case consensus.Observed:
		e.audit(event.Certificate)
	case consensus.Committed:
		e.onCommitted(event)
	}
}

// onCommitted makes the block a stable checkpoint: its votes and its lock go.
func (e *Engine) onCommitted(event consensus.Committed) {
	e.Head, e.lock = event.Block, nil
	e.lockShares, e.lastUnanimous = nil, e.isUnanimous(e.slots[e.Height()])
	delete(e.slots, e.Height())
	e.exposeLosers(event.Block)
	e.noteProgress(event.Full)
}

// due reports whether a time has come, and otherwise asks to be woken then.
func (e *Engine) due(at time.Duration) bool {
	if at > e.now.Mono {
		e.Out.Wake = min(e.Out.Wake, at)
	}
	return at <= e.now.Mono
}
