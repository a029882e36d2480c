package rpc_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/jhttp"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

// exchanges are messages with their answers in brief: an id, and a code or "ok".
var exchanges = [][2]string{
	{`{"jsonrpc":"2.0","method":"tagma_status","id":1}`, `1 ok`},
	{` {"id":"a\"b","params":[],"method":"tagma_\u0073tatus","jsonrpc":"2.0","extra":{}}` + "\r\n", `"a\"b" ok`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":null}`, `null ok`},
	{`{"jsonrpc":"2.0","method":"tagma_status","params":{},"id":-1.5e3}`, `-1.5e3 ok`},
	{`{"jsonrpc":"2.0","method":"tagma_status","params":null,"id":123456789012345678901234567890}`, `123456789012345678901234567890 ok`},
	{`{"jsonrpc":"2.0","method":"tagma_status"}`, ``},
	{`{"jsonrpc":"2.0","method":"nothing"}`, ``},
	{`{"jsonrpc":"2.0","method":"tagma_getAccount","params":[7]}`, ``},
	{`{"jsonrpc":"2.0","method":"nothing","id":"1"}`, `"1" -32601`},
	{`{"jsonrpc":"2.0","method":"","id":1}`, `1 -32601`},
	{`{"jsonrpc":"2.0","method":"tagma_subscribe","params":["blocks"],"id":1}`, `1 -32601`},
	{``, `null -32700`},
	{`{"jsonrpc":"2.0","method":"x, "params":"y","z]`, `null -32700`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":1`, `null -32700`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":1,}`, `null -32700`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":1}{}`, `null -32700`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":"` + "\xff" + `"}`, `null -32700`},
	{`[{"jsonrpc":"2.0","method":"tagma_status","id":1},{"jsonrpc":"2.0","method"]`, `null -32700`},
	{`[{}}`, `null -32700`},
	{`{"jsonrpc":"2.0","method":1,"params":"x"}`, `null -32600`},
	{`{"jsonrpc":"2.0","method":"tagma_status","params":"x","id":2}`, `2 -32600`},
	{`{"jsonrpc":"1.0","method":"tagma_status","id":3}`, `3 -32600`},
	{`{"jsonrpc":2.0,"method":"tagma_status","id":3}`, `3 -32600`},
	{`{"method":"tagma_status","id":4}`, `4 -32600`},
	{`{"jsonrpc":"2.0","Method":"tagma_status","id":4}`, `4 -32600`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":{}}`, `null -32600`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":true}`, `null -32600`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":1,"id":2}`, `null -32600`},
	{`null`, `null -32600`},
	{`[]`, `null -32600`},
	{`[1,[],"x"]`, `[null -32600, null -32600, null -32600]`},
	{`[{"jsonrpc":"2.0","method":"tagma_status"},{"jsonrpc":"2.0","method":"x"}]`, ``},
	{`[{"jsonrpc":"2.0","method":"tagma_status","id":1},{"jsonrpc":"2.0","method":"tagma_status"},{"a":1},{"jsonrpc":"2.0","method":"x","id":5},` +
		`{"jsonrpc":"2.0","method":"tagma_sendTransaction","params":["00"],"id":6}]`, `[1 ok, null -32600, 5 -32601, 6 -32001]`},
	{strings.Repeat("[", 100_000), `null -32600`},
	{`{"jsonrpc":"2.0","method":"tagma_status","id":"\"` + strings.Repeat("[", 40) + `"}`, `"\"` + strings.Repeat("[", 40) + `" ok`},
}

// brief also checks the form of every response.
func brief(t testing.TB, body string) string {
	if body == "" {
		return ""
	}
	if body[0] == '[' {
		var parts []string
		for _, part := range decode[[]json.RawMessage](t, body) {
			parts = append(parts, brief(t, string(part)))
		}
		require.NotEmpty(t, parts)
		return "[" + strings.Join(parts, ", ") + "]"
	}
	r := decode[response](t, body)
	require.Len(t, decode[map[string]json.RawMessage](t, body), 3)
	require.Equal(t, "2.0", r.Version)
	require.NotNil(t, r.ID)
	if r.Error == nil {
		require.NotNil(t, r.Result)
		return string(r.ID) + " ok"
	}
	require.NotEmpty(t, r.Error.Message)
	return fmt.Sprintf("%s %d", r.ID, r.Error.Code)
}

func TestSpecification(t *testing.T) {
	f := start(t, rpctest.Options{})
	for _, exchange := range exchanges {
		answer := f.post(exchange[0])
		require.Equal(t, exchange[1], brief(t, answer.body), "%.200s", exchange[0])
		require.Equal(t, map[bool]int{true: http.StatusNoContent, false: http.StatusOK}[exchange[1] == ""], answer.status)
	}
}

func FuzzDispatch(f *testing.F) {
	node := start(f, rpctest.Options{}, limited(rpc.Limits{ReceiptWait: time.Millisecond, HeightWait: time.Millisecond}))
	for _, exchange := range exchanges {
		f.Add(exchange[0][:min(len(exchange[0]), 500)])
	}
	for _, example := range examples(node) {
		f.Add(request(example[0], "%s", example[1]))
	}
	f.Fuzz(func(t *testing.T, message string) {
		answer := brief(t, string(node.server.Dispatch([]byte(message))))
		require.NotContains(t, answer, " -32603")
		if !json.Valid([]byte(message)) {
			require.Contains(t, []string{"null -32700", "null -32600"}, answer)
		}
	})
}

