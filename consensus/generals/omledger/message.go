package omledger

import (
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// maxMessageBytes is well above the longest honest message: the 56 orders that one
// of ten validators sends another in the last round, each with its own value.
const maxMessageBytes = 8 << 10

// Place is one turn at one height. The places that get a START certificate rise in
// both, but a turn's number can serve again at the next height.
type Place struct {
	Height chain.Height
	Turn   chain.View
}

// placeOf puts nil before every turn.
func placeOf(cert *chain.Certificate) Place {
	if cert == nil {
		return Place{}
	}
	return Place{cert.Height, cert.View}
}

func (p Place) before(q Place) bool {
	return p.Height < q.Height || (p.Height == q.Height && p.Turn < q.Turn)
}

// record is all that a validator has promised. The bodies are stored beside it.
type record struct {
	// Started opened the latest turn that was entered. It outlives commits.
	Started *chain.Certificate
	// Lock is the prepared certificate behind the latest commit vote for the next height.
	Lock *chain.Certificate
}

func (r *record) encodeRecord() []byte {
	return codec.AppendOptional(codec.AppendOptional(nil, r.Started), r.Lock)
}

func (r *record) Read(in *codec.Reader) {
	r.Started, r.Lock = codec.ReadOptional[chain.Certificate](in), codec.ReadOptional[chain.Certificate](in)
}

// Message is the engine's one kind of message. Any of its parts may be nil.
type Message struct {
	// Started opened the sender's latest turn. Prepared goes with it, and is the
	// latest prepared certificate that the sender knows for its next height.
	Started, Prepared *chain.Certificate
	// Vote is a START, a prepare or a commit.
	Vote   *chain.Vote
	Orders *Orders
}

// Append implements codec.Appender.
func (m *Message) Append(dst []byte) []byte {
	dst = codec.AppendOptional(codec.AppendOptional(dst, m.Started), m.Prepared)
	return codec.AppendOptional(codec.AppendOptional(dst, m.Vote), m.Orders)
}

// Read implements codec.Readable.
func (m *Message) Read(r *codec.Reader) {
	m.Started, m.Prepared = codec.ReadOptional[chain.Certificate](r), codec.ReadOptional[chain.Certificate](r)
	m.Vote, m.Orders = codec.ReadOptional[chain.Vote](r), codec.ReadOptional[Orders](r)
}

// Orders carries one round of OM from one validator to another.
type Orders struct {
	Place
	// Data is an encoded generals.Message, whose values are digests or the default.
	Data []byte
}

// Append implements codec.Appender.
func (o *Orders) Append(dst []byte) []byte {
	return codec.AppendBytes(codec.U64(dst, uint64(o.Height), uint64(o.Turn)), o.Data)
}

// Read implements codec.Readable.
func (o *Orders) Read(r *codec.Reader) {
	o.Height, o.Turn, o.Data = chain.Height(r.U64()), chain.View(r.U64()), r.Bytes()
}
