// Package pebbledisk is the disk.Disk of a node, on Pebble. The first failure of
// any read, write, sync or compaction is final: every later call returns it and
// no file changes any more. It imports Pebble and package disk.
package pebbledisk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tagma-ledger/tagma/ledger/disk"
)

// ErrClosed is returned by every call after Close.
var ErrClosed = errors.New("the store is closed")

// Disk implements disk.Disk.
type Disk struct {
	reader
	db     *pebble.DB
	health *health
	// commits counts the writes that Pebble has not finished. After a failure
	// it may never finish them.
	commits atomic.Int32

	witness   *witness
	reclaimer *reclaimer

	calls  sync.RWMutex // held shared by each call, so that Close waits for them
	closed bool

	snapshotsMu sync.Mutex
	snapshots   map[*pebble.Snapshot]struct{}
}

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("locked: another node is running there")

// Open opens the store in dir, and creates an empty one if there is none.
func Open(dir string, options Options) (*Disk, error) {
	d, err := open(dir, options)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("the store in %s is %w", dir, ErrLocked)
	} else if err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	return d, nil
}

func open(dir string, options Options) (*Disk, error) {
	h := &health{log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), failed: make(chan struct{})}
	fs := newFiles(cmp.Or(options.FS, vfs.Default), dir, h)
	d := &Disk{health: h, snapshots: map[*pebble.Snapshot]struct{}{}}
	tuned := options.pebble(fs, h)
	// Pebble flushes what the log holds, and on a full disk waits for that for ever.
	err := d.await(func() error {
		db, err := pebble.Open(dir, tuned)
		if err != nil {
			return err
		}
		if d.witness, err = openWitness(fs, dir, db); err != nil {
			_ = db.Close()
			return err
		}
		d.db = db
		return nil
	})
	if err != nil {
		h.abandoned.Store(true)
		return nil, err
	}
	d.reader, d.reclaimer = reader{d, d.db}, startReclaimer(d.compact)
	return d, nil
}

// Write implements disk.Disk.
func (d *Disk) Write(batch *disk.Batch, durability disk.Durability) error {
	return d.call(func() error {
		writes := d.db.NewBatchWithSize(batch.Size() + 64)
		for op := range batch.Ops() {
			// These fail only on an indexed batch.
			switch op.Kind {
			case disk.OpSet:
				_ = writes.Set(op.Key, op.Value, nil)
			case disk.OpDelete:
				_ = writes.Delete(op.Key, nil)
			case disk.OpDeleteRange:
				_ = writes.DeleteRange(op.Key, op.Value, nil)
				defer d.reclaimer.add(op.Key, op.Value)
			}
		}
		_ = writes.Merge(writesKey, oneWrite, nil)
		before := d.witness.ended.Load()
		return d.await(func() error {
			if err := writes.Commit(&pebble.WriteOptions{Sync: bool(durability)}); err != nil || d.health.err() != nil {
				return err
			}
			d.witness.ended.Add(1)
			if err := writes.Close(); err != nil || durability == disk.Buffered {
				return err
			}
			return d.witness.confirm(before + 1)
		})
	})
}

// compact leaves its failure to health.
func (d *Disk) compact(ctx context.Context, from, to []byte) {
	_ = d.call(func() error {
		return d.await(func() error {
			if err := d.db.Compact(ctx, from, to, false); ctx.Err() == nil && !errors.Is(err, pebble.ErrCancelledCompaction) {
				return err
			}
			return nil
		})
	})
}

// await runs work until it ends or the store fails: on a full disk Pebble
// blocks writers for ever.
func (d *Disk) await(work func() error) error {
	done := make(chan struct{})
	d.commits.Add(1)
	go func() {
		defer close(done)
		if panicked := d.health.guard(work); !panicked {
			d.commits.Add(-1)
		}
	}()
	select {
	case <-done:
	case <-d.health.failed:
	}
	return d.health.err()
}

// call runs work unless the store has failed or is closed.
func (d *Disk) call(work func() error) error {
	d.calls.RLock()
	defer d.calls.RUnlock()
	if d.closed {
		return ErrClosed
	}
	if err := d.health.err(); err != nil {
		return err
	}
	return work()
}

