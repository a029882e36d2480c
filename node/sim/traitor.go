package sim

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

// traitor makes a node Byzantine. The node runs the shipped replica, and the traitor
// rewrites, withholds and forges what it sends and hears, with that node's keys.
type traitor struct {
	*world
	n    *node
	plot *plot
	// shameless keeps the node voting after it meets a vote that it never recorded.
	shameless bool
}

// plot is what the traitors of a schedule have agreed on.
type plot struct {
	tricks []*trick
	// camps divides the nodes in two, by the bits of their indexes. It changes now and then.
	camps uint64
}

// trick is one kind of misbehaviour. Any of its functions may be nil.
type trick struct {
	name  string
	begin func(t *traitor)
	send  func(t *traitor, f *frame)
	// hear returns what the node gets in place of m, or nil.
	hear func(t *traitor, from *node, m *replica.Message) *replica.Message
}

// frame is a message on its way to one peer. A trick may change its fields, and
// engine's; the payload and the body are shared, and can only be replaced.
type frame struct {
	replica.Message
	to *node
	// engine and body stand for the payload if it is a PBFT message, and turn and body
	// if it is the OM engine's.
	engine message.Message
	turn   *omledger.Message
	body   *chain.Proposal

	copies int
	delay  time.Duration
}

// recruitTraitors turns as many nodes as the protocol tolerates, early primaries first.
func (w *world) recruitTraitors() {
	p, all := new(plot), slices.Concat(commonTricks, w.protocol.tricks)
	for range 1 + w.IntN(3) {
		if t := pick(w.dice, all...); !slices.Contains(p.tricks, t) {
			p.tricks = append(p.tricks, t)
		}
	}
	var turned []*node
	for _, i := range append([]int{w.IntN(2) % len(w.nodes)}, w.Perm(len(w.nodes))...) {
		if n := w.nodes[i]; !isTraitor(n) {
			if n.traitor = new(traitor); w.tolerable(w.charters...) {
				turned = append(turned, n)
			} else {
				n.traitor = nil
			}
		}
	}
	w.conspire(p, turned...)
}

func (w *world) conspire(p *plot, nodes ...*node) {
	for _, n := range nodes {
		n.traitor = &traitor{w, n, p, !w.oneIn(3)}
		for _, trick := range p.tricks {
			if w.logf(n, "is a traitor: %s", trick.name); trick.begin != nil {
				trick.begin(n.traitor)
			}
		}
		w.tricks = p.tricks
	}
	w.repeat(2*T, func() { p.camps = w.Uint64() })
}

// repeat does something now, and again after pauses of up to limit.
func (w *world) repeat(limit time.Duration, do func()) {
	do()
	w.after(w.upTo(limit), func() { w.repeat(limit, do) })
}

// favours reports whether a node is in the first camp.
func (t *traitor) favours(n *node) bool { return t.plot.camps>>(n.index%64)&1 == 1 }

var everySeat = func() (all chain.Seats) {
	for seat := range chain.Seat(chain.MaxMembers) {
		all.Add(seat)
	}
	return all
}()

// send passes a message of the node's own through every trick.
func (t *traitor) send(to *node, m *replica.Message) {
	f := &frame{Message: *m, to: to, copies: 1}
	if c, ok := m.Payload.(*replica.Consensus); ok && t.Genesis.Consensus == chain.PBFT {
		f.engine, _ = message.Decode(c.Data)
		f.body = c.Body
	} else if ok {
		f.turn, _ = codec.Decode[omledger.Message](c.Data)
		f.body = c.Body
	}
	for _, trick := range t.plot.tricks {
		if trick.send != nil {
			trick.send(t, f)
		}
	}
	if f.engine != nil {
		f.Payload = &replica.Consensus{To: everySeat, Data: message.Encode(f.engine), Body: f.body}
	} else if f.turn != nil {
		f.Payload = &replica.Consensus{To: everySeat, Data: f.turn.Append(nil), Body: f.body}
	}
	for i := range f.copies {
		t.n.transmit(to, event{from: t.n, key: t.n.key, msg: &f.Message}, f.delay+time.Duration(i)*t.latency)
	}
}

func (t *traitor) broadcast(m *replica.Message) {
	for _, peer := range t.nodes {
		if t.n.links[peer.index].up {
			t.send(peer, m)
		}
	}
}

// say sends a peer something that the node itself never would.
func (t *traitor) say(to *node, epoch chain.Epoch, payload replica.Payload) {
	if t.n.running() && t.n.links[to.index].up {
		t.n.transmit(to, event{from: t.n, key: t.n.key, msg: &replica.Message{Epoch: epoch, Height: t.n.height(), Payload: payload}}, 0)
	}
}

func (t *traitor) overhear(from *node, m *replica.Message) *replica.Message {
	for _, trick := range t.plot.tricks {
		if trick.hear != nil && m != nil {
			m = trick.hear(t, from, m)
		}
	}
	return m
}

// admit leaves out the transactions that the traitor censors.
func (t *traitor) admit(txs chain.Txs) chain.Txs {
	if !slices.ContainsFunc(t.plot.tricks, func(k *trick) bool { return k.name == censors }) {
		return txs
	}
	return slices.DeleteFunc(slices.Clone(txs), func(tx chain.Tx) bool { return tx.Sender() == t.Address(1) })
}

func (t *traitor) vote(s chain.Statement) chain.Vote { return t.Committee.Sign(t.n.signer, s) }

// proposalFor makes a valid proposal for a running node's next height. Its one
// transaction has a nonce so high that it is skipped.
func (t *traitor) proposalFor(n *node) *chain.Proposal {
	draft := t.transfer(1)
	draft.Nonce = 1 << 40
	return chain.NewProposal(n.ledger.Charter().Epoch, n.height()+1, t.n.clock().Wall, chain.Txs{t.sign(t.senders[0], draft)})
}

func (t *traitor) randomHash() (hash crypto.Hash) {
	binary.BigEndian.PutUint32(hash[:], t.Uint32())
	return hash
}
