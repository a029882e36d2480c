// Package message holds the messages of the PBFT engine and their bytes. It checks
// form only, and imports only crypto and ledger/chain.
package message

import (
	"encoding/binary"
	"errors"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Message is a pointer to a Vote, Status, Timeout, ViewChange, NewView or Witness.
type Message interface {
	codec.Appender
	Read(r *codec.Reader)
	tag() byte
}

// The first byte of a message.
const (
	voteTag = iota + 1
	statusTag
	timeoutTag
	viewChangeTag
	newViewTag
	witnessTag
)

func (*Vote) tag() byte       { return voteTag }
func (*Status) tag() byte     { return statusTag }
func (*Timeout) tag() byte    { return timeoutTag }
func (*ViewChange) tag() byte { return viewChangeTag }
func (*NewView) tag() byte    { return newViewTag }
func (*Witness) tag() byte    { return witnessTag }

// Encode returns the bytes of m.
func Encode(m Message) []byte { return m.Append(append(make([]byte, 0, 160), m.tag())) }

// Decode reads any bytes that a peer sent.
func Decode(data []byte) (Message, error) {
	var m Message
	r := codec.NewReader(data)
	switch r.U8() {
	case voteTag:
		m = new(Vote)
	case statusTag:
		m = new(Status)
	case timeoutTag:
		m = new(Timeout)
	case viewChangeTag:
		m = new(ViewChange)
	case newViewTag:
		m = new(NewView)
	case witnessTag:
		m = new(Witness)
	default:
		return nil, errors.New("there is no such kind of message")
	}
	m.Read(r)
	return m, r.Done()
}

// Vote is a PREPARE, COMMIT or COMPLAINT. The primary's PREPARE is its PRE-PREPARE.
type Vote struct{ chain.Vote }

// Timeout passes on a certificate of complaints.
type Timeout struct{ chain.Certificate }

// Status is a heartbeat, and tells a peer what to send again.
type Status struct {
	View   chain.View
	Height chain.Height
	Opened bool // whether the view's NEW-VIEW is held
}

// Append encodes s.
func (s *Status) Append(dst []byte) []byte {
	return codec.Bool(codec.U64(dst, uint64(s.View), uint64(s.Height)), s.Opened)
}

// Read decodes what Append wrote.
func (s *Status) Read(r *codec.Reader) {
	s.View, s.Height, s.Opened = chain.View(r.U64()), chain.Height(r.U64()), r.Bool()
}

// Witness passes on a prepare vote of the primary, or of the receiver.
type Witness struct {
	Seat chain.Seat
	Vote chain.Vote
}

// Append encodes w.
func (w *Witness) Append(dst []byte) []byte {
	return w.Vote.Append(binary.BigEndian.AppendUint16(dst, uint16(w.Seat)))
}

// Read decodes what Append wrote.
func (w *Witness) Read(r *codec.Reader) {
	w.Seat = chain.Seat(r.U16())
	w.Vote.Read(r)
}
