package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/app/apptest"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/nodetest"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func TestADealOnFourValidators(t *testing.T) {
	nodetest.Run(t, nodetest.Options{New: func() app.Application { return Escrow{} }}, func(n *nodetest.Network) {
		buyer, seller, arbiter := n.Keys[0], n.Keys[1], n.Keys[2]
		lock := fmt.Appendf(nil, "lock bicycle 250 %s %s 3600", seller.Public(), arbiter.Public())
		require.Equal(t, client.Committed, n.Send(buyer, lock).Status)
		require.Equal(t, reasons[codeNotAllowed], n.Send(seller, []byte("release bicycle")).Reason)
		require.Equal(t, "released", n.Send(arbiter, []byte("release bicycle")).Events[0].Name)

		account, err := n.Client.Account(t.Context(), seller.Public(), false)
		require.NoError(t, err)
		require.Equal(t, testnet.Funds+250, account.Balance)
		answer, err := n.Client.Query(t.Context(), "deal", []byte("bicycle"))
		require.NoError(t, err)
		var deal Deal
		require.NoError(t, json.Unmarshal(answer.Data, &deal))
		require.Equal(t, "released", deal.Status)
	})
}

var buyer, seller, arbiter, stranger = chain.Address{1}, chain.Address{2}, chain.Address{3}, chain.Address{4}

func lock(name string, amount int, seller chain.Address) string {
	return fmt.Sprintf("lock %s %d %s %s 10", name, amount, seller, arbiter)
}

// locked returns a state in which the buyer has locked 30 of 100 until time 10,000.
func locked(t *testing.T) *apptest.Store {
	store := apptest.NewStore()
	require.NoError(t, Escrow{}.Load(store, &chain.Opening{Balances: []chain.Balance{{Address: buyer, Amount: 100}, {Address: seller}, {Address: arbiter}}}))
	require.Zero(t, store.Execute(Escrow{}, app.Call{Sender: buyer, Payload: []byte(lock("a", 30, seller))}).Code)
	return store
}

func balances(store *apptest.Store) (amounts [4]chain.Amount) {
	for i, address := range []chain.Address{buyer, seller, vault, arbiter} {
		amounts[i], _ = accounts.BalanceOf(store, address)
	}
	return amounts
}

func TestWhoMaySettle(t *testing.T) {
	held, released, refunded := [4]chain.Amount{70, 0, 30}, [4]chain.Amount{70, 30, 0}, [4]chain.Amount{100, 0, 0}
	for _, c := range []struct {
		sender   chain.Address
		payload  string
		time     chain.Time
		code     chain.Code
		balances [4]chain.Amount
	}{
		{buyer, "release a", 0, chain.CodeOK, released},
		{arbiter, "release a", 0, chain.CodeOK, released},
		{seller, "release a", 99_999, codeNotAllowed, held},
		{seller, "refund a", 0, chain.CodeOK, refunded},
		{arbiter, "refund a", 0, chain.CodeOK, refunded},
		{buyer, "refund a", 10_000, codeNotAllowed, held},
		{buyer, "refund a", 10_001, chain.CodeOK, refunded},
		{stranger, "refund a", 99_999, codeNotAllowed, held},
		{buyer, "release b", 0, codeNotLocked, held},
		{buyer, lock("a", 1, seller), 0, codeNameTaken, held},
		{buyer, lock("b", 1, stranger), 0, codeUnknownParty, held},
		{buyer, lock("b", 71, seller), 0, accounts.CodeInsufficientFunds, held},
	} {
		store, call := locked(t), app.Call{Sender: c.sender, Payload: []byte(c.payload), Time: c.time}
		require.Equal(t, c.code, store.Execute(Escrow{}, call).Code, c.payload)
		require.Equal(t, c.balances, balances(store), c.payload)
		if c.code == chain.CodeOK {
			require.Equal(t, codeNotLocked, store.Execute(Escrow{}, call).Code, "a deal is settled once")
		}
	}
}

func FuzzPayload(f *testing.F) {
	transfer, _ := accounts.Encode(accounts.Transfer(seller, 1, nil))
	for _, seed := range []string{lock("b", 5, seller), "release a", "refund a\n", string(transfer)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		store := locked(t)
		if store.Execute(Escrow{}, app.Call{Sender: buyer, Payload: payload}).Code == chain.CodeOK {
			require.NoError(t, Escrow{}.Check(payload, chain.DefaultLimits()))
		}
		b := balances(store)
		require.EqualValues(t, 100, b[0]+b[1]+b[2]+b[3])
	})
}
