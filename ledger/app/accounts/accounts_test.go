package accounts

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/apptest"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var bank, alice, bob, stranger = chain.Address{1}, chain.Address{2}, chain.Address{3}, chain.Address{4}

// books has an issuer with nothing, alice with 100 and bob with 50.
type books struct {
	*apptest.Store
	t     require.TestingT
	nonce uint64
}

func newBooks(t require.TestingT) *books {
	b := &books{Store: apptest.NewStore(), t: t}
	require.NoError(t, New().Load(b, &chain.Opening{Issuers: []chain.Address{bank},
		Balances: []chain.Balance{{Address: alice, Amount: 100}, {Address: bob, Amount: 50}}}))
	return b
}

func (b *books) send(sender chain.Address, ops ...Op) chain.Result {
	payload, err := Encode(ops...)
	require.NoError(b.t, err)
	b.nonce++
	return b.Execute(New(), app.Call{Sender: sender, Nonce: b.nonce - 1, Height: chain.Height(10 * b.nonce), Payload: payload})
}

func (b *books) balances() (amounts []chain.Amount) {
	for _, address := range []chain.Address{bank, alice, bob, stranger} {
		balance, _ := BalanceOf(b, address)
		amounts = append(amounts, balance)
	}
	return amounts
}

func TestOperations(t *testing.T) {
	pay := func(to chain.Address, amount chain.Amount) Op { return Transfer(to, amount, []byte("invoice")) }
	for name, c := range map[string]struct {
		sender   chain.Address
		ops      []Op
		balances []chain.Amount
		parties  []chain.Address
	}{
		"pay all":           {alice, []Op{pay(bob, 100)}, []chain.Amount{0, 0, 150, 0}, []chain.Address{bob}},
		"pay oneself":       {alice, []Op{pay(alice, 100)}, []chain.Amount{0, 100, 50, 0}, nil},
		"pay several":       {alice, []Op{pay(bob, 1), pay(bank, 2), pay(bob, 3)}, []chain.Amount{2, 94, 54, 0}, []chain.Address{bank, bob}},
		"open and fund":     {bank, []Op{Mint(9), Open(stranger), pay(stranger, 4), Burn(2)}, []chain.Amount{3, 100, 50, 4}, []chain.Address{stranger}},
		"open what is open": {bank, []Op{Open(alice)}, []chain.Amount{0, 100, 50, 0}, nil},
		"mint all there is": {bank, []Op{Mint(math.MaxUint64 - 150)}, []chain.Amount{math.MaxUint64 - 150, 100, 50, 0}, nil},
	} {
		b := newBooks(t)
		require.Equal(t, chain.Result{Parties: c.parties}, b.send(c.sender, c.ops...), name)
		require.Equal(t, c.balances, b.balances(), name)
	}
}

func TestFailures(t *testing.T) {
	for i, c := range []struct {
		sender chain.Address
		op     Op
		want   chain.Code
	}{
		{alice, Transfer(bob, 101, nil), CodeInsufficientFunds},
		{alice, Transfer(alice, 101, nil), CodeInsufficientFunds},
		{alice, Transfer(stranger, 0, nil), CodeUnknownRecipient},
		{alice, Open(stranger), CodeNotIssuer},
		{alice, Mint(1), CodeNotIssuer},
		{alice, Burn(1), CodeNotIssuer},
		{bank, Burn(1), CodeInsufficientFunds},
		{bank, Mint(math.MaxUint64 - 149), CodeSupplyOverflow},
		{alice, Expect(nil, 1), CodeVersionMismatch},
		{alice, Put(make([]byte, 257), nil), CodeTooLarge},
		{alice, Put(nil, make([]byte, 64<<10+1)), CodeTooLarge},
	} {
		require.Equal(t, chain.Result{Code: c.want}, newBooks(t).send(c.sender, Transfer(bob, 0, nil), c.op), "case %d", i)
		require.NotEmpty(t, New().Explain(c.want))
	}
}

