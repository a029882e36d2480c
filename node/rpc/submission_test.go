package rpc_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

func TestReceipts(t *testing.T) {
	f := start(t, rpctest.Options{})
	paid, broke, early := f.Transfer(0, 1, 0, 5), f.Transfer(0, 1, 1, 1<<60), f.Transfer(0, 1, 9, 1)
	require.JSONEq(t, fmt.Sprintf(`{"hash":%q,"status":"committed","height":1,"index":0,"code":0}`, paid.Hash()),
		f.result("tagma_sendTransaction", `["%x"]`, paid.Bytes()))
	require.JSONEq(t, fmt.Sprintf(`{"hash":%q,"status":"failed","height":2,"index":0,"code":102,"reason":%q}`, broke.Hash(), f.App.Explain(102)),
		f.result("tagma_sendTransaction", `["%x"]`, broke.Bytes()))
	require.JSONEq(t, fmt.Sprintf(`{"hash":%q,"status":"unknown"}`, early.Hash()), f.result("tagma_getTransaction", `[%q,true]`, early.Hash()))
	require.JSONEq(t, fmt.Sprintf(`{"hash":%q,"status":"pending"}`, early.Hash()), f.result("tagma_sendTransaction", `["%x",false]`, early.Bytes()))

	pending, err := f.client.Transaction(t.Context(), early.Hash(), true)
	require.NoError(t, err)
	require.Equal(t, client.Pending, pending.Status)
	require.Equal(t, []accounts.Op{accounts.Transfer(f.Address(1), 1, []byte{})}, pending.Transaction.Operations)
	require.Empty(t, pending.Proof)

	expired := chain.Draft{Genesis: f.Hash, Kind: chain.ApplicationTx, Nonce: 2, ValidUntil: 1, Payload: paid.Payload()}.Sign(f.Accounts[0])
	payload, err := gov.Encode(gov.Withdraw(7))
	require.NoError(t, err)
	out, err := f.client.SendTransactions(t.Context(), chain.Txs{expired, f.Sign(f.Members[0].Admin, chain.GovernanceTx, 0, payload)}, true)
	require.NoError(t, err)
	require.Equal(t, chain.CodeExpired.Reason(), out[0].Reason)
	require.Equal(t, gov.Explain(gov.CodeNoSuchProposal), out[1].Reason)
}

