package accounts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var kindNames = []string{KindTransfer: "transfer", KindPut: "put", KindDelete: "delete",
	KindExpect: "expect", KindOpen: "open", KindMint: "mint", KindBurn: "burn"}

func (k Kind) known() bool { return k >= KindTransfer && k <= KindBurn }

func (k Kind) unknown() error {
	return fmt.Errorf("operation type is %d, and must be from %d to %d", k, KindTransfer, KindBurn)
}

func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("operation-%d", uint8(k))
	}
	return kindNames[k]
}

// OpFields is the JSON form of an Op. It holds exactly the fields of its type, in the names of the payload's layout.
type OpFields struct {
	Type    string         `json:"type"`
	To      *chain.Address `json:"to,omitempty"`
	Address *chain.Address `json:"address,omitempty"`
	Amount  *chain.Amount  `json:"amount,omitempty"`
	Ref     *crypto.Hex    `json:"ref,omitempty"`
	Key     *crypto.Hex    `json:"key,omitempty"`
	Value   *crypto.Hex    `json:"value,omitempty"`
	Version *uint64        `json:"version,omitempty"`
}

// view returns the JSON form of op, which points at its fields.
func (op *Op) view() *OpFields {
	v := &OpFields{Type: op.Kind.String()}
	switch op.Kind {
	case KindTransfer:
		v.To, v.Amount, v.Ref = &op.Address, &op.Amount, (*crypto.Hex)(&op.Ref)
	case KindPut:
		v.Key, v.Value = (*crypto.Hex)(&op.Key), (*crypto.Hex)(&op.Value)
	case KindDelete:
		v.Key = (*crypto.Hex)(&op.Key)
	case KindExpect:
		v.Key, v.Version = (*crypto.Hex)(&op.Key), &op.Version
	case KindOpen:
		v.Address = &op.Address
	case KindMint, KindBurn:
		v.Amount = &op.Amount
	}
	return v
}

// MarshalJSON writes an object such as {"type":"mint","amount":"5"}.
func (op Op) MarshalJSON() ([]byte, error) { return json.Marshal(op.view()) }

// UnmarshalJSON reads what MarshalJSON wrote, and refuses a missing or foreign field.
func (op *Op) UnmarshalJSON(data []byte) error {
	var given OpFields
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		return fmt.Errorf("reading an operation: %w", err)
	}
	read := Op{Kind: Kind(slices.Index(kindNames, given.Type))}
	if !read.Kind.known() {
		return fmt.Errorf("operation type %.40q is not one of %q", given.Type, kindNames[1:])
	}
	v := read.view()
	if !take(v.To, given.To) || !take(v.Address, given.Address) || !take(v.Amount, given.Amount) || !take(v.Ref, given.Ref) ||
		!take(v.Key, given.Key) || !take(v.Value, given.Value) || !take(v.Version, given.Version) {
		return fmt.Errorf("a %s operation lacks one of its fields, or has another type's", read.Kind)
	}
	*op = read
	return nil
}

// take copies a field, and reports whether it was given exactly if it is wanted.
func take[T any](wanted, given *T) bool {
	if wanted != nil && given != nil {
		*wanted = *given
	}
	return (wanted == nil) == (given == nil)
}

// DescribePayload implements app.Describing.
func (Application) DescribePayload(payload []byte) (json.RawMessage, error) {
	ops, err := Decode(payload)
	if err != nil {
		return nil, err
	}
	return json.Marshal(ops)
}
