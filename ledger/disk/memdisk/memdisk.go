// Package memdisk is a deterministic disk.Disk in memory that can crash and
// fail. Making, cloning or snapshotting one costs an allocation. It imports only
// package disk.
package memdisk

import (
	"bytes"
	"sync"

	"github.com/tagma-ledger/tagma/ledger/disk"
)

// Disk implements disk.Disk. Each version of its contents is an immutable treap.
type Disk struct {
	mu sync.Mutex
	// versions[0] is what was last synced; each buffered write adds one.
	versions []*node
	failure  error
}

// New returns an empty disk.
func New() *Disk { return &Disk{versions: []*node{nil}} }

// Clone returns an independent disk with the same contents, all of them synced.
func (d *Disk) Clone() *Disk { return &Disk{versions: []*node{d.now().root}} }

// Crash loses every write since the last synced one, and ends a failure.
func (d *Disk) Crash() { d.CrashKeeping(0) }

// CrashKeeping is a Crash that the first n buffered writes survive.
func (d *Disk) CrashKeeping(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.versions, d.failure = []*node{d.versions[min(n, len(d.versions)-1)]}, nil
}

// Fail makes every read and write return err until the next crash.
func (d *Disk) Fail(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = err
}

// Write implements disk.Disk.
func (d *Disk) Write(batch *disk.Batch, durability disk.Durability) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return d.failure
	}
	root := d.versions[len(d.versions)-1]
	for op := range batch.Ops() {
		switch op.Kind {
		case disk.OpSet:
			root = root.insert(newNode(op.Key, op.Value))
		case disk.OpDelete:
			root = root.remove(op.Key, append(bytes.Clone(op.Key), 0))
		case disk.OpDeleteRange:
			root = root.remove(op.Key, op.Value)
		}
	}
	if durability == disk.Synced {
		clear(d.versions)
		d.versions = d.versions[:0]
	}
	d.versions = append(d.versions, root)
	return nil
}

// Get implements disk.Reader.
func (d *Disk) Get(key []byte) ([]byte, bool, error) { return d.now().Get(key) }

// Scan implements disk.Reader.
func (d *Disk) Scan(from, to []byte, order disk.Order, visit func(key, value []byte) bool) error {
	return d.now().Scan(from, to, order, visit)
}

// Snapshot implements disk.Disk.
func (d *Disk) Snapshot() disk.Snapshot { return d.now() }

func (d *Disk) now() snapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	return snapshot{d.versions[len(d.versions)-1], d.failure}
}

type snapshot struct {
	root    *node
	failure error
}

func (s snapshot) Get(key []byte) ([]byte, bool, error) {
	if s.failure != nil {
		return nil, false, s.failure
	}
	value, found := s.root.get(key)
	return value, found, nil
}

func (s snapshot) Scan(from, to []byte, order disk.Order, visit func(key, value []byte) bool) error {
	if s.failure == nil {
		s.root.scan(from, to, order, visit)
	}
	return s.failure
}

func (snapshot) Release() {}
