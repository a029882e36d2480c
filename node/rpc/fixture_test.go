package rpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) }

const patience = 60 * time.Second

// fixture is a served chain whose backend a test can bend.
type fixture struct {
	*rpctest.Chain
	t      testing.TB
	server *rpc.Server
	client *client.Client
	http   *http.Client

	status        func(*replica.Status)
	submit        func(chain.Txs) []pool.Outcome
	beforePending func()
}

func start(t testing.TB, o rpctest.Options, configure ...func(*fixture, *rpc.Config)) *fixture {
	f := &fixture{Chain: rpctest.New(t, o), t: t, http: &http.Client{Transport: &http.Transport{}}}
	config := f.Config()
	for _, change := range configure {
		change(f, &config)
	}
	f.server = rpctest.Serve(t, config, f)
	f.client = rpctest.Dial(t, f.server.URL(), client.Options{Timeout: patience})
	t.Cleanup(f.http.CloseIdleConnections)
	return f
}

func limited(limits rpc.Limits) func(*fixture, *rpc.Config) {
	return func(_ *fixture, config *rpc.Config) { config.Limits = limits }
}

func (f *fixture) Status() replica.Status {
	status := f.Chain.Status()
	if f.status != nil {
		f.status(&status)
	}
	return status
}

func (f *fixture) Submit(ctx context.Context, txs chain.Txs, wait bool) ([]pool.Outcome, error) {
	if f.submit != nil {
		return f.submit(txs), nil
	}
	return f.Chain.Submit(ctx, txs, wait)
}

func (f *fixture) PendingTx(ctx context.Context, hash crypto.Hash) (chain.Tx, bool) {
	if f.beforePending != nil {
		f.beforePending()
	}
	return f.Chain.PendingTx(ctx, hash)
}

type reply struct {
	status int
	header http.Header
	body   string
}

// do makes a request, with headers as names and values in turn.
func (f *fixture) do(method, path, body string, headers ...string) reply {
	if strings.HasPrefix(path, "/") {
		path = f.server.URL() + path
	}
	request, err := http.NewRequest(method, path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := f.http.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (f *fixture) post(body string, headers ...string) reply {
	return f.do(http.MethodPost, "/", body, headers...)
}

type response struct {
	Version string `json:"jsonrpc"`
	ID      json.RawMessage
	Result  json.RawMessage
	Error   *client.Error
}

func decode[T any](t testing.TB, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func request(method, params string, args ...any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, fmt.Sprintf(params, args...))
}

func (f *fixture) call(method, params string, args ...any) response {
	return decode[response](f.t, f.post(request(method, params, args...)).body)
}

func (f *fixture) result(method, params string, args ...any) string {
	r := f.call(method, params, args...)
	require.Nil(f.t, r.Error)
	return string(r.Result)
}

// metric reads one series of /metrics.
func (f *fixture) metric(series string) float64 {
	_, rest, found := strings.Cut(f.do(http.MethodGet, "/metrics", "").body, "\ntagma_rpc_"+series+" ")
	require.True(f.t, found, series)
	digits, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(digits, 64)
	require.NoError(f.t, err)
	return value
}

func (f *fixture) awaitMetric(series string, want float64) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return f.metric(series) == want }, patience, 2*time.Millisecond, series)
}

// payments are n transfers of one sender, from a nonce on.
func (f *fixture) payments(from, to int, nonce uint64, n int) (txs chain.Txs) {
	for i := range uint64(n) {
		txs = append(txs, f.Transfer(from, to, nonce+i, 1))
	}
	return txs
}
