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

const (
	// certifyingRounds is the time, in Δ, that a turn has after OM: to fetch the
	// decided body, to prepare, and to execute and commit.
	certifyingRounds = 3
	// reachHeights is how far past its committed height a validator looks at bodies.
	reachHeights = 2
)

// turn is one run of OM, and the votes on what it decides.
type turn struct {
	*consensus.Slot
	place Place
	run   generals.Run
	began consensus.Now

	// general is nil at the commander until it has something to order.
	general *generals.General
	// heard says that the commander's order has come. It waits in order while its
	// body is checked.
	heard bool
	order *crypto.Hash
	// cited is the verified certificate that came with the commander's order, or nil.
	cited *chain.Certificate

	// entered are the peers known to be in this turn. building says that the
	// commander has asked for a proposal, and built is the answer.
	entered  chain.Seats
	building bool
	built    *consensus.Built

	// closed says that this validator will send no more orders and no prepare vote.
	// failed says that it no longer expects a block of the turn.
	closed, failed bool
}

func (e *Engine) newTurn() *turn {
	at := placeOf(e.Started)
	t := &turn{Slot: e.NewSlot(at.Turn, at.Height), place: at, run: RunOf(e.Committee, at.Turn, e.delta(at.Turn)), began: e.now}
	if t.commander() != e.Seat {
		t.general = generals.New(t.run, generals.ID(e.Seat), "", generals.Keys{})
	}
	return t
}

func (t *turn) commander() chain.Seat { return chain.Seat(t.run.Commander) }

func (e *Engine) elapsed() time.Duration { return e.now.Mono - e.turn.began.Mono }

func (e *Engine) playTurn() {
	if e.finishing != nil {
		e.certify(e.finishing)
	}
	t := e.turn
	if t == nil {
		return
	}
	if !t.closed {
		if t.general == nil {
			e.propose()
		} else {
			e.relay()
		}
		e.prepare()
	}
	e.certify(t.Slot)
	if !t.failed && e.due(t.began.Mono+t.run.Deadline(t.run.M+certifyingRounds)) {
		e.fail("timeout", "no block has committed in its time")
	}
}

func (e *Engine) fail(cause, format string, args ...any) {
	if t := e.turn; !t.failed {
		t.failed, e.Out.Wake = true, e.now.Mono // to ask for the next
		e.Note("turn-"+cause, "turn %d, which %s commands with rounds of %v, has failed: %s",
			t.place.Turn, e.Name(t.commander()), t.run.Delta, fmt.Sprintf(format, args...))
	}
}

// propose is G2 at the commander. After a failed turn it first waits, for half a
// round at most, to hear everyone's lock: no lock can be newer than its owner's
// entry into this turn, and one that is missed may cost a vote.
func (e *Engine) propose() {
	t := e.turn
	switch {
	case t.built != nil && t.built.Empty:
		e.command(nil)
	case t.built != nil:
		t.OnChecked(consensus.Checked{Ref: t.built.Ref, Time: t.began.Wall})
		e.command(&t.built.Ref)
	case t.building || t.Height != e.Height()+1:
	case e.failedBefore(t.place.Turn) > 0 && t.entered != e.Others && !e.due(t.began.Mono+t.run.Delta/2):
	case e.highest == nil:
		t.building, e.Out.Build = true, &consensus.Build{Height: t.Height, Fresh: true}
	default:
		if checked := t.Check(e.highest.Digest); checked != nil && checked.Err == nil {
			e.Note("lock-carried", "turn %d carries over the block locked at height %d in turn %d", t.place.Turn, t.Height, e.highest.View)
			e.command(&checked.Ref)
		}
	}
}

// command sends round 0: a body and its digest, or the default if body is nil.
func (e *Engine) command(body *consensus.Ref) {
	t, order := e.turn, generals.Retreat
	if body != nil {
		order = valueOf(body.Digest)
	}
	t.general = generals.New(t.run, t.run.Commander, order, generals.Keys{})
	// A loyal commander tells everyone the same.
	if envelopes := t.general.Tick(0); len(envelopes) > 0 {
		msg := e.standing()
		msg.Orders = &Orders{t.place, envelopes[0].Data}
		e.Out.Sends = append(e.Out.Sends, consensus.Send{To: e.Others, Data: msg.Append(nil), Body: body})
	}
}

func valueOf(digest crypto.Hash) generals.Value { return generals.Value(digest[:]) }

// digestOf is nil for the default, and for any other value that can name no body.
func digestOf(value generals.Value) *crypto.Hash {
	if len(value) != crypto.HashSize {
		return nil
	}
	return (*crypto.Hash)([]byte(value))
}

