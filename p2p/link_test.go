package p2p

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func TestClosedAndSilentLinksAreReportedAndRedialled(t *testing.T) {
	t.Parallel()
	b := startNode(t, 1)
	viaProxy, proxy := b.proxied()
	proxy.SetDelay(5 * time.Millisecond)
	lost := new(syncBuffer)
	a := startNode(t, 0, dialing(viaProxy), logging(lost))
	awaitMesh(a, b)
	a.await("a ping", func() bool { return a.status(b.key).RoundTrip > 0 })
	require.GreaterOrEqual(t, a.status(b.key).RoundTrip, 10*time.Millisecond)
	require.Empty(t, lost.String())

	for cause, fail := range map[error]func(){errClosed: proxy.Cut, errSilent: proxy.Silence} {
		fail()
		a.await("the loss", func() bool { return !a.linkedTo(b.key) && !b.linkedTo(a.key) })
		require.Contains(t, lost.String(), cause.Error())
		require.ErrorIs(t, a.status(b.key).LastError, ErrUnreachable)
		require.False(t, a.Send(b.key, Votes, nil))
		proxy.Heal()
		awaitMesh(a, b)
		exchange(a, b, cause.Error())
	}
}

func TestIdleLinkWithABlockedHandlerStaysUp(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	release := b.blockLane(Votes)
	require.True(t, a.Send(b.key, Votes, nil))
	time.Sleep((gossipChecks + 2) * pingInterval)
	release()
	exchange(a, b, "still there")
	require.Equal(t, 1, a.linkEvents(b.key))
}

// The others never hear that D's connections died, so each restart has to replace them.
func TestRestartsBehindSilentLinks(t *testing.T) {
	t.Parallel()
	var log syncBuffer
	others := startMesh(t, 3, logging(&log))
	const d, restarts = 6, 20
	for _, other := range others {
		other.SetPeers([]endpoint.Peer{{Key: testKey(d).Public()}}, everyone())
	}
	for round := range restarts {
		var peers []endpoint.Peer
		var silence []func()
		for _, other := range others {
			viaProxy, proxy := other.proxied()
			peers, silence = append(peers, viaProxy), append(silence, proxy.Silence)
		}
		restarted := startNode(t, d, dialing(peers...))
		for _, other := range others {
			other.await("the new link", func() bool { return other.linkEvents(restarted.key) == 2*round+1 })
			awaitMesh(other, restarted)
			exchange(other, restarted, fmt.Sprint(round))
			require.Len(t, other.host.Network().ConnsToPeer(restarted.host.ID()), 1)
		}
		for _, silence := range silence {
			silence()
		}
		restarted.Close()
	}
	// On a slow machine a few of the dead links time out first.
	require.Greater(t, strings.Count(log.String(), errReplaced.Error()), restarts*len(others)/2)
}

// The lower id normally keeps the connection that it dialled. Not against a restarted peer.
func TestRestartedPeerReplacesAConnectionThatItDidNotDial(t *testing.T) {
	t.Parallel()
	low, high := 0, 1
	if peerID(testKey(low).Public()) > peerID(testKey(high).Public()) {
		low, high = high, low
	}
	var log syncBuffer
	first := startNode(t, high)
	viaProxy, proxy := first.proxied()
	a := startNode(t, low, dialing(viaProxy), logging(&log))
	awaitMesh(a, first)
	proxy.Silence()
	first.Close()
	second := startNode(t, high, dialing(a.peer()))
	awaitMesh(a, second)
	exchange(a, second, "back")
	require.Contains(t, log.String(), errReplaced.Error())
}

func TestDialsStayFrequentHoweverLongThePeerIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Hour)
		defer cancel()
		last, longest, attempts := time.Now(), time.Duration(0), 0
		new(remote).whileDown(ctx, longestDialPause, func(context.Context) {
			last, longest, attempts = time.Now(), max(longest, time.Since(last)), attempts+1
		})
		require.Less(t, max(longest, time.Since(last)), time.Second)
		require.Less(t, attempts, 2*6*3600)
	})
}

func TestPeerIsFoundAfterTheLibraryGaveUpOnIt(t *testing.T) {
	t.Parallel()
	b := startNode(t, 1)
	viaProxy, proxy := b.proxied()
	a := startNode(t, 0, dialing(viaProxy))
	awaitMesh(a, b)
	proxy.Cut()
	a.await("the loss", func() bool { return !a.linkedTo(b.key) })
	ageByHours(a, b.host.ID(), viaProxy)
	proxy.Heal()
	awaitMesh(a, b)
}

// ageByHours leaves libp2p as a long absence does: the longest backoff, and no addresses.
func ageByHours(n *node, id peer.ID, p endpoint.Peer) {
	for range 100 {
		n.host.Network().(*swarm.Swarm).Backoff().AddBackoff(id, multiaddrs(p.Addresses)[0])
	}
	n.host.Peerstore().ClearAddrs(id)
}

func TestNameThatMovesIsFollowed(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "127.0.0.3:0")
	if err != nil {
		t.Skip("this machine has only one IPv4 loopback address")
	}
	defer probe.Close()
	port := tcpAddress(probe.Addr()).Port
	name := strings.ToLower(t.Name()) + ".test"
	testNames.set(name, "127.0.0.2")
	before := startNode(t, 1, listening(endpoint.Address{Host: name, Port: port}))
	a := startNode(t, 0, dialing(endpoint.Peer{Key: before.key, Addresses: []endpoint.Address{{Host: name, Port: port}}}))
	awaitMesh(a, before)
	before.Close()
	a.await("the loss", func() bool { return !a.linkedTo(before.key) })

	require.NoError(t, probe.Close())
	after := startNode(t, 1, listening(endpoint.Address{Host: "127.0.0.3", Port: port}))
	testNames.set(name, "127.0.0.3")
	awaitMesh(a, after)
	require.Equal(t, after.Addresses()[0], a.status(after.key).Address)
}
