package pbft

import (
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// opening is what a NEW-VIEW lays down for its view.
type opening struct {
	// floor is the height up to which nothing may be proposed.
	floor chain.Height
	// carried, unless nil, is the lock whose block must be proposed at floor+1.
	carried *chain.Certificate
	newView []byte // the NEW-VIEW, to pass on
}

// decide is V3's choice among a quorum of summaries: the one with the highest
// committed height, and among those the one whose lock is from the highest view.
func decide(summaries []message.Summary) *message.Summary {
	best := &summaries[0]
	for i := range summaries {
		s := &summaries[i]
		if s.Height > best.Height || (s.Height == best.Height && s.Lock != nil && (best.Lock == nil || s.Lock.View > best.Lock.View)) {
			best = s
		}
	}
	return best
}

// ownViewChange is built from the current state, so two may differ.
func (e *Engine) ownViewChange() *message.ViewChange {
	e.proveLock()
	vc := &message.ViewChange{View: e.view, Summary: message.Summary{Seat: e.Seat, Height: e.Height()}, Proof: message.Proof{Lock: e.lock}}
	if e.Height() > e.Start {
		vc.Proof.Head = e.Head
	}
	if e.lock != nil {
		vc.Summary.Lock = &message.LockClaim{View: e.lock.View, Digest: e.lock.Digest}
	}
	vc.Summary.Signature = e.Committee.Sign(e.Signer, vc.Summary.Statement(e.Committee.Epoch(), e.view)).Signature
	return vc
}

func (e *Engine) verifySummary(s *message.Summary) error {
	if !e.Committee.VerifyVote(s.Seat, chain.Vote{Statement: s.Statement(e.Committee.Epoch(), e.view), Signature: s.Signature}) {
		return fmt.Errorf("seat %d did not sign its summary", s.Seat)
	}
	return nil
}

// verifyProof checks that p holds the certificates that s claims, and no others.
// The answer is the same on every validator, so passing a NEW-VIEW on is never a fault.
func (e *Engine) verifyProof(s *message.Summary, p *message.Proof) error {
	if s.Height < e.Start || (s.Height > e.Start) != (p.Head != nil) || (s.Lock != nil) != (p.Lock != nil) {
		return errors.New("its certificates do not match its summary")
	}
	if p.Head != nil {
		if p.Head.Header.Height != s.Height {
			return errors.New("its commit certificate is for another height")
		}
		if err := e.Committee.VerifyCertified(p.Head); err != nil {
			return err
		}
	}
	if p.Lock != nil {
		if p.Lock.Height != s.Height+1 || p.Lock.View > e.view || *s.Lock != (message.LockClaim{View: p.Lock.View, Digest: p.Lock.Digest}) {
			return errors.New("its lock is not the one in its summary")
		}
		return e.Committee.Verify(p.Lock, chain.Prepare)
	}
	return nil
}

// adopt acts on verified certificates.
func (e *Engine) adopt(p *message.Proof) {
	if p.Lock != nil {
		e.audit(p.Lock)
	}
	if p.Head != nil && p.Head.Header.Height > e.Height() {
		e.audit(&p.Head.Certificate)
		e.Out.Commits = append(e.Out.Commits, p.Head) // C4: from whatever view or peer
	}
}

func (e *Engine) onViewChange(from chain.Seat, vc *message.ViewChange) error {
	if vc.View != e.view || !e.isPrimary() || e.opening != nil || e.viewChanges[from] != nil {
		return nil
	}
	if vc.Summary.Seat != from {
		return errors.New("its summary is another validator's")
	}
	if err := errors.Join(e.verifySummary(&vc.Summary), e.verifyProof(&vc.Summary, &vc.Proof)); err != nil {
		return err
	}
	e.viewChanges[from] = vc
	return nil
}

// openView is V3 at the primary.
func (e *Engine) openView() {
	if !e.isPrimary() || e.opening != nil {
		return
	}
	var seats chain.Seats
	seats.Add(e.Seat)
	for seat := range e.viewChanges {
		seats.Add(seat)
	}
	if !e.Committee.Quorum(seats) {
		return
	}
	e.viewChanges[e.Seat] = e.ownViewChange()
	nv := &message.NewView{View: e.view}
	for seat := range seats.All() {
		nv.Summaries = append(nv.Summaries, e.viewChanges[seat].Summary)
	}
	nv.Proof = e.viewChanges[decide(nv.Summaries).Seat].Proof
	nv.Signature = e.Committee.Sign(e.Signer, nv.Statement(e.Committee.Epoch())).Signature
	e.open(nv)
	e.Broadcast(e.opening.newView)
}

// onNewView is V3 at any validator that lacks it, a restarted primary too.
func (e *Engine) onNewView(nv *message.NewView) error {
	if nv.View != e.view || e.opening != nil {
		return nil
	}
	var seats chain.Seats
	for i := range nv.Summaries {
		seat := nv.Summaries[i].Seat
		if !e.Committee.Seated(seat) || seats.Has(seat) {
			return fmt.Errorf("seat %d is unknown or listed twice", seat)
		}
		seats.Add(seat)
	}
	if !e.Committee.Quorum(seats) {
		return errors.New("its summaries are no quorum")
	}
	if !e.Committee.VerifyVote(e.Primary(), chain.Vote{Statement: nv.Statement(e.Committee.Epoch()), Signature: nv.Signature}) {
		return errors.New("the primary did not sign it")
	}
	for i := range nv.Summaries {
		if err := e.verifySummary(&nv.Summaries[i]); err != nil {
			return err
		}
	}
	if err := e.verifyProof(decide(nv.Summaries), &nv.Proof); err != nil {
		return err
	}
	e.open(nv)
	return nil
}

func (e *Engine) open(nv *message.NewView) {
	floor, carried := decide(nv.Summaries).Height, nv.Proof.Lock
	e.opening = &opening{floor: floor, carried: carried, newView: message.Encode(nv)}
	e.adopt(&nv.Proof)
	if floor > e.Height() && e.isPrimary() {
		e.Note("floor-above-primary", "view %d starts after height %d, and this primary is at %d", e.view, floor, e.Height())
	}
	if carried != nil {
		e.Note("lock-carried", "view %d carries over the block locked at height %d in view %d", e.view, carried.Height, carried.View)
	}
}

// proposeCarried has the primary propose the locked block again (V3), as soon as
// its height is within reach.
func (e *Engine) proposeCarried() {
	if !e.isPrimary() || e.opening == nil || e.opening.carried == nil {
		return
	}
	if s := e.slotAt(e.opening.floor + 1); s != nil && s.proposed == nil {
		s.proposed = &e.opening.carried.Digest
	}
}
