package crypto

import (
	"crypto/sha256"
	"math/bits"
)

// HashSize is the length of a Hash in bytes.
const HashSize = sha256.Size

// Hash is a SHA-256 digest.
type Hash [HashSize]byte

// Sum hashes data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return Hex(h[:]).String() }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return Hex(h[:]).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error { return fillFromHex(h[:], text, "hash") }

// MerkleLeaf hashes one leaf of an RFC 6962 tree.
func MerkleLeaf(data []byte) Hash {
	var scratch [128]byte
	return Sum(append(scratch[:1], data...))
}

func merkleNode(left, right Hash) Hash {
	buf := [1 + 2*HashSize]byte{1}
	copy(buf[1:], left[:])
	copy(buf[1+HashSize:], right[:])
	return Sum(buf[:])
}

// merkleSplit is the size of the left subtree of a tree with n > 1 leaves.
func merkleSplit(n int) int { return 1 << (bits.Len(uint(n-1)) - 1) }

// MerkleRoot is the root of the RFC 6962 tree over leaf hashes.
func MerkleRoot(leaves []Hash) Hash {
	switch len(leaves) {
	case 0:
		return Sum(nil)
	case 1:
		return leaves[0]
	}
	k := merkleSplit(len(leaves))
	return merkleNode(MerkleRoot(leaves[:k]), MerkleRoot(leaves[k:]))
}

// MerklePath is the audit path of leaves[index], lowest sibling first.
func MerklePath(leaves []Hash, index int) []Hash {
	if len(leaves) <= 1 {
		return nil
	}
	k := merkleSplit(len(leaves))
	if index < k {
		return append(MerklePath(leaves[:k], index), MerkleRoot(leaves[k:]))
	}
	return append(MerklePath(leaves[k:], index-k), MerkleRoot(leaves[:k]))
}

// MerkleRootFromPath climbs from the leaf at index, in a tree of size leaves, to
// the root. It reports false if the path does not have that position's length.
func MerkleRootFromPath(leaf Hash, index, size int, path []Hash) (Hash, bool) {
	if index < 0 || index >= size || (size == 1) != (len(path) == 0) {
		return Hash{}, false
	}
	if size == 1 {
		return leaf, true
	}
	k, last := merkleSplit(size), len(path)-1
	if index < k {
		left, ok := MerkleRootFromPath(leaf, index, k, path[:last])
		return merkleNode(left, path[last]), ok
	}
	right, ok := MerkleRootFromPath(leaf, index-k, size-k, path[:last])
	return merkleNode(path[last], right), ok
}
