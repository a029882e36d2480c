package p2p

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// gossipBudget is the size of each gossip queue, in largest messages.
	gossipBudget = 4
	// messageCostBytes is charged for each message on top of its size, so that small ones are bounded too.
	messageCostBytes = 8 << 10
	// gossipBytesPerSecond is the most gossip that is taken from one peer, in the long run.
	gossipBytesPerSecond = 64 << 20

	// A message's id is its author's, followed by its number.
	sequenceBytes = 8
	// offerLifetime covers the heartbeats at which a message is named, and their way here.
	offerLifetime = 4 * gossipHeartbeat
	// livelyWithin is under a heartbeat, so that if a link dies as a message is sent, the second offer is taken.
	livelyWithin = gossipHeartbeat * 4 / 5
)

// gossip runs two gossipsub routers, because the mesh size is set per router.
// In both, an author sends its message to every subscriber that it has a link to.
//
// The lazy router has no mesh. A node that accepts a message only names it to
// its peers at the next heartbeat, and one that cannot expect it from the
// author asks. So where all links work, each node gets one copy.
//
// The eager router, for Fallback, also relays at once over a small mesh. A new
// link joins the mesh at the next heartbeat, and may miss what is relayed until then.
type gossip struct {
	net     *Network
	routers []*pubsub.PubSub
	topics  [topicCount]*topic
	byName  map[string]Topic
	// presence is a topic that every node joins on both routers and nobody
	// publishes on. A linked peer that is not on it has been lost by gossipsub.
	presence string
}

// topic is the node's end of one Topic.
type topic struct {
	handle   *pubsub.Topic
	outgoing *queue

	mu    sync.Mutex
	leave pubsub.RelayCancelFunc // nil unless subscribed
}

// allowance is how much gossip one peer may hand over: per second, and awaiting a verdict.
type allowance struct {
	pace    *rate.Limiter
	judging *semaphore.Weighted
}

func newAllowance(config *Config) allowance {
	budget := config.budget(gossipBudget)
	return allowance{rate.NewLimiter(gossipBytesPerSecond, budget), semaphore.NewWeighted(int64(budget))}
}

func (n *Network) startGossip() error {
	// An author signs the topic's name, so a message cannot be replayed on another chain.
	prefix := n.config.Chain.String() + "/"
	g := &gossip{net: n, byName: map[string]Topic{}, presence: prefix + "presence"}
	n.gossip = g
	for t := range topicCount {
		g.byName[prefix+t.String()] = t
	}
	lazy, err := g.startRouter("lazy", lazyParams())
	if err != nil {
		return fmt.Errorf("starting gossip: %w", err)
	}
	eager, err := g.startRouter("eager", eagerParams())
	if err != nil {
		return fmt.Errorf("starting gossip: %w", err)
	}
	for name, t := range g.byName {
		router := lazy
		if t == Fallback {
			router = eager
		}
		if err := g.join(router, name, t); err != nil {
			return fmt.Errorf("joining the %s topic: %w", t, err)
		}
	}
	return nil
}

func (g *gossip) join(router *pubsub.PubSub, name string, t Topic) error {
	n := g.net
	handle, err := router.Join(name)
	if err != nil {
		return err
	}
	own := &topic{handle: handle, outgoing: newQueue(n.config.budget(gossipBudget))}
	g.topics[t] = own
	validate := func(_ context.Context, from peer.ID, message *pubsub.Message) pubsub.ValidationResult {
		return g.judge(t, from, message)
	}
	if err := router.RegisterTopicValidator(name, validate, pubsub.WithValidatorConcurrency(concurrentVerdicts)); err != nil {
		return err
	}
	n.spawn(func() {
		own.outgoing.drain(n.ctx, func(batch [][]byte, _ int) {
			for _, data := range batch {
				if err := handle.Publish(n.ctx, data); err != nil {
					n.metrics.topics[t].drop(streamBroken, 1)
				}
			}
		})
	})
	return own.subscribe(slices.Contains(n.config.Topics, t))
}