func TestParameters(t *testing.T) {
	f := start(t, rpctest.Options{})
	address := f.Address(1).String()
	want := f.result("tagma_getAccount", `[%q]`, address)
	for _, params := range []string{`{"address":"%s"}`, `{"minHeight":0,"prove":false,"address":"0x%s"}`, `["%s",null,null]`} {
		require.Equal(t, want, f.result("tagma_getAccount", params, strings.ToUpper(address)))
	}
	require.Equal(t, f.result("tagma_getBlock", `[]`), f.result("tagma_getBlock", `["latest"]`))

	for _, bad := range [][3]string{
		{"tagma_getAccount", `[]`, `"address" is missing`},
		{"tagma_getAccount", `[null]`, `"address" is missing`},
		{"tagma_getAccount", `["zz"]`, `not hex`},
		{"tagma_getAccount", `["abcd"]`, `4 hex digits, not 64`},
		{"tagma_getAccount", `[5]`, `"address" must be an address`},
		{"tagma_getAccount", `["` + address + `","yes"]`, `"prove" must be true`},
		{"tagma_getAccount", `{"address":"` + address + `","proof":true}`, `"proof" is unknown`},
		{"tagma_getAccount", `{"address":"` + address + `","address":"` + address + `"}`, `given twice`},
		{"tagma_status", `[1]`, `too many`},
		{"tagma_getBlock", `[-1]`, `"height" must be`},
		{"tagma_getBlock", `[1.5]`, `"height" must be`},
		{"tagma_getBlock", `["1"]`, `"height" must be`},
		{"tagma_getBlock", `[18446744073709551616]`, `"height" must be`},
		{"tagma_sendTransaction", `["abc"]`, `not hex`},
		{"tagma_sendTransactions", `["00"]`, `"txs" must be an array`},
		{"tagma_sendTransactions", `[["00",1]]`, `entry 1 is not a string`},
		{"tagma_sendTransactions", `[["00","0g"]]`, `entry 1 is not hex`},
		{"tagma_sendTransactions", `[[` + strings.Repeat(`"",`, client.MaxBatch) + `""]]`, `more than 10000`},
		{"tagma_listBlocks", `{"limit":-1}`, `"limit" must be`},
		{"tagma_listBlocks", `["x"]`, `"cursor" is not one`},
		{"tagma_listRecords", `["` + address + `","","00"]`, `"cursor" is not one`},
		{"tagma_listTransactions", `["` + address + `","1-2-3"]`, `"cursor" is not one`},
	} {
		refusal := f.call(bad[0], "%s", bad[1]).Error
		require.ErrorIs(t, refusal, client.ErrInvalidParams, "%.100s", bad[1])
		require.Contains(t, refusal.Message, bad[2])
		require.NotContains(t, refusal.Message, " Go ")
	}
	require.Equal(t, `[]`, f.result("tagma_sendTransactions", `[[]]`))
}

func TestIndependentClient(t *testing.T) {
	f := start(t, rpctest.Options{})
	other := jrpc2.NewClient(jhttp.NewChannel(f.server.URL(), &jhttp.ChannelOptions{Client: f.http}), nil)
	defer other.Close()
	tx := func(nonce uint64) crypto.Hex { return f.Transfer(0, 1, nonce, 5).Bytes() }

	// The first waits for the nonce of the second, so they cannot run in turn.
	answers, err := other.Batch(t.Context(), []jrpc2.Spec{
		{Method: "tagma_sendTransaction", Params: []any{tx(1)}},
		{Method: "tagma_sendTransaction", Params: map[string]any{"tx": tx(0)}},
		{Method: "tagma_getBlock", Params: []int{99}},
	})
	require.NoError(t, err)
	for _, answer := range answers[:2] {
		require.Contains(t, answer.ResultString(), `"committed"`)
	}
	require.EqualValues(t, client.ErrNoSuchBlock, answers[2].Error().Code)

	require.NoError(t, other.Notify(t.Context(), "tagma_sendTransaction", []any{tx(2)}))
	var account struct{ Balance string }
	require.Eventually(t, func() bool {
		return other.CallResult(t.Context(), "tagma_getAccount", []any{f.Address(1)}, &account) == nil && account.Balance == "1000015"
	}, patience, time.Millisecond)
}

type panicking struct{ accounts.Application }

func (panicking) Check([]byte, chain.Limits) error { panic("a secret path") }

func TestPanicFailsOneCall(t *testing.T) {
	f := start(t, rpctest.Options{App: panicking{}})
	answer := f.post("[" + request("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 0, 1).Bytes()) + "," + request("tagma_status", "[]") + "]")
	require.Equal(t, "[1 -32603, 1 ok]", brief(t, answer.body))
	require.NotContains(t, answer.body, "secret")
	require.Zero(t, f.metric("waiting_calls"))
}
