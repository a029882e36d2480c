package generals

import (
	"strconv"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
)

// ID numbers the generals of a run from 0.
type ID uint8

// Value is what the generals agree on: any bytes.
type Value string

// The paper's two values. Retreat is the default: it stands for a tie, and for an
// order that is missing or unreadable.
const (
	Attack  Value = "attack"
	Retreat Value = "retreat"
)

// ParseValue reads a value that a person typed. Attack and Retreat are known in
// any letter case, and every other text stands for itself.
func ParseValue(text string) Value {
	if lower := Value(strings.ToLower(text)); lower == Attack || lower == Retreat {
		return lower
	}
	return Value(text)
}

// String quotes any value that is not one plain word, so that it is safe to print.
func (v Value) String() string {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }
	if v == "" || strings.ContainsFunc(string(v), odd) {
		return strconv.Quote(string(v))
	}
	return string(v)
}

// Path lists the generals that an order went through, a byte each, from the
// commander to the sender. An order of round r has a path of r+1.
type Path string

// NewPath returns the path through ids.
func NewPath(ids ...ID) Path {
	raw := make([]byte, len(ids))
	for i, id := range ids {
		raw[i] = byte(id)
	}
	return Path(raw)
}

// Then returns p followed by id.
func (p Path) Then(id ID) Path { return p + Path([]byte{byte(id)}) }

// Has reports whether id is on p.
func (p Path) Has(id ID) bool { return strings.IndexByte(string(p), byte(id)) >= 0 }

// Last is the sender. The path must not be empty.
func (p Path) Last() ID { return ID(p[len(p)-1]) }

// String spells a path as 0-2-3.
func (p Path) String() string {
	parts := make([]string, len(p))
	for i := range parts {
		parts[i] = strconv.Itoa(int(p[i]))
	}
	return strings.Join(parts, "-")
}

// Order says that Value came down Path.
type Order struct {
	Path  Path
	Value Value
	// Chain holds, under SM, one signature for each general on the path.
	Chain []crypto.Signature
}

// Reason says why a general dropped an order. A message that could not be
// decoded counts as one order.
type Reason string

// The reasons to drop an order.
const (
	Unreadable     Reason = "unreadable"
	OtherRun       Reason = "from another run"
	WrongCommander Reason = "path does not start at the commander"
	WrongSender    Reason = "path does not end at the sender"
	Stranger       Reason = "path names no general"
	Repeated       Reason = "path repeats a general"
	HasReceiver    Reason = "path includes the receiver"
	TooLong        Reason = "path is too long"
	WrongRound     Reason = "path does not fit its round"
	Duplicate      Reason = "not the first for its path"
	Late           Reason = "late"
	Surplus        Reason = "more than two in a signed message"
	BadSignature   Reason = "bad signature"
)
