package gov

import (
	"errors"
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// ActionKind is the first byte of a governance payload.
type ActionKind uint8

// The kinds of action.
const (
	KindPropose ActionKind = iota + 1
	KindApprove
	KindWithdraw
	KindRejoin
)

const (
	// MaxPayloadBytes lets every action fit the smallest transaction limit that a chain can have.
	MaxPayloadBytes = 3968
	// DefaultLifetime is a fitting time for a proposal to stay open.
	DefaultLifetime = 7 * 24 * time.Hour
	// MaxLifetime is the longest.
	MaxLifetime = 90 * 24 * time.Hour

	minChangeBytes = 5
)

// ID numbers proposals, from 1.
type ID uint64

// Action is what a governance transaction does. The function named after each
// kind fills the fields that it uses.
type Action struct {
	Kind     ActionKind  `json:"type"`
	Proposal ID          `json:"proposal,omitzero"`
	Lifetime uint64      `json:"lifetimeMillis,omitzero"`
	Changes  []Change    `json:"changes,omitempty"`
	Random   crypto.Hash `json:"random,omitzero"`
}

// Propose opens a proposal, with its sender's approval, for lifetime from the time
// of its block. Its changes are made in order, all or none.
func Propose(lifetime time.Duration, changes ...Change) Action {
	return Action{Kind: KindPropose, Lifetime: uint64(max(lifetime.Milliseconds(), 0)), Changes: changes}
}

// Approve adds its sender's power to a proposal. It repeats the changes, and fails
// if they are not the proposal's, so that a signer who is offline reads what the
// signature will do and need not trust whoever wrote the transaction.
func Approve(id ID, changes ...Change) Action {
	return Action{Kind: KindApprove, Proposal: id, Changes: changes}
}

// Withdraw closes one of its sender's proposals.
func Withdraw(id ID) Action { return Action{Kind: KindWithdraw, Proposal: id} }

// Rejoin returns the payload with which a validator that lost its vote record ends
// the epoch. Its node key sends it. random must be fresh, so that no earlier
// block can hold the same transaction.
func Rejoin(random [32]byte) []byte { return (&Action{Kind: KindRejoin, Random: random}).append(nil) }

// Encode returns the payload of a, or the error that Check would give for it.
func Encode(a Action) ([]byte, error) {
	payload := a.append(nil)
	if err := Check(payload); err != nil {
		return nil, err
	}
	return payload, nil
}

// Check refuses a payload that could succeed on no chain.
func Check(payload []byte) error {
	_, err := Decode(payload)
	return err
}

// Decode reads a payload.
func Decode(payload []byte) (Action, error) {
	if len(payload) > MaxPayloadBytes {
		return Action{}, fmt.Errorf("a governance payload has at most %d bytes, and this has %d: split the changes into several proposals", MaxPayloadBytes, len(payload))
	}
	r := codec.NewReader(payload)
	a := Action{Kind: ActionKind(r.U8())}
	switch a.Kind {
	case KindPropose:
		if a.Lifetime = r.U64(); a.Lifetime == 0 || a.Lifetime > uint64(MaxLifetime.Milliseconds()) {
			r.Fail(fmt.Errorf("a proposal stays open for at least 1 ms and at most %s", spell(MaxLifetime)))
		}
		a.Changes = readChanges(r)
	case KindApprove:
		a.Proposal, a.Changes = ID(r.U64()), readChanges(r)
	case KindWithdraw:
		a.Proposal = ID(r.U64())
	case KindRejoin:
		r.Fill(a.Random[:])
	default:
		r.Fail(fmt.Errorf("action type %d is unknown", a.Kind))
	}
	if err := r.Done(); err != nil {
		return Action{}, fmt.Errorf("governance action: %w", err)
	}
	return a, nil
}

func (a *Action) append(dst []byte) []byte {
	switch dst = append(dst, byte(a.Kind)); a.Kind {
	case KindPropose:
		return codec.AppendList(codec.U64(dst, a.Lifetime), a.Changes)
	case KindApprove:
		return codec.AppendList(codec.U64(dst, a.Proposal), a.Changes)
	case KindWithdraw:
		return codec.U64(dst, a.Proposal)
	default:
		return append(dst, a.Random[:]...)
	}
}

func readChanges(r *codec.Reader) []Change {
	changes := codec.ReadList[Change](r, minChangeBytes)
	if len(changes) == 0 {
		r.Fail(errors.New("there is no change"))
	}
	return changes
}
