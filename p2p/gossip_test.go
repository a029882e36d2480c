package p2p

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/stretchr/testify/require"
)

// startStar links each of count leaves to a hub, and to nobody else.
func startStar(t *testing.T, count int) (hub *node, leaves []*node) {
	hub = startNode(t, 0)
	for i := range count {
		leaf := startNode(t, i+1, dialing(hub.peer()), func(c *Config) { c.Allowed = nil })
		awaitMesh(hub, leaf)
		leaves = append(leaves, leaf)
	}
	return hub, leaves
}

func TestBurstsRepeatsAndLargeMessagesAllArrive(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	const burst = 1000
	for range burst {
		a.Publish(Transactions, []byte("the same bytes"))
	}
	b.awaitCount(burst)
	large := strings.Repeat("x", DefaultMaxMessageBytes)
	a.Publish(Blocks, []byte(large))
	b.awaitDelivery(a, Blocks, large)
	require.Len(t, b.deliveries(), burst+1)
	require.Empty(t, a.deliveries())

	a.Publish(Blocks, make([]byte, DefaultMaxMessageBytes+1))
	require.Equal(t, 1, count(a.metrics.topics[Blocks].dropped[tooLarge]))
}

func TestFullyLinkedNodesGetAboutOneCopy(t *testing.T) {
	t.Parallel()
	nodes := startMesh(t, 6)
	time.Sleep(offerLifetime)
	const rounds = 20
	for round := range rounds {
		nodes[0].Publish(Transactions, fmt.Append(nil, round))
		for _, n := range nodes[1:] {
			n.awaitCount(round + 1)
		}
	}
	copies := 0
	for _, n := range nodes[1:] {
		copies += count(n.metrics.topics[Transactions].received.messages)
	}
	// A mesh would give about five. A node that is starved of CPU may ask for a few more than one.
	require.Less(t, float64(copies)/float64(rounds*len(nodes[1:])), 1.5)
}

func TestEveryTopicIsRelayedWithItsAuthor(t *testing.T) {
	t.Parallel()
	_, leaves := startStar(t, 9)
	for topic := range topicCount {
		leaves[0].Publish(topic, []byte("far"))
	}
	for _, leaf := range leaves[1:] {
		for topic := range topicCount {
			relay(leaves[0], leaf, topic, "far")
		}
	}
}

// relay waits for a message that was published. On Fallback it publishes again
// meanwhile, because a new link takes a heartbeat to join the mesh.
func relay(from, to *node, topic Topic, data string) {
	to.await("a relayed message", func() bool {
		if to.has(delivery{from.key, topic, data}) {
			return true
		}
		if topic == Fallback {
			from.Publish(topic, []byte(data))
		}
		return false
	})
}

func TestFallbackIsRelayedUnasked(t *testing.T) {
	t.Parallel()
	nodes := startMesh(t, 4)
	a, b := nodes[0], nodes[1]
	time.Sleep(offerLifetime)
	sent := 0
	a.await("second copies", func() bool {
		a.Publish(Fallback, nil)
		sent++
		return count(b.metrics.topics[Fallback].received.messages) > sent+10
	})
}

func TestOffersAreTakenOnlyIfTheAuthorCannotDeliver(t *testing.T) {
	t.Parallel()
	hub, b := startPair(t)
	viaProxy, proxy := b.proxied()
	a := startNode(t, 2, dialing(viaProxy, hub.peer()))
	awaitMesh(a, b, hub)

	fromA, fromNobody := string(a.host.ID())+"12345678", string(peerID(testKey(9).Public()))+"12345678"
	b.await("A's link to be trusted", func() bool {
		a.Send(b.key, Votes, nil)
		offer := &pb.ControlIHave{MessageIDs: []string{fromA, fromNobody, ""}}
		require.NoError(t, b.gossip.inspect(hub.host.ID(), &pubsub.RPC{RPC: pb.RPC{Control: &pb.ControlMessage{Ihave: []*pb.ControlIHave{offer}}}}))
		return slices.Equal(offer.MessageIDs, []string{fromNobody, ""})
	})
	require.Equal(t, fromA, pubsub.DefaultMsgIdFn(&pb.Message{From: []byte(a.host.ID()), Seqno: []byte("12345678")}))

	proxy.Silence()
	b.await("A's link to go quiet", func() bool { return !b.gossip.expected(fromA) })
	a.Publish(Transactions, []byte("around"))
	b.awaitDelivery(a, Transactions, "around")
}

