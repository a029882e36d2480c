package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/netfault"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

func TestURLs(t *testing.T) {
	f := start(t, rpctest.Options{})
	for _, url := range []string{f.url + "/", " " + strings.TrimPrefix(f.url, "http://")} {
		require.Equal(t, f.Hash, must(f.dial(url, client.Options{}).GenesisHash(t.Context())))
	}
	for _, url := range []string{"", "ftp://host", "http://", "http://a b"} {
		_, err := client.New(url, client.Options{})
		require.ErrorContains(t, err, "is not a node's URL")
	}
	for _, answer := range []string{"<html>", "{}", `{"result":null}`} {
		_, err := f.dial(f.proxy(func(string, []byte) []byte { return []byte(answer) }), client.Options{}).Status(t.Context())
		require.ErrorContains(t, err, "not a Tagma node's answer")
	}
}

func TestOutcomesSurviveJSON(t *testing.T) {
	hash := crypto.Hash{1}
	want := []client.Outcome{
		{Receipt: client.Receipt{Hash: hash, Status: client.Pending}},
		{Receipt: client.Receipt{Hash: hash, Status: client.Failed, Height: 1 << 60, Index: 7, Code: 100, Reason: "a \"b\"\n"}},
		{Receipt: client.Receipt{Hash: hash, Status: client.Committed, Data: crypto.Hex{2}, Events: []chain.Event{{Name: "e", Data: crypto.Hex{3}}}}},
		{Refusal: client.ErrNonceUsed.Errorf("used").With(client.Facts{Nonce: new(uint64(0))})},
	}
	text := must(json.MarshalIndent(want, "", " "))
	var reflected []client.Outcome
	require.NoError(t, json.Unmarshal(text, &reflected))
	require.Equal(t, want, reflected)
	require.Equal(t, want, must(client.DecodeOutcomes(fmt.Appendf(nil, `{"result":%s}`, text), len(want))))
	for _, n := range []int{len(want) - 1, len(want) + 1} {
		_, err := client.DecodeOutcomes(fmt.Appendf(nil, `{"result":%s}`, text), n)
		require.Error(t, err)
	}
}

func FuzzOutcomes(f *testing.F) {
	f.Add([]byte(`{"result":[{"hash":"` + crypto.Hash{}.String() + `","status":"committed","height":1,"index":2,"code":0,"x":[]},{"error":{"code":1}}]}`))
	f.Fuzz(func(t *testing.T, answer []byte) {
		if _, err := client.DecodeOutcomes(answer, 2); err == nil {
			require.True(t, json.Valid(answer))
		}
	})
}

func TestReadsSkipANodeThatLacksTheClientsWrite(t *testing.T) {
	f, behind := start(t, rpctest.Options{}), rpctest.New(t, rpctest.Options{})
	config := behind.Config()
	config.Limits.HeightWait = time.Millisecond
	stale := rpctest.Serve(t, config, behind).URL()
	receipt := must(client.NewSender(f.client, f.Accounts[0]).Send(t.Context(), f.payment(1, 5)))
	require.Equal(t, receipt.Height, f.client.Seen())

	c := f.dial(stale, client.Options{Fallbacks: []string{f.url}})
	require.Equal(t, chaintest.DefaultBalance, must(c.Account(t.Context(), f.Address(1), false)).Balance)
	c.Observe(receipt.Height)
	require.Equal(t, chaintest.DefaultBalance+5, must(c.Account(t.Context(), f.Address(1), false)).Balance)
	require.Equal(t, f.url, c.URL())
}

func TestSenderBatchesConcurrentCalls(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.Commit(f.Transfer(0, 2, 0, 1))
	sender := client.NewSender(f.client, f.Accounts[0])
	var calls errgroup.Group
	for range 200 {
		calls.Go(func() error { _, err := sender.Send(t.Context(), f.payment(1, 1)); return err })
	}
	require.NoError(t, calls.Wait())
	require.Equal(t, chaintest.DefaultBalance+200, f.account(1).Balance)
	require.Less(t, f.Status().Height, chain.Height(200))
}

func TestTwoSendersOfOnePaymentAreNotBothToldOfSuccess(t *testing.T) {
	f := start(t, rpctest.Options{})
	first, second := client.NewSender(f.client, f.Accounts[0]), client.NewSender(f.client, f.Accounts[0])
	must(first.Send(t.Context(), f.payment(1, 1)))
	must(second.Send(t.Context(), f.payment(1, 1)))
	_, err := first.Send(t.Context(), f.payment(1, 1)) // with the nonce that second has used
	require.ErrorIs(t, err, client.ErrNonceUsed)
	require.Equal(t, chaintest.DefaultBalance+2, f.account(1).Balance)
}

