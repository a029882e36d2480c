package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p"
)

// route gives the lane and the topic that suit a payload.
func route(payload replica.Payload) (p2p.Lane, p2p.Topic) {
	switch payload := payload.(type) {
	case *replica.Consensus:
		if payload.Body != nil {
			return p2p.Bodies, p2p.Fallback
		}
		return p2p.Votes, p2p.Fallback
	case *replica.Beacon, *replica.WantBody:
		return p2p.Votes, p2p.Fallback
	case *replica.Body:
		return p2p.Bodies, p2p.Fallback
	case *replica.Transactions:
		return p2p.Bulk, p2p.Transactions
	case *replica.Accusation:
		return p2p.Bulk, p2p.Evidence
	}
	return p2p.Bulk, p2p.Blocks
}

func (n *Node) transmit(out *replica.Output) {
	for _, send := range out.Sends {
		lane, _ := route(send.Message.Payload)
		data := send.Message.Append(make([]byte, 0, 256))
		for _, to := range send.To {
			n.network.Send(to, lane, data)
		}
	}
	for _, message := range out.Gossip {
		_, topic := route(message.Payload)
		n.network.Publish(topic, message.Append(nil))
	}
}

func (n *Node) joinNetwork() (err error) {
	config, handler := n.home.Config.P2P, &handler{Node: n, ready: make(chan struct{})}
	defer close(handler.ready)
	n.network, err = p2p.Start(p2p.Config{Key: n.home.NodeKey, Chain: n.store.GenesisHash(), Listen: config.Listen, Announce: config.Announce,
		Peers: n.peers(), Allowed: config.Allowed, Topics: []p2p.Topic{p2p.Transactions, p2p.Fallback, p2p.Evidence},
		NoDiscovery: config.NoDiscovery, MDNS: config.MDNS, Logger: n.log, Metrics: n.metrics.registry}, handler)
	if err == nil {
		n.closers = append(n.closers, func() error { n.network.Close(); return nil })
	}
	return err
}

// handler decodes what the network delivers, on the network's goroutines.
type handler struct {
	*Node
	ready chan struct{} // closed once Node.network is set
}

func (h *handler) Linked(peer crypto.PublicKey, up bool) {
	h.post(func(now consensus.Now) { h.replica.Linked(now, peer, up) })
}

func (h *handler) Receive(from crypto.PublicKey, lane p2p.Lane, data []byte) error {
	message, err := codec.Decode[replica.Message](data)
	if err != nil {
		return err
	}
	if proper, _ := route(message.Payload); lane != proper {
		return fmt.Errorf("a %T came on the %s lane", message.Payload, lane)
	}
	budget, cost := h.budgets.lane(peerLane{from, lane}), costOf(message, len(data))
	// Serving runs on the asker's own stream, so a greedy peer slows only itself.
	if reply := h.replica.Serve(from, message); reply != nil {
		<-h.ready
		answer := reply.Append(nil)
		h.network.Send(from, p2p.Bulk, answer)
		cost += len(answer) + requestBytes
	}
	if budget.endsTurn(cost) {
		h.deliver(h.ctx, from, message)
	} else {
		h.post(func(now consensus.Now) { h.replica.Receive(now, from, message) })
	}
	return budget.spend(h.ctx, cost)
}

func (h *handler) deliver(ctx context.Context, from crypto.PublicKey, message *replica.Message) replica.Relay {
	relay, ok := ask(ctx, h.Node, func(now consensus.Now) replica.Relay { return h.replica.Receive(now, from, message) })
	if !ok {
		return replica.Drop
	}
	return relay
}

// known returns the key of a member or a linked peer. Any other may be made up, so
// all those count as the zero key.
func (h *handler) known(author crypto.PublicKey) crypto.PublicKey {
	view := h.store.View()
	defer view.Release()
	if view.Charter().MemberAt(author) != nil || slices.ContainsFunc(h.status.Load().Peers, func(p replica.PeerStatus) bool { return p.Key == author }) {
		return author
	}
	return crypto.PublicKey{}
}

var verdicts = [...]p2p.Verdict{replica.Pass: p2p.Accept, replica.Drop: p2p.Ignore, replica.Reject: p2p.Reject}

func (h *handler) Gossip(ctx context.Context, author crypto.PublicKey, topic p2p.Topic, data []byte) p2p.Verdict {
	release, err := h.budgets.takeTurn(ctx, authorTopic{h.known(author), topic}, len(data))
	if err != nil {
		return p2p.Ignore
	}
	defer release()
	message, err := codec.Decode[replica.Message](data)
	if err != nil || !message.Gossipable() {
		return p2p.Reject
	}
	if _, expected := route(message.Payload); topic != expected {
		return p2p.Reject
	}
	txs, ok := message.Payload.(*replica.Transactions)
	if !ok {
		return verdicts[h.deliver(ctx, author, message)]
	}
	s, withinBudget := pool.NewSubmission(txs.Txs, false), false
	if h.await(ctx, s, func(now consensus.Now) { withinBudget = h.replica.Offer(now, author, message.Height, s) }) != nil || !withinBudget {
		return p2p.Ignore
	}
	return verdicts[replica.Verdict(s)]
}
