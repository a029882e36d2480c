package state

import (
	"encoding/binary"
	"errors"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// Span names a subtree: all the paths that begin with the same few bits. The
// zero Span is the whole tree. Spans are comparable.
type Span struct {
	first proof.Path // zero from bit depth on
	depth int
}

// spanAt is the span at depth that holds path.
func spanAt(path proof.Path, depth int) Span {
	if depth < proof.PathBits {
		path[depth/8] &^= 0xff >> (depth % 8)
		clear(path[depth/8+1:])
	}
	return Span{path, depth}
}

func (s Span) child(side int) Span {
	s.first[s.depth/8] |= byte(side) << (7 - s.depth%8)
	s.depth++
	return s
}

// Contains reports whether other is s or lies within it.
func (s Span) Contains(other Span) bool {
	return other.depth >= s.depth && s.first.Shared(&other.first) >= s.depth
}

// Share is the fraction of all paths that lie in the span, and so about its
// fraction of the keys.
func (s Span) Share() float64 {
	share := 1.0
	for range s.depth {
		share /= 2
	}
	return share
}

// keys is the range on disk of the span's entries.
func (s Span) keys(area Area) (from, to []byte) {
	last := s.first
	for bit := s.depth; bit%8 != 0; bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	return area.key(entrySpace, s.first[:]), disk.PrefixEnd(area.key(entrySpace, last[:(s.depth+7)/8]))
}

// SpanBytes is the length of an encoded Span.
const SpanBytes = crypto.HashSize + 2

// Bytes encodes the span. Disjoint spans sort from left to right.
func (s Span) Bytes() []byte { return binary.BigEndian.AppendUint16(s.first[:], uint16(s.depth)) }

// ParseSpan decodes what Bytes gave.
func ParseSpan(data []byte) (Span, error) {
	if len(data) == SpanBytes {
		s := Span{proof.Path(data), int(binary.BigEndian.Uint16(data[crypto.HashSize:]))}
		if s.depth <= proof.PathBits && s == spanAt(s.first, s.depth) {
			return s, nil
		}
	}
	return Span{}, errors.New("malformed span of the state")
}
