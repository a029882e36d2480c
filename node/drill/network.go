// Package drill stages runs of the generals: it casts loyal generals and traitors,
// carries their messages in memory or between libp2p hosts, and judges the outcome.
//
// It can stage a consensus engine in the same way. It imports consensus and p2p,
// and neither executes nor stores anything.
package drill

import (
	"context"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// Actor is a state machine that a Network drives: a general, a traitor, or anything
// else that is to be counted the same way. Times count from the start of the play.
type Actor interface {
	Tick(now time.Duration) []generals.Envelope
	Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope
	// Deadline is the time of the next Tick, or false once the actor has finished.
	Deadline() (time.Duration, bool)
}

// Network plays actors, numbered by their place, until all have finished and all
// that they sent has arrived.
type Network interface {
	Play(ctx context.Context, actors []Actor) ([]Log, error)
}

// Traffic counts what was sent. Bytes leave out the transport's framing.
type Traffic struct {
	Messages int `json:"messages"`
	Orders   int `json:"orders"`
	Bytes    int `json:"bytes"`
}

func (t *Traffic) add(more Traffic) {
	t.Messages += more.Messages
	t.Orders += more.Orders
	t.Bytes += more.Bytes
}

// Log is what a Network saw of one actor.
type Log struct {
	// Sent is indexed by round.
	Sent []Traffic
	// Finished is when the actor first had no deadline left.
	Finished time.Duration
	done     bool
}

// note records one step of actor, which ended at now and sent out.
func (l *Log) note(now time.Duration, actor Actor, out []generals.Envelope) {
	for _, envelope := range out {
		for len(l.Sent) <= envelope.Round {
			l.Sent = append(l.Sent, Traffic{})
		}
		l.Sent[envelope.Round].add(Traffic{Messages: 1, Orders: envelope.Orders, Bytes: len(envelope.Data)})
	}
	if _, running := actor.Deadline(); !running && !l.done {
		l.Finished, l.done = now, true
	}
}

// Total adds up all that logs show as sent.
func Total(logs []Log) Traffic {
	var total Traffic
	for _, log := range logs {
		for _, round := range log.Sent {
			total.add(round)
		}
	}
	return total
}
