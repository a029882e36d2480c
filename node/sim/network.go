package sim

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/node/replica"
)

// network is the weather on all links. Faults add to it, and take away what they added.
type network struct {
	loss, duplication float64
	// Each message takes delay, and up to jitter, on top of the latency.
	delay, jitter time.Duration
	filters       []*filter
}

// link is one node's end of a connection.
type link struct {
	up bool
	// cut counts the faults that keep it down, and mute those that lose what this
	// end sends while it seems to be up.
	cut, mute int
}

// filter loses some kinds of message between some nodes.
type filter struct {
	kinds    messageKind
	from, to []*node
}

// rumour is a gossiped message on its way through the links.
type rumour struct{ told []bool }

func (n *node) dial(peer *node) {
	l := &n.links[peer.index]
	if peer != n && peer != n.twin && !l.up && l.cut == 0 && n.running() && peer.running() {
		n.setLink(peer, true)
	}
}

func (n *node) hangUp() {
	for _, peer := range n.w.nodes {
		n.setLink(peer, false)
	}
}

func (n *node) setLink(peer *node, up bool) {
	if n.links[peer.index].up == up {
		return
	}
	for _, ends := range [...][2]*node{{n, peer}, {peer, n}} {
		here, there := ends[0], ends[1]
		here.links[there.index].up = up
		// To their peers, twins are one node with two connections.
		if key := *there.key; there.twin == nil || !here.links[there.twin.index].up {
			here.later(0, func() { here.replica.Linked(here.clock(), key, up) })
		}
	}
}

// send puts a message on the streams to some peers.
func (n *node) send(m *replica.Message, keys ...crypto.PublicKey) {
	if _, isBody := m.Payload.(*replica.Body); isBody {
		n.w.reach(bodyFetched)
	}
	for _, peer := range n.w.nodes {
		switch {
		case !n.links[peer.index].up || !slices.Contains(keys, *peer.key):
		case n.traitor != nil:
			n.traitor.send(peer, m)
		default:
			n.transmit(peer, event{from: n, key: n.key, msg: m}, 0)
		}
	}
}

// publish gossips a message. A traitor tells each of its peers apart instead.
func (n *node) publish(m *replica.Message) {
	if n.traitor != nil {
		n.traitor.broadcast(m)
		return
	}
	r := &rumour{told: make([]bool, len(n.w.nodes)+spares)}
	r.told[n.index] = true
	n.spread(event{from: n, key: n.key, msg: m, rumour: r})
}

func (n *node) relay(e event, verdict replica.Relay) {
	if verdict == replica.Reject && e.from.traitor == nil {
		n.w.violate("blame", "%s rejects a %T that honest %s published", n, e.msg.Payload, e.from)
	}
	if verdict != replica.Pass || isTraitor(n) {
		return
	}
	if _, isEngine := e.msg.Payload.(*replica.Consensus); isEngine && !n.links[e.from.index].up {
		n.w.reach(relayedVote)
	}
	n.spread(e)
}

// spread passes a rumour to the peers that have not been told. Only nodes that do
// not vote subscribe to blocks.
func (n *node) spread(e event) {
	_, isBlock := e.msg.Payload.(*replica.Blocks)
	for _, peer := range n.w.nodes {
		if n.links[peer.index].up && !e.rumour.told[peer.index] && (!isBlock || !peer.voting()) {
			e.rumour.told[peer.index] = n.transmit(peer, e, 0)
		}
	}
}

func (n *node) voting() bool {
	return n.running() && n.engine != nil && n.engine.committee == n.replica.Committee()
}

// transmit sends an event over one link, and reports whether it is on its way.
func (n *node) transmit(to *node, e event, delay time.Duration) bool {
	w := n.w
	w.usage.Messages++
	if n.links[to.index].mute > 0 || w.chance(w.loss) {
		return false
	}
	if w.wire {
		data := e.msg.Append(nil)
		w.usage.Bytes += len(data)
		var err error
		if e.msg, err = codec.Decode[replica.Message](data); err != nil {
			if n.traitor == nil {
				w.violate("blame", "%s sends a message that cannot be read: %v", n, err)
			}
			return false
		}
	}
	e.to, e.life = to, to.life
	for again := true; again; again = w.chance(min(w.duplication, 0.5)) {
		w.agenda.push(w.now+w.latency+w.delay+delay+w.upTo(w.jitter), e)
	}
	return true
}

func (w *world) filtered(e *event) bool {
	return slices.ContainsFunc(w.filters, func(f *filter) bool {
		return slices.Contains(f.to, e.to) && slices.Contains(f.from, e.from) && f.kinds&w.protocol.kindOf(e.msg) != 0
	})
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (w *world) recordMessage(to, from *node, m *replica.Message) {
	var content uint64
	if c, ok := m.Payload.(*replica.Consensus); ok {
		content = uint64(crc32.Checksum(c.Data, castagnoli))
	} else {
		content = uint64(w.protocol.kindOf(m))
	}
	w.record(to, uint64(from.index)<<32|content, uint64(m.Height))
}