func TestSenderPaysOnceWhateverIsLost(t *testing.T) {
	f := start(t, rpctest.Options{})
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	flaky := func(method string, answer []byte) []byte {
		mu.Lock()
		defer mu.Unlock()
		if method != "tagma_sendTransactions" {
			return answer
		}
		return [][]byte{answer, answer, nil, answer[:len(answer)/2], []byte(`{"error":{"code":-32006}}`)}[random.IntN(5)]
	}
	dead := f.Serve()
	dead.Close()
	sender := client.NewSender(f.dial(dead.URL(), client.Options{Fallbacks: []string{f.proxy(flaky), f.proxy(flaky)}}), f.Accounts[0])
	for range 15 {
		out := must(sender.SendAll(t.Context(), slices.Repeat([]client.Message{{Payload: f.payment(1, 1)}}, 3)...))
		require.Equal(t, client.Committed, out[2].Status)
	}
	require.Equal(t, chaintest.DefaultBalance+45, f.account(1).Balance)
}

func TestSenderFillsTheGapOfARefusedMessage(t *testing.T) {
	f := start(t, rpctest.Options{})
	sender := client.NewSender(f.client, f.Accounts[0])
	good, bad := client.Message{Payload: f.payment(1, 1)}, client.Message{Payload: []byte{99}}
	out := must(sender.SendAll(t.Context(), good, bad, bad, good, bad))
	for i, want := range []error{nil, client.ErrMalformed, client.ErrMalformed, nil, client.ErrMalformed} {
		require.ErrorIs(t, out[i].Err(), want)
		require.Equal(t, want == nil, out[i].Status == client.Committed)
	}
	must(sender.Send(t.Context(), good.Payload))
	require.Equal(t, chaintest.DefaultBalance+3, f.account(1).Balance, "the fillers paid nothing")
	require.EqualValues(t, 5, f.account(0).Nonce)
}

func TestSenderCarriesOnAfterAnotherTookItsNonce(t *testing.T) {
	f := start(t, rpctest.Options{})
	sender := client.NewSender(f.client, f.Accounts[0])
	must(sender.Send(t.Context(), f.payment(1, 1)))
	f.Commit(f.Transfer(0, 2, 1, 1), f.Transfer(0, 2, 2, 1))
	_, err := sender.Send(t.Context(), f.payment(1, 1))
	require.ErrorIs(t, err, client.ErrNonceUsed)
	must(sender.Send(t.Context(), f.payment(1, 1)))
	require.Equal(t, chaintest.DefaultBalance+2, f.account(1).Balance)

	_, err = client.NewSender(f.client, chaintest.Key("stranger", 0)).Send(t.Context(), f.payment(1, 1))
	require.ErrorIs(t, err, client.ErrUnknownSender)
}

func TestCancelledSendKeepsItsNonce(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.Hold(true)
	sender := client.NewSender(f.client, f.Accounts[0])
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for f.Status().Pending == 0 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	receipt, err := sender.Send(ctx, f.payment(1, 1))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, err, "may still commit")

	f.Hold(false)
	must(sender.Send(t.Context(), f.payment(1, 10)))
	require.Equal(t, client.Committed, must(f.client.Transaction(t.Context(), receipt.Hash, false)).Status)
	require.Equal(t, chaintest.DefaultBalance+11, f.account(1).Balance)
}

func TestDeliverSplitsWhatOneCallCannotCarry(t *testing.T) {
	f := start(t, rpctest.Options{})
	tx := f.Transfer(0, 1, 0, 1)
	f.Commit(tx)
	txs := append(slices.Repeat(chain.Txs{f.Sign(f.Accounts[1], chain.ApplicationTx, 0, nil)}, client.MaxBatch), tx)
	out := must(f.client.Deliver(t.Context(), txs))
	require.ErrorIs(t, out[0].Err(), client.ErrMalformed)
	require.Equal(t, client.Committed, out[client.MaxBatch].Status)
}

func TestFollowResumesOnAnotherNode(t *testing.T) {
	f := start(t, rpctest.Options{})
	first := f.Serve()
	frozen := must(netfault.Listen(f.Serve().Addr().String()))
	defer frozen.Close()
	c := f.dial(first.URL(), client.Options{Fallbacks: []string{frozen.Addr(), f.url}, Timeout: time.Second})
	var txs chain.Txs
	commit := func() {
		for range 3 {
			txs = append(txs, f.Transfer(0, 1, uint64(len(txs)), 1))
		}
		f.Commit(txs[len(txs)-3:]...)
	}
	commit()
	got := 1
	for receipt, err := range c.FollowTransactions(t.Context(), new(f.Address(1)), client.Position{Height: 1, Index: 1}) {
		require.NoError(t, err)
		require.Equal(t, txs[got].Hash(), receipt.Hash)
		switch got++; got {
		case 2:
			first.Close()
			commit()
		case 5:
			frozen.Silence()
			commit()
		}
		if got == 9 {
			break
		}
	}
}

