package state

import (
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// cursor is a node with the way to it. It sees buckets as the subtrees that they
// stand for, so a node without children is one leaf.
type cursor struct {
	tree     *Tree
	node     *node
	span     Span
	siblings proof.Siblings
}

// open expands the cursor's node if it is a bucket.
func (c cursor) open(r disk.Reader) (cursor, error) {
	if c.node == nil || c.node.inner() {
		return c, nil
	}
	leaves, err := c.tree.appendLeaves(nil, r, c.node, c.span)
	if err != nil {
		return c, err
	}
	expanded := expand(leaves, c.span.depth)
	if expanded.digest() != c.node.hash {
		return c, fmt.Errorf("%w: entries differ from their hash", ErrDamaged)
	}
	c.node = expanded
	return c, nil
}

func expand(leaves []leaf, depth int) *node {
	switch len(leaves) {
	case 0:
		return nil
	case 1:
		return &node{hash: hashLeaves(leaves, depth), entries: leaves[0].entry}
	}
	left, right := partition(leaves, depth)
	return newInner([2]*node{expand(left, depth+1), expand(right, depth+1)})
}

func (c cursor) child(side int) cursor {
	return cursor{c.tree, c.node.children[side], c.span.child(side), append(slices.Clip(c.siblings), c.node.children[1-side].digest())}
}

// descend goes down to a leaf or an empty subtree, by the sides that choose picks.
func (c cursor) descend(r disk.Reader, choose func(cursor) int) (_ cursor, err error) {
	for {
		if c, err = c.open(r); err != nil || !c.node.inner() {
			return c, err
		}
		c = c.child(choose(c))
	}
}

// outermost is the side to take towards the last leaf on one side.
func (c cursor) outermost(side int) int {
	if c.node.children[side] == nil {
		return 1 - side
	}
	return side
}

// Prove shows that key is present, or that it is absent. The tree must not be empty.
func (t *Tree) Prove(r disk.Reader, key []byte) (*proof.Proof, error) {
	path := proof.PathOf(key)
	var beside [2]cursor // the nearest subtrees on each side of the path
	end, err := cursor{tree: t, node: t.root}.descend(r, func(c cursor) int {
		side := path.Bit(c.span.depth)
		if c.node.children[1-side] != nil {
			beside[1-side] = c.child(1 - side)
		}
		return side
	})
	if err != nil {
		return nil, err
	}
	if end.node != nil {
		own := proof.PathOf(firstEntry(end.node.entries).key)
		order := own.Compare(&path)
		if order == 0 {
			return &proof.Proof{Present: true, Siblings: end.siblings}, nil
		}
		beside[max(order, 0)] = end
	}
	var neighbors [2]*proof.Neighbor
	for side, subtree := range beside {
		if subtree.node == nil {
			continue
		}
		nearest, err := subtree.descend(r, func(c cursor) int { return c.outermost(1 - side) })
		if err != nil {
			return nil, err
		}
		f := firstEntry(nearest.node.entries)
		neighbors[side] = &proof.Neighbor{Key: f.key, ValueHash: f.valueHash(), Siblings: nearest.siblings}
	}
	return &proof.Proof{Left: neighbors[0], Right: neighbors[1]}, nil
}
