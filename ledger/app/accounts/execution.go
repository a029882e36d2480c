package accounts

import (
	"bytes"
	"math"
	"slices"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// execution is one transaction being applied. No balance can overflow, because
// the balances add up to the supply, which Load and mint keep within 64 bits.
type execution struct {
	store   app.Store
	call    *app.Call
	parties []chain.Address
	scratch *scratch
}

// scratch is all that a single transfer allocates.
type scratch struct {
	party  [1]chain.Address
	amount [amountBytes]byte
}

// Execute implements app.Application. The result's parties are the recipients and
// the accounts that were opened, in rising order and without the sender.
func (Application) Execute(store app.Store, call *app.Call) chain.Result {
	x := execution{store: store, call: call, scratch: new(scratch)}
	for r, more := codec.NewReader(call.Payload), true; more; more = r.Len() > 0 {
		op := readOp(r)
		if r.Err() != nil {
			return chain.Result{Code: CodeMalformed}
		}
		if code := x.apply(&op); code != chain.CodeOK {
			return chain.Result{Code: code}
		}
	}
	if len(x.parties) > 1 {
		slices.SortFunc(x.parties, func(a, b chain.Address) int { return bytes.Compare(a[:], b[:]) })
		x.parties = slices.Compact(x.parties)
	}
	return chain.Result{Parties: x.parties}
}

func (x *execution) apply(op *Op) chain.Code {
	switch op.Kind {
	case KindTransfer:
		return x.transfer(op.Address, op.Amount)
	case KindPut, KindDelete, KindExpect:
		return x.record(op)
	default:
		return x.issue(op)
	}
}

func (x *execution) transfer(to chain.Address, amount chain.Amount) chain.Code {
	theirs, exists := BalanceOf(x.store, to)
	if !exists {
		return CodeUnknownRecipient
	}
	ours, _ := BalanceOf(x.store, x.call.Sender)
	if ours < amount {
		return CodeInsufficientFunds
	}
	if to != x.call.Sender {
		x.store.SetAccount(x.call.Sender, x.encode(ours-amount))
		x.store.SetAccount(to, x.encode(theirs+amount))
		x.involve(to)
	}
	return chain.CodeOK
}

func (x *execution) record(op *Op) chain.Code {
	if op.within(x.call.Limits) != nil {
		return CodeTooLarge
	}
	switch op.Kind {
	case KindPut:
		record := Record{x.call.Nonce + 1, x.call.Height, op.Value}
		x.store.Set(RecordKey(x.call.Sender, op.Key), record.Append(make([]byte, 0, recordValueAt+len(op.Value))))
	case KindDelete:
		x.store.Delete(RecordKey(x.call.Sender, op.Key))
	default:
		if record, _ := RecordOf(x.store, x.call.Sender, op.Key); record.Version != op.Version {
			return CodeVersionMismatch
		}
	}
	return chain.CodeOK
}

func (x *execution) issue(op *Op) chain.Code {
	if !IsIssuer(x.store, x.call.Sender) {
		return CodeNotIssuer
	}
	if op.Kind == KindOpen {
		if open(x.store, op.Address) {
			x.involve(op.Address)
		}
		return chain.CodeOK
	}
	balance, _ := BalanceOf(x.store, x.call.Sender)
	supply := Supply(x.store)
	switch {
	case op.Kind == KindMint && op.Amount > math.MaxUint64-supply:
		return CodeSupplyOverflow
	case op.Kind == KindMint:
		balance, supply = balance+op.Amount, supply+op.Amount
	case op.Amount > balance:
		return CodeInsufficientFunds
	default:
		balance, supply = balance-op.Amount, supply-op.Amount
	}
	x.store.SetAccount(x.call.Sender, x.encode(balance))
	x.store.Set(SupplyKey(), x.encode(supply))
	return chain.CodeOK
}

// encode returns bytes that last until its next call.
func (x *execution) encode(amount chain.Amount) []byte {
	return codec.U64(x.scratch.amount[:0], amount)
}

func (x *execution) involve(party chain.Address) {
	if x.parties == nil {
		x.parties = x.scratch.party[:0]
	}
	x.parties = append(x.parties, party)
}

// open reports whether it had to create the account.
func open(store app.Store, address chain.Address) bool {
	_, exists := store.Account(address)
	if !exists {
		store.SetAccount(address, make([]byte, amountBytes))
	}
	return !exists
}
