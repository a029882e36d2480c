package netfault

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func proxyToEcho(t *testing.T) *Proxy {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	proxy, err := Listen(server.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, proxy.Close())
		require.NoError(t, server.Close())
	})
	return proxy
}

func dial(t *testing.T, proxy *Proxy) net.Conn {
	conn, err := net.Dial("tcp", proxy.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func echo(conn net.Conn, data []byte, limit time.Duration) ([]byte, error) {
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	if _, err := conn.Write(data); err != nil {
		return nil, err
	}
	back := make([]byte, len(data))
	_, err := io.ReadFull(conn, back)
	return back, err
}

func TestDelayHoldsBytesAndKeepsTheirOrder(t *testing.T) {
	proxy := proxyToEcho(t)
	proxy.SetDelay(50 * time.Millisecond)
	data := bytes.Repeat([]byte("0123456"), 1<<20)
	start := time.Now()
	back, err := echo(dial(t, proxy), data, time.Minute)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, back))
	require.GreaterOrEqual(t, time.Since(start), 100*time.Millisecond)
}

func TestCutEndsOldAndNewConnections(t *testing.T) {
	proxy := proxyToEcho(t)
	old := dial(t, proxy)
	_, err := echo(old, []byte("a"), time.Minute)
	require.NoError(t, err)
	proxy.Cut()
	for _, conn := range []net.Conn{old, dial(t, proxy)} {
		_, err = echo(conn, []byte("b"), time.Minute)
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	}
	proxy.Heal()
	_, err = echo(dial(t, proxy), []byte("c"), time.Minute)
	require.NoError(t, err)
}

func TestSilenceHoldsBytesUntilHealed(t *testing.T) {
	proxy := proxyToEcho(t)
	conn := dial(t, proxy)
	proxy.Silence()
	_, err := echo(conn, []byte("a"), 100*time.Millisecond)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	proxy.Heal()
	back, err := echo(conn, []byte("b"), time.Minute)
	require.NoError(t, err)
	require.Equal(t, "a", string(back))
}
