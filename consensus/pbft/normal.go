package pbft

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// horizonWindows is how many windows ahead votes are held, so that a validator
	// a few blocks behind the primary needs nothing sent again.
	horizonWindows = 3

	// With a block in flight the next is held until it has largeBlockTxs or
	// largeBlockBytes, unless a round trip takes longNetwork or more.
	largeBlockTxs   = 2048
	largeBlockBytes = 1 << 20
	longNetwork     = 10 * time.Millisecond
	// A block crosses the network in three phases, and C3 lets one at a time into the
	// last. A fourth small block in flight would only queue.
	phases = 3
)

// slot is one height of the current view.
type slot struct {
	*consensus.Slot
	// proposed is the digest of the one pre-prepare that counts, or nil.
	proposed  *crypto.Hash
	shares    shares // unless nil, they stand in for the signature of Prepared
	graceEnds time.Duration
	exposed   bool // the pre-prepare has been shown to all
}

// proposer is the primary's state in its view.
type proposer struct {
	// started says that the pool has been drawn on in this view, and building that
	// an answer is awaited.
	started, building bool
	lastAt            time.Duration
}

func (e *Engine) window() chain.Height { return chain.Height(e.Committee.Charter.Limits.Window) }

// slotAt returns nil for a height that is committed or too far ahead.
func (e *Engine) slotAt(height chain.Height) *slot {
	if height <= e.Height() || height > e.Height()+horizonWindows*e.window() {
		return nil
	}
	if e.slots[height] == nil {
		e.slots[height] = &slot{Slot: e.NewSlot(e.view, height)}
	}
	return e.slots[height]
}

// eachSlot visits the slots in order of height.
func (e *Engine) eachSlot(visit func(*slot)) {
	for height, left := e.Height()+1, len(e.slots); left > 0; height++ {
		if s := e.slots[height]; s != nil {
			visit(s)
			left--
		}
	}
}

// lastProposed is the highest height with a pre-prepare, or the committed height.
func (e *Engine) lastProposed() chain.Height {
	last := e.Height()
	e.eachSlot(func(s *slot) {
		if s.proposed != nil {
			last = s.Height
		}
	})
	return last
}

// propose is C1.
func (e *Engine) propose() {
	p := &e.proposer
	if !e.isPrimary() || e.opening == nil || p.building {
		return
	}
	last := max(e.lastProposed(), e.opening.floor)
	inFlight := last - e.Height()
	switch {
	case !p.started:
		// What an earlier view or an earlier life left in flight commits first, so
		// that its transactions are not proposed a second time.
		if inFlight > 0 || e.backlog.Executable == 0 {
			return
		}
	case e.backlog.Unproposed == 0 || inFlight >= e.window():
		return
	case inFlight > 0 && e.backlog.Unproposed < largeBlockTxs && e.backlog.Bytes < largeBlockBytes:
		if e.roundTrip < longNetwork || inFlight >= phases || !e.due(p.lastAt+e.roundTrip/2) {
			return
		}
	}
	e.Out.Build = &consensus.Build{Height: last + 1, Fresh: !p.started}
	*p = proposer{started: true, building: true, lastAt: e.now.Mono}
}

func (e *Engine) onBuilt(built consensus.Built) {
	if !e.proposer.building {
		return
	}
	// The next Backlog says what is left.
	e.proposer.building, e.backlog.Unproposed = false, 0
	if s := e.slotAt(built.Height); s != nil && s.proposed == nil && !built.Empty {
		s.proposed = &built.Digest
		s.OnChecked(consensus.Checked{Ref: built.Ref, Time: e.now.Wall})
	}
}

// onPrepare counts a prepare vote. The primary's is its pre-prepare.
func (e *Engine) onPrepare(from chain.Seat, s *slot, vote chain.Vote) {
	if !s.Prepares.Add(from, vote) {
		return
	}
	if from == e.Primary() {
		e.witnessed.add(vote)
		if s.proposed == nil {
			s.proposed = &vote.Digest
		}
	}
	e.exposePrimary(s)
}

func (e *Engine) advance(s *slot) {
	if e.prepare(s); e.awaitUnanimity(s) {
		return
	}
	if commit := s.Advance(); commit != nil { // C3, C4
		e.lock, e.lockShares, e.dirty = s.Prepared, s.shares, true
		e.Broadcast(message.Encode(&message.Vote{Vote: *commit}))
	}
}

// prepare is C2: one vote for each view and height, after the checks.
func (e *Engine) prepare(s *slot) {
	if _, voted := s.Prepares.Own(); voted || s.proposed == nil {
		return
	}
	checked := s.Check(*s.proposed)
	// V3: no prepare without the NEW-VIEW, nor at or below its floor.
	if e.opening == nil || s.Height <= e.opening.floor || s.Height > e.Height()+e.window() {
		return
	}
	carried := e.opening.carried != nil && s.Height == e.opening.floor+1
	switch {
	case carried && *s.proposed != e.opening.carried.Digest:
		e.complain("invalid", "it did not propose the locked block again at height %d", s.Height)
	case checked == nil:
	case checked.Err != nil:
		e.complain("invalid", "its proposal for height %d is invalid: %v", s.Height, checked.Err)
	case !carried && !checked.Timely(e.now):
		e.complain("clock", "the time of its proposal for height %d is %v from this clock", s.Height, checked.Time.Sub(e.now.Wall))
	default:
		vote := s.Prepare(*s.proposed)
		e.dirty = true
		send := consensus.Send{To: e.Others, Data: message.Encode(&message.Vote{Vote: vote})}
		if e.isPrimary() {
			send.Body = &checked.Ref
		}
		e.Out.Sends = append(e.Out.Sends, send)
	}
}
