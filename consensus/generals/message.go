package generals

import (
	"errors"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Message is all that one general tells another in one round.
//
// Its encoding lists each distinct value once, and then the orders, which name
// their value by its place in that list. An oral order of round r takes r+3 bytes.
type Message struct {
	Serial    uint64
	Commander ID
	Round     uint8
	// Signed says that every order has a chain as long as its path.
	Signed bool
	Orders []Order
}

// Envelope is an encoded Message on its way, with what an observer counts of it.
type Envelope struct {
	To     ID
	Round  int
	Orders int
	Data   []byte
}

// Seal encodes m for one receiver.
func (m *Message) Seal(to ID) Envelope {
	return Envelope{To: to, Round: int(m.Round), Orders: len(m.Orders), Data: m.Append(nil)}
}

// narrowValues is the longest list of values whose places take one byte, not four.
const narrowValues = 256

// Append implements codec.Appender.
func (m *Message) Append(dst []byte) []byte {
	dst = append(codec.U64(dst, m.Serial), byte(m.Commander), m.Round)
	dst = codec.Bool(dst, m.Signed)

	var table valueTable
	places := make([]place, len(m.Orders))
	for i := range m.Orders {
		places[i] = table.place(m.Orders[i].Value)
	}
	dst = codec.U32(dst, len(table.values))
	for _, value := range table.values {
		dst = codec.AppendBytes(dst, value)
	}

	dst = codec.U32(dst, len(m.Orders))
	for i, order := range m.Orders {
		dst = append(append(dst, byte(len(order.Path))), order.Path...)
		if len(table.values) <= narrowValues {
			dst = append(dst, byte(places[i]))
		} else {
			dst = codec.U32(dst, places[i])
		}
		for _, sig := range order.Chain {
			dst = append(dst, sig[:]...)
		}
	}
	return dst
}

// Read implements codec.Readable.
func (m *Message) Read(r *codec.Reader) {
	m.Serial, m.Commander, m.Round, m.Signed = r.U64(), ID(r.U8()), r.U8(), r.Bool()
	values := make([]Value, r.Count(4))
	for i := range values {
		values[i] = Value(r.Bytes())
	}
	m.Orders = make([]Order, r.Count(2))
	for i := 0; i < len(m.Orders) && r.Err() == nil; i++ {
		order := &m.Orders[i]
		order.Path = Path(r.Take(int(r.U8())))
		var at place
		if len(values) <= narrowValues {
			at = place(r.U8())
		} else {
			at = place(r.U32())
		}
		if uint64(at) >= uint64(len(values)) {
			r.Fail(errors.New("an order names a value that is not listed"))
			return
		}
		order.Value = values[at]
		if m.Signed {
			order.Chain = make([]crypto.Signature, len(order.Path))
			for k := range order.Chain {
				r.Fill(order.Chain[k][:])
			}
		}
	}
}

// place is the position of a value in a valueTable.
type place uint32

// valueTable numbers distinct values, so that millions of orders can share a few.
type valueTable struct {
	values []Value
	places map[Value]place
}

func (t *valueTable) place(value Value) place {
	at, known := t.places[value]
	if !known {
		if t.places == nil {
			t.places = map[Value]place{}
		}
		at = place(len(t.values))
		t.values, t.places[value] = append(t.values, value), at
	}
	return at
}