// onOrders is G3. Relays go to the general unchanged. The commander's order is held
// back until its body has been checked.
func (e *Engine) onOrders(from chain.Seat, data []byte) {
	t := e.turn
	switch {
	case t.closed || t.commander() == e.Seat:
	case from != t.commander():
		e.sendOrders(t.general.Receive(e.elapsed(), generals.ID(from), data))
	case !t.heard:
		t.heard = true
		msg, err := codec.Decode[generals.Message](data)
		if err == nil && len(msg.Orders) == 1 && t.Height <= e.Height()+reachHeights {
			t.order = digestOf(msg.Orders[0].Value)
		}
		if t.order == nil {
			e.obey(generals.Retreat)
		}
	}
}

// obey tells the general what the commander's order counts as.
func (e *Engine) obey(value generals.Value) {
	t := e.turn
	order := generals.Order{Path: generals.NewPath(t.run.Commander), Value: value}
	msg := generals.Message{Serial: t.run.Serial, Commander: t.run.Commander, Orders: []generals.Order{order}}
	t.order = nil
	e.sendOrders(t.general.Receive(e.elapsed(), t.run.Commander, msg.Append(nil)))
}

func (e *Engine) relay() {
	t := e.turn
	if t.order != nil {
		if checked := t.Check(*t.order); checked != nil {
			value := valueOf(*t.order)
			if cause, why := e.objection(checked); cause != "" {
				value = generals.Retreat
				e.Note("order-"+cause, "the proposal of %s for height %d counts as the default: %s", e.Name(t.commander()), t.Height, why)
			}
			e.obey(value)
		}
	}
	e.sendOrders(t.general.Tick(e.elapsed()))
	if at, running := t.general.Deadline(); running {
		e.due(t.began.Mono + at)
	}
}

func (e *Engine) sendOrders(envelopes []generals.Envelope) {
	for _, envelope := range envelopes {
		e.SendTo(chain.Seat(envelope.To), (&Message{Orders: &Orders{e.turn.place, envelope.Data}}).Append(nil))
	}
}

// objection says what is wrong with a body, if anything. One that was prepared
// before needs no clock check, and a new one is held against the turn's start.
func (e *Engine) objection(checked *consensus.Checked) (cause, why string) {
	switch began := e.turn.began; {
	case checked.Err != nil:
		return "invalid", checked.Err.Error()
	case !checked.Timely(began) && e.ground(checked.Digest) == nil:
		return "clock", fmt.Sprintf("its time is %v from this clock", checked.Time.Sub(began.Wall))
	}
	return "", ""
}

// ground is the latest certificate known to have prepared digest at the turn's height, or nil.
func (e *Engine) ground(digest crypto.Hash) (latest *chain.Certificate) {
	for _, cert := range []*chain.Certificate{e.Lock, e.turn.cited, e.highest} {
		if cert != nil && cert.Height == e.turn.Height && cert.Digest == digest && placeOf(latest).before(placeOf(cert)) {
			latest = cert
		}
	}
	return latest
}

// prepare is G4: the decision becomes this turn's one prepare vote, if the lock allows.
// The vote needs no record, since a validator that restarts sits the turn out.
func (e *Engine) prepare() {
	t := e.turn
	if t.general == nil {
		return
	}
	decision, decided := t.general.Decision()
	if !decided {
		return
	}
	digest := digestOf(decision)
	if digest == nil {
		// Once every commander has failed, the next is not tried at the network's speed.
		if t.closed = true; e.failedBefore(t.place.Turn) < uint64(t.run.N) {
			e.fail("default", "the generals decided on no block")
		}
		return
	}
	if t.Height > e.Height()+reachHeights {
		return
	}
	checked := t.Check(*digest)
	if checked == nil {
		return
	}
	t.closed = true
	switch cause, why := e.objection(checked); {
	case cause != "":
		e.fail(cause, "the generals decided on a block that this validator refuses: %s", why)
	case e.Lock != nil && e.Lock.Height == t.Height && placeOf(e.ground(*digest)).before(placeOf(e.Lock)):
		e.fail("locked", "the generals decided on another block than the one locked in turn %d", e.Lock.View)
	default:
		e.broadcastVote(t.Prepare(*digest))
	}
}

// certify is the rest of G4: C3 and C4, as in PBFT.
func (e *Engine) certify(slot *consensus.Slot) {
	commit := slot.Advance()
	if cert := slot.Prepared; slot.Height == e.Height()+1 && placeOf(e.highest).before(placeOf(cert)) {
		e.highest = cert
	}
	if commit != nil {
		e.Lock, e.dirty = slot.Prepared, true
		e.broadcastVote(*commit)
	}
}
