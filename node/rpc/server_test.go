package rpc_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

var statusCall = request("tagma_status", `[]`)

func TestBrowserGuards(t *testing.T) {
	f := start(t, rpctest.Options{}, func(_ *fixture, config *rpc.Config) {
		config.Hosts, config.Origins = []string{"Node.Example"}, []string{"https://app.example/"}
		config.Explorer = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "page ", r.URL.Path) })
	})
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Host", "localhost:1", 200}, {"Host", "[::1]:1", 200}, {"Host", "node.example.", 200},
		{"Host", "evil.example", 403}, {"Host", "127.0.0.1.evil.example", 403}, {"Host", "intranet", 403},
		{"Origin", f.server.URL(), 200}, {"Origin", "https://app.example", 200},
		{"Origin", "https://evil.example", 403}, {"Origin", "null", 403}, {"Origin", "http://127.0.0.1:1", 403},
		{"Content-Type", "Application/JSON; charset=utf-8", 200},
		{"Content-Type", "text/plain", 415}, {"Content-Type", "text/plain; x=application/json", 415}, {"Content-Type", "", 415},
	} {
		answer := f.post(statusCall, c.header, c.value)
		require.Equal(t, c.status, answer.status, c)
		require.Equal(t, c.status == 200, brief(t, answer.body) == "1 ok")
	}
	require.Equal(t, 403, f.do("GET", "/ws", "", "Origin", "https://evil.example").status)
	require.Equal(t, 403, f.do("GET", "/", "", "Host", "evil.example").status)
	require.Equal(t, "https://app.example", f.do("OPTIONS", "/", "", "Origin", "https://app.example").header.Get("Access-Control-Allow-Origin"))
	require.Empty(t, f.do("OPTIONS", "/", "", "Origin", "https://evil.example").header.Get("Access-Control-Allow-Origin"))
	require.Equal(t, "page /app.js", f.do("GET", "/app.js", "").body)
	require.Equal(t, 405, f.do("PUT", "/", statusCall).status)
}