// subscribe makes the node a relay. The validator is what delivers, so there
// is no subscription, with a buffer of its own to overflow.
func (t *topic) subscribe(on bool) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case on && t.leave == nil:
		t.leave, err = t.handle.Relay()
	case !on && t.leave != nil:
		t.leave()
		t.leave = nil
	}
	return err
}

// inspect sees what a peer sends before the router does, or checks a signature.
// It strips messages that are past the peer's limits, and offers of messages
// that are on their way already.
func (g *gossip) inspect(from peer.ID, rpc *pubsub.RPC) error {
	r := g.net.remote(from)
	now := time.Now()
	admitted := rpc.Publish[:0]
	for _, message := range rpc.Publish {
		t, known := g.byName[message.GetTopic()]
		if !known {
			continue
		}
		traffic := &g.net.metrics.topics[t]
		traffic.received.add(1, len(message.Data))
		switch {
		case len(message.Data) > g.net.config.MaxMessageBytes:
			traffic.drop(tooLarge, 1)
		case !r.allowance.pace.AllowN(now, len(message.Data)+messageCostBytes):
			traffic.drop(overLimit, 1)
		default:
			admitted = append(admitted, message)
		}
	}
	rpc.Publish = admitted
	for _, offer := range rpc.GetControl().GetIhave() {
		offer.MessageIDs = slices.DeleteFunc(offer.MessageIDs, g.expected)
	}
	return nil
}

// expected reports whether a message comes straight from its author, over a
// link that is older than any offer and has just shown life. Asking for it
// would fetch one more copy from each peer exactly when the node is behind.
func (g *gossip) expected(messageID string) bool {
	author := peer.ID(messageID[:max(0, len(messageID)-sequenceBytes)])
	l := g.net.remote(author).linked()
	return l != nil && time.Since(l.since) > offerLifetime && l.wire.quiet() < livelyWithin
}

// judge hands a message, whose signature gossipsub has checked, to the Handler.
func (g *gossip) judge(t Topic, from peer.ID, message *pubsub.Message) pubsub.ValidationResult {
	n := g.net
	if from == n.host.ID() {
		return pubsub.ValidationAccept
	}
	author, ok := publicKey(message.GetFrom())
	if !ok {
		return pubsub.ValidationReject
	}
	judging, cost := n.remote(from).allowance.judging, int64(len(message.Data)+messageCostBytes)
	if !judging.TryAcquire(cost) {
		n.metrics.topics[t].drop(overLimit, 1)
		return pubsub.ValidationIgnore
	}
	defer judging.Release(cost)
	if !n.enter() {
		return pubsub.ValidationIgnore
	}
	defer n.workers.Done()
	verdict := min(n.handler.Gossip(n.ctx, author, t, message.Data), Reject)
	n.metrics.verdicts[t][verdict].Inc()
	return [verdictCount]pubsub.ValidationResult{
		Accept: pubsub.ValidationAccept, Ignore: pubsub.ValidationIgnore, Reject: pubsub.ValidationReject,
	}[verdict]
}

// reached lists the peers that both routers can publish to.
func (g *gossip) reached() []peer.ID {
	peers := g.routers[0].ListPeers(g.presence)
	for _, router := range g.routers[1:] {
		others := router.ListPeers(g.presence)
		peers = slices.DeleteFunc(peers, func(id peer.ID) bool { return !slices.Contains(others, id) })
	}
	return peers
}

func (g *gossip) reaches(id peer.ID) bool { return slices.Contains(g.reached(), id) }

// forgot reports that neither router holds a queue for the peer.
func (g *gossip) forgot(id peer.ID) bool {
	return !slices.ContainsFunc(g.routers, func(router *pubsub.PubSub) bool {
		return slices.Contains(router.ListPeers(""), id)
	})
}
