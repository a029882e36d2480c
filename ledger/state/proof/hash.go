package proof

import (
	"bytes"
	"math/bits"

	"github.com/tagma-ledger/tagma/crypto"
)

// PathBits is the length of a Path, and so the greatest depth of the tree.
const PathBits = 8 * crypto.HashSize

// Path is the way from the root to a key: the bits of the key's hash, highest
// first, where 0 is left. A leaf lies as high on its path as it can be alone.
type Path crypto.Hash

// PathOf is the path of a key.
func PathOf(key []byte) Path { return Path(crypto.Sum(key)) }

// Bit is the side that the path takes below a node at depth.
func (p *Path) Bit(depth int) int { return int(p[depth/8] >> (7 - depth%8) & 1) }

// Compare orders paths from left to right.
func (p *Path) Compare(q *Path) int { return bytes.Compare(p[:], q[:]) }

// Shared is the number of leading bits in which two paths agree.
func (p *Path) Shared(q *Path) int {
	for i := range p {
		if differ := p[i] ^ q[i]; differ != 0 {
			return 8*i + bits.LeadingZeros8(differ)
		}
	}
	return PathBits
}

// LeafHash is the hash of the subtree that holds one key. That of an empty
// subtree is all zeros.
func LeafHash(path Path, valueHash crypto.Hash) crypto.Hash {
	return hashPair(0, crypto.Hash(path), crypto.Sum(valueHash[:]))
}

// InnerHash is the hash of a subtree that holds two keys or more.
func InnerHash(left, right crypto.Hash) crypto.Hash { return hashPair(1, left, right) }

func hashPair(tag byte, first, second crypto.Hash) crypto.Hash {
	buf := [1 + 2*crypto.HashSize]byte{tag}
	copy(buf[1:], first[:])
	copy(buf[1+crypto.HashSize:], second[:])
	return crypto.Sum(buf[:])
}

// Siblings are the hashes beside a path, from the root down: entry d belongs to
// the child of the node at depth d that the path does not enter.
type Siblings []crypto.Hash

// Root climbs from the subtree at the end of the siblings to the root.
func (s Siblings) Root(path Path, subtree crypto.Hash) crypto.Hash {
	for depth := len(s) - 1; depth >= 0; depth-- {
		if path.Bit(depth) == 0 {
			subtree = InnerHash(subtree, s[depth])
		} else {
			subtree = InnerHash(s[depth], subtree)
		}
	}
	return subtree
}
