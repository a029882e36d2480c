package state

import (
	"bytes"
	"slices"

	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// Change sets or deletes one key.
type Change struct {
	Key, Value []byte
	Delete     bool
}

// Update returns the tree with the changes made. No key may occur twice. It
// copies what it keeps of them.
func (t *Tree) Update(r disk.Reader, changes []Change) (*Tree, error) {
	next := *t
	next.version++
	u := updater{tree: &next, disk: r, layer: layer{version: next.version}}
	leaves := make([]leaf, len(changes))
	for i, change := range changes {
		l := &leaves[i]
		l.path = proof.PathOf(change.Key)
		if change.Delete {
			continue
		}
		l.entry = newEntry(change.Key, change.Value)
		if len(change.Value) > inlineBytes {
			if u.layer.large == nil {
				u.layer.large = map[proof.Path][]byte{}
			}
			u.layer.large[l.path] = bytes.Clone(change.Value)
		}
	}
	next.root = u.update(t.root, 0, leaves)
	if u.err != nil {
		return nil, u.err
	}
	if u.layer.large != nil || u.layer.created != nil {
		next.unsaved = append(slices.Clip(t.unsaved), u.layer)
	}
	return &next, nil
}

// updater makes the nodes of a new tree.
type updater struct {
	tree        *Tree
	disk        disk.Reader
	layer       layer
	old, merged []leaf // scratch
	err         error  // the first failed read, after which the nodes mean nothing
}

func (u *updater) update(n *node, depth int, changes []leaf) *node {
	if len(changes) == 0 {
		return n
	}
	if n.inner() {
		left, right := partition(changes, depth)
		children := [2]*node{u.update(n.children[0], depth+1, left), u.update(n.children[1], depth+1, right)}
		return u.join(children, &changes[0].path, depth)
	}
	if n != nil && n.entries != nil && len(changes) == 1 && changes[0].entry != nil {
		// The common case in a small state: a lone leaf gets a new value.
		if f := firstEntry(n.entries); f.size == len(n.entries) && bytes.Equal(f.key, changes[0].fields().key) {
			u.tree.residentBytes -= len(n.entries)
			return u.bucket(changes, depth, changes[0].entry)
		}
	}
	old := u.take(n, spanAt(changes[0].path, depth))
	sortLeaves(changes)
	u.merged = u.merged[:0]
	pair(old, changes, func(before, change *leaf) {
		switch {
		case change == nil:
			u.merged = append(u.merged, *before)
		case change.entry != nil:
			u.merged = append(u.merged, *change)
			if before == nil {
				u.layer.created = append(u.layer.created, change.fields().key)
			}
		}
	})
	return u.build(u.merged, depth)
}

// take returns the leaves of a bucket that is being replaced.
func (u *updater) take(n *node, span Span) []leaf {
	if n == nil || u.err != nil {
		return nil
	}
	u.tree.residentBytes -= len(n.entries)
	u.old, u.err = u.tree.appendLeaves(u.old[:0], u.disk, n, span)
	return u.old
}

// join makes the node at depth on path. A leaf that is left alone moves up.
func (u *updater) join(children [2]*node, path *proof.Path, depth int) *node {
	for side, only := range children {
		if children[1-side] != nil || only.inner() {
			continue
		}
		// The bucket is made afresh: it now spans keys whose deletion is not saved yet.
		return u.build(u.take(only, spanAt(*path, depth).child(side)), depth)
	}
	return newInner(children)
}

func newInner(children [2]*node) *node {
	return &node{hash: proof.InnerHash(children[0].digest(), children[1].digest()), children: children}
}

// build makes the subtree at depth from sorted leaves.
func (u *updater) build(leaves []leaf, depth int) *node {
	switch {
	case len(leaves) == 0:
		return nil
	case len(leaves) == 1 || len(leaves) <= bucketLeaves && depth >= u.tree.bucketDepth():
		size := 0
		for i := range leaves {
			size += len(leaves[i].entry)
		}
		packed := make([]byte, 0, size)
		for i := range leaves {
			packed = append(packed, leaves[i].entry...)
		}
		return u.bucket(leaves, depth, packed)
	}
	left, right := partition(leaves, depth)
	return newInner([2]*node{u.build(left, depth+1), u.build(right, depth+1)})
}

func (u *updater) bucket(leaves []leaf, depth int, packed []byte) *node {
	u.tree.residentBytes += len(packed)
	return &node{hash: hashLeaves(leaves, depth), entries: packed, version: u.tree.version}
}

// Trim returns the same state without what the disk, which now holds its
// ancestor saved, can give back: large values, and buckets past the budget.
func (t *Tree) Trim(saved *Tree) *Tree {
	if t.trimmed == saved.version {
		return t
	}
	next := *t
	next.trimmed = saved.version
	next.unsaved = slices.DeleteFunc(slices.Clone(t.unsaved), func(l layer) bool { return l.version <= saved.version })
	// Buckets go in turn, round the tree. One that is written again comes back.
	for lap := 0; lap < 2 && next.residentBytes > next.budgetBytes; lap++ {
		from := next.nextTrim
		next.nextTrim = proof.Path{}
		next.root = next.evict(next.root, Span{}, &from)
	}
	return &next
}

// evict empties saved buckets under n, from a path on, until the budget holds.
func (t *Tree) evict(n *node, span Span, from *proof.Path) *node {
	if n == nil || t.residentBytes <= t.budgetBytes || span.first.Compare(from) < 0 && span.first.Shared(from) < span.depth {
		return n
	}
	if n.inner() {
		children := [2]*node{t.evict(n.children[0], span.child(0), from), t.evict(n.children[1], span.child(1), from)}
		if children == n.children {
			return n
		}
		return &node{hash: n.hash, children: children}
	}
	if n.entries == nil || n.version > t.trimmed {
		return n
	}
	if t.residentBytes -= len(n.entries); t.residentBytes <= t.budgetBytes {
		t.nextTrim = span.first
	}
	return &node{hash: n.hash}
}
