package p2p

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/netfault"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

var (
	testChain = crypto.Sum([]byte("chain"))
	anyPort   = []endpoint.Address{{Host: "127.0.0.1"}}
)

func testKey(i int) crypto.PrivateKey { return crypto.NewPrivateKey(crypto.Seed{byte(i), 1}) }

// delivery is what a node got, from whom, and on which lane or topic.
type delivery struct {
	from    crypto.PublicKey
	channel fmt.Stringer
	data    string
}

// node is a Network with a Handler that records everything.
type node struct {
	*Network
	t   testing.TB
	key crypto.PublicKey

	mu        sync.Mutex
	got       []delivery
	events    map[crypto.PublicKey][]bool
	onReceive func(Lane, []byte) error
	onGossip  func(context.Context, []byte) Verdict
}

// startNode starts node i on loopback, without discovery and open to nodes 0 to 31.
func startNode(t testing.TB, i int, changes ...func(*Config)) *node {
	t.Helper()
	config := Config{
		Key: testKey(i), Chain: testChain, Listen: anyPort, Allowed: everyone(), NoDiscovery: true,
		Topics: []Topic{Transactions, Fallback, Blocks, Evidence},
	}
	for _, change := range changes {
		change(&config)
	}
	n := &node{t: t, key: config.Key.Public(), events: map[crypto.PublicKey][]bool{}}
	var err error
	n.Network, err = Start(config, n)
	require.NoError(t, err)
	t.Cleanup(n.Close)
	return n
}

var everyone = sync.OnceValue(func() (keys []crypto.PublicKey) {
	for i := range 32 {
		keys = append(keys, testKey(i).Public())
	}
	return keys
})

func dialing(peers ...endpoint.Peer) func(*Config) { return func(c *Config) { c.Peers = peers } }

func listening(addresses ...endpoint.Address) func(*Config) {
	return func(c *Config) { c.Listen = addresses }
}

func discovering(c *Config) { c.NoDiscovery = false }

// startMesh links every pair of count nodes, all dialling at once.
func startMesh(t testing.TB, count int, changes ...func(*Config)) []*node {
	var nodes []*node
	var peers []endpoint.Peer
	for i := range count {
		nodes = append(nodes, startNode(t, i, changes...))
		peers = append(peers, nodes[i].peer())
	}
	for _, n := range nodes {
		n.SetPeers(peers, everyone())
	}
	awaitMesh(nodes...)
	return nodes
}

func startPair(t testing.TB, changes ...func(*Config)) (a, b *node) {
	nodes := startMesh(t, 2, changes...)
	return nodes[0], nodes[1]
}

func awaitMesh(nodes ...*node) {
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			a.await("a link", func() bool { return a.linkedTo(b.key) && b.linkedTo(a.key) })
		}
	}
}

func (n *node) peer() endpoint.Peer { return endpoint.Peer{Key: n.key, Addresses: n.Addresses()} }

// proxied returns n as it is reached through a new proxy.
func (n *node) proxied() (endpoint.Peer, *netfault.Proxy) {
	proxy, err := netfault.Listen(n.Addresses()[0].String())
	require.NoError(n.t, err)
	n.t.Cleanup(func() { proxy.Close() })
	address, err := endpoint.ParseAddress(proxy.Addr())
	require.NoError(n.t, err)
	return endpoint.Peer{Key: n.key, Addresses: []endpoint.Address{address}}, proxy
}

func (n *node) Receive(from crypto.PublicKey, lane Lane, data []byte) error {
	n.mu.Lock()
	n.got = append(n.got, delivery{from, lane, string(data)})
	hook := n.onReceive
	n.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(lane, data)
}

func (n *node) Gossip(ctx context.Context, author crypto.PublicKey, topic Topic, data []byte) Verdict {
	n.mu.Lock()
	n.got = append(n.got, delivery{author, topic, string(data)})
	hook := n.onGossip
	n.mu.Unlock()
	if hook == nil {
		return Accept
	}
	return hook(ctx, data)
}

func (n *node) Linked(peer crypto.PublicKey, up bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if wasUp := len(n.events[peer])%2 == 1; up == wasUp {
		n.t.Errorf("Linked(%v) came out of order", up)
	}
	n.events[peer] = append(n.events[peer], up)
}

func (n *node) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *node) linkEvents(peer crypto.PublicKey) (count int) {
	n.locked(func() { count = len(n.events[peer]) })
	return count
}

func (n *node) linkedTo(peer crypto.PublicKey) bool { return n.linkEvents(peer)%2 == 1 }

func (n *node) deliveries() (got []delivery) {
	n.locked(func() { got = slices.Clone(n.got) })
	return got
}

func (n *node) has(want delivery) bool { return slices.Contains(n.deliveries(), want) }

func (n *node) status(peer crypto.PublicKey) PeerStatus {
	peers := n.Peers()
	return peers[slices.IndexFunc(peers, func(s PeerStatus) bool { return s.Key == peer })]
}

func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	require.True(n.t, poll(ctx, holds), "waiting for %s", what)
}

func (n *node) awaitDelivery(from *node, channel fmt.Stringer, data string) {
	n.t.Helper()
	n.await(fmt.Sprintf("%.20q on %s", data, channel), func() bool { return n.has(delivery{from.key, channel, data}) })
}

func (n *node) awaitCause(peer crypto.PublicKey, cause error) {
	n.t.Helper()
	n.await(cause.Error(), func() bool { return errors.Is(n.status(peer).LastError, cause) })
}

func (n *node) awaitCount(count int) {
	n.t.Helper()
	n.await(fmt.Sprint(count, " deliveries"), func() bool { return len(n.deliveries()) >= count })
}

// exchange requires that one Send or Publish on each channel gets across, both ways.
func exchange(a, b *node, text string) {
	a.t.Helper()
	for _, pair := range [][2]*node{{a, b}, {b, a}} {
		from, to := pair[0], pair[1]
		for lane := range laneCount {
			require.True(a.t, from.Send(to.key, lane, []byte(text)))
			to.awaitDelivery(from, lane, text)
		}
		for topic := range topicCount {
			from.Publish(topic, []byte(text))
			to.awaitDelivery(from, topic, text)
		}
	}
}

func count(counter prometheus.Counter) int {
	var metric dto.Metric
	_ = counter.Write(&metric)
	return int(metric.GetCounter().GetValue())
}

// blockLane makes Receive block on lane until release is called or the test ends.
func (n *node) blockLane(lane Lane) (release func()) {
	ctx, release := context.WithCancel(n.t.Context())
	n.locked(func() {
		n.onReceive = func(on Lane, _ []byte) error {
			if on == lane {
				<-ctx.Done()
			}
			return nil
		}
	})
	return release
}

// syncBuffer is a log that can be read while it is written.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func logging(to *syncBuffer) func(*Config) {
	return func(c *Config) { c.Logger = slog.New(slog.NewTextHandler(to, nil)) }
}

// streams lists n's open streams of one protocol to or from other.
func (n *node) streams(other *node, id protocol.ID, direction network.Direction) (streams []network.Stream) {
	for _, conn := range n.host.Network().ConnsToPeer(other.host.ID()) {
		for _, stream := range conn.GetStreams() {
			if stream.Protocol() == id && stream.Stat().Direction == direction {
				streams = append(streams, stream)
			}
		}
	}
	return streams
}
