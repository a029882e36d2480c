package e2e

import (
	"cmp"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// This is the guarantee of docs/rpc.md#freshness as a model. Transactions are
// linearizable, in the order of their receipts. A read shows exactly the state after
// one committed block, which is no older than any that its client has seen.

// owners is the number of accounts in the model. Each has one record.
const owners = 4

type action uint8

const (
	transfer action = iota
	swap            // a put that expects a version
	readAccount
	readRecord
)

// request is an operation's input.
type request struct {
	action    action
	owner, to int
	amount    chain.Amount
	expected  uint64
	value     string
	seen      chain.Height // the greatest that any earlier answer to this client named
}

// answer is its output. A read fills in the part of holding that it asked for.
type answer struct {
	client.Position
	code chain.Code
	holding
}

type holding struct {
	balance        chain.Amount
	nonce, version uint64
	value          string
}

// book is the state after a transaction. It is immutable.
type book struct {
	client.Position
	holdings [owners]holding
	before   *book
}

type modelState struct {
	*book
	// read is the greatest height that was read. No transaction can join that block.
	read chain.Height
}

var guarantee = porcupine.Model{
	Init: func() any {
		first := new(book)
		for i := range first.holdings {
			first.holdings[i].balance = startingBalance
		}
		return modelState{book: first}
	},
	Step: func(state, input, output any) (bool, any) {
		if in := input.(request); in.action == transfer || in.action == swap {
			return state.(modelState).write(in, output.(answer))
		}
		return state.(modelState).show(input.(request), output.(answer))
	},
	// The same transactions can be applied in one order only.
	Equal: func(a, b any) bool {
		return a.(modelState).Position == b.(modelState).Position && a.(modelState).read == b.(modelState).read
	},
}

func (s modelState) write(in request, out answer) (bool, modelState) {
	next, code := &book{out.Position, s.holdings, s.book}, chain.CodeOK
	own := &next.holdings[in.owner]
	own.nonce++
	switch {
	case in.action == transfer && own.balance < in.amount:
		code = accounts.CodeInsufficientFunds
	case in.action == transfer:
		own.balance -= in.amount
		next.holdings[in.to].balance += in.amount
	case own.version != in.expected:
		code = accounts.CodeVersionMismatch
	default:
		own.version, own.value = own.nonce, in.value
	}
	later := cmp.Or(cmp.Compare(out.Height, s.Height), cmp.Compare(out.Index, s.Index)) > 0
	return later && out.Height > s.read && out.code == code, modelState{next, s.read}
}

func (s modelState) show(in request, out answer) (bool, modelState) {
	then := s.book
	for then.Height > out.Height {
		then = then.before
	}
	held := then.holdings[in.owner]
	want := holding{balance: held.balance, nonce: held.nonce}
	if in.action == readRecord {
		want = holding{version: held.version, value: held.value}
	}
	return out.Height >= in.seen && out.holding == want, modelState{s.book, max(s.read, out.Height)}
}

func TestTheGuaranteeAllowsLagAndNothingElse(t *testing.T) {
	at := func(height chain.Height, h holding) answer {
		return answer{Position: client.Position{Height: height}, holding: h}
	}
	put, written := request{action: swap, value: "a"}, holding{version: 1, value: "a"}
	read := func(seen chain.Height) request { return request{action: readRecord, seen: seen} }
	pay := request{action: transfer, to: 1, amount: startingBalance}
	type step struct {
		request
		answer
	}
	for name, c := range map[string]struct {
		legal bool
		steps []step // one after the other
	}{
		"a client reads its write":     {true, []step{{put, at(1, holding{})}, {read(1), at(1, written)}}},
		"another client lags":          {true, []step{{put, at(1, holding{})}, {read(0), at(0, holding{})}}},
		"a client misses its write":    {false, []step{{put, at(1, holding{})}, {read(1), at(0, holding{})}}},
		"a client goes back in time":   {false, []step{{put, at(1, holding{})}, {read(0), at(1, written)}, {read(1), at(0, holding{})}}},
		"a write is lost":              {false, []step{{put, at(1, holding{})}, {read(0), at(2, holding{})}}},
		"a write is read too early":    {false, []step{{read(0), at(1, written)}, {put, at(1, holding{})}}},
		"a block changes once read":    {false, []step{{read(0), at(1, holding{})}, {put, at(1, holding{})}}},
		"one version is swapped twice": {false, []step{{put, at(1, holding{})}, {put, at(2, holding{})}}},
		"money is spent twice":         {false, []step{{pay, at(1, holding{})}, {pay, at(2, holding{})}}},
		"receipts defy real time":      {false, []step{{put, at(2, holding{})}, {pay, at(1, holding{})}}},
	} {
		var history []porcupine.Operation
		for i, s := range c.steps {
			history = append(history, porcupine.Operation{Input: s.request, Call: int64(2 * i), Output: s.answer, Return: int64(2*i + 1)})
		}
		require.Equal(t, c.legal, porcupine.CheckOperations(guarantee, history), name)
	}
}