func TestFollowFromLatestEndsWithItsContext(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.Commit(f.Transfer(0, 1, 0, 1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var committer sync.WaitGroup
	defer committer.Wait()
	committer.Go(func() {
		for nonce := uint64(1); ctx.Err() == nil; nonce++ {
			f.Commit(f.Transfer(0, 1, nonce, 1))
			time.Sleep(5 * time.Millisecond)
		}
	})
	var last error
	for header, err := range f.client.FollowBlocks(ctx, client.Latest) {
		if last = err; err == nil {
			require.Greater(t, header.Height, chain.Height(1))
			cancel()
		}
	}
	require.ErrorIs(t, last, context.Canceled)
}

// TestVerifyingClientCatchesALyingNode makes each call through an honest proxy and a lying one.
func TestVerifyingClientCatchesALyingNode(t *testing.T) {
	f := start(t, rpctest.Options{})
	txs, ctx := f.history(), t.Context()
	f.Accuse(2)
	var batch chain.Txs
	for nonce := range uint64(20) {
		batch = append(batch, f.Transfer(1, 0, nonce, 1))
	}
	before := must(json.Marshal(map[string]any{"result": must(f.client.Account(ctx, f.Address(0), true))}))
	other := must(json.Marshal(map[string]any{"result": must(f.client.Account(ctx, f.Address(1), true))}))
	f.Commit(batch...)

	swap := func(old, with string) func([]byte) []byte {
		return func(answer []byte) []byte { return bytes.ReplaceAll(answer, []byte(old), []byte(with)) }
	}
	account := func(c *client.Client) (any, error) { return c.Account(ctx, f.Address(0), false) }
	for name, c := range map[string]struct {
		call func(*client.Client) (any, error)
		lie  func([]byte) []byte
	}{
		"balance":         {account, swap(`"balance":"1`, `"balance":"2`)},
		"another account": {account, func([]byte) []byte { return other }},
		"older state":     {func(c *client.Client) (any, error) { c.Observe(6); return account(c) }, func([]byte) []byte { return before }},
		"record":          {func(c *client.Client) (any, error) { return c.Record(ctx, f.Address(0), []byte("k"), false) }, swap(`"value":"76"`, `"value":null`)},
		"receipt":         {func(c *client.Client) (any, error) { return c.Transaction(ctx, txs[2].Hash(), false) }, swap(`"failed"`, `"committed"`)},
		"send":            {func(c *client.Client) (any, error) { return c.SendTransaction(ctx, txs[2], true) }, swap(`"failed"`, `"committed"`)},
		"batch":           {func(c *client.Client) (any, error) { return c.SendTransactions(ctx, batch, true) }, swap(`"index":3,`, `"index":4,`)},
		"block":           {func(c *client.Client) (any, error) { return c.Block(ctx, 3) }, swap(`0176`, `0177`)},
		"members":         {func(c *client.Client) (any, error) { return c.Members(ctx, 4) }, swap(`"power":0`, `"power":1`)},
		"next members":    {func(c *client.Client) (any, error) { return c.Members(ctx, client.Latest) }, swap(`"power":2`, `"power":1`)},
		"evidence":        {func(c *client.Client) (any, error) { return c.ListEvidence(ctx, client.List{}) }, swap(`"node2"`, `"node1"`)},
	} {
		var lying atomic.Bool
		url := f.proxy(func(_ string, answer []byte) []byte {
			if lying.Load() {
				return c.lie(answer)
			}
			return answer
		})
		for _, want := range []error{nil, client.ErrUnproved} {
			lying.Store(want != nil)
			_, err := c.call(f.dial(url, client.Options{Verifier: f.verifier(nil)}))
			require.ErrorIs(t, err, want, name)
		}
	}
}

func TestVerifyingClientSendsAndFollows(t *testing.T) {
	f := start(t, rpctest.Options{})
	c := f.dial(f.url, client.Options{Verifier: f.verifier(nil)})
	must(client.NewSender(c, f.Accounts[1]).Send(t.Context(), f.payment(0, 1)))
	f.history()
	for header, err := range c.FollowBlocks(t.Context(), 0) {
		require.NoError(t, err)
		require.Equal(t, must(f.client.Block(t.Context(), header.Height)), must(c.Block(t.Context(), header.Height)))
		if header.Height == 6 {
			break
		}
	}
	for receipt, err := range c.FollowTransactions(t.Context(), new(f.Address(1)), client.Position{Height: 6}) {
		require.NoError(t, err)
		require.NotEmpty(t, receipt.Proof)
		break
	}

	// The same keys on another chain prove nothing here.
	elsewhere := start(t, rpctest.Options{Options: chaintest.Options{Name: "other"}})
	elsewhere.history()
	c = f.dial(elsewhere.url, client.Options{Verifier: f.verifier(nil)})
	var errs []error
	for _, err := range c.FollowBlocks(t.Context(), 1) {
		errs = append(errs, err)
	}
	for _, err := range c.FollowTransactions(t.Context(), nil, client.Position{}) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 2)
	require.True(t, errors.Is(errs[0], client.ErrUnproved) && errors.Is(errs[1], client.ErrUnproved), errs)
}
