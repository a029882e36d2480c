// Package icsproof puts a state proof in the form of ICS 23, so that a verifier
// of that standard can check it under ics23.SmtSpec. The value to give such a
// verifier is SHA-256 of the stored one. It imports crypto, proof and ics23.
package icsproof

import (
	"slices"

	ics23 "github.com/cosmos/ics23/go"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// Convert translates the proof of key. The value is ignored if the key is absent.
func Convert(p *proof.Proof, key, value []byte) *ics23.CommitmentProof {
	if p.Present {
		leaf := &proof.Neighbor{Key: key, ValueHash: crypto.Sum(value), Siblings: p.Siblings}
		return &ics23.CommitmentProof{Proof: &ics23.CommitmentProof_Exist{Exist: existence(leaf)}}
	}
	absence := &ics23.NonExistenceProof{Key: key, Left: existence(p.Left), Right: existence(p.Right)}
	return &ics23.CommitmentProof{Proof: &ics23.CommitmentProof_Nonexist{Nonexist: absence}}
}

func existence(leaf *proof.Neighbor) *ics23.ExistenceProof {
	if leaf == nil {
		return nil
	}
	out := &ics23.ExistenceProof{Key: leaf.Key, Value: leaf.ValueHash[:], Leaf: ics23.SmtSpec.LeafSpec}
	path := proof.PathOf(leaf.Key)
	for depth, sibling := range slices.Backward(leaf.Siblings) {
		step := &ics23.InnerOp{Hash: ics23.HashOp_SHA256, Prefix: []byte{1}}
		if path.Bit(depth) == 0 {
			step.Suffix = sibling[:]
		} else {
			step.Prefix = append(step.Prefix, sibling[:]...)
		}
		out.Path = append(out.Path, step)
	}
	return out
}
