package disk

import (
	"encoding/binary"
	"iter"
)

// OpKind is what an Op does.
type OpKind byte

// The kinds of Op.
const (
	OpSet OpKind = iota
	OpDelete
	OpDeleteRange
)

// Op is one write of a Batch. For OpDeleteRange, Value is the first key that stays.
type Op struct {
	Kind       OpKind
	Key, Value []byte
}

const opHeaderBytes = 1 + 4 + 4

// Batch is a list of writes that apply in order. It copies the bytes that it is
// given. The zero value is empty.
type Batch struct{ packed []byte }

// Set stores value under key.
func (b *Batch) Set(key, value []byte) { b.add(OpSet, key, value) }

// Delete removes key.
func (b *Batch) Delete(key []byte) { b.add(OpDelete, key, nil) }

// DeleteRange removes the keys in [from, to).
func (b *Batch) DeleteRange(from, to []byte) { b.add(OpDeleteRange, from, to) }

func (b *Batch) add(kind OpKind, key, value []byte) {
	b.packed = append(b.packed, byte(kind))
	b.packed = binary.LittleEndian.AppendUint32(b.packed, uint32(len(key)))
	b.packed = binary.LittleEndian.AppendUint32(b.packed, uint32(len(value)))
	b.packed = append(append(b.packed, key...), value...)
}

// Size is the batch's length in bytes, and 0 if it holds no write.
func (b *Batch) Size() int { return len(b.packed) }

// Reset empties the batch. It keeps its memory, unless that is a great deal.
func (b *Batch) Reset() {
	const keptBytes = 8 << 20
	if b.packed = b.packed[:0]; cap(b.packed) > keptBytes {
		b.packed = nil
	}
}

// Ops yields the writes in order. Their slices are valid until Reset.
func (b *Batch) Ops() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		for rest := b.packed; len(rest) > 0; {
			keyEnd := opHeaderBytes + int(binary.LittleEndian.Uint32(rest[1:]))
			end := keyEnd + int(binary.LittleEndian.Uint32(rest[5:]))
			if !yield(Op{OpKind(rest[0]), rest[opHeaderBytes:keyEnd], rest[keyEnd:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}
