package memdisk

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/tagma-ledger/tagma/ledger/disk"
)

// rankSeed decides the shape of a treap, which no caller can observe.
var rankSeed = maphash.MakeSeed()

// node is an immutable treap: ordered by key, and no child outranks its parent.
type node struct {
	*pair
	left, right *node
}

type pair struct {
	key, value []byte
	rank       uint64
}

func newNode(key, value []byte) *node {
	both := slices.Clip(slices.Concat(key, value))
	return &node{pair: &pair{both[:len(key):len(key)], both[len(key):], maphash.Bytes(rankSeed, key)}}
}

func (n *node) get(key []byte) ([]byte, bool) {
	for n != nil {
		switch order := bytes.Compare(key, n.key); {
		case order < 0:
			n = n.left
		case order > 0:
			n = n.right
		default:
			return n.value, true
		}
	}
	return nil, false
}

// insert returns the treap with fresh in it. It takes fresh for its own.
func (n *node) insert(fresh *node) *node {
	if n == nil {
		return fresh
	}
	order := bytes.Compare(fresh.key, n.key)
	switch {
	case order == 0:
		fresh.left, fresh.right = n.left, n.right
	case fresh.rank > n.rank:
		fresh.left, fresh.right = n.split(fresh.key)
	case order < 0:
		return &node{n.pair, n.left.insert(fresh), n.right}
	default:
		return &node{n.pair, n.left, n.right.insert(fresh)}
	}
	return fresh
}

func (n *node) remove(from, to []byte) *node {
	below, rest := n.split(from)
	_, above := rest.split(to)
	return join(below, above)
}

// split returns the keys before key, and the others.
func (n *node) split(key []byte) (below, rest *node) {
	if n == nil {
		return nil, nil
	}
	if bytes.Compare(n.key, key) < 0 {
		below, rest = n.right.split(key)
		return &node{n.pair, n.left, below}, rest
	}
	below, rest = n.left.split(key)
	return below, &node{n.pair, rest, n.right}
}

func join(below, above *node) *node {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.rank > above.rank:
		return &node{below.pair, below.left, join(below.right, above)}
	}
	return &node{above.pair, join(below, above.left), above.right}
}

// scan reports whether visit wants more.
func (n *node) scan(from, to []byte, order disk.Order, visit func(key, value []byte) bool) bool {
	switch {
	case n == nil:
		return true
	case bytes.Compare(n.key, from) < 0:
		return n.right.scan(from, to, order, visit)
	case to != nil && bytes.Compare(n.key, to) >= 0:
		return n.left.scan(from, to, order, visit)
	}
	first, second := n.left, n.right
	if order == disk.Descending {
		first, second = second, first
	}
	return first.scan(from, to, order, visit) && visit(n.key, n.value) && second.scan(from, to, order, visit)
}
