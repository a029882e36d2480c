package p2p

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/peer"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Network is one node's links to its peers. Its methods are safe for concurrent use.
type Network struct {
	config  Config
	handler Handler
	metrics *metrics
	// incarnation tells this run of the node from earlier ones with its key.
	incarnation uint64

	host   *basichost.BasicHost
	gossip *gossip
	dht    *dht.IpfsDHT // nil without discovery
	bound  []endpoint.Address

	// listening closes once every port is bound. Nothing is dialled before, so a node
	// that is started twice by mistake fails without taking over the first one's links.
	listening chan struct{}

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	// services are closed in reverse order.
	services []io.Closer
	closing  sync.Once
	// changing makes calls of SetPeers take turns.
	changing sync.Mutex

	// mu is never held while another lock is taken.
	mu sync.RWMutex
	// A removed peer keeps its entries, so that its events stay in order if it returns.
	byKey map[crypto.PublicKey]*remote
	byID  map[peer.ID]*remote
}

// Start listens, and begins to connect to the peers. It does not wait for them.
func Start(config Config, handler Handler) (*Network, error) {
	n := &Network{
		config:      config,
		handler:     handler,
		incarnation: rand.Uint64(),
		listening:   make(chan struct{}),
		byKey:       map[crypto.PublicKey]*remote{},
		byID:        map[peer.ID]*remote{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if err := n.start(); err != nil {
		n.Close()
		return nil, fmt.Errorf("starting the peer network: %w", err)
	}
	return n, nil
}

func (n *Network) start() error {
	// Every protocol is in place before the first connection: a peer learns of them only once.
	for _, step := range []func() error{n.config.complete, n.startMetrics, n.buildHost, n.startGossip, n.startDHT} {
		if err := step(); err != nil {
			return err
		}
	}
	n.serveLanes()
	n.host.Start()
	n.SetPeers(n.config.Peers, n.config.Allowed)
	n.spawn(n.watchLinks)
	if err := n.listen(); err != nil {
		return err
	}
	close(n.listening)
	return n.startMDNS()
}

// Close ends every link, drops what is queued and frees the ports. It waits for
// calls of the Handler to return, so unblock those first.
func (n *Network) Close() {
	n.closing.Do(func() {
		n.mu.Lock()
		n.cancel()
		n.mu.Unlock()
		n.workers.Wait()
		for _, service := range slices.Backward(n.services) {
			if err := service.Close(); err != nil {
				n.config.Logger.Warn("closing the peer network", "error", err)
			}
		}
	})
}

// enter makes Close wait for n.workers.Done, or reports that it is too late for that.
func (n *Network) enter() bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.ctx.Err() != nil {
		return false
	}
	n.workers.Add(1)
	return true
}

// spawn runs work on a goroutine that Close waits for, unless Close has begun.
func (n *Network) spawn(work func()) bool {
	if !n.enter() {
		return false
	}
	go func() {
		defer n.workers.Done()
		work()
	}()
	return true
}

// Send queues a frame and never blocks. It reports false if the peer is not
// linked, the lane's queue is full or data is over the size limit. Data is not
// copied: it may go to many peers, and must not change afterwards.
func (n *Network) Send(to crypto.PublicKey, lane Lane, data []byte) bool {
	if lane >= laneCount {
		return false
	}
	n.mu.RLock()
	r := n.byKey[to]
	n.mu.RUnlock()
	var reason dropReason
	switch l := r.linked(); {
	case len(data) > n.config.MaxMessageBytes:
		reason = tooLarge
	case l == nil:
		reason = notLinked
	case !l.outgoing[lane].push(data):
		reason = queueFull
	default:
		return true
	}
	n.metrics.lanes[lane].drop(reason, 1)
	return false
}

// Publish queues a message for every subscriber of topic but this node, which
// need not be one. It never blocks. Equal bytes published twice arrive twice.
// Data is not copied, and must not change afterwards.
func (n *Network) Publish(topic Topic, data []byte) {
	switch {
	case topic >= topicCount:
	case len(data) > n.config.MaxMessageBytes:
		n.metrics.topics[topic].drop(tooLarge, 1)
	case !n.gossip.topics[topic].outgoing.push(data):
		n.metrics.topics[topic].drop(queueFull, 1)
	}
}

// Subscribe starts or stops receiving and relaying a topic.
func (n *Network) Subscribe(topic Topic, on bool) {
	if topic >= topicCount {
		return
	}
	if err := n.gossip.topics[topic].subscribe(on); err != nil && n.ctx.Err() == nil {
		n.config.Logger.Error("subscribing to gossip", "topic", topic, "error", err)
	}
}

// SetPeers replaces Config.Peers and Config.Allowed, and ends the link of any node that is in neither.
func (n *Network) SetPeers(peers []endpoint.Peer, allowed []crypto.PublicKey) {
	roles := map[crypto.PublicKey]role{}
	addresses := map[crypto.PublicKey][]endpoint.Address{}
	for _, key := range allowed {
		roles[key] = guest
	}
	for _, p := range peers {
		roles[p.Key] = kept
		addresses[p.Key] = append(addresses[p.Key], p.Addresses...)
	}
	delete(roles, n.config.Key.Public())

	n.changing.Lock()
	defer n.changing.Unlock()
	n.mu.Lock()
	for key := range roles {
		if n.byKey[key] == nil {
			r := newRemote(n, key)
			n.byKey[key], n.byID[r.id] = r, r
		}
	}
	n.mu.Unlock()
	for _, r := range n.remotes() {
		r.assign(roles[r.key], addresses[r.key])
	}
}

// Peers describes every kept or allowed peer, in order of key.
func (n *Network) Peers() []PeerStatus {
	var peers []PeerStatus
	for _, r := range n.remotes() {
		if r.currentRole() != stranger {
			peers = append(peers, r.status())
		}
	}
	slices.SortFunc(peers, func(a, b PeerStatus) int { return bytes.Compare(a.Key[:], b.Key[:]) })
	return peers
}

// Addresses lists where the node listens, with the ports that the system picked.
func (n *Network) Addresses() []endpoint.Address { return slices.Clone(n.bound) }

func (n *Network) remotes() []*remote {
	n.mu.RLock()
	defer n.mu.RUnlock()
	remotes := make([]*remote, 0, len(n.byKey))
	for _, r := range n.byKey {
		remotes = append(remotes, r)
	}
	return remotes
}

// remote returns nil for a node that has never been a peer.
func (n *Network) remote(id peer.ID) *remote {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.byID[id]
}
