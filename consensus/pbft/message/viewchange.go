package message

import (
	"encoding/binary"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// LockClaim stands for a lock in a summary.
type LockClaim struct {
	View   chain.View
	Digest crypto.Hash
}

// Append encodes l.
func (l *LockClaim) Append(dst []byte) []byte { return append(codec.U64(dst, l.View), l.Digest[:]...) }

// Read decodes what Append wrote.
func (l *LockClaim) Read(r *codec.Reader) {
	l.View = chain.View(r.U64())
	r.Fill(l.Digest[:])
}

// Summary is the signed part of a VIEW-CHANGE.
type Summary struct {
	Seat      chain.Seat
	Height    chain.Height // committed
	Lock      *LockClaim   // for Height+1, or nil
	Signature crypto.BLSSignature
}

// Append encodes s.
func (s *Summary) Append(dst []byte) []byte {
	dst = codec.U64(binary.BigEndian.AppendUint16(dst, uint16(s.Seat)), s.Height)
	return append(codec.AppendOptional(dst, s.Lock), s.Signature[:]...)
}

// Read decodes what Append wrote.
func (s *Summary) Read(r *codec.Reader) {
	s.Seat, s.Height, s.Lock = chain.Seat(r.U16()), chain.Height(r.U64()), codec.ReadOptional[LockClaim](r)
	r.Fill(s.Signature[:])
}

// Statement is what the summary's author signs on entering view.
func (s *Summary) Statement(epoch chain.Epoch, view chain.View) chain.Statement {
	return chain.Statement{Kind: chain.ViewChange, Epoch: epoch, View: view, Height: s.Height,
		Digest: crypto.Sum(codec.AppendOptional(nil, s.Lock))}
}

// Proof holds the certificates behind a summary.
type Proof struct {
	Head *chain.Certified // nil while nothing has committed in this epoch
	Lock *chain.Certificate
}

// Append encodes p.
func (p *Proof) Append(dst []byte) []byte {
	return codec.AppendOptional(codec.AppendOptional(dst, p.Head), p.Lock)
}

// Read decodes what Append wrote.
func (p *Proof) Read(r *codec.Reader) {
	p.Head, p.Lock = codec.ReadOptional[chain.Certified](r), codec.ReadOptional[chain.Certificate](r)
}

// ViewChange tells the primary of View how far its sender has come.
type ViewChange struct {
	View    chain.View
	Summary Summary
	Proof   Proof
}

// Append encodes v.
func (v *ViewChange) Append(dst []byte) []byte {
	return v.Proof.Append(v.Summary.Append(codec.U64(dst, v.View)))
}

// Read decodes what Append wrote.
func (v *ViewChange) Read(r *codec.Reader) {
	v.View = chain.View(r.U64())
	v.Summary.Read(r)
	v.Proof.Read(r)
}

// NewView is signed by the primary, so that any validator can pass it on.
type NewView struct {
	View      chain.View
	Summaries []Summary
	Proof     Proof // of the summary that V3 picks
	Signature crypto.BLSSignature
}

func (n *NewView) appendContent(dst []byte) []byte {
	return n.Proof.Append(codec.AppendList(codec.U64(dst, n.View), n.Summaries))
}

// Statement is what the primary signs.
func (n *NewView) Statement(epoch chain.Epoch) chain.Statement {
	return chain.Statement{Kind: chain.NewView, Epoch: epoch, View: n.View, Digest: crypto.Sum(n.appendContent(nil))}
}

// Append encodes n.
func (n *NewView) Append(dst []byte) []byte { return append(n.appendContent(dst), n.Signature[:]...) }

// Read decodes what Append wrote.
func (n *NewView) Read(r *codec.Reader) {
	n.View, n.Summaries = chain.View(r.U64()), codec.ReadList[Summary](r, crypto.BLSSignatureSize)
	n.Proof.Read(r)
	r.Fill(n.Signature[:])
}
