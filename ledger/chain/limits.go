package chain

import (
	"fmt"

	"github.com/tagma-ledger/tagma/internal/codec"
)

// MaxBlockBytesCeiling bounds Limits.BlockBytes, so that every block and every
// message of a view change fits a network frame.
const MaxBlockBytesCeiling = 8 << 20

// Limits are the bounds on which all validators must agree.
type Limits struct {
	KeyBytes   uint32 `json:"keyBytes"`
	ValueBytes uint32 `json:"valueBytes"`
	TxBytes    uint32 `json:"transactionBytes"`
	BlockTxs   uint32 `json:"blockTransactions"`
	BlockBytes uint32 `json:"blockBytes"`
	// Window is how many heights may be proposed past the committed one.
	Window uint32 `json:"window"`
}

// DefaultLimits are those of a new chain.
func DefaultLimits() Limits {
	return Limits{KeyBytes: 256, ValueBytes: 64 << 10, TxBytes: 128 << 10, BlockTxs: 8192, BlockBytes: 4 << 20, Window: 4}
}

// Validate refuses limits under which a chain could not run or be governed.
func (l Limits) Validate() error {
	for _, bound := range []struct {
		name             string
		value, low, high uint32
	}{
		{"blockBytes", l.BlockBytes, 4096, MaxBlockBytesCeiling},
		{"transactionBytes", l.TxBytes, 4096, min(l.BlockBytes, 1<<20)},
		{"keyBytes", l.KeyBytes, 1, min(l.TxBytes, 1<<16-1)},
		{"valueBytes", l.ValueBytes, 1, l.TxBytes},
		{"blockTransactions", l.BlockTxs, 1, 1 << 16},
		{"window", l.Window, 1, 16},
	} {
		if bound.value < bound.low || bound.value > bound.high {
			return fmt.Errorf("limit %s is %d, and must be from %d to %d", bound.name, bound.value, bound.low, bound.high)
		}
	}
	return nil
}

// Append encodes l.
func (l *Limits) Append(dst []byte) []byte {
	for _, field := range l.Fields() {
		dst = codec.U32(dst, *field.Value)
	}
	return dst
}

// Read decodes what Append wrote.
func (l *Limits) Read(r *codec.Reader) {
	for _, field := range l.Fields() {
		*field.Value = r.U32()
	}
}

// LimitField is one limit under its name in genesis.
type LimitField struct {
	Name  string
	Value *uint32
}

// Fields returns the limits in the order of their encoding.
func (l *Limits) Fields() [6]LimitField {
	return [...]LimitField{{"keyBytes", &l.KeyBytes}, {"valueBytes", &l.ValueBytes}, {"transactionBytes", &l.TxBytes},
		{"blockTransactions", &l.BlockTxs}, {"blockBytes", &l.BlockBytes}, {"window", &l.Window}}
}
