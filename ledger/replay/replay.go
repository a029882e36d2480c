// Package replay executes a chain again in a scratch store, so that a state of any
// size can be audited. It imports ledger and its Pebble disk.
package replay

import (
	"errors"
	"fmt"
	"os"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
)

// Replay is a chain as far as it has been executed.
type Replay struct {
	dir     string
	disk    *pebbledisk.Disk
	auditor *ledger.Auditor
	next    chain.Height
}

// Start loads genesis into a store in a new temporary folder, which Close removes.
func Start(genesis *chain.Genesis, application app.Application) (*Replay, error) {
	dir, err := os.MkdirTemp("", "tagma-replay-")
	if err != nil {
		return nil, err
	}
	disk, err := pebbledisk.Open(dir, pebbledisk.Options{})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	r := &Replay{dir: dir, disk: disk, next: 1}
	if err := ledger.Create(disk, genesis, application); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	l, err := ledger.Open(disk, genesis, application, ledger.Options{Retain: 1})
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.auditor = ledger.NewAuditor(l)
	return r, nil
}

// Check executes the next block, and fails unless that gives its header.
func (r *Replay) Check(block *chain.Block) error {
	if block.Header.Height != r.next {
		return fmt.Errorf("executing it needs block %d first: use a node that keeps every block", r.next)
	}
	r.next++
	return r.auditor.Check(block)
}

// Close removes the store.
func (r *Replay) Close() error { return errors.Join(r.disk.Close(), os.RemoveAll(r.dir)) }
