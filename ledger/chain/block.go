package chain

import (
	"errors"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Header is what executing a proposal on its parent gives.
type Header struct {
	Version     Version     `json:"version"`
	Epoch       Epoch       `json:"epoch"`
	Height      Height      `json:"height"`
	Time        Time        `json:"time"`       // the later of the proposal's and the parent's
	Parent      crypto.Hash `json:"parentHash"` // at height 0, the genesis hash
	Proposal    crypto.Hash `json:"proposalDigest"`
	TxCount     uint32      `json:"transactionCount"` // without skipped ones
	TxRoot      crypto.Hash `json:"transactionsRoot"` // over ReceiptLeaves
	StateRoot   crypto.Hash `json:"stateRoot"`
	NextCharter crypto.Hash `json:"nextCharterHash"` // of the charter of the next height
}

// Hash identifies the block, and is what a commit vote signs.
func (h *Header) Hash() crypto.Hash {
	var scratch [256]byte
	return crypto.Sum(h.Append(append(scratch[:0], "tagma/header\x00"...)))
}

// Append encodes h.
func (h *Header) Append(dst []byte) []byte {
	dst = codec.U64(codec.U32(dst, h.Version), uint64(h.Epoch), uint64(h.Height), uint64(h.Time))
	dst = codec.U32(append(append(dst, h.Parent[:]...), h.Proposal[:]...), h.TxCount)
	return append(append(append(dst, h.TxRoot[:]...), h.StateRoot[:]...), h.NextCharter[:]...)
}

// Read decodes what Append wrote.
func (h *Header) Read(r *codec.Reader) {
	h.Version, h.Epoch, h.Height, h.Time = Version(r.U32()), Epoch(r.U64()), Height(r.U64()), Time(r.U64())
	r.Fill(h.Parent[:])
	r.Fill(h.Proposal[:])
	h.TxCount = r.U32()
	r.Fill(h.TxRoot[:])
	r.Fill(h.StateRoot[:])
	r.Fill(h.NextCharter[:])
}

// MinCertifiedBytes is a lower bound on the size of a Certified.
const MinCertifiedBytes = 5*crypto.HashSize + crypto.BLSSignatureSize

// Certified is a header with its commit certificate. At height 0 the certificate
// is the zero value.
type Certified struct {
	Header      Header
	Certificate Certificate
}

// Append encodes c.
func (c *Certified) Append(dst []byte) []byte { return c.Certificate.Append(c.Header.Append(dst)) }

// Read decodes what Append wrote.
func (c *Certified) Read(r *codec.Reader) {
	c.Header.Read(r)
	c.Certificate.Read(r)
}

var errForeignBody = errors.New("the body is not the one that the header names")

// Block is a certified header with its body.
type Block struct {
	Certified
	Proposal *Proposal
}

// Append encodes b.
func (b *Block) Append(dst []byte) []byte { return b.Proposal.Append(b.Certified.Append(dst)) }

// Read decodes what Append wrote, and checks that the body is the header's.
func (b *Block) Read(r *codec.Reader) {
	b.Certified.Read(r)
	b.Proposal = new(Proposal)
	b.Proposal.Read(r)
	if b.Proposal.Digest() != b.Header.Proposal {
		r.Fail(errForeignBody)
	}
}

// Handover is the last header of an epoch with the charter that it passes to.
// The handovers lead a verifier from genesis to the signers of any block.
type Handover struct {
	Last Certified
	Next Charter
}

// Append encodes h.
func (h *Handover) Append(dst []byte) []byte { return h.Next.Append(h.Last.Append(dst)) }

// Read decodes what Append wrote.
func (h *Handover) Read(r *codec.Reader) {
	h.Last.Read(r)
	h.Next.Read(r)
}
