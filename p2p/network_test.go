package p2p

import (
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/multiformats/go-multiaddr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func TestMain(m *testing.M) {
	net.DefaultResolver.PreferGo, net.DefaultResolver.Dial = true, testNames.dial
	goleak.VerifyTestMain(m)
}

func TestCrossedDialsMakeOneLinkThatLosesNothing(t *testing.T) {
	t.Parallel()
	nodes := startMesh(t, 8)
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			exchange(a, b, b.key.String()+a.key.String())
			require.Equal(t, 1, a.linkEvents(b.key))
			require.Equal(t, 1, b.linkEvents(a.key))
			require.Len(t, a.host.Network().ConnsToPeer(b.host.ID()), 1)
		}
	}
}

func TestHostHasNoneOfTheLibraryDefaults(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	key, ok := publicKey(a.host.ID())
	require.True(t, ok)
	require.Equal(t, a.key, key)
	require.Len(t, a.host.Network().ListenAddresses(), 1)
	require.Equal(t, "127.0.0.1", a.Addresses()[0].Host)
	state := a.host.Network().ConnsToPeer(b.host.ID())[0].ConnState()
	require.Equal(t, "tcp", state.Transport)
	require.EqualValues(t, "/tls/1.0.0", state.Security)
	for _, id := range a.host.Mux().Protocols() {
		require.Regexp(t, `^/tagma/(lane|gossip)/|^/ipfs/id/`, string(id))
	}
	global, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range global {
		require.Regexp(t, `^(go|process)_`, family.GetName())
	}
}

func TestBadConfigurationsNameTheCause(t *testing.T) {
	t.Parallel()
	taken := startNode(t, 0).Addresses()[0]
	for cause, config := range map[string]Config{
		taken.String() + ": bind: address already in use": {Listen: append(slices.Clone(anyPort), taken)},
		"cannot announce 0.0.0.0:1":                       {Announce: []endpoint.Address{{Host: "0.0.0.0", Port: 1}}},
		"cannot announce example.test:0":                  {Announce: []endpoint.Address{{Host: "example.test"}}},
		"discovery is switched off":                       {MDNS: true, NoDiscovery: true},
		"message size limit is -1":                        {MaxMessageBytes: -1},
		"topic unknown(9)":                                {Topics: []Topic{9}},
	} {
		config.Key = testKey(1)
		_, err := Start(config, nil)
		require.ErrorContains(t, err, cause)
	}
}

func TestNodeStartedTwiceLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	twice := a.config
	twice.Listen, twice.Peers, twice.Metrics = a.Addresses(), []endpoint.Peer{b.peer()}, nil
	for range 10 {
		_, err := Start(twice, nil)
		require.ErrorIs(t, err, syscall.EADDRINUSE)
	}
	exchange(a, b, "undisturbed")
	require.Equal(t, 1, b.linkEvents(a.key))
}

func TestLastErrorTellsCausesApart(t *testing.T) {
	t.Parallel()
	otherChain := startNode(t, 1, func(c *Config) { c.Chain = crypto.Hash{1} })
	closed := startNode(t, 2, func(c *Config) { c.Allowed = nil })
	cut, proxy := startNode(t, 3).proxied()
	proxy.Cut()
	causes := []error{ErrOtherGenesis, ErrRefused, ErrUnreachable, ErrWrongKey, ErrNoAddress, ErrUnreachable}
	peers := []endpoint.Peer{
		otherChain.peer(), closed.peer(), cut,
		{Key: testKey(4).Public(), Addresses: closed.Addresses()},
		{Key: testKey(5).Public()},
		{Key: testKey(6).Public(), Addresses: []endpoint.Address{{Host: "nowhere.test", Port: 1}}},
	}
	var log syncBuffer
	a := startNode(t, 0, dialing(peers...), logging(&log))
	a.await("repeated attempts", func() bool { return count(closed.metrics.refusals) >= 3 })
	for i, p := range peers {
		a.awaitCause(p.Key, causes[i])
		require.Zero(t, a.linkEvents(p.Key))
	}
	otherChain.awaitCause(a.key, ErrOtherGenesis)
	require.Equal(t, cut.Addresses[0], a.status(cut.Key).Address)
	require.Empty(t, closed.host.Network().Conns())
	require.Empty(t, otherChain.host.Network().Conns())

	closed.SetPeers(nil, everyone())
	awaitMesh(a, closed)
	require.NoError(t, a.status(closed.key).LastError)
	a.Close()
	require.Equal(t, 3, strings.Count(log.String(), "level=WARN"), "one line for each misconfiguration:\n%s", &log)
}

func TestRemovedPeerIsDisconnectedAndRefused(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	a.SetPeers([]endpoint.Peer{a.peer()}, nil)
	require.Empty(t, a.Peers())
	b.awaitCause(a.key, ErrRefused)
	require.False(t, a.linkedTo(b.key))
	require.False(t, a.Send(b.key, Votes, nil))

	b.SetPeers(nil, everyone())
	a.SetPeers([]endpoint.Peer{{Key: b.key}, b.peer()}, nil)
	awaitMesh(a, b)
	exchange(a, b, "again")
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	require.NoError(t, probe.Close())
	a := startNode(t, 0, listening(endpoint.Address{Host: "::1"}))
	b := startNode(t, 1, listening(), dialing(a.peer()))
	awaitMesh(a, b)
	require.Equal(t, a.Addresses()[0], b.status(a.key).Address)
}

// The limits are asked directly, because loopback is exempt from them. Nothing is dialled.
func TestOneAddressMayHoldManyConnections(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"192.0.2.1", "2001:db8::1"} {
		limits, err := newConnectionLimits()
		require.NoError(t, err)
		open := func(host string) error {
			_, err := limits.OpenConnection(network.DirInbound, true, multiaddrOf(host))
			return err
		}
		for range connectionsPerAddress {
			require.NoError(t, open(host))
		}
		require.Error(t, open(host))
		require.NoError(t, open("192.0.2.2"))
		require.NoError(t, limits.Close())
	}
}

func multiaddrOf(host string) multiaddr.Multiaddr {
	return multiaddrs([]endpoint.Address{{Host: host, Port: 1}})[0]
}

func TestMetricsLastUntilClose(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	measured := func(c *Config) { c.Metrics = registry }
	b := startNode(t, 1)
	for range 2 {
		a := startNode(t, 0, measured, dialing(b.peer()))
		a.await("a round trip", func() bool { return a.status(b.key).RoundTrip > 0 && a.linkedTo(b.key) })
		families, err := registry.Gather()
		require.NoError(t, err)
		gauges := map[string]float64{}
		for _, family := range families {
			gauges[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
			require.True(t, strings.HasPrefix(family.GetName(), "tagma_p2p_"))
		}
		require.Positive(t, gauges["tagma_p2p_streams"])
		require.EqualValues(t, 1, gauges["tagma_p2p_peers_connected"])
		require.Positive(t, gauges["tagma_p2p_round_trip_seconds"])

		a.Close()
		a.Publish(Blocks, nil)
		a.Subscribe(Blocks, false)
		a.Subscribe(Blocks, true)
		a.SetPeers([]endpoint.Peer{{Key: testKey(2).Public()}}, nil)
		require.False(t, a.Send(b.key, Votes, nil))
	}
}
