package chain

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// VoteKind says what a validator means by a signature.
type VoteKind uint8

// The kinds of vote.
const (
	Prepare    VoteKind = iota + 1 // Digest is a proposal's
	Commit                         // Digest is a header's hash
	Complaint                      // Height and Digest are zero
	ViewChange                     // Height is the committed one; Digest covers the lock
	NewView                        // Digest covers the view changes
	Start                          // opens a turn of the OM engine
)

var voteKindNames = [...]string{Prepare: "prepare", Commit: "commit", Complaint: "complaint",
	ViewChange: "view-change", NewView: "new-view", Start: "start"}

func (k VoteKind) String() string {
	if k < Prepare || k > Start {
		return fmt.Sprintf("kind-%d", uint8(k))
	}
	return voteKindNames[k]
}

// Statement is what a validator signs.
type Statement struct {
	Kind   VoteKind
	Epoch  Epoch
	View   View
	Height Height
	Digest crypto.Hash
}

// Message returns the bytes that are signed for s on the chain with that genesis hash.
func (s Statement) Message(genesis crypto.Hash) []byte {
	dst := append(append(make([]byte, 0, 112), "tagma/"...), s.Kind.String()...)
	return s.appendSubject(append(append(dst, 0), genesis[:]...))
}

func (s Statement) appendSubject(dst []byte) []byte {
	return append(codec.U64(dst, uint64(s.Epoch), uint64(s.View), uint64(s.Height)), s.Digest[:]...)
}

func (s Statement) String() string {
	return fmt.Sprintf("%s(epoch %d, view %d, height %d, %.8s)", s.Kind, s.Epoch, s.View, s.Height, s.Digest)
}

// Append encodes s.
func (s Statement) Append(dst []byte) []byte { return s.appendSubject(append(dst, byte(s.Kind))) }

// Read decodes what Append wrote.
func (s *Statement) Read(r *codec.Reader) {
	s.Kind, s.Epoch, s.View, s.Height = VoteKind(r.U8()), Epoch(r.U64()), View(r.U64()), Height(r.U64())
	r.Fill(s.Digest[:])
}

// Vote is a statement with one validator's signature. It does not name its
// signer, who is the authenticated author of the message that holds it.
type Vote struct {
	Statement
	Signature crypto.BLSSignature
}

// Append encodes v.
func (v *Vote) Append(dst []byte) []byte { return append(v.Statement.Append(dst), v.Signature[:]...) }

// Read decodes what Append wrote.
func (v *Vote) Read(r *codec.Reader) {
	v.Statement.Read(r)
	r.Fill(v.Signature[:])
}

// Seat is a validator's position among the validators of its epoch.
type Seat int

// Seats is a set of validators: seat i is bit i%8, from the lowest, of byte i/8.
type Seats [MaxMembers / 8]byte

// Add puts seat into the set.
func (s *Seats) Add(seat Seat) { s[seat/8] |= 1 << (seat % 8) }

// Remove takes seat out of the set.
func (s *Seats) Remove(seat Seat) { s[seat/8] &^= 1 << (seat % 8) }

// Has reports whether seat is in the set.
func (s Seats) Has(seat Seat) bool { return s[seat/8]>>(seat%8)&1 == 1 }

// All yields the seats in rising order.
func (s Seats) All() iter.Seq[Seat] {
	return func(yield func(Seat) bool) {
		for i, b := range s {
			for ; b != 0; b &= b - 1 {
				if !yield(Seat(8*i + bits.TrailingZeros8(b))) {
					return
				}
			}
		}
	}
}

// Append encodes s as a length byte and the bitmap without its trailing zero bytes.
func (s Seats) Append(dst []byte) []byte {
	n := len(s)
	for n > 0 && s[n-1] == 0 {
		n--
	}
	return append(append(dst, byte(n)), s[:n]...)
}

// Read decodes what Append wrote.
func (s *Seats) Read(r *codec.Reader) {
	bitmap := r.Take(int(r.U8()))
	if len(bitmap) > len(s) || (len(bitmap) > 0 && bitmap[len(bitmap)-1] == 0) {
		r.Fail(errors.New("the signer bitmap is too long"))
	}
	*s = Seats{}
	copy(s[:], bitmap)
}

// Certificate is a statement with the aggregated signature of a quorum.
type Certificate struct {
	Statement
	Signers   Seats
	Signature crypto.BLSSignature
}

// Append encodes c.
func (c *Certificate) Append(dst []byte) []byte {
	return append(c.Signers.Append(c.Statement.Append(dst)), c.Signature[:]...)
}

// Read decodes what Append wrote.
func (c *Certificate) Read(r *codec.Reader) {
	c.Statement.Read(r)
	c.Signers.Read(r)
	r.Fill(c.Signature[:])
}
