package ledger

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrEmpty is Open's answer to a disk on which Create has not finished.
	ErrEmpty = errors.New("the store holds no ledger")
	// ErrExists is Create's answer to a disk on which it has.
	ErrExists = errors.New("the store holds a ledger already")
	// ErrPruned means that a block is older than those that this node holds.
	ErrPruned = errors.New("pruned")
	// ErrNoBlock means that a height is not committed yet.
	ErrNoBlock = errors.New("no such block")
	// ErrDiverged means that a certified header is not what execution here gave.
	ErrDiverged = errors.New("this node's execution differs from the certified block")
	// ErrDamaged means that the disk does not hold what was written to it.
	ErrDamaged = errors.New("the store is damaged")
)

// damage marks an error in decoding the store's own bytes.
func damage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// failure holds the first failed read or write of a ledger.
type failure struct{ first atomic.Pointer[error] }

// record notes err unless it is nil, and returns the first failure so far.
func (f *failure) record(err error) error {
	if err != nil {
		first := err
		f.first.CompareAndSwap(nil, &first)
	}
	return f.err()
}

func (f *failure) err() error {
	if first := f.first.Load(); first != nil {
		return *first
	}
	return nil
}
