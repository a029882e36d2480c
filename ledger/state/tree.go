// Package state is the ledger's authenticated key-value state: an immutable
// sparse Merkle tree with batch updates, proofs, and snapshot chunks that can be
// checked alone. It imports crypto, disk and proof.
//
// The tree in memory is also the cache and the write buffer. It ends in buckets
// that hold whole entries, so a read touches no disk; Save writes how it differs
// from the tree saved before. No inner node is stored: Load rebuilds them in one
// scan. Past a memory budget, Trim empties buckets that are on disk already.
//
// So a Tree is read together with a disk.Reader. That must hold a saved
// ancestor of the tree (or the tree itself) no older than the last one given to
// Trim.
package state

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// bucketLeaves is the most that a bucket holds.
const bucketLeaves = 16

// ErrDamaged means that the disk does not hold what the tree says it does.
var ErrDamaged = errors.New("the stored state is damaged")

// Tree is one version of the state. It never changes, so any goroutine may read it.
type Tree struct {
	root    *node
	area    Area
	version uint64 // the number of updates since New or Load
	unsaved []layer

	budgetBytes   int
	residentBytes int        // of all buckets
	nextTrim      proof.Path // where the last Trim stopped
	trimmed       uint64     // the saved version that the last Trim knew
}

// layer holds what one update added that buckets cannot answer for.
type layer struct {
	version uint64
	large   map[proof.Path][]byte
	created [][]byte
}

// node is an inner node, or a bucket if it has no child. A nil node is an empty
// subtree, and one leaf alone is always a bucket.
type node struct {
	hash     crypto.Hash
	children [2]*node
	entries  []byte // of a bucket, in path order; nil if they are only on disk
	version  uint64 // of the tree that made the bucket
}

func (n *node) inner() bool { return n != nil && (n.children[0] != nil || n.children[1] != nil) }

func (n *node) digest() crypto.Hash {
	if n == nil {
		return crypto.Hash{}
	}
	return n.hash
}

// New returns an empty tree that keeps about budgetBytes of entries in memory.
func New(area Area, budgetBytes int) *Tree { return &Tree{area: area, budgetBytes: budgetBytes} }

// bucketDepth is the depth from which leaves share buckets. Above it each has a
// node to itself, which makes updates fastest and costs a sixteenth of the budget.
func (t *Tree) bucketDepth() int { return bits.Len(uint(t.budgetBytes >> 12)) }

// Root is the hash of the whole state.
func (t *Tree) Root() crypto.Hash { return t.root.digest() }

// Get returns the value of key, which the caller must not change.
func (t *Tree) Get(r disk.Reader, key []byte) (value []byte, found bool, err error) {
	path := proof.PathOf(key)
	n := t.root
	for depth := 0; n.inner(); depth++ {
		n = n.children[path.Bit(depth)]
	}
	if n == nil {
		return nil, false, nil
	}
	packed := n.entries
	if packed == nil {
		if packed, _, err = r.Get(t.area.key(entrySpace, path[:])); err != nil {
			return nil, false, fmt.Errorf("reading the state: %w", err)
		}
	}
	for len(packed) > 0 {
		f := firstEntry(packed)
		if bytes.Equal(f.key, key) {
			value, err = t.value(r, path, f)
			return value, err == nil, err
		}
		packed = packed[f.size:]
	}
	return nil, false, nil
}

func (t *Tree) value(r disk.Reader, path proof.Path, f fields) ([]byte, error) {
	if !f.large() {
		return f.stored, nil
	}
	for _, layer := range slices.Backward(t.unsaved) {
		if value, ok := layer.large[path]; ok {
			return value, nil
		}
	}
	value, _, err := r.Get(t.area.key(valueSpace, path[:]))
	if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	if crypto.Sum(value) != f.valueHash() {
		return nil, fmt.Errorf("%w: the value of key %x is not the one hashed", ErrDamaged, f.key)
	}
	return value, nil
}

// appendLeaves appends all the leaves under n, which lies at span, in order.
func (t *Tree) appendLeaves(leaves []leaf, r disk.Reader, n *node, span Span) (_ []leaf, err error) {
	switch {
	case n == nil:
		return leaves, nil
	case n.inner():
		if leaves, err = t.appendLeaves(leaves, r, n.children[0], span.child(0)); err != nil {
			return nil, err
		}
		return t.appendLeaves(leaves, r, n.children[1], span.child(1))
	case n.entries != nil:
		return unpack(leaves, n.entries), nil
	}
	return t.appendStored(leaves, r, span)
}

// Each visits every key and value in the order of their paths, until visit fails.
func (t *Tree) Each(r disk.Reader, visit func(key, value []byte) error) error {
	return t.walk(r, t.root, Span{}, func(l leaf) error {
		f := l.fields()
		value, err := t.value(r, l.path, f)
		if err != nil {
			return err
		}
		return visit(f.key, value)
	})
}

func (t *Tree) walk(r disk.Reader, n *node, span Span, visit func(leaf) error) error {
	if n.inner() {
		if err := t.walk(r, n.children[0], span.child(0), visit); err != nil {
			return err
		}
		return t.walk(r, n.children[1], span.child(1), visit)
	}
	leaves, err := t.appendLeaves(nil, r, n, span)
	for i := 0; err == nil && i < len(leaves); i++ {
		err = visit(leaves[i])
	}
	return err
}
