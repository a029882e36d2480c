package omledger

import (
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// deltasPerTimeout makes the base of Δ a fraction of the base timeout.
	deltasPerTimeout = 8
	// maxDoublings caps Δ at twice the base timeout.
	maxDoublings = 4
)

// next is the turn that this validator would enter next.
func (e *Engine) next() Place {
	next := Place{Height: e.Height() + 1}
	if e.Started != nil {
		next.Turn = e.Started.View + 1
	}
	return next
}

// startVotes returns the tally for the next turn, with every vote that has come.
func (e *Engine) startVotes() *consensus.Tally {
	next := e.next()
	if e.starts == nil || votePlace(chain.Vote{Statement: e.starts.Statement(crypto.Hash{})}) != next {
		e.starts = e.NewTally(chain.Start, next.Turn, next.Height)
	}
	for seat := range e.Others.All() {
		if vote := e.peers[seat].start; vote.Digest == (crypto.Hash{}) {
			e.starts.Add(seat, vote)
		}
	}
	return e.starts
}

// startTurn is G1. A START binds nobody: its sender plays on in the turn that it is in.
func (e *Engine) startTurn() {
	if e.turn != nil && e.turn.Height > e.Height()+1 {
		return // the next height has committed elsewhere
	}
	starts := e.startVotes()
	if _, cast := starts.Own(); !cast {
		// New transactions go to the next commander first, so its word counts as
		// work. It cannot end another's turn, as a weak quorum can.
		askers := starts.Voters(crypto.Hash{})
		work := e.pending || e.highest != nil || askers.Has(e.Primary())
		if (work && (e.turn == nil || e.turn.failed)) || e.Committee.WeakQuorum(askers) {
			vote := starts.Cast(crypto.Hash{})
			e.Broadcast((&Message{Prepared: e.highest, Vote: &vote}).Append(nil))
		}
	}
	if cert := starts.Certificate(); cert != nil {
		e.enter(cert)
	}
}

// onStarted takes a START certificate that another validator passed on.
func (e *Engine) onStarted(from chain.Seat, cert *chain.Certificate) error {
	if placeOf(e.Started).before(placeOf(cert)) {
		if cert.Digest != (crypto.Hash{}) {
			return errors.New("its START certificate names a digest")
		}
		if err := e.Committee.Verify(cert, chain.Start); err != nil {
			return err
		}
		e.audit(cert)
		e.enter(cert)
	}
	if e.turn != nil && e.turn.place == placeOf(cert) {
		e.turn.entered.Add(from)
	}
	return nil
}

// enter starts the clock of a turn. Turns advance here only, so only by certificate.
func (e *Engine) enter(cert *chain.Certificate) {
	// G4: no commit vote follows a later turn at the same height.
	if e.turn != nil && e.turn.Height < cert.Height && e.turn.Height == e.Height()+1 {
		e.finishing = e.turn.Slot
	}
	if old := e.finishing; old != nil {
		// It keeps its votes, and asks anew for the body that the driver now forgets.
		e.finishing = e.NewSlot(0, old.Height)
		e.finishing.Prepares, e.finishing.Commits = old.Prepares, old.Commits
	}
	e.Started, e.dirty, e.turn = cert, true, nil
	e.Broadcast(e.standing().Append(nil))
	if cert.Height <= e.Height() {
		return
	}
	e.turn = e.newTurn()
	for seat := range e.Others.All() {
		early := e.peers[seat].early
		e.peers[seat].early = nil
		for _, msg := range early {
			e.deliver(seat, msg)
		}
	}
}

// failedBefore counts the turns since the last block's, up to but without turn.
func (e *Engine) failedBefore(turn chain.View) uint64 {
	var first chain.View
	if e.Height() > e.Start {
		first = e.Head.Certificate.View + 1
	}
	return uint64(max(turn, first) - first)
}

func (e *Engine) strainAt(turn chain.View) uint64 {
	return min(e.strain+e.failedBefore(turn), uint64(e.traitors()+maxDoublings))
}

// delta is Δ for a turn. It doubles with each failure past the first m, which the
// traitors can cause however long the rounds are. It follows from certificates,
// not from a clock, so that the validators come to the same value.
func (e *Engine) delta(turn chain.View) time.Duration {
	return e.Timeout / deltasPerTimeout << max(int(e.strainAt(turn))-e.traitors(), 0)
}

func (e *Engine) traitors() int { return RunOf(e.Committee, 0, 0).M }
