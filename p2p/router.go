package p2p

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

const (
	gossipHeartbeat = 250 * time.Millisecond
	// envelopeBytes is room for a message's author, topic, number and signature.
	envelopeBytes = 1 << 10
	// routerQueueMessages replaces gossipsub's 32, past which it drops in silence.
	routerQueueMessages = 4096
	// concurrentVerdicts is far above one peer's allowance, so that one peer cannot use it up.
	concurrentVerdicts = 1 << 16
	seenLifetime       = 30 * time.Second
)

func lazyParams() pubsub.GossipSubParams {
	params := pubsub.DefaultGossipSubParams()
	params.D, params.Dlo, params.Dhi, params.Dout, params.Dscore = 0, 0, 0, 0, 0
	params.HeartbeatInterval = gossipHeartbeat
	// A message is named to every peer at two heartbeats, and can be asked for during eight.
	params.GossipFactor, params.HistoryGossip, params.HistoryLength = 1, 2, 8
	params.MaxIHaveLength = 2048
	return params
}

func eagerParams() pubsub.GossipSubParams {
	params := lazyParams()
	params.D, params.Dlo, params.Dhi = 3, 2, 16
	params.PruneBackoff, params.UnsubscribeBackoff, params.GraftFloodThreshold = time.Second, time.Second, time.Second
	return params
}

// startRouter starts a router with a stream of its own to each peer. Messages
// keep gossipsub's default id, author and number, so equal bytes are not taken for a repeat.
func (g *gossip) startRouter(name string, params pubsub.GossipSubParams) (*pubsub.PubSub, error) {
	n := g.net
	features := func(feature pubsub.GossipSubFeature, _ protocol.ID) bool {
		return pubsub.GossipSubDefaultFeatures(feature, pubsub.GossipSubID_v12)
	}
	router, err := pubsub.NewGossipSub(withoutDialing(n.ctx), n.host,
		pubsub.WithGossipSubProtocols([]protocol.ID{protocolPrefix + protocol.ID("/gossip/"+name)}, features),
		pubsub.WithGossipSubParams(params),
		pubsub.WithFloodPublish(true),
		pubsub.WithMessageSignaturePolicy(pubsub.StrictSign),
		pubsub.WithMaxMessageSize(n.config.budget(1)+envelopeBytes),
		pubsub.WithPeerOutboundQueueSize(routerQueueMessages),
		pubsub.WithValidateQueueSize(routerQueueMessages),
		pubsub.WithValidateThrottle(concurrentVerdicts),
		pubsub.WithSeenMessagesTTL(seenLifetime),
		pubsub.WithSubscriptionFilter(pubsub.NewAllowlistSubscriptionFilter(append(slices.Collect(maps.Keys(g.byName)), g.presence)...)),
		pubsub.WithAppSpecificRpcInspector(g.inspect),
		pubsub.WithRawTracer(tracer{g}),
		pubsub.WithLogger(slog.New(slog.DiscardHandler)),
		pubsub.WithRPCLogger(slog.New(slog.DiscardHandler)),
	)
	if err != nil {
		return nil, err
	}
	g.routers = append(g.routers, router)
	presence, err := router.Join(g.presence)
	if err != nil {
		return nil, err
	}
	_, err = presence.Relay()
	return router, err
}

// tracer counts what a router sends, holds and drops.
type tracer struct{ *gossip }

func (t tracer) SendRPC(rpc *pubsub.RPC, to peer.ID) { t.addBacklog(rpc, to, +1) }

func (t tracer) SendRPCCompleted(rpc *pubsub.RPC, to peer.ID, _ time.Duration) {
	t.addBacklog(rpc, to, -1)
	for _, message := range rpc.Publish {
		t.traffic(message.GetTopic()).sent.add(1, len(message.Data))
	}
}

func (t tracer) DropRPC(rpc *pubsub.RPC, _ peer.ID) {
	for _, message := range rpc.Publish {
		t.traffic(message.GetTopic()).drop(queueFull, 1)
	}
}

func (t tracer) RejectMessage(message *pubsub.Message, reason string) {
	switch reason {
	case pubsub.RejectValidationQueueFull, pubsub.RejectValidationThrottled:
		t.traffic(message.GetTopic()).drop(queueFull, 1)
	case pubsub.RejectInvalidSignature, pubsub.RejectMissingSignature:
		t.traffic(message.GetTopic()).drop(rejected, 1)
	}
}

func (t tracer) addBacklog(rpc *pubsub.RPC, to peer.ID, sign int64) {
	for _, message := range rpc.Publish {
		if l := t.net.remote(to).alive(); l != nil {
			l.gossipBacklog.Add(sign * int64(len(message.Data)))
		}
	}
}

// traffic needs no check of the name, because inspect lets no other topic in.
func (t tracer) traffic(name string) *traffic { return &t.net.metrics.topics[t.byName[name]] }

func (tracer) OnNewOutboundStream(peer.ID, protocol.ID) {}
func (tracer) OnClosedOutboundStream(peer.ID)           {}
func (tracer) Join(string)                              {}
func (tracer) Leave(string)                             {}
func (tracer) Graft(peer.ID, string)                    {}
func (tracer) Prune(peer.ID, string)                    {}
func (tracer) ValidateMessage(*pubsub.Message)          {}
func (tracer) DeliverMessage(*pubsub.Message)           {}
func (tracer) DuplicateMessage(*pubsub.Message)         {}
func (tracer) ThrottlePeer(peer.ID)                     {}
func (tracer) RecvRPC(*pubsub.RPC)                      {}
func (tracer) UndeliverableMessage(*pubsub.Message)     {}
