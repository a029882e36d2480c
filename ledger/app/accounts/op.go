package accounts

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Kind is the first byte of an operation.
type Kind uint8

// The operations.
const (
	KindTransfer Kind = iota + 1
	KindPut
	KindDelete
	KindExpect
	KindOpen
	KindMint
	KindBurn
)

// MaxRefBytes bounds a payment reference.
const MaxRefBytes = math.MaxUint8

// Op is one operation of a payload. The function named after each kind fills the
// fields that it uses.
type Op struct {
	Kind    Kind
	Address chain.Address // transfer, open
	Amount  chain.Amount  // transfer, mint, burn
	Ref     []byte        // transfer
	Key     []byte        // put, delete, expect
	Value   []byte        // put
	Version uint64        // expect
}

// Transfer pays an existing account. ref is a payment reference, and may be nil.
func Transfer(to chain.Address, amount chain.Amount, ref []byte) Op {
	return Op{Kind: KindTransfer, Address: to, Amount: amount, Ref: ref}
}

// Put writes one of the sender's records.
func Put(key, value []byte) Op { return Op{Kind: KindPut, Key: key, Value: value} }

// Delete removes one of the sender's records, if it is there.
func Delete(key []byte) Op { return Op{Kind: KindDelete, Key: key} }

// Expect fails the transaction unless the sender's record has that version; 0 means absent.
func Expect(key []byte, version uint64) Op { return Op{Kind: KindExpect, Key: key, Version: version} }

// Open creates an account unless it exists. Only an issuer can.
func Open(address chain.Address) Op { return Op{Kind: KindOpen, Address: address} }

// Mint adds to the balance of the sender, who must be an issuer.
func Mint(amount chain.Amount) Op { return Op{Kind: KindMint, Amount: amount} }

// Burn takes from the balance of the sender, who must be an issuer.
func Burn(amount chain.Amount) Op { return Op{Kind: KindBurn, Amount: amount} }

var errNoOps = errors.New("the payload holds no operation")

// Encode returns the payload that applies ops, all or none. It fails if there is
// none, or if a field is longer than its length prefix can say.
func Encode(ops ...Op) ([]byte, error) {
	if len(ops) == 0 {
		return nil, errNoOps
	}
	payload := make([]byte, 0, 48*len(ops))
	for i := range ops {
		op := &ops[i]
		switch {
		case !op.Kind.known():
			return nil, op.Kind.unknown()
		case len(op.Ref) > MaxRefBytes:
			return nil, fmt.Errorf("the payment reference has %d bytes, and the most is %d", len(op.Ref), MaxRefBytes)
		}
		if err := op.within(chain.Limits{KeyBytes: math.MaxUint16, ValueBytes: math.MaxUint32}); err != nil {
			return nil, err
		}
		payload = op.append(payload)
	}
	return payload, nil
}

// Decode returns the operations of payload, which point into it.
func Decode(payload []byte) ([]Op, error) {
	var ops []Op
	if err := each(payload, func(op Op) error { ops = append(ops, op); return nil }); err != nil {
		return nil, err
	}
	return ops, nil
}

func each(payload []byte, visit func(Op) error) error {
	if len(payload) == 0 {
		return errNoOps
	}
	for r, n := codec.NewReader(payload), 1; r.Len() > 0; n++ {
		op := readOp(r)
		if r.Err() == nil {
			r.Fail(visit(op))
		}
		if r.Err() != nil {
			return fmt.Errorf("operation %d: %w", n, r.Err())
		}
	}
	return nil
}

func (op *Op) within(limits chain.Limits) error {
	switch {
	case uint64(len(op.Key)) > uint64(limits.KeyBytes):
		return fmt.Errorf("the record's key has %d bytes, and the limit is %d", len(op.Key), limits.KeyBytes)
	case uint64(len(op.Value)) > uint64(limits.ValueBytes):
		return fmt.Errorf("the record's value has %d bytes, and the limit is %d", len(op.Value), limits.ValueBytes)
	}
	return nil
}

func (op *Op) append(dst []byte) []byte {
	dst = append(dst, byte(op.Kind))
	switch op.Kind {
	case KindTransfer:
		dst = codec.U64(append(dst, op.Address[:]...), op.Amount)
		return append(append(dst, byte(len(op.Ref))), op.Ref...)
	case KindPut:
		return codec.AppendBytes(op.appendKey(dst), op.Value)
	case KindDelete:
		return op.appendKey(dst)
	case KindExpect:
		return codec.U64(op.appendKey(dst), op.Version)
	case KindOpen:
		return append(dst, op.Address[:]...)
	default:
		return codec.U64(dst, op.Amount)
	}
}

func (op *Op) appendKey(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(op.Key))), op.Key...)
}

func readOp(r *codec.Reader) (op Op) {
	switch op.Kind = Kind(r.U8()); op.Kind {
	case KindTransfer:
		r.Fill(op.Address[:])
		op.Amount, op.Ref = chain.Amount(r.U64()), r.Take(int(r.U8()))
	case KindPut:
		op.Key, op.Value = r.Take(int(r.U16())), r.Bytes()
	case KindDelete:
		op.Key = r.Take(int(r.U16()))
	case KindExpect:
		op.Key, op.Version = r.Take(int(r.U16())), r.U64()
	case KindOpen:
		r.Fill(op.Address[:])
	case KindMint, KindBurn:
		op.Amount = chain.Amount(r.U64())
	default:
		r.Fail(op.Kind.unknown())
	}
	return op
}
