package chain

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
)

type (
	// Height counts blocks. Genesis is height 0.
	Height uint64
	// Epoch counts charters. Genesis opens epoch 0.
	Epoch uint64
	// View counts the primaries of one epoch, from 0.
	View uint64
	// Power is a validator's voting weight.
	Power uint64
	// Version numbers the rules by which blocks are made and executed.
	Version uint32
	// Time is in Unix milliseconds.
	Time uint64
	// Amount is a balance or a payment. Its text and JSON form is a decimal string.
	Amount uint64
	// Address names an account. It is the Ed25519 key that signs for it.
	Address = crypto.PublicKey
)

// ProtocolVersion is the newest Version that this code can run.
const ProtocolVersion Version = 1

// Known returns an error that says to upgrade unless this code can run v.
func (v Version) Known() error {
	if v < 1 || v > ProtocolVersion {
		return fmt.Errorf("the chain uses protocol version %d, and this program knows versions 1 to %d: upgrade it", v, ProtocolVersion)
	}
	return nil
}

// TimeOf converts t, taking anything before 1970 as 0.
func TimeOf(t time.Time) Time { return Time(max(t.UnixMilli(), 0)) }

// Std converts t.
func (t Time) Std() time.Time { return time.UnixMilli(int64(min(t, math.MaxInt64))).UTC() }

// Sub is t-u, which saturates instead of overflowing.
func (t Time) Sub(u Time) time.Duration { return t.Std().Sub(u.Std()) }

func (a Amount) String() string { return strconv.FormatUint(uint64(a), 10) }

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(a), 10), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("amount %.40q is not a whole number from 0 to %d in plain digits", text, uint64(math.MaxUint64))
	}
	*a = Amount(n)
	return nil
}
