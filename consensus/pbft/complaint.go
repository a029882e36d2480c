package pbft

import (
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// maxTimeoutFactor caps T as a multiple of its base.
const maxTimeoutFactor = 16

// timers hold Mono times. They restart on entering a view.
type timers struct {
	timeout   time.Duration // T
	enteredAt time.Duration
	heardAt   time.Duration // the primary's last message
	// waitingSince is the last commit, or the time at which work turned up if later.
	waitingSince time.Duration
	hadWork      bool
	fullAt       time.Duration // the last full block
	statusAt     time.Duration // when the next status is due
}

func (e *Engine) restartTimers() {
	now := e.now.Mono
	e.timers = timers{timeout: e.timeout, enteredAt: now, heardAt: now, waitingSince: now, fullAt: now, statusAt: now}
}

func (e *Engine) hasWork() bool { return e.backlog.Executable > 0 || e.lastProposed() > e.Height() }

func (e *Engine) noteProgress(full bool) {
	if !e.hadWork || e.now.Mono-e.waitingSince <= e.timeout/4 {
		e.timeout = max(e.timeout/2, e.Timeout)
	}
	e.waitingSince = e.now.Mono
	if full {
		e.fullAt = e.now.Mono
	}
}

// watchPrimary is V1, but for invalid proposals. It does not wait for NEW-VIEW.
func (e *Engine) watchPrimary() {
	if !e.hadWork {
		e.waitingSince = e.now.Mono
	}
	e.hadWork = e.hasWork()
	if _, complained := e.complaints.Own(); complained {
		return
	}
	t, pool := e.timeout, e.backlog
	switch {
	case e.peers[e.Primary()].lost:
		e.complain("lost", "its connection dropped")
	case !e.isPrimary() && e.due(e.heardAt+t):
		e.complain("silent", "it has been silent for %v", t)
	case e.hadWork && e.due(e.waitingSince+t):
		e.complain("stalled", "work is pending and nothing has committed for %v", t)
	case pool.Executable > 0 && (e.due(max(pool.ExecutableSince, e.fullAt)+2*t) || e.due(max(pool.OldestSince, e.enteredAt)+2*t)):
		e.complain("censored", "it has passed over a transaction for %v", 2*t)
	}
}

// complain binds nobody: this validator goes on voting in the view.
func (e *Engine) complain(cause, format string, args ...any) {
	if _, complained := e.complaints.Own(); complained {
		return
	}
	vote := e.complaints.Cast(crypto.Hash{})
	e.Broadcast(message.Encode(&message.Vote{Vote: vote}))
	e.Note("complaint-"+cause, "complaining of %s, the primary of view %d: %s", e.Name(e.Primary()), e.view, fmt.Sprintf(format, args...))
	e.Out.Wake = e.now.Mono // this complaint may complete a quorum
}

// countComplaints joins a weak quorum (V1), and leaves the view on a quorum (V2).
func (e *Engine) countComplaints() {
	if e.Committee.WeakQuorum(e.complaints.Voters(crypto.Hash{})) {
		e.complain("joined", "a third of the power has complained")
	}
	if cert := e.complaints.Certificate(); cert != nil {
		e.leave(cert)
	}
}

// onTimeout takes a timeout certificate that another validator passed on.
func (e *Engine) onTimeout(cert *chain.Certificate) error {
	if cert.View < e.view {
		return nil
	}
	if err := e.Committee.Verify(cert, chain.Complaint); err != nil {
		return err
	}
	e.leave(cert)
	return nil
}

// leave is V2. Views advance here only, so only by certificate.
func (e *Engine) leave(cert *chain.Certificate) {
	// More time helps neither a dead primary nor a view with nothing to do.
	if idle := e.opening != nil && !e.hasWork(); !idle && !e.peers[e.Primary()].lost {
		e.timeout = min(2*e.timeout, maxTimeoutFactor*e.Timeout)
	}
	e.timeoutCert, e.dirty = cert, true
	e.enter(cert.View + 1)
	e.Note("view-entered", "entering view %d, whose primary is %s; the timeout is %v", e.view, e.Name(e.Primary()), e.timeout)
	e.Broadcast(message.Encode(&message.Timeout{Certificate: *cert}))
	if !e.isPrimary() {
		e.SendTo(e.Primary(), message.Encode(e.ownViewChange()))
	}
	e.Out.Wake = e.now.Mono // the new primary may be known to be lost
}

func (e *Engine) enter(view chain.View) {
	e.current = current{
		view:        view,
		slots:       map[chain.Height]*slot{},
		complaints:  e.NewTally(chain.Complaint, view, 0),
		viewChanges: map[chain.Seat]*message.ViewChange{},
	}
	if view == 0 {
		e.opening = &opening{floor: e.Start}
	}
	for i := range e.peers {
		e.peers[i].greeted = false
	}
	e.restartTimers()
}
