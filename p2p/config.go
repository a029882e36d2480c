package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const (
	// DefaultMaxMessageBytes is the value of Config.MaxMessageBytes when that is zero.
	DefaultMaxMessageBytes = 16 << 20
	ceilingMessageBytes    = 256 << 20
)

// Lane is one of the direct streams to a peer. Each has its own order, queue and flow control.
type Lane uint8

// The lanes.
const (
	Votes Lane = iota
	Bodies
	Bulk
	laneCount
)

func (l Lane) String() string { return nameOf(l, "votes", "bodies", "bulk") }

// Topic is a kind of message that goes to every node that subscribes to it.
type Topic uint8

// The topics. Fallback is relayed at once, at the price of a few copies for
// each node. The others reach a node once, and late if it has no link to the author.
const (
	Transactions Topic = iota
	Fallback
	Blocks
	Evidence
	topicCount
)

func (t Topic) String() string { return nameOf(t, "transactions", "fallback", "blocks", "evidence") }

// Verdict is a Handler's judgement of a gossiped message.
type Verdict uint8

// The verdicts. Only an accepted message is relayed. Ignore is for one that is
// of no use here, and Reject for one that no honest node would send.
const (
	Accept Verdict = iota
	Ignore
	Reject
	verdictCount
)

func (v Verdict) String() string { return nameOf(v, "accept", "ignore", "reject") }

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}

// Handler takes what the network delivers. Its methods are called from many
// goroutines, perhaps before Start has returned, and never after Close has.
// They may call any method of the Network but Close.
type Handler interface {
	// Receive takes one frame, and owns data. Calls for one peer and lane come
	// one at a time and in order, after Linked(peer, true). Blocking slows only
	// that lane of that peer. An error drops the stream and what was in flight
	// on it; the sender opens another.
	Receive(from crypto.PublicKey, lane Lane, data []byte) error
	// Gossip takes and judges another node's message before it is relayed. The
	// author signed it, but need not be a peer of this node. Data is shared and
	// read-only. Calls are concurrent and unordered, a peer can replay an old
	// message, and ctx ends on Close.
	Gossip(ctx context.Context, author crypto.PublicKey, topic Topic, data []byte) Verdict
	// Linked reports that Send and Publish now reach peer, or no longer do.
	// For one peer the calls alternate, starting with true, and the next link
	// waits for them to return. Close reports nothing.
	Linked(peer crypto.PublicKey, up bool)
}

// Config is what Start needs.
type Config struct {
	// Key is the node's identity.
	Key crypto.PrivateKey
	// Chain is the genesis hash. A node with another one is refused.
	Chain crypto.Hash
	// Listen is where to accept connections. With none, the node only dials.
	Listen []endpoint.Address
	// Announce, if set, is what peers are told in place of the Listen addresses.
	Announce []endpoint.Address
	// Peers are kept connected, and looked up if they cannot be reached at
	// their addresses. The node's own key is skipped, and repeats are merged.
	Peers []endpoint.Peer
	// Allowed may connect, but are never dialled.
	Allowed []crypto.PublicKey
	// Topics are subscribed to from the start.
	Topics []Topic
	// NoDiscovery dials the addresses in Peers and no others, and runs no DHT.
	NoDiscovery bool
	// MDNS announces the node, and looks for Peers, on every multicast interface.
	MDNS bool
	// MaxMessageBytes bounds a frame or a gossiped message. All nodes need the same value.
	MaxMessageBytes int
	// Logger may be nil, for no logs.
	Logger *slog.Logger
	// Metrics may be nil. It holds the tagma_p2p_ metrics until Close.
	Metrics prometheus.Registerer
}

// complete checks the configuration and fills in its defaults.
func (c *Config) complete() error {
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, DefaultMaxMessageBytes)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Metrics == nil {
		c.Metrics = prometheus.NewRegistry()
	}
	if c.MaxMessageBytes < 0 || c.MaxMessageBytes > ceilingMessageBytes {
		return fmt.Errorf("the message size limit is %d bytes, and must be from 1 to %d", c.MaxMessageBytes, ceilingMessageBytes)
	}
	if c.MDNS && c.NoDiscovery {
		return errors.New("mDNS is switched on, but discovery is switched off")
	}
	for _, address := range c.Announce {
		if ip, _ := netip.ParseAddr(address.Host); address.Port == 0 || ip.IsUnspecified() {
			return fmt.Errorf("cannot announce %s: no peer could dial it", address)
		}
	}
	for _, topic := range c.Topics {
		if topic >= topicCount {
			return fmt.Errorf("cannot subscribe to topic %s", topic)
		}
	}
	return nil
}

// budget is the bytes of a queue that must hold that many of the largest messages.
func (c *Config) budget(messages int) int {
	return messages * max(c.MaxMessageBytes, DefaultMaxMessageBytes)
}