// Failed is closed when the store fails, which a compaction can cause between calls.
func (d *Disk) Failed() <-chan struct{} { return d.health.failed }

// Err is the failure of the store, or nil.
func (d *Disk) Err() error { return d.health.err() }

// Size is the room that the store's files take, in bytes.
func (d *Disk) Size() (size uint64) {
	_ = d.call(func() error {
		size = d.db.Metrics().DiskSpaceUsage()
		return nil
	})
	return size
}

// Checkpoint makes dir, which must not exist, a store of its own that holds
// every write so far. Writes go on meanwhile. Within one file system it links
// most files and copies little. Its failure does not fail this store.
func (d *Disk) Checkpoint(dir string) error {
	err := d.call(func() error { return d.db.Checkpoint(dir, pebble.WithFlushedWAL()) })
	if err != nil {
		return fmt.Errorf("copying the store to %s: %w", dir, err)
	}
	return nil
}

// Close waits for the calls in progress, releases all snapshots and closes the
// store. It returns the store's failure, if it had one; a failed store may hold
// its folder's lock until the process ends.
func (d *Disk) Close() error {
	d.reclaimer.stop()
	d.calls.Lock()
	defer d.calls.Unlock()
	if d.closed {
		return d.health.err()
	}
	d.closed = true
	if d.health.err() != nil && d.commits.Load() > 0 {
		d.health.abandoned.Store(true)
	} else {
		for snapshot := range d.snapshots {
			d.health.guard(snapshot.Close)
		}
		d.health.guard(d.db.Close)
		d.health.guard(d.witness.file.Close)
	}
	return d.health.err()
}

// Snapshot implements disk.Disk.
func (d *Disk) Snapshot() disk.Snapshot {
	s := &snapshot{reader: reader{disk: d}}
	// If this call is refused, so is every read of the snapshot.
	_ = d.call(func() error {
		s.pinned = d.db.NewSnapshot()
		s.source = s.pinned
		d.snapshotsMu.Lock()
		defer d.snapshotsMu.Unlock()
		d.snapshots[s.pinned] = struct{}{}
		return nil
	})
	return s
}

type snapshot struct {
	reader
	pinned *pebble.Snapshot
}

func (s *snapshot) Release() {
	d := s.disk
	_ = d.call(func() error {
		d.snapshotsMu.Lock()
		delete(d.snapshots, s.pinned)
		d.snapshotsMu.Unlock()
		return s.pinned.Close()
	})
}

// reader reads the live store or a snapshot of it.
type reader struct {
	disk   *Disk
	source pebble.Reader
}

func (r reader) read(work func() error) error {
	return r.disk.call(func() error {
		r.disk.health.note(work())
		// A batch is readable before its sync ends, and after its sync has failed.
		return r.disk.health.err()
	})
}

// Get implements disk.Reader.
func (r reader) Get(key []byte) (value []byte, found bool, err error) {
	err = r.read(func() error {
		borrowed, closer, err := r.source.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		value, found = bytes.Clone(borrowed), true
		return closer.Close()
	})
	return value, found, err
}

// Scan implements disk.Reader.
func (r reader) Scan(from, to []byte, order disk.Order, visit func(key, value []byte) bool) error {
	return r.read(func() error {
		if len(from) == 0 || from[0] == writesKey[0] {
			from = disk.PrefixEnd(writesKey)
		}
		if to != nil && bytes.Compare(from, to) >= 0 {
			return nil
		}
		it, err := r.source.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
		if err != nil {
			return err
		}
		first, next := it.First, it.Next
		if order == disk.Descending {
			first, next = it.Last, it.Prev
		}
		for ok := first(); ok; ok = next() {
			value, err := it.ValueAndErr()
			if err != nil || !visit(it.Key(), value) {
				return cmp.Or(err, it.Close())
			}
		}
		return it.Close()
	})
}

// describe says of an error from Pebble whether it means damage.
func describe(err error) error {
	if errors.Is(err, ErrDamaged) {
		return err
	}
	if pebble.IsCorruptionError(err) {
		return damaged(err)
	}
	return fmt.Errorf("the disk failed: %w", err)
}
