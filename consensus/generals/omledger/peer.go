package omledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// repeatsPerTimeout is how often a validator repeats itself within one base timeout.
	repeatsPerTimeout = 4
	// maxEarlyMessages is more than a peer sends in one turn.
	maxEarlyMessages = 8
)

// peer is what is known of another validator.
type peer struct {
	// start is its latest START, unverified.
	start chain.Vote
	// early holds its last votes and orders for turns that have not been entered.
	early []Message
	// Until mutedUntil its certificates are dropped unread, because one was invalid.
	mutedUntil time.Duration
}

func (e *Engine) receive(from chain.Seat, data []byte) {
	p := &e.peers[from]
	muted := e.now.Mono < p.mutedUntil
	if err := e.accept(from, data, muted); err != nil && !muted {
		p.mutedUntil = e.now.Mono + e.Timeout
		e.Alarm("invalid-message", "%s sent an invalid message: %v", e.Name(from), err)
	}
}

func (e *Engine) accept(from chain.Seat, data []byte, muted bool) error {
	if len(data) > maxMessageBytes {
		return fmt.Errorf("it has %d bytes", len(data))
	}
	msg, err := codec.Decode[Message](data)
	if err != nil {
		return err
	}
	if !muted {
		if err := errors.Join(e.onStarted(from, msg.Started), e.onPrepared(from, msg)); err != nil {
			return err
		}
	}
	e.deliver(from, Message{Vote: msg.Vote})
	e.deliver(from, Message{Orders: msg.Orders})
	return nil
}

// onPrepared checks a prepared certificate if it is news: later than any known for
// the next height, or the commander's ground for its order.
func (e *Engine) onPrepared(from chain.Seat, msg *Message) error {
	cert, t := msg.Prepared, e.turn
	if cert == nil {
		return nil
	}
	later := cert.Height == e.Height()+1 && placeOf(e.highest).before(placeOf(cert))
	cited := t != nil && t.cited == nil && from == t.commander() && msg.Orders != nil && msg.Orders.Place == t.place && cert.Height == t.Height
	if !later && !cited {
		return nil
	}
	if e.highest == nil || *cert != *e.highest {
		if err := e.Committee.Verify(cert, chain.Prepare); err != nil {
			return err
		}
		e.audit(cert)
	}
	if later {
		e.highest = cert
	}
	if cited {
		t.cited = cert
	}
	return nil
}

// deliver hands a vote or a round of orders to its turn, now or when that is entered.
func (e *Engine) deliver(from chain.Seat, msg Message) {
	var at Place
	switch p := &e.peers[from]; {
	case msg.Orders != nil:
		at = msg.Orders.Place
	case msg.Vote == nil:
		return
	case msg.Vote.Kind == chain.Start:
		if !votePlace(*msg.Vote).before(votePlace(p.start)) {
			p.start = *msg.Vote
		}
		return
	default:
		at = votePlace(*msg.Vote)
	}

	slot := e.slotAt(at.Height)
	switch p := &e.peers[from]; {
	case placeOf(e.Started).before(at):
		p.early = append(p.early[max(0, len(p.early)+1-maxEarlyMessages):], msg)
	case slot == nil:
	case msg.Vote != nil: // a tally drops the votes of other kinds and turns
		slot.Prepares.Add(from, *msg.Vote)
		slot.Commits.Add(from, *msg.Vote)
	case e.turn != nil && at == e.turn.place:
		e.onOrders(from, msg.Orders.Data)
	}
}

func votePlace(vote chain.Vote) Place { return Place{vote.Height, vote.View} }

// standing is a message that tells where this validator stands.
func (e *Engine) standing() *Message { return &Message{Started: e.Started, Prepared: e.highest} }

func (e *Engine) broadcastVote(vote chain.Vote) { e.Broadcast((&Message{Vote: &vote}).Append(nil)) }

// repeat sends again, several times per timeout, all that a peer needs to go on.
// Orders are not among that: a lost one is what OM's default is for. Committed
// blocks reach a peer by the driver's catch-up.
func (e *Engine) repeat() {
	if !e.due(e.repeatAt) {
		return
	}
	e.repeatAt = e.now.Mono + e.Timeout/repeatsPerTimeout
	e.due(e.repeatAt)
	msg := e.standing()
	if vote, cast := e.startVotes().Own(); cast {
		msg.Vote = &vote
	}
	e.Broadcast(msg.Append(nil))
	if e.turn == nil {
		return
	}
	if vote, cast := e.turn.Prepares.Own(); cast {
		e.broadcastVote(vote)
	}
	if vote, cast := e.turn.Commits.Own(); cast {
		e.broadcastVote(vote)
	}
}
