package nodetest

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func TestTheBuiltInApplicationPasses(t *testing.T) {
	Run(t, Options{New: func() app.Application { return accounts.New() }}, func(n *Network) {
		to, key := n.Keys[1].Public(), []byte("k")
		for _, step := range []struct {
			ops  []accounts.Op
			want client.TxStatus
		}{
			{[]accounts.Op{accounts.Mint(5), accounts.Transfer(to, 5, nil), accounts.Put(key, nil), accounts.Expect(key, 1)}, client.Committed},
			{[]accounts.Op{accounts.Transfer(to, 1, nil), accounts.Expect(key, 0)}, client.Failed},
			{[]accounts.Op{accounts.Delete(key), accounts.Expect(key, 0)}, client.Committed},
		} {
			payload, err := accounts.Encode(step.ops...)
			require.NoError(t, err)
			require.Equal(t, step.want, n.Send(n.Keys[0], payload).Status)
		}
		account, err := n.Client.Account(t.Context(), to, false)
		require.NoError(t, err)
		require.Equal(t, testnet.Funds+5, account.Balance)
	})
}

// flawed stores whatever its function returns.
type flawed struct {
	accounts.Application
	calls int
	value func(*flawed) any
}

func (*flawed) Check([]byte, chain.Limits) error { return nil }

func (f *flawed) Execute(store app.Store, _ *app.Call) chain.Result {
	f.calls++
	store.Set([]byte("note"), fmt.Append(nil, f.value(f)))
	return chain.Result{}
}

func TestEachKindOfNondeterminismIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		value func(*flawed) any
		says  string
	}{
		"a random source": {func(*flawed) any { return rand.Text() }, `payload "first" at height 1 left key "note" with`},
		"its own memory":  {func(f *flawed) any { return f.calls }, `with "2" once and "1" another time`},
		"a coarse clock":  {func(*flawed) any { return time.Now().Year() }, "under another clock"},
		"the order of a map": {func(*flawed) any {
			for key := range map[int]bool{1: true, 2: true, 3: true, 4: true} {
				return key
			}
			return nil
		}, `left key "note"`},
	} {
		t.Run(name, func(t *testing.T) {
			n, err := start(t, Options{New: func() app.Application { return &flawed{value: c.value} }})
			require.NoError(t, err)
			if _, err = n.send(n.Keys[0], []byte("first")); err == nil {
				_, err = n.send(n.Keys[0], []byte("second"))
			}
			if err == nil {
				err = n.check()
			}
			require.ErrorIs(t, err, errNotDeterministic)
			require.ErrorContains(t, err, c.says)
			t.Log(err)
		})
	}
}

type flawedLoad struct{ accounts.Application }

func (f flawedLoad) Load(store app.Store, opening *chain.Opening) error {
	store.Set([]byte(rand.Text()), nil)
	return f.Application.Load(store, opening)
}

func TestAStartingStateThatVariesIsCaught(t *testing.T) {
	_, err := start(t, Options{Validators: 1, New: func() app.Application { return flawedLoad{} }})
	require.ErrorIs(t, err, errNotDeterministic)
	require.ErrorContains(t, err, `with "" once and nothing another time`)
}
