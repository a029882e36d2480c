package client

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// ProofKind says what a proof is about.
type ProofKind uint8

// The kinds of proof.
const (
	ReceiptProof ProofKind = iota + 1
	AccountProof
	RecordProof
	EvidenceProof
)

func (k ProofKind) String() string {
	if k < ReceiptProof || k > EvidenceProof {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return [...]string{"receipt", "account", "record", "evidence"}[k-1]
}

// MarshalText implements encoding.TextMarshaler.
func (k ProofKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Proof is the decoded form of a result's proof. It holds only what the result
// does not show, so its size does not depend on a transaction's or a value's.
type Proof struct {
	Kind ProofKind
	// Handovers end each epoch before that of Block, or of Evidence.
	Handovers []chain.Handover
	// Block is the header under which a receipt, an account or a record lies.
	Block chain.Certified
	// Path leads from a receipt to the header's transaction root.
	Path []crypto.Hash
	// State leads from an account or a record to the header's state root.
	State *proof.Proof
	// Entry is an account's value in the state, and is empty if there is none.
	Entry    []byte
	Evidence chain.Evidence
}

// MarshalBinary encodes p as docs/proofs.md describes.
func (p *Proof) MarshalBinary() ([]byte, error) {
	dst := codec.AppendList(append(make([]byte, 0, 2048), byte(p.Kind)), p.Handovers)
	if p.Kind == EvidenceProof {
		return p.Evidence.Append(dst), nil
	}
	dst = p.Block.Append(dst)
	if p.Kind == ReceiptProof {
		dst = codec.U32(dst, len(p.Path))
		for i := range p.Path {
			dst = append(dst, p.Path[i][:]...)
		}
		return dst, nil
	}
	if p.Kind == AccountProof {
		dst = codec.AppendBytes(dst, p.Entry)
	}
	state, err := p.State.MarshalBinary()
	return append(dst, state...), err
}

// UnmarshalBinary decodes a proof, which has only one encoding. p refers to data.
func (p *Proof) UnmarshalBinary(data []byte) error {
	r := codec.NewReader(data)
	*p = Proof{Kind: ProofKind(r.U8()), Handovers: codec.ReadList[chain.Handover](r, chain.MinCertifiedBytes)}
	switch p.Kind {
	case ReceiptProof:
		p.Block.Read(r)
		p.Path = make([]crypto.Hash, r.Count(crypto.HashSize))
		for i := range p.Path {
			r.Fill(p.Path[i][:])
		}
	case AccountProof, RecordProof:
		if p.Block.Read(r); p.Kind == AccountProof {
			p.Entry = r.Bytes()
		}
		p.State = new(proof.Proof)
		r.Fail(p.State.UnmarshalBinary(r.Take(r.Len())))
	case EvidenceProof:
		p.Evidence.Read(r)
	default:
		r.Fail(fmt.Errorf("its %s is not one that this program knows", p.Kind))
	}
	if err := r.Done(); err != nil {
		return fmt.Errorf("reading the proof: %w", err)
	}
	return nil
}
