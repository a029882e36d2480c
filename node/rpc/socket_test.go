package rpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

type socket struct {
	*websocket.Conn
	t testing.TB
}

func (f *fixture) dial() socket { return dial(f.t, f.server.URL()) }

func dial(t testing.TB, url string) socket {
	conn, _, err := websocket.Dial(t.Context(), url+"/ws", nil) //nolint:bodyclose // the connection owns it
	require.NoError(t, err)
	conn.SetReadLimit(-1)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return socket{conn, t}
}

func (s socket) send(message string) {
	require.NoError(s.t, s.Write(s.t.Context(), websocket.MessageText, []byte(message)))
}

func (s socket) read() string {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	_, text, err := s.Read(ctx)
	require.NoError(s.t, err)
	return string(text)
}

func (s socket) call(method, params string, args ...any) response {
	s.send(request(method, params, args...))
	return decode[response](s.t, s.read())
}

type notification struct {
	Method string
	Params struct {
		Subscription json.RawMessage
		Result       struct {
			Hash   crypto.Hash
			Height chain.Height
		}
		Error *client.Error
	}
}

func (s socket) event() notification { return decode[notification](s.t, s.read()) }

func TestSocketCallsRunSideBySide(t *testing.T) {
	f := start(t, rpctest.Options{})
	s := f.dial()
	s.send(`{"jsonrpc":"2.0","method":"tagma_status"}`)
	s.send(`[`)
	require.Equal(t, "null -32700", brief(t, s.read()))
	s.send(request("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 1, 1).Bytes()))
	s.send(request("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 0, 1).Bytes()))
	require.Contains(t, s.read(), "committed")
	require.Contains(t, s.read(), "committed")
}

func TestSocketsTakeTurnsAtTheirCommonLimit(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{WaitingCalls: 1}))
	f.dial().send(request("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 1, 1).Bytes()))
	f.awaitMetric("websocket_calls", 1)
	require.NotNil(t, f.dial().call("tagma_status", `[]`).Result)
	require.EqualValues(t, 1, f.metric(`limited_total{limit="websocket_calls"}`))
}

func TestSubscribeAndUnsubscribe(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{Subscriptions: 1}))
	f.Commit(f.Transfer(0, 1, 0, 1))
	s := f.dial()
	for _, bad := range []string{`["weather"]`, `["blocks","` + f.Address(0).String() + `"]`, `["blocks",null,{"heigth":1}]`} {
		require.ErrorIs(t, s.call("tagma_subscribe", "%s", bad).Error, client.ErrInvalidParams)
	}
	id := s.call("tagma_subscribe", `["blocks"]`).Result
	require.ErrorIs(t, s.call("tagma_subscribe", `["blocks"]`).Error, client.ErrBusy)
	f.Commit(f.Transfer(0, 1, 1, 1))
	event := s.event()
	require.Equal(t, "tagma_subscription", event.Method)
	require.Equal(t, id, event.Params.Subscription)
	require.EqualValues(t, 2, event.Params.Result.Height)

	require.Equal(t, "false", string(f.dial().call("tagma_unsubscribe", `[%s]`, id).Result), "an id belongs to its socket")
	require.Equal(t, "true", string(s.call("tagma_unsubscribe", `[%s]`, id).Result))
	f.Commit(f.Transfer(0, 1, 2, 1))
	f.awaitMetric("subscriptions", 0)
	require.Equal(t, "false", string(s.call("tagma_unsubscribe", `[%s]`, id).Result))
}

func TestStreamsHaveNoGapOrRepeat(t *testing.T) {
	f := start(t, rpctest.Options{})
	type placed struct {
		client.Position
		hash     crypto.Hash
		mentions bool
	}
	var all []placed
	var nonce uint64
	commit := func(n int) {
		var txs chain.Txs
		for i := range n {
			to := 1 + int(nonce%3)
			txs, nonce = append(txs, f.Transfer(0, to, nonce, 1)), nonce+1
			all = append(all, placed{client.Position{Height: f.Status().Height + 1, Index: uint32(i)}, txs[i].Hash(), to == 1})
		}
		f.Commit(txs...)
	}
	// Enough blocks for a search of the history, and one that takes many bursts.
	for i := range 200 {
		commit(map[bool]int{true: 400, false: 1 + i%3}[i == 100])
	}
	for _, from := range []client.Position{{}, {Height: 3, Index: 2}, {Height: 3, Index: 1 << 31}, {Height: 101, Index: 77}, {Height: 190}, {Height: 205}} {
		for _, filter := range []string{"null", fmt.Sprintf("%q", f.Address(1))} {
			s := f.dial()
			require.Nil(t, s.call("tagma_subscribe", `["transactions",%s,{"height":%d,"index":%d}]`, filter, from.Height, from.Index).Error)
			commit(3)
			for _, want := range all {
				if !want.Before(from) && (filter == "null" || want.mentions) {
					require.Equal(t, want.hash, s.event().Params.Result.Hash, "from %v, at %v", from, want.Position)
				}
			}
			require.NotNil(t, s.call("tagma_status", `[]`).Result, "nothing more comes")
		}
	}
}

// bulky commits blocks whose events no socket buffer can hold.
func bulky(f *fixture, blocks int) (txs chain.Txs) {
	for i := range uint64(8 * blocks) {
		txs = append(txs, f.Tx(f.Accounts[0], i, accounts.Put([]byte("k"), make([]byte, 60<<10))))
	}
	for block := range slices.Chunk(txs, 8) {
		f.Commit(block...)
	}
	return txs
}

func TestStuckAndVanishedReadersAreDropped(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{WriteTimeout: 2 * time.Second}))
	stuck, gone := f.dial(), f.dial()
	for _, s := range []socket{stuck, gone} {
		require.Nil(t, s.call("tagma_subscribe", `["transactions"]`).Error)
	}
	require.NoError(t, gone.CloseNow())
	txs, got := bulky(f, 12), 0
	for receipt, err := range f.client.FollowTransactions(t.Context(), nil, client.Position{}) {
		require.NoError(t, err)
		require.Equal(t, txs[got].Hash(), receipt.Hash)
		if got++; got == len(txs) {
			break
		}
	}
	f.awaitMetric("subscriptions", 0)
	f.awaitMetric("websockets", 0)
}

