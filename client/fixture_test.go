package client_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

const patience = 60 * time.Second

type fixture struct {
	*rpctest.Chain
	t      testing.TB
	url    string
	client *client.Client
}

func start(t testing.TB, o rpctest.Options) *fixture {
	f := &fixture{Chain: rpctest.New(t, o), t: t}
	f.url = f.Serve().URL()
	f.client = f.dial(f.url, client.Options{})
	return f
}

func (f *fixture) dial(url string, options client.Options) *client.Client {
	if options.Timeout == 0 {
		options.Timeout = patience
	}
	return rpctest.Dial(f.t, url, options)
}

func (f *fixture) verifier(trusted *chain.Header) *client.Verifier {
	v, err := client.NewVerifier(f.Genesis, client.VerifierOptions{Scheme: f.Scheme, Trusted: trusted})
	require.NoError(f.t, err)
	return v
}

// must unwraps a result, and panics with an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) header(height chain.Height) *chain.Header {
	return &must(f.client.Block(f.t.Context(), height)).Header.Header
}

func (f *fixture) payment(to int, amount chain.Amount) []byte {
	return must(accounts.Encode(accounts.Transfer(f.Address(to), amount, nil)))
}

func (f *fixture) account(i int) *client.Account {
	return must(f.client.Account(f.t.Context(), f.Address(i), false))
}

// history makes five blocks in three epochs, and returns a transaction of each
// epoch. The last has failed, and the one before wrote the record "k".
func (f *fixture) history() chain.Txs {
	txs := chain.Txs{f.Transfer(0, 1, 0, 5), f.Tx(f.Accounts[0], 1, accounts.Put([]byte("k"), []byte("v"))), f.Transfer(0, 1, 2, 1<<60)}
	f.Commit(f.Transfer(2, 1, 0, 1), f.Transfer(2, 1, 9, 1), txs[0], f.Transfer(3, 1, 0, 1))
	f.Govern(1, gov.SetPower("node3", 0))
	f.Commit(txs[1])
	f.Govern(2, gov.SetPower("node3", 1), gov.SetPower("node1", 2))
	f.Commit(txs[2], f.Transfer(2, 1, 1, 1))
	return txs
}

// proxy stands between a client and the node. It answers with what tamper makes
// of the node's answer, and drops the connection if that is nil.
func (f *fixture) proxy(tamper func(method string, answer []byte) []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var call struct{ Method string }
		_ = json.Unmarshal(body, &call)
		forward := must(http.NewRequestWithContext(r.Context(), http.MethodPost, f.url, bytes.NewReader(body)))
		forward.Header = r.Header
		response, err := http.DefaultClient.Do(forward)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		if answer = tamper(call.Method, answer); answer == nil {
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(answer)
	}))
	f.t.Cleanup(server.Close)
	return server.URL
}
