package state

import (
	"encoding/binary"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// inlineBytes is the longest value that lies in its entry.
const inlineBytes = 128

// entry is one key as memory and disk hold it: the key's length, the value's
// length, the key, and then the value, or its hash if the value is large.
type entry []byte

func newEntry(key, value []byte) entry {
	var scratch [2 * binary.MaxVarintLen64]byte
	lengths := binary.AppendUvarint(binary.AppendUvarint(scratch[:0], uint64(len(key))), uint64(len(value)))
	if len(value) > inlineBytes {
		hash := crypto.Sum(value)
		value = hash[:]
	}
	e := make(entry, 0, len(lengths)+len(key)+len(value))
	return append(append(append(e, lengths...), key...), value...)
}

// fields is an entry taken apart.
type fields struct {
	key       []byte
	stored    []byte // the value or its hash
	valueSize int
	size      int // of the whole entry
}

// firstEntry reads the entry at the start of packed.
func firstEntry(packed []byte) fields {
	keySize, n := binary.Uvarint(packed)
	valueSize, m := binary.Uvarint(packed[n:])
	keyEnd := n + m + int(keySize)
	end := keyEnd + int(valueSize)
	if valueSize > inlineBytes {
		end = keyEnd + crypto.HashSize
	}
	return fields{packed[n+m : keyEnd : keyEnd], packed[keyEnd:end:end], int(valueSize), end}
}

func (f fields) large() bool { return f.valueSize > inlineBytes }

func (f fields) valueHash() crypto.Hash {
	if f.large() {
		return crypto.Hash(f.stored)
	}
	return crypto.Sum(f.stored)
}

// leaf is an entry with its path. As a change, a nil entry deletes.
type leaf struct {
	path  proof.Path
	entry entry
}

func (l *leaf) fields() fields { return firstEntry(l.entry) }

// unpack appends the leaves of a bucket.
func unpack(leaves []leaf, packed []byte) []leaf {
	for len(packed) > 0 {
		f := firstEntry(packed)
		leaves = append(leaves, leaf{proof.PathOf(f.key), packed[:f.size]})
		packed = packed[f.size:]
	}
	return leaves
}

func sortLeaves(leaves []leaf) {
	slices.SortFunc(leaves, func(a, b leaf) int { return a.path.Compare(&b.path) })
}

// partition puts the leaves that go left at depth before those that go right.
// It leaves a sorted list as it is.
func partition(leaves []leaf, depth int) (left, right []leaf) {
	i, j := 0, len(leaves)
	for {
		for i < j && leaves[i].path.Bit(depth) == 0 {
			i++
		}
		for i < j && leaves[j-1].path.Bit(depth) == 1 {
			j--
		}
		if i == j {
			return leaves[:i], leaves[i:]
		}
		leaves[i], leaves[j-1] = leaves[j-1], leaves[i]
	}
}

// hashLeaves is the hash of the subtree at depth that holds the leaves, whose
// paths are distinct and agree above it.
func hashLeaves(leaves []leaf, depth int) crypto.Hash {
	switch len(leaves) {
	case 0:
		return crypto.Hash{}
	case 1:
		return proof.LeafHash(leaves[0].path, leaves[0].fields().valueHash())
	}
	left, right := partition(leaves, depth)
	return proof.InnerHash(hashLeaves(left, depth+1), hashLeaves(right, depth+1))
}

// pair visits two sorted lists in step. A side that lacks a path is nil.
func pair(before, after []leaf, visit func(before, after *leaf)) {
	for len(before) > 0 || len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].path.Compare(&after[0].path) < 0:
			visit(&before[0], nil)
			before = before[1:]
		case len(before) == 0 || before[0].path != after[0].path:
			visit(nil, &after[0])
			after = after[1:]
		default:
			visit(&before[0], &after[0])
			before, after = before[1:], after[1:]
		}
	}
}
