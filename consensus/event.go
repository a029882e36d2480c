package consensus

import (
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Event is one of the types below. An engine ignores those that it has no use for.
type Event interface{ event() }

type (
	// Tick says only that time has passed.
	Tick struct{}

	// Received is a message of this epoch from another validator, whom the network
	// has authenticated. Data may be any bytes.
	Received struct {
		From chain.Seat
		Data []byte
	}

	// PeerLost says that a working connection to a validator has dropped.
	PeerLost struct{ Seat chain.Seat }

	// Latency is the round trip within which a quorum can be reached.
	Latency struct{ RoundTrip time.Duration }

	// Backlog describes the pool. It is sent whenever it has changed, and after
	// each Built and Committed.
	Backlog struct {
		// Executable counts the transactions that could commit now, and Unproposed
		// those of them that no Build has taken.
		Executable, Unproposed int
		// Bytes is the size of the unproposed ones.
		Bytes int
		// The oldest of them has been executable since ExecutableSince, and the
		// oldest since OldestSince. Both are Mono times.
		ExecutableSince, OldestSince time.Duration
	}

	// Built answers Build. The body counts as checked.
	Built struct {
		Ref
		// Empty says that the pool had nothing, so there is no body.
		Empty bool
	}

	// Checked answers a check of a body's limits and signatures.
	Checked struct {
		Ref
		Time chain.Time
		// Err says why the body is invalid, and is nil if it is valid.
		Err error
	}

	// Executed answers Execute.
	Executed struct{ Header chain.Header }

	// Observed shows a verified certificate that reached the driver by catch-up,
	// before its block is committed.
	Observed struct{ Certificate *chain.Certificate }

	// Committed reports the next block, however it was decided. A block that ends
	// the epoch is not reported: the engine is discarded.
	Committed struct {
		Block *chain.Certified
		// Full says that the block had no room for another transaction.
		Full bool
	}
)

func (Tick) event()      {}
func (Received) event()  {}
func (PeerLost) event()  {}
func (Latency) event()   {}
func (Backlog) event()   {}
func (Built) event()     {}
func (Checked) event()   {}
func (Executed) event()  {}
func (Observed) event()  {}
func (Committed) event() {}

// Timely reports whether the body's time is near enough to the clock for a new proposal.
func (c *Checked) Timely(now Now) bool { return c.Time.Sub(now.Wall).Abs() <= MaxClockSkew }