func TestRecordsAreVersionedAndOwned(t *testing.T) {
	b, key := newBooks(t), bytes.Repeat([]byte("k"), 256)
	require.Zero(t, b.send(alice, Expect(key, 0), Put(key, make([]byte, 64<<10)), Expect(key, 1)))
	require.Equal(t, CodeVersionMismatch, b.send(alice, Expect(key, 0)).Code)
	require.Zero(t, b.send(alice, Expect(key, 1), Put(key, nil)))
	require.Zero(t, b.send(bob, Expect(key, 0), Delete(key)))
	record, found := RecordOf(b, alice, key)
	require.True(t, found)
	require.Equal(t, Record{Version: 3, WrittenHeight: 30, Value: []byte{}}, record)
	require.True(t, bytes.HasPrefix(RecordKey(alice, key), RecordKey(alice, key[:3])))
	require.Equal(t, key, RecordKey(alice, key)[RecordKeyAt:])
	require.Zero(t, b.send(alice, Delete(key), Expect(key, 0)))
}

func TestIssuersChangeAndCanBeQueried(t *testing.T) {
	b := newBooks(t)
	var issuing app.Issuing = New()
	issuing.SetIssuer(b, stranger, true)
	issuing.SetIssuer(b, bank, false)
	require.Zero(t, b.send(alice, Transfer(stranger, 1, nil)).Code, "an issuer has an account")
	require.Zero(t, b.send(stranger, Mint(106)))
	require.Equal(t, CodeNotIssuer, b.send(bank, Mint(1)).Code)

	query := func(path string, data []byte) string {
		answer, err := New().Query(b, path, data)
		if err != nil {
			return err.Error()
		}
		return crypto.Hex(answer).String()
	}
	require.Equal(t, "0000000000000100", query(QuerySupply, nil))
	require.Equal(t, "01", query(QueryIssuer, stranger[:]))
	require.Equal(t, "00", query(QueryIssuer, bank[:]))
	require.Contains(t, query(QueryIssuer, nil), "32-byte address")
	require.Contains(t, query("other", nil), `path "other"`)
}

func TestLoad(t *testing.T) {
	load := func(o chain.Opening, supply chain.Amount) (*apptest.Store, error) {
		store := apptest.NewStore()
		if supply > 0 {
			balance := codec.U64(nil, chain.Amount(7))
			o.State = []chain.StateEntry{{Key: chain.AccountKey(alice), Value: chain.AccountEntry{Nonce: 3, Data: balance}.Append(nil)}}
			store.SetAccount(alice, balance)
			store.Set(SupplyKey(), codec.U64(nil, supply))
		}
		return store, New().Load(store, o.Sorted())
	}
	funding := func(amount chain.Amount, addresses ...chain.Address) (o chain.Opening) {
		for _, address := range addresses {
			o.Balances = append(o.Balances, chain.Balance{Address: address, Amount: amount})
		}
		return o
	}
	o := funding(5, bob)
	o.Issuers = []chain.Address{alice}
	store, err := load(o, 7)
	require.NoError(t, err)
	require.EqualValues(t, 12, Supply(store))
	require.EqualValues(t, 7, Balance(store.Accounts[alice]))

	for want, c := range map[string]struct {
		opening  chain.Opening
		exported chain.Amount
	}{
		"given a balance twice":    {funding(0, bob, alice, bob), 0},
		"is listed twice":          {chain.Opening{Issuers: []chain.Address{bank, bank}}, 0},
		"more than the largest":    {funding(1<<63, alice, bob), 0},
		"the largest supply":       {funding(math.MaxUint64-6, bob), 7},
		"already holds 7":          {funding(1, alice), 7},
		"the exported supply is 8": {chain.Opening{}, 8},
	} {
		_, err := load(c.opening, c.exported)
		require.ErrorContains(t, err, want)
	}
}

var anyOp = rapid.Custom(func(t *rapid.T) Op {
	address := rapid.SampledFrom([]chain.Address{bank, alice, bob, stranger}).Draw(t, "address")
	amount := chain.Amount(rapid.OneOf(rapid.Uint64Max(60), rapid.Uint64()).Draw(t, "amount"))
	text := rapid.SliceOfN(rapid.Byte(), 1, 3).Draw(t, "text")
	return rapid.SampledFrom([]Op{Transfer(address, amount, text), Put(text, text), Delete(text), Expect(text, uint64(amount)),
		Open(address), Mint(amount), Burn(amount)}).Draw(t, "op")
})

func TestTheBalancesAlwaysAddUpToTheSupply(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := newBooks(t)
		for range 40 {
			b.send(rapid.SampledFrom([]chain.Address{bank, alice, bob}).Draw(t, "sender"), rapid.SliceOfN(anyOp, 1, 3).Draw(t, "ops")...)
			rest := Supply(b)
			for _, balance := range b.balances() {
				require.LessOrEqual(t, balance, rest)
				rest -= balance
			}
			require.Zero(t, rest)
		}
	})
}

func TestOperationsSurviveBytesAndJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		ops := rapid.SliceOfN(anyOp, 1, 5).Draw(t, "ops")
		payload, err := Encode(ops...)
		require.NoError(t, err)
		text, err := New().DescribePayload(payload)
		require.NoError(t, err)
		var got []Op
		require.NoError(t, json.Unmarshal(text, &got))
		require.Equal(t, ops, got)
	})
}

func TestThePublishedBytesAndJSON(t *testing.T) {
	address := "02" + strings.Repeat("00", 31)
	for _, c := range []struct {
		op          Op
		bytes, json string
	}{
		{Transfer(alice, 5, []byte("r")), "01" + address + "0000000000000005" + "0172", `{"type":"transfer","to":"` + address + `","amount":"5","ref":"72"}`},
		{Put([]byte("k"), nil), "02" + "00016b" + "00000000", `{"type":"put","key":"6b","value":""}`},
		{Delete([]byte("k")), "03" + "00016b", `{"type":"delete","key":"6b"}`},
		{Expect([]byte("k"), 0), "04" + "00016b" + "0000000000000000", `{"type":"expect","key":"6b","version":0}`},
		{Open(alice), "05" + address, `{"type":"open","address":"` + address + `"}`},
		{Mint(256), "06" + "0000000000000100", `{"type":"mint","amount":"256"}`},
		{Burn(0), "07" + "0000000000000000", `{"type":"burn","amount":"0"}`},
	} {
		payload, err := Encode(c.op)
		require.NoError(t, err)
		require.Equal(t, c.bytes, crypto.Hex(payload).String())
		text, err := json.Marshal(c.op)
		require.NoError(t, err)
		require.Equal(t, c.json, string(text))
	}
	for _, text := range []string{`{}`, `{"type":"steal"}`, `{"type":"mint"}`, `{"type":"mint","amount":"1","key":""}`, `{"type":"mint","amount":"1","x":1}`} {
		require.Error(t, json.Unmarshal([]byte(text), new(Op)), text)
	}
}

func TestWhatCannotBeEncodedOrSucceedIsRefused(t *testing.T) {
	for _, ops := range [][]Op{nil, {{}}, {Transfer(bob, 1, make([]byte, 256))}, {Delete(make([]byte, 1<<16))}} {
		_, err := Encode(ops...)
		require.Error(t, err)
	}
	for want, payload := range map[string][]byte{
		"holds no operation":                   nil,
		"operation 2: operation type is 8":     {3, 0, 0, 8},
		"operation 1: the bytes end too early": {6, 0},
		"key has 257 bytes":                    append([]byte{3, 1, 1}, make([]byte, 257)...),
	} {
		require.ErrorContains(t, New().Check(payload, chain.DefaultLimits()), want)
	}
}

func FuzzPayload(f *testing.F) {
	payload, err := Encode(Mint(9), Open(stranger), Transfer(stranger, 1, []byte("r")), Burn(1), Put([]byte("k"), []byte("v")), Expect([]byte("k"), 1), Delete(nil))
	require.NoError(f, err)
	f.Add(payload)
	f.Add([]byte(`{"type":"put","key":"6b","value":""}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if op := new(Op); json.Unmarshal(data, op) == nil {
			require.NotContains(t, op.Kind.String(), "operation-")
		}
		code := newBooks(t).Execute(New(), app.Call{Sender: bank, Payload: data}).Code
		if New().Check(data, chain.DefaultLimits()) != nil {
			require.NotZero(t, code)
			return
		}
		require.NotContains(t, []chain.Code{CodeMalformed, CodeTooLarge}, code)
		ops, err := Decode(data)
		require.NoError(t, err)
		again, err := Encode(ops...)
		require.NoError(t, err)
		require.Equal(t, data, again)
	})
}

// inPlace overwrites balances without allocating, so that only the application is measured.
type inPlace struct{ *apptest.Store }

func (s inPlace) SetAccount(address chain.Address, data []byte) { copy(s.Accounts[address], data) }

func BenchmarkTransfer(b *testing.B) {
	payload, err := Encode(Transfer(bob, 0, nil))
	require.NoError(b, err)
	var store app.Store = inPlace{newBooks(b).Store}
	call := &app.Call{Sender: alice, Payload: payload}
	b.ReportAllocs()
	for b.Loop() {
		New().Execute(store, call)
	}
}
