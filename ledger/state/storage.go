package state

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// Area is one of two places on a disk for a state, so that a snapshot can arrive
// in one while the other is in use.
type Area bool

// The state owns the keys on disk that begin with these bytes, in the first
// area, or with their capitals, in the second.
const (
	entrySpace = 's' // path → entry
	keySpace   = 't' // key → nothing, for listing
	valueSpace = 'u' // path → large value
)

func (a Area) key(space byte, rest []byte) []byte {
	if a {
		space -= 'a' - 'A'
	}
	return append(append(make([]byte, 0, 1+len(rest)), space), rest...)
}

// Clear adds to the batch the deletion of all that the area holds.
func (a Area) Clear(batch *disk.Batch) {
	batch.DeleteRange(a.key(entrySpace, nil), a.key(valueSpace+1, nil))
}

// appendStored appends the leaves that the disk holds in span.
func (t *Tree) appendStored(leaves []leaf, r disk.Reader, span Span) ([]leaf, error) {
	from, to := span.keys(t.area)
	err := r.Scan(from, to, disk.Ascending, func(key, value []byte) bool {
		leaves = append(leaves, leaf{proof.Path(key[1:]), bytes.Clone(value)})
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return leaves, nil
}

// Load rebuilds the saved tree. The caller checks its root.
func Load(r disk.Reader, area Area, budgetBytes int) (*Tree, error) {
	t := New(area, budgetBytes)
	u := updater{tree: t, disk: r}
	t.root = u.load(Span{})
	return t, u.err
}

// load reads a span whole if it is small, and otherwise each half in turn.
func (u *updater) load(span Span) *node {
	const pieceLeaves = 1 << 14
	if u.err != nil {
		return nil
	}
	var leaves []leaf
	var packed []byte
	from, to := span.keys(u.tree.area)
	u.err = u.disk.Scan(from, to, disk.Ascending, func(key, value []byte) bool {
		packed = append(packed, value...)
		leaves = append(leaves, leaf{proof.Path(key[1:]), packed[len(packed)-len(value):]})
		return len(leaves) < pieceLeaves
	})
	if len(leaves) == pieceLeaves {
		// The keys read so far say how deep the pieces that fit lie.
		return u.loadPieces(span, max(span.depth, span.first.Shared(&leaves[pieceLeaves-1].path))+2)
	}
	return u.tree.evict(u.build(leaves, span.depth), span, &proof.Path{})
}

func (u *updater) loadPieces(span Span, depth int) *node {
	const fanOutBits = 12
	if span.depth >= depth {
		return u.load(span)
	}
	depth = min(depth, span.depth+fanOutBits)
	return u.join([2]*node{u.loadPieces(span.child(0), depth), u.loadPieces(span.child(1), depth)}, &span.first, span.depth)
}

// Save adds to the batch the writes that turn a disk which holds saved, an
// ancestor of t, into one that holds t.
func (t *Tree) Save(r disk.Reader, saved *Tree, batch *disk.Batch) error {
	s := saver{tree: t, disk: r, batch: batch}
	s.diff(saved.root, t.root, Span{})
	return s.err
}

type saver struct {
	tree          *Tree
	disk          disk.Reader
	batch         *disk.Batch
	before, after []leaf // scratch
	err           error
}

func (s *saver) diff(before, after *node, span Span) {
	switch {
	case s.err != nil || before.digest() == after.digest():
	case before.inner() && after.inner():
		s.diff(before.children[0], after.children[0], span.child(0))
		s.diff(before.children[1], after.children[1], span.child(1))
	default:
		if s.before, s.err = s.tree.appendLeaves(s.before[:0], s.disk, before, span); s.err != nil {
			return
		}
		if s.after, s.err = s.tree.appendLeaves(s.after[:0], s.disk, after, span); s.err == nil {
			pair(s.before, s.after, s.write)
		}
	}
}

func (s *saver) write(before, after *leaf) {
	if s.err != nil || before != nil && after != nil && bytes.Equal(before.entry, after.entry) {
		return
	}
	if before != nil && before.fields().large() && (after == nil || !after.fields().large()) {
		s.batch.Delete(s.tree.area.key(valueSpace, before.path[:]))
	}
	if after == nil {
		s.batch.Delete(s.tree.area.key(entrySpace, before.path[:]))
		s.batch.Delete(s.tree.area.key(keySpace, before.fields().key))
		return
	}
	var value []byte
	value, s.err = s.tree.value(s.disk, after.path, after.fields())
	s.tree.area.store(s.batch, after, value, before == nil)
}

func (a Area) store(batch *disk.Batch, l *leaf, value []byte, created bool) {
	f := l.fields()
	batch.Set(a.key(entrySpace, l.path[:]), l.entry)
	if f.large() {
		batch.Set(a.key(valueSpace, l.path[:]), value)
	}
	if created {
		batch.Set(a.key(keySpace, f.key), nil)
	}
}

// Item is a key with its value.
type Item struct{ Key, Value []byte }

// List returns, in order, up to limit keys that begin with prefix and come after
// the key after, which may be nil. Fewer than limit means that there are no more.
func (t *Tree) List(r disk.Reader, prefix, after []byte, limit int) ([]Item, error) {
	from := prefix
	if after != nil && bytes.Compare(after, prefix) >= 0 {
		from = append(slices.Clip(after), 0)
	}
	var items []Item
	for len(items) < limit {
		// Some of these may have been deleted since.
		keys, err := t.candidates(r, prefix, from, max(limit-len(items), 64))
		if err != nil || len(keys) == 0 {
			return items, err
		}
		for _, key := range keys {
			value, found, err := t.Get(r, key)
			if err != nil {
				return nil, err
			}
			if found {
				if items = append(items, Item{key, value}); len(items) == limit {
					break
				}
			}
		}
		from = append(slices.Clip(keys[len(keys)-1]), 0)
	}
	return items, nil
}

// candidates is the first count keys with prefix, starting at from, that were
// saved or created since.
func (t *Tree) candidates(r disk.Reader, prefix, from []byte, count int) ([][]byte, error) {
	var keys [][]byte
	end := disk.PrefixEnd(t.area.key(keySpace, prefix))
	err := r.Scan(t.area.key(keySpace, from), end, disk.Ascending, func(key, _ []byte) bool {
		keys = append(keys, bytes.Clone(key[1:]))
		return len(keys) < count
	})
	if err != nil {
		return nil, fmt.Errorf("listing the state: %w", err)
	}
	var last []byte // once count keys are known, none after the last matters
	settle := func() {
		slices.SortFunc(keys, bytes.Compare)
		if keys = slices.CompactFunc(keys, bytes.Equal); len(keys) >= count {
			keys, last = keys[:count], keys[count-1]
		}
	}
	for _, layer := range t.unsaved {
		for _, key := range layer.created {
			if bytes.HasPrefix(key, prefix) && bytes.Compare(key, from) >= 0 && (last == nil || bytes.Compare(key, last) < 0) {
				if keys = append(keys, key); len(keys)/2 >= count {
					settle()
				}
			}
		}
	}
	settle()
	return keys, nil
}