func TestReaderThatPruningOvertakesIsTold(t *testing.T) {
	f := start(t, rpctest.Options{Retain: 2})
	s := f.dial()
	require.Nil(t, s.call("tagma_subscribe", `["transactions"]`).Error)
	for _, tx := range bulky(f, 32) {
		event := s.event()
		if event.Params.Error != nil {
			require.ErrorIs(t, event.Params.Error, client.ErrNoSuchBlock)
			return
		}
		require.Equal(t, tx.Hash(), event.Params.Result.Hash)
	}
	t.Fatal("the reader was never overtaken")
}

func TestThousandSubscribers(t *testing.T) {
	f := start(t, rpctest.Options{})
	sockets := make([]socket, 1000)
	for i := range sockets {
		sockets[i] = f.dial()
		require.Nil(t, sockets[i].call("tagma_subscribe", `["transactions",%q]`, f.Address(1+i%2)).Error)
	}
	txs := chain.Txs{f.Transfer(0, 1, 0, 1), f.Transfer(0, 2, 1, 1), f.Transfer(0, 1, 2, 1), f.Transfer(0, 2, 3, 1)}
	f.Commit(txs[:3]...)
	f.Commit(txs[3])
	for i, s := range sockets {
		require.Equal(t, txs[i%2].Hash(), s.event().Params.Result.Hash)
		require.Equal(t, txs[2+i%2].Hash(), s.event().Params.Result.Hash)
	}
}

func TestSocketMessageLimit(t *testing.T) {
	s := start(t, rpctest.Options{}, limited(rpc.Limits{RequestBytes: 1000})).dial()
	s.send(strings.Repeat(" ", 1001))
	require.Equal(t, "null -32001", brief(t, s.read()))
	_, _, err := s.Read(t.Context())
	require.Equal(t, websocket.StatusMessageTooBig, websocket.CloseStatus(err))
}
