// Package consensus says what an engine is, and holds what the engines share:
// vote counting, and the lock and commit phase that ends in the one kind of
// certificate. It imports only crypto and ledger/chain.
package consensus

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Engine orders blocks for one validator during one epoch. It is a pure state
// machine: it has no goroutine, clock, socket, disk or source of randomness.
type Engine interface {
	// Step takes one event, and returns the work that follows from it.
	Step(now Now, event Event) Output
	// View is the current view or turn. When it changes, the driver forgets the
	// open Checks and the bodies that it was not asked to keep.
	View() chain.View
	// Primary is the validator that should get new transactions.
	Primary() chain.Seat
}

// Factory makes an engine. Its driver then steps it with a Tick.
type Factory func(cfg Config, now Now) (Engine, error)

// Config is what an engine starts from.
type Config struct {
	Committee *chain.Committee
	Seat      chain.Seat
	Signer    crypto.Signer
	// Timeout is the base of the engine's timers.
	Timeout time.Duration
	// Start is the last height of the previous epoch, or 0.
	Start chain.Height
	// Head is the last committed block.
	Head *chain.Certified
	// Record is the last Output.Record of this epoch, or empty.
	Record []byte
}

// Now is the time of a step.
type Now struct {
	// Mono never runs backwards, and drives every timer.
	Mono time.Duration
	// Wall may jump, and is used only for block times.
	Wall chain.Time
}

// MaxClockSkew is how far a new proposal's time may be from a validator's clock.
const MaxClockSkew = 60 * time.Second

// Ref names a body. The driver holds, fetches and stores bodies; engines never see one.
type Ref struct {
	Height chain.Height
	Digest crypto.Hash
}

// RefOf names p.
func RefOf(p *chain.Proposal) Ref { return Ref{p.Height, p.Digest()} }

// Output is an engine's work list. The driver makes Record, Keep and every block
// that it has reported as Committed durable before any of Sends leaves.
type Output struct {
	// Record, unless nil, replaces the engine's record on disk.
	Record []byte
	// Keep lists checked bodies to store until their height commits.
	Keep  []Ref
	Sends []Send

	// Build asks for a new proposal, and is answered by Built.
	Build *Build
	// Checks are each answered by Checked, once the body is at hand. A body that
	// came with the message of this step is dropped unless it has been asked for.
	Checks []Ref
	// Execute asks for the header of a checked body at the next height, and is
	// answered by Executed.
	Execute *Ref
	// Commits are verified. The driver commits each when it has its parent and
	// its body, and then reports Committed.
	Commits []*chain.Certified

	Evidence []chain.Evidence
	// Unrecorded is a vote of this validator that its record lacks. The driver
	// discards the engine and the rest of this Output.
	Unrecorded *chain.Statement
	Notes      []Note

	// Wake is the Mono time at which the engine wants a Tick.
	Wake time.Duration
}

// Send is a message for other validators.
type Send struct {
	To   chain.Seats
	Data []byte
	// Body, unless nil, names a checked body to send along.
	Body *Ref
}

// Build asks for a proposal from the pool.
type Build struct {
	Height chain.Height
	// Fresh says that no earlier proposal is in flight, so what those took from
	// the pool is to be proposed again.
	Fresh bool
}

// Note tells the operator of something unusual.
type Note struct {
	// Name is one of a fixed few, fit to be a metric's label.
	Name   string
	Detail string
	// Alarm marks what should never happen among honest, healthy validators.
	Alarm bool
}
