package proof

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tagma-ledger/tagma/crypto"
)

// The first byte of a proof is 0 for a present key, and otherwise says which
// neighbors follow.
const (
	hasLeft  = 1
	hasRight = 2
)

// MarshalBinary implements encoding.BinaryMarshaler.
func (p *Proof) MarshalBinary() ([]byte, error) {
	var b cryptobyte.Builder
	if p.Present {
		b.AddUint8(0)
		p.Siblings.Write(&b)
		return b.Bytes()
	}
	var form uint8
	if p.Left != nil {
		form |= hasLeft
	}
	if p.Right != nil {
		form |= hasRight
	}
	b.AddUint8(form)
	for _, neighbor := range [2]*Neighbor{p.Left, p.Right} {
		if neighbor != nil {
			b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(neighbor.Key) })
			b.AddBytes(neighbor.ValueHash[:])
			neighbor.Siblings.Write(&b)
		}
	}
	return b.Bytes()
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. A proof has one encoding.
func (p *Proof) UnmarshalBinary(data []byte) error {
	*p = Proof{}
	s := cryptobyte.String(data)
	var form uint8
	ok := s.ReadUint8(&form) && form <= hasLeft|hasRight
	if ok && form == 0 {
		p.Present, ok = true, p.Siblings.Read(&s)
	}
	if ok && form&hasLeft != 0 {
		p.Left, ok = readNeighbor(&s)
	}
	if ok && form&hasRight != 0 {
		p.Right, ok = readNeighbor(&s)
	}
	if !ok || !s.Empty() {
		return errors.New("malformed state proof")
	}
	return nil
}

// MarshalText gives the binary form in hex.
func (p *Proof) MarshalText() ([]byte, error) {
	data, err := p.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return crypto.Hex(data).MarshalText()
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Proof) UnmarshalText(text []byte) error {
	var data crypto.Hex
	if err := data.UnmarshalText(text); err != nil {
		return err
	}
	return p.UnmarshalBinary(data)
}

func readNeighbor(s *cryptobyte.String) (*Neighbor, bool) {
	var n Neighbor
	var key cryptobyte.String
	ok := s.ReadUint24LengthPrefixed(&key) && s.CopyBytes(n.ValueHash[:]) && n.Siblings.Read(s)
	n.Key = append(n.Key, key...)
	return &n, ok
}

// Write adds the number of siblings, then for each eight of them a byte whose
// bits, highest first, mark those that are not empty, and these hashes.
func (s Siblings) Write(b *cryptobyte.Builder) {
	b.AddUint16(uint16(len(s)))
	for ; len(s) > 0; s = s[min(8, len(s)):] {
		var marks uint8
		var hashes []byte
		for i, hash := range s[:min(8, len(s))] {
			if hash != (crypto.Hash{}) {
				marks |= 0x80 >> i
				hashes = append(hashes, hash[:]...)
			}
		}
		b.AddUint8(marks)
		b.AddBytes(hashes)
	}
}

// Read takes from the input what Write added, and reports whether it was there.
func (s *Siblings) Read(in *cryptobyte.String) bool {
	var count uint16
	if !in.ReadUint16(&count) || count > PathBits {
		return false
	}
	*s = make(Siblings, count)
	var marks uint8
	for i := range *s {
		if i%8 == 0 && !in.ReadUint8(&marks) {
			return false
		}
		if hash := &(*s)[i]; marks&0x80 != 0 && (!in.CopyBytes(hash[:]) || *hash == crypto.Hash{}) {
			return false
		}
		marks <<= 1
	}
	return marks == 0
}