// certificate writes the test certificate of net/http, and returns a TLS configuration that trusts it.
func certificate(t *testing.T, config *rpc.Config) *tls.Config {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	config.TLSCert, config.TLSKey = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(config.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(config.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return donor.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestTokensAndTLS(t *testing.T) {
	var trust *tls.Config
	f := start(t, rpctest.Options{}, func(f *fixture, config *rpc.Config) {
		trust, config.Tokens = certificate(t, config), []string{"first", "second"}
		f.http.Transport = &http.Transport{TLSClientConfig: trust}
	})
	f.Commit(f.Transfer(0, 1, 0, 1))
	_, err := f.client.Status(t.Context())
	require.ErrorContains(t, err, "certificate")

	for token, want := range map[string]error{"second": nil, "": client.ErrForbidden, "secon": client.ErrForbidden} {
		c := rpctest.Dial(t, f.server.URL(), client.Options{TLS: trust, Token: token, Timeout: patience})
		_, err := c.Status(t.Context())
		require.ErrorIs(t, err, want)
		for _, err := range c.FollowBlocks(t.Context(), 0) {
			require.ErrorIs(t, err, want)
			break
		}
	}
	require.Equal(t, 200, f.post(statusCall, "Authorization", "Basic OmZpcnN0").status)
	require.Equal(t, 401, f.do("GET", "/metrics", "").status)
	require.Equal(t, 200, f.do("GET", "/readyz", "").status)
}

func TestStartRefusals(t *testing.T) {
	f := start(t, rpctest.Options{})
	taken := endpoint.Address{Host: "127.0.0.1", Port: uint16(f.server.Addr().(*net.TCPAddr).Port)}
	startWith := func(change func(*rpc.Config)) error {
		config := f.Config()
		change(&config)
		server := rpc.New(config, f)
		defer server.Close()
		return server.Start()
	}
	require.ErrorIs(t, startWith(func(c *rpc.Config) { c.Listen = taken }), syscall.EADDRINUSE)
	require.ErrorContains(t, startWith(func(c *rpc.Config) { c.MetricsListen = &taken }), "metrics on "+taken.String())
	require.ErrorContains(t, startWith(func(c *rpc.Config) { c.Listen.Host = "0.0.0.0" }), "beyond loopback")
	require.ErrorContains(t, startWith(func(c *rpc.Config) { c.Listen.Host, c.Tokens = "0.0.0.0", []string{"t"} }), "beyond loopback")
	require.ErrorContains(t, startWith(func(c *rpc.Config) { c.TLSKey = "key.pem" }), "together")
	require.ErrorIs(t, startWith(func(c *rpc.Config) { c.TLSCert, c.TLSKey = "no.pem", "no.pem" }), os.ErrNotExist)
}

func TestHealthTellsStalledFromIdle(t *testing.T) {
	var now atomic.Pointer[replica.Status]
	f := start(t, rpctest.Options{}, func(f *fixture, config *rpc.Config) {
		f.status, config.MetricsListen = func(status *replica.Status) { *status = *now.Load() }, &endpoint.Address{Host: "127.0.0.1"}
	})
	own := "http://" + f.server.MetricsAddr().String()
	for _, c := range []struct {
		status        replica.Status
		word          string
		health, ready int
	}{
		{replica.Status{Quorum: true}, "idle", 200, 200},
		{replica.Status{Quorum: true, Pending: 3, Stalled: time.Second}, "working", 200, 200},
		{replica.Status{Quorum: true, Pending: 3, Stalled: time.Minute}, "stalled", 503, 503},
		{replica.Status{Quorum: true, Syncing: true}, "syncing", 200, 503},
		{replica.Status{}, "no quorum", 200, 503},
	} {
		now.Store(&c.status)
		for _, base := range []string{"", own} {
			health := f.do("GET", base+"/healthz", "")
			require.Contains(t, health.body, `"status":"`+c.word+`"`)
			require.Equal(t, []int{c.health, c.ready}, []int{health.status, f.do("GET", base+"/readyz", "").status}, c.word)
		}
	}
	require.Contains(t, f.do("GET", own+"/metrics", "").body, "tagma_rpc_connections ")
	require.Equal(t, 404, f.do("POST", own+"/", statusCall).status)
}

// connect opens a connection and sends the start of a request.
func (f *fixture) connect(text string, args ...any) net.Conn {
	conn, err := net.Dial("tcp", f.server.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, text, args...)
	require.NoError(f.t, err)
	return conn
}

const postHeader = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"

func statusLine(t *testing.T, conn net.Conn) string {
	line, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	return line
}

func requireClosed(t *testing.T, conn net.Conn) {
	_, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestSizeLimits(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{RequestBytes: 2000, BatchCalls: 3, AnswerBytes: 500}))
	require.Equal(t, "1 ok", brief(t, f.post(fmt.Sprintf("%2000s", statusCall)).body))
	require.Equal(t, "null -32001", brief(t, f.post(fmt.Sprintf("%2001s", statusCall)).body))
	require.Contains(t, statusLine(t, f.connect(postHeader+"Content-Length: 999999999999\r\n\r\n")), "413", "before any of the body")
	require.Contains(t, statusLine(t, f.connect(postHeader+"Transfer-Encoding: chunked\r\n\r\n1000\r\n%4096s\r\n", "")), "413")

	batch := func(n int) string { return "[" + strings.Repeat(statusCall+",", n-1) + statusCall + "]" }
	require.Equal(t, "null -32600", brief(t, f.post(batch(4)).body))
	require.Regexp(t, `^\[1 ok, .*1 -32001\]$`, brief(t, f.post(batch(3)).body))
}

func TestBytesInFlight(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{BytesInFlight: 100 << 10, ReadTimeout: patience}))
	f.connect(postHeader + "Content-Length: 16000000\r\n\r\n") // announces much, and holds nothing
	hog := f.connect(postHeader+"Content-Length: 200000\r\n\r\n%s", strings.Repeat(" ", 108<<10))
	f.awaitMetric("bytes_in_flight", 100<<10)
	large := fmt.Sprintf("%20000s", statusCall)
	require.Equal(t, "null -32006", brief(t, f.post(large).body))
	require.Equal(t, "1 -32006", brief(t, f.post(request("rpc.discover", `[]`)).body))
	require.Equal(t, "1 ok", brief(t, f.post(statusCall).body), "small calls go on")

	require.Regexp(t, `^\[1 ok, .*1 -32006\]$`, brief(t, f.post("["+strings.Repeat(statusCall+",", 99)+statusCall+"]").body), "small answers add up")

	hog.Close()
	f.awaitMetric("bytes_in_flight", 0)
	require.ErrorIs(t, f.call("tagma_sendTransactions", `[[%s""]]`, strings.Repeat(`"",`, 400)).Error, client.ErrBusy, "a small request can stand for much memory")
	require.Equal(t, "[1 ok, 1 ok]", brief(t, f.post("["+large+","+request("rpc.discover", `[]`)+"]").body))
	f.awaitMetric("bytes_in_flight", 0)
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{Connections: 3, ReadTimeout: patience}))
	oldest := f.connect("")
	for range 3 {
		f.connect("POST / HT")
		f.connect(postHeader + "Content-Length: 9\r\n\r\n{")
	}
	require.Equal(t, "1 ok", brief(t, f.post(statusCall).body))
	requireClosed(t, oldest)

	// Connections that are at work keep their places, and a new one is closed.
	for nonce := range uint64(3) {
		call := request("tagma_sendTransaction", `["%x"]`, f.Transfer(0, 1, 1+nonce, 1).Bytes())
		f.connect(postHeader+"Content-Length: %d\r\n\r\n%s", len(call), call)
		require.Eventually(t, func() bool { return f.Status().Pending == int(nonce)+1 }, patience, time.Millisecond)
	}
	requireClosed(t, f.connect(""))
}

func TestSlowClientsAreCutOff(t *testing.T) {
	f := start(t, rpctest.Options{}, limited(rpc.Limits{ReadTimeout: 100 * time.Millisecond, IdleTimeout: 100 * time.Millisecond}))
	requireClosed(t, f.connect(""))
	requireClosed(t, f.connect(postHeader+"Content-Length: 9\r\n\r\n{"))
	requireClosed(t, f.connect(postHeader+"Content-Length: 2\r\n\r\n[]"))
}
