package chain

import (
	"bytes"
	"errors"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Evidence is two votes that no honest validator would both sign.
type Evidence struct {
	Signer crypto.BLSPublicKey
	// First has the lower digest, so that one offence has one encoding.
	First, Second Vote
}

// NewEvidence orders two conflicting votes of signer.
func NewEvidence(signer crypto.BLSPublicKey, a, b Vote) Evidence {
	if bytes.Compare(a.Digest[:], b.Digest[:]) > 0 {
		a, b = b, a
	}
	return Evidence{signer, a, b}
}

// Conflicts reports whether s and other are prepares, or commits, for different
// blocks in the same place.
func (s Statement) Conflicts(other Statement) bool {
	differ := s.Digest != other.Digest
	other.Digest = s.Digest
	return differ && s == other && (s.Kind == Prepare || s.Kind == Commit)
}

// Verify checks that Signer signed both votes for the chain with that genesis
// hash, and that they conflict. Whose key that is, is for the caller to look up.
func (e *Evidence) Verify(scheme crypto.Scheme, genesis crypto.Hash) error {
	if !e.First.Conflicts(e.Second.Statement) || *e != NewEvidence(e.Signer, e.First, e.Second) {
		return errors.New("the two votes do not conflict, or are out of order")
	}
	for _, vote := range []Vote{e.First, e.Second} {
		if !scheme.Verify([]crypto.BLSPublicKey{e.Signer}, vote.Message(genesis), vote.Signature) {
			return errors.New("the accused key did not sign both votes")
		}
	}
	return nil
}

// Append encodes e.
func (e *Evidence) Append(dst []byte) []byte {
	return e.Second.Append(e.First.Append(append(dst, e.Signer[:]...)))
}

// Read decodes what Append wrote.
func (e *Evidence) Read(r *codec.Reader) {
	r.Fill(e.Signer[:])
	e.First.Read(r)
	e.Second.Read(r)
}