func TestRefusals(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.Commit(f.Transfer(0, 1, 0, 1))
	holder := f.Transfer(0, 1, 5, 1)
	f.result("tagma_sendTransaction", `["%x",false]`, holder.Bytes())
	forged := bytes.Clone(f.Transfer(0, 1, 1, 1).Bytes())
	forged[len(forged)-1] ^= 1
	large := accounts.Put([]byte("k"), make([]byte, 64<<10))

	var all []string
	cases := []struct {
		raw   []byte
		code  client.ErrorCode
		words string
	}{
		{nil, client.ErrMalformed, "at least 118 bytes"},
		{append([]byte{2}, forged[1:]...), client.ErrMalformed, "version is 2"},
		{f.Sign(f.Accounts[0], chain.ApplicationTx, 1, []byte{9}).Bytes(), client.ErrMalformed, "operation type is 9"},
		{f.Sign(f.Accounts[0], chain.GovernanceTx, 1, []byte{9}).Bytes(), client.ErrMalformed, "payload is malformed"},
		{f.Tx(f.Accounts[0], 1, accounts.Put(make([]byte, 257), nil)).Bytes(), client.ErrMalformed, "limit is 256"},
		{f.Tx(f.Accounts[0], 1, large, large).Bytes(), client.ErrMalformed, "limit is 131072"},
		{chaintest.New(chaintest.Options{Name: "other", Accounts: 2}).Transfer(0, 1, 1, 1).Bytes(), client.ErrWrongChain, "wrong chain"},
		{forged, client.ErrBadSignature, "bad signature"},
		{f.Tx(chaintest.Key("stranger", 0), 0, accounts.Burn(1)).Bytes(), client.ErrUnknownSender, "has no account"},
		{f.Transfer(0, 1, 0, 2).Bytes(), client.ErrNonceUsed, "next is 1"},
		{f.Transfer(0, 1, 5, 2).Bytes(), client.ErrNonceHeld, holder.Hash().String()},
		{f.Transfer(0, 1, 1<<40, 1).Bytes(), client.ErrNonceTooFar, "too far ahead"},
	}
	for _, c := range cases {
		refusal := f.call("tagma_sendTransaction", `["%x"]`, c.raw).Error
		require.ErrorIs(t, refusal, c.code, c.words)
		require.Contains(t, refusal.Message, c.words)
		require.Equal(t, crypto.Sum(c.raw), refusal.Data.Hash, c.words)
		all = append(all, fmt.Sprintf(`"%x",`, c.raw))
	}
	// In a batch each keeps its place, and a good one among them commits.
	out := decode[[]client.Outcome](t, f.result("tagma_sendTransactions", `[%s"%x"]]`, bytes.TrimSuffix(fmt.Append(nil, all), []byte("]")), f.Transfer(2, 1, 0, 1).Bytes()))
	for i, c := range cases {
		require.ErrorIs(t, out[i].Err(), c.code)
	}
	require.Equal(t, client.Committed, out[len(cases)].Status)
	require.Equal(t, uint64(1), *out[9].Refusal.Data.NextNonce)
	require.Nil(t, out[9].Refusal.Data.EarliestHeight)
	require.Equal(t, holder.Hash(), out[10].Refusal.Data.Holder)
	require.EqualValues(t, 2, f.metric(`refused_transactions_total{code="-32003"}`))
}

func TestBusyAndSyncing(t *testing.T) {
	// The last is a pool that is ahead of the view: it must not seem that another took the nonce.
	for _, verdict := range []pool.Verdict{pool.Busy, pool.Syncing, pool.NonceUsed} {
		f := start(t, rpctest.Options{}, func(f *fixture, _ *rpc.Config) {
			f.submit = func(chain.Txs) []pool.Outcome { return []pool.Outcome{{Verdict: verdict}} }
		})
		_, err := f.client.SendTransaction(t.Context(), f.Transfer(0, 1, 0, 1), true)
		require.ErrorIs(t, err, client.ErrBusy)
		require.ErrorContains(t, err, "same bytes again")
	}
}

func TestSameBytesGiveTheSameReceipt(t *testing.T) {
	f := start(t, rpctest.Options{})
	txs := append(f.payments(0, 1, 0, 50), f.Transfer(1, 0, 0, 1<<60),
		f.Tx(f.Accounts[2], 0, accounts.Put([]byte("k"), make([]byte, 200))),
		f.Tx(f.Accounts[3], 0, slices.Repeat([]accounts.Op{accounts.Put([]byte("k"), make([]byte, 50))}, 100)...))
	first, err := f.client.SendTransactions(t.Context(), txs, true)
	require.NoError(t, err)
	for _, o := range first {
		require.True(t, o.Status.Final())
	}
	// Under these limits the last two would be refused.
	f.Govern(1, gov.SetLimits(chain.Limits{ValueBytes: 100, TxBytes: 4096}))
	height := f.Status().Height
	for _, wait := range []bool{true, false} {
		again, err := f.client.SendTransactions(t.Context(), txs, wait)
		require.NoError(t, err)
		require.Equal(t, first, again)
	}
	require.Equal(t, height, f.Status().Height)
}

