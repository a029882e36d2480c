package compare

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/drill"
)

// observer counts what the engines send. It leaves out heartbeats, and messages
// that repeat an earlier one byte for byte: their number measures only waiting.
type observer struct {
	*played
	committee *chain.Committee
	read      reader
	sent      map[transmission]bool
	rounds    map[round]bool
}

type transmission struct {
	from, to generals.ID
	data     string
}

// round is one step of a protocol in one view or turn: a kind of vote, or else a
// round of orders. PBFT's pre-prepare is its round 0 of orders.
type round struct {
	view   chain.View
	vote   chain.VoteKind
	orders uint8
}

// content is what a message adds to the counts.
type content struct {
	heartbeat bool
	// round is nil for a message that goes out together with those of a round.
	round  *round
	orders int
}

type reader func(committee *chain.Committee, from chain.Seat, data []byte) content

func readPBFT(committee *chain.Committee, from chain.Seat, data []byte) content {
	switch msg, _ := message.Decode(data); msg := msg.(type) {
	case *message.Status, *message.Witness:
		return content{heartbeat: true}
	case *message.ViewChange:
		return content{round: &round{view: msg.View, vote: chain.ViewChange}}
	case *message.Vote:
		if msg.Kind == chain.Prepare && from == committee.Primary(msg.View) {
			return content{round: &round{view: msg.View}}
		}
		return content{round: &round{view: msg.View, vote: msg.Kind}}
	}
	return content{}
}

func readOMLedger(_ *chain.Committee, _ chain.Seat, data []byte) content {
	switch msg, err := codec.Decode[omledger.Message](data); {
	case err != nil || *msg == omledger.Message{}:
		return content{heartbeat: true}
	case msg.Vote != nil:
		return content{round: &round{view: msg.Vote.View, vote: msg.Vote.Kind}}
	case msg.Orders != nil:
		if inner, err := codec.Decode[generals.Message](msg.Orders.Data); err == nil {
			return content{round: &round{view: msg.Orders.Turn, orders: inner.Round}, orders: len(inner.Orders)}
		}
	}
	return content{}
}

func newObserver(p *played, committee *chain.Committee, read reader) *observer {
	return &observer{played: p, committee: committee, read: read, sent: map[transmission]bool{}, rounds: map[round]bool{}}
}

func (o *observer) count(from generals.ID, out []generals.Envelope) []generals.Envelope {
	for _, envelope := range out {
		key, content := transmission{from, envelope.To, string(envelope.Data)}, o.read(o.committee, chain.Seat(from), envelope.Data)
		if o.sent[key] || content.heartbeat {
			continue
		}
		if o.sent[key] = true; content.round != nil {
			o.rounds[*content.round] = true
		}
		o.Rounds = len(o.rounds)
		o.Messages++
		o.Orders += content.orders
		o.bytes += len(envelope.Data)
	}
	return out
}

// observed is a validator under an observer. A liar gets its first tick and then
// only reacts, so that nobody waits for it to finish.
type observed struct {
	drill.Actor
	id       generals.ID
	observer *observer
	liar     bool
}

func (o observed) Tick(now time.Duration) []generals.Envelope {
	return o.observer.count(o.id, o.Actor.Tick(now))
}

func (o observed) Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope {
	return o.observer.count(o.id, o.Actor.Receive(now, from, data))
}

func (o observed) Deadline() (time.Duration, bool) {
	at, running := o.Actor.Deadline()
	return at, running && (!o.liar || at == 0)
}
