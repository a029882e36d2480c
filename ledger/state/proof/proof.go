// Package proof checks that the state under a root holds a value for a key, or
// holds none. It defines the hashes of the state's sparse Merkle tree, which are
// those of the ICS 23 SmtSpec with SHA-256(value) as a leaf's value. It imports
// only crypto.
package proof

import (
	"errors"

	"github.com/tagma-ledger/tagma/crypto"
)

// Proof shows that one key is present or absent.
type Proof struct {
	// Present says which of the other fields is used.
	Present bool
	// Siblings lead to the key's own leaf.
	Siblings Siblings
	// Left and Right are the leaves on each side of the absent key's path. One
	// is nil at the edge of the tree.
	Left, Right *Neighbor
}

// Neighbor is a leaf next to an absent key.
type Neighbor struct {
	Key       []byte
	ValueHash crypto.Hash
	Siblings  Siblings
}

// Verify checks that under root, key holds value if present is true, and is
// absent otherwise. An empty value is present like any other.
func (p *Proof) Verify(root crypto.Hash, key, value []byte, present bool) error {
	switch {
	case present && !p.Present:
		return errors.New("the state proof is one of absence, and a value is claimed")
	case !present && p.Present:
		return errors.New("the state proof is one of a value, and absence is claimed")
	case present:
		return verifyLeaf(root, PathOf(key), crypto.Sum(value), p.Siblings)
	}
	return p.verifyAbsent(root, PathOf(key))
}

func verifyLeaf(root crypto.Hash, path Path, valueHash crypto.Hash, siblings Siblings) error {
	if len(siblings) > PathBits || siblings.Root(path, LeafHash(path, valueHash)) != root {
		return errors.New("the state proof does not lead to the state root")
	}
	return nil
}

func (p *Proof) verifyAbsent(root crypto.Hash, path Path) error {
	if p.Left == nil && p.Right == nil {
		return errors.New("the proof of absence has no neighbor")
	}
	// Below the node where the neighbors part, no leaf may lie between them.
	below := 0
	if p.Left != nil && p.Right != nil {
		left, right := PathOf(p.Left.Key), PathOf(p.Right.Key)
		below = left.Shared(&right) + 1
	}
	for side, neighbor := range [2]*Neighbor{p.Left, p.Right} {
		if neighbor == nil {
			continue
		}
		own := PathOf(neighbor.Key)
		if err := verifyLeaf(root, own, neighbor.ValueHash, neighbor.Siblings); err != nil {
			return err
		}
		if own.Compare(&path) != 2*side-1 {
			return errors.New("the key does not lie between the neighbors of its proof of absence")
		}
		for depth := below; depth < len(neighbor.Siblings); depth++ {
			if own.Bit(depth) == side && neighbor.Siblings[depth] != (crypto.Hash{}) {
				return errors.New("other keys lie between the neighbors of the proof of absence")
			}
		}
	}
	return nil
}