func TestPrunedHistory(t *testing.T) {
	f := start(t, rpctest.Options{Retain: 4})
	txs := f.payments(0, 1, 0, 40)
	for _, tx := range txs {
		f.Commit(tx)
	}
	refusal := f.call("tagma_sendTransaction", `["%x"]`, txs[0].Bytes()).Error
	require.ErrorIs(t, refusal, client.ErrNonceUsed)
	require.Contains(t, refusal.Message, "this very transaction may have used it")
	earliest := *refusal.Data.EarliestHeight

	refusal = f.call("tagma_getBlock", `[%d]`, earliest-1).Error
	require.ErrorIs(t, refusal, client.ErrNoSuchBlock)
	require.Equal(t, earliest, *refusal.Data.EarliestHeight)
	page, err := f.client.ListBlocks(t.Context(), client.List{})
	require.NoError(t, err)
	require.Equal(t, earliest, page.Items[len(page.Items)-1].Height)
	for _, err := range f.client.FollowBlocks(t.Context(), 1) {
		require.ErrorIs(t, err, client.ErrNoSuchBlock)
	}
}

func TestWaiting(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{WaitingCalls: 2, HeightWait: patience}))
	f.Hold(true)
	var calls sync.WaitGroup
	var lost error
	var read response
	calls.Go(func() { _, lost = f.client.SendTransaction(t.Context(), f.Transfer(0, 1, 0, 1), true) })
	calls.Go(func() { read = f.call("tagma_getAccount", `{"address":%q,"minHeight":1}`, f.Address(1)) })
	f.awaitMetric("waiting_calls", 2)
	require.Eventually(t, func() bool { return f.Status().Pending == 1 }, patience, time.Millisecond)
	require.ErrorIs(t, f.call("tagma_sendTransaction", `["%x"]`, f.Transfer(2, 1, 0, 1).Bytes()).Error, client.ErrBusy)
	require.Contains(t, f.result("tagma_getAccount", `[%q]`, f.Address(0)), `"nonce":0,"pendingNonce":1`)

	f.Commit(f.Transfer(0, 1, 0, 7))
	calls.Wait()
	require.ErrorIs(t, lost, client.ErrNonceUsed)
	require.Contains(t, string(read.Result), `"balance":"1000007"`)
}

func TestWaitsRunOut(t *testing.T) {
	// The waits outlast the timeouts of the connection, which must not cut them short.
	f := start(t, rpctest.Options{}, limited(rpc.Limits{ReceiptWait: 1500 * time.Millisecond, HeightWait: time.Millisecond, ReadTimeout: time.Second, WriteTimeout: time.Second}))
	require.Contains(t, f.result("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 3, 1).Bytes()), `"pending"`)
	refusal := f.call("tagma_getBlock", `{"minHeight":5}`).Error
	require.ErrorIs(t, refusal, client.ErrBusy)
	require.Contains(t, refusal.Message, "has not reached 5")
}

func TestCloseAnswersWaitingCalls(t *testing.T) {
	f := start(t, rpctest.Options{})
	answer := make(chan response)
	go func() { answer <- f.call("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 3, 1).Bytes()) }()
	f.awaitMetric("waiting_calls", 1)
	f.server.Close()
	require.Contains(t, string((<-answer).Result), `"pending"`)
}

func TestCommittingTransactionIsNeverUnknown(t *testing.T) {
	lookUp := func(bend func(f *fixture, tx chain.Tx)) {
		var tx chain.Tx
		f := start(t, rpctest.Options{}, func(f *fixture, config *rpc.Config) {
			tx, config.Limits.HeightWait = f.Transfer(0, 1, 0, 1), patience
			bend(f, tx)
		})
		require.Contains(t, f.result("tagma_getTransaction", `[%q]`, tx.Hash()), `"committed"`)
	}
	// It commits between the look in the ledger and the look in the pool.
	lookUp(func(f *fixture, tx chain.Tx) { f.beforePending = func() { f.Commit(tx) } })
	// It has left the pool, and its block is still on the way to the disk.
	lookUp(func(f *fixture, tx chain.Tx) {
		f.status = func(status *replica.Status) {
			status.Height = 1
			time.AfterFunc(20*time.Millisecond, func() { f.Commit(tx) })
		}
	})
}