func TestOnlyAcceptedMessagesAreRelayed(t *testing.T) {
	t.Parallel()
	hub, leaves := startStar(t, 2)
	hub.locked(func() { hub.onGossip = func(_ context.Context, data []byte) Verdict { return Verdict(data[0]) } })
	for _, topic := range []Topic{Fallback, Evidence} {
		for i, verdict := range []Verdict{Accept, Ignore, Reject, 200, Accept} {
			data := []byte{byte(verdict), byte(i)}
			leaves[0].Publish(topic, data)
			hub.awaitDelivery(leaves[0], topic, string(data))
			if verdict == Accept {
				relay(leaves[0], leaves[1], topic, string(data))
			}
		}
	}
	for _, got := range leaves[1].deliveries() {
		require.Equal(t, Accept, Verdict(got.data[0]))
	}
}

func TestSubscriptionsChange(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, func(c *Config) { c.Topics = nil })
	for _, topic := range []Topic{Blocks, Fallback} {
		for round, on := range []bool{true, false, true} {
			b.Subscribe(topic, on)
			b.Subscribe(topic, on)
			a.await("the subscription", func() bool {
				return slices.Contains(a.gossip.topics[topic].handle.ListPeers(), b.host.ID()) == on
			})
			if on {
				a.Publish(topic, fmt.Append(nil, round))
				b.awaitDelivery(a, topic, fmt.Sprint(round))
			}
		}
	}
}

// Gossipsub reopens a stream that was reset, but no longer knows what the peer subscribes to.
func TestGossipRecoversFromAResetStream(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	exchange(a, b, "before")
	require.NoError(t, b.streams(a, protocolPrefix+"/gossip/lazy", network.DirInbound)[0].Reset())
	a.await("a new link", func() bool { return a.linkEvents(b.key) == 3 && b.linkEvents(a.key) == 3 })
	exchange(a, b, "after")
}

func TestPeerThatStopsTakingGossipIsDisconnected(t *testing.T) {
	t.Parallel()
	var log syncBuffer
	b := startNode(t, 1)
	a := startNode(t, 0, dialing(b.peer()), logging(&log))
	awaitMesh(a, b)
	// The router reports messages as queued, and never as written.
	rpc := gossipOf(a, Blocks, DefaultMaxMessageBytes, gossipBudget+1)
	tracer{a.gossip}.SendRPC(rpc, b.host.ID())
	a.await("a new link", func() bool { return a.linkEvents(b.key) == 3 })
	require.Contains(t, log.String(), errGossipStuck.Error())
}

func gossipOf(n *node, topic Topic, size, count int) *pubsub.RPC {
	name := n.gossip.topics[topic].handle.String()
	return &pubsub.RPC{RPC: pb.RPC{Publish: slices.Repeat([]*pb.Message{{Topic: &name, Data: make([]byte, size)}}, count)}}
}

func TestOnePeersRateDoesNotLimitAnother(t *testing.T) {
	t.Parallel()
	hub := startNode(t, 0)
	for _, peer := range []int{1, 2} {
		rpc := gossipOf(hub, Transactions, 0, 10_000)
		require.NoError(t, hub.gossip.inspect(peerID(testKey(peer).Public()), rpc))
		require.Len(t, rpc.Publish, hub.config.budget(gossipBudget)/messageCostBytes)
	}
}

func TestMessagesAwaitingAVerdictAreBoundedForEachPeer(t *testing.T) {
	t.Parallel()
	hub, leaves := startStar(t, 2)
	hub.locked(func() {
		hub.onGossip = func(ctx context.Context, _ []byte) Verdict {
			<-ctx.Done()
			return Ignore
		}
	})
	const room = 3
	require.True(t, hub.remote(leaves[0].host.ID()).allowance.judging.TryAcquire(int64(hub.config.budget(gossipBudget)-room*messageCostBytes)))
	for range room + 2 {
		leaves[0].Publish(Transactions, nil)
	}
	hub.await("the drops", func() bool { return count(hub.metrics.topics[Transactions].dropped[overLimit]) == 2 })
	leaves[1].Publish(Transactions, []byte("other"))
	hub.awaitDelivery(leaves[1], Transactions, "other")
	hub.awaitCount(room + 1)
}
