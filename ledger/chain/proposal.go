package chain

import (
	"crypto/sha256"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Proposal is the body of a block. It names no view and no parent, so a later
// primary can propose it again unchanged. It is immutable once made.
type Proposal struct {
	Epoch  Epoch
	Height Height
	Time   Time
	Txs    Txs

	digest crypto.Hash
}

// NewProposal makes a proposal that keeps txs.
func NewProposal(epoch Epoch, height Height, time Time, txs Txs) *Proposal {
	p := &Proposal{Epoch: epoch, Height: height, Time: time, Txs: txs}
	p.seal()
	return p
}

func (p *Proposal) seal() {
	h := sha256.New()
	h.Write(p.appendPlace([]byte("tagma/proposal\x00")))
	for i := range p.Txs {
		h.Write(p.Txs[i].hash[:])
	}
	h.Sum(p.digest[:0])
}

// Digest is what a prepare vote signs. It covers the transactions' hashes.
func (p *Proposal) Digest() crypto.Hash { return p.digest }

func (p *Proposal) appendPlace(dst []byte) []byte {
	return codec.U64(dst, uint64(p.Epoch), uint64(p.Height), uint64(p.Time))
}

// Append encodes p.
func (p *Proposal) Append(dst []byte) []byte { return p.Txs.Append(p.appendPlace(dst)) }

// Read decodes what Append wrote.
func (p *Proposal) Read(r *codec.Reader) {
	p.Epoch, p.Height, p.Time = Epoch(r.U64()), Height(r.U64()), Time(r.U64())
	p.Txs.Read(r)
	p.seal()
}
