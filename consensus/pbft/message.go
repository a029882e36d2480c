package pbft

import (
	"encoding/binary"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// messageKind is the first byte of a message.
type messageKind uint8

const (
	voteMessage       messageKind = iota + 1 // chain.Vote: PRE-PREPARE, PREPARE, COMMIT or COMPLAINT
	statusMessage                            // status
	timeoutMessage                           // chain.Certificate of complaints
	viewChangeMessage                        // viewChange
	newViewMessage                           // newView
	witnessMessage                           // witness
)

func encode(kind messageKind, payload codec.Appender) []byte {
	return payload.Append(append(make([]byte, 0, 192), byte(kind)))
}

// status is a heartbeat, and tells a peer what to send again.
type status struct {
	View   chain.View
	Height chain.Height
	Opened bool // whether the view's NEW-VIEW is held
}

func (s *status) Append(dst []byte) []byte {
	return codec.Bool(codec.U64(dst, uint64(s.View), uint64(s.Height)), s.Opened)
}

func (s *status) Read(r *codec.Reader) {
	s.View, s.Height, s.Opened = chain.View(r.U64()), chain.Height(r.U64()), r.Bool()
}

// lockClaim stands for a lock in a summary.
type lockClaim struct {
	View   chain.View
	Digest crypto.Hash
}

func (l *lockClaim) Append(dst []byte) []byte { return append(codec.U64(dst, l.View), l.Digest[:]...) }

func (l *lockClaim) Read(r *codec.Reader) {
	l.View = chain.View(r.U64())
	r.Fill(l.Digest[:])
}

// summary is the signed part of a VIEW-CHANGE.
type summary struct {
	Seat      chain.Seat
	Height    chain.Height // committed
	Lock      *lockClaim   // for Height+1, or nil
	Signature crypto.BLSSignature
}

func (s *summary) Append(dst []byte) []byte {
	dst = codec.U64(binary.BigEndian.AppendUint16(dst, uint16(s.Seat)), s.Height)
	return append(codec.AppendOptional(dst, s.Lock), s.Signature[:]...)
}

func (s *summary) Read(r *codec.Reader) {
	s.Seat, s.Height, s.Lock = chain.Seat(r.U16()), chain.Height(r.U64()), codec.ReadOptional[lockClaim](r)
	r.Fill(s.Signature[:])
}

// proof holds the certificates behind a summary.
type proof struct {
	Head *chain.Certified // nil while nothing has committed in this epoch
	Lock *chain.Certificate
}

func (p *proof) Append(dst []byte) []byte {
	return codec.AppendOptional(codec.AppendOptional(dst, p.Head), p.Lock)
}

func (p *proof) Read(r *codec.Reader) {
	p.Head, p.Lock = codec.ReadOptional[chain.Certified](r), codec.ReadOptional[chain.Certificate](r)
}

type viewChange struct {
	View    chain.View
	Summary summary
	Proof   proof
}

func (v *viewChange) Append(dst []byte) []byte {
	return v.Proof.Append(v.Summary.Append(codec.U64(dst, v.View)))
}

func (v *viewChange) Read(r *codec.Reader) {
	v.View = chain.View(r.U64())
	v.Summary.Read(r)
	v.Proof.Read(r)
}

// newView is signed by the primary, so that any validator can pass it on.
type newView struct {
	View      chain.View
	Summaries []summary
	Proof     proof // of the summary that decide picks
	Signature crypto.BLSSignature
}

func (n *newView) appendContent(dst []byte) []byte {
	return n.Proof.Append(codec.AppendList(codec.U64(dst, n.View), n.Summaries))
}

func (n *newView) statement(epoch chain.Epoch) chain.Statement {
	return chain.Statement{Kind: chain.NewView, Epoch: epoch, View: n.View, Digest: crypto.Sum(n.appendContent(nil))}
}

func (n *newView) Append(dst []byte) []byte { return append(n.appendContent(dst), n.Signature[:]...) }

func (n *newView) Read(r *codec.Reader) {
	n.View, n.Summaries = chain.View(r.U64()), codec.ReadList[summary](r, crypto.BLSSignatureSize)
	n.Proof.Read(r)
	r.Fill(n.Signature[:])
}

// witness passes on a prepare vote of the primary, or of the receiver.
type witness struct {
	Seat chain.Seat
	Vote chain.Vote
}

func (w *witness) Append(dst []byte) []byte {
	return w.Vote.Append(binary.BigEndian.AppendUint16(dst, uint16(w.Seat)))
}

func (w *witness) Read(r *codec.Reader) {
	w.Seat = chain.Seat(r.U16())
	w.Vote.Read(r)
}
