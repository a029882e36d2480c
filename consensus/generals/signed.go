package generals

import (
	"cmp"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Keys is a general's own key and every general's public key, by number.
type Keys struct {
	Private crypto.PrivateKey
	Public  []crypto.PublicKey
}

// Link returns what the last general on path signs to pass value on, given the
// signatures of those before it. It covers the run, so that no chain serves twice.
func (r Run) Link(path Path, value Value, before []crypto.Signature) []byte {
	text := codec.U64([]byte("tagma/generals/sm"), r.Serial)
	text = codec.AppendBytes(codec.AppendBytes(text, path), value)
	for _, sig := range before {
		text = append(text, sig[:]...)
	}
	return text
}

// enoughValues is how many values a general accepts and relays under SM. Two
// already make everyone who sees them retreat, so a third changes no decision.
const enoughValues = 2

// signedBook is SM(m). A lieutenant that has nothing to relay in a round says so
// with an empty message, so that the others need not wait for the deadline.
type signedBook struct {
	run   Run
	self  ID
	keys  Keys
	stats *Stats
	// heard[r] holds the senders whose one message of round r is in, and
	// waiting[r] their orders, unverified until the round closes.
	heard   []map[ID]bool
	waiting [][]Order
	// accepted is the paper's set V, with the order that brought each value.
	accepted []Order
}

func newSignedBook(run Run, self ID, keys Keys, stats *Stats) *signedBook {
	b := &signedBook{run: run, self: self, keys: keys, stats: stats, waiting: make([][]Order, run.M+1)}
	for range run.M + 1 {
		b.heard = append(b.heard, map[ID]bool{})
	}
	return b
}

func (b *signedBook) command(value Value) []Order { return []Order{b.countersign(Order{Value: value})} }

func (b *signedBook) countersign(order Order) Order {
	b.stats.Signs++
	order.Path = order.Path.Then(b.self)
	sig := b.keys.Private.Sign(b.run.Link(order.Path, order.Value, order.Chain))
	order.Chain = append(slices.Clip(order.Chain), sig)
	return order
}

func (b *signedBook) take(from ID, round int, orders []Order, late bool) {
	switch {
	case b.heard[round][from]:
		b.stats.drop(Duplicate, len(orders))
	case late:
		b.stats.drop(Late, len(orders))
	default:
		kept := min(len(orders), enoughValues)
		b.stats.drop(Surplus, len(orders)-kept)
		b.heard[round][from] = true
		b.waiting[round] = append(b.waiting[round], orders[:kept]...)
	}
}

func (b *signedBook) complete(round int) bool {
	if round == 0 {
		return b.heard[0][b.run.Commander]
	}
	return len(b.heard[round]) == b.run.N-2
}

// close accepts the new values of round. It takes the orders by path, so that the
// outcome does not depend on which peer's message came first. Unlike OM it lets one
// path carry two values: a loyal general may have to relay both of a commander's.
func (b *signedBook) close(round int) []Order {
	orders := b.waiting[round]
	slices.SortStableFunc(orders, func(x, y Order) int { return cmp.Compare(x.Path, y.Path) })
	var relays []Order
	for _, order := range orders {
		switch {
		case len(b.accepted) == enoughValues:
		case len(b.accepted) > 0 && b.accepted[0].Value == order.Value:
		case !b.verify(order):
			b.stats.drop(BadSignature, 1)
		default:
			b.accepted = append(b.accepted, order)
			if round < b.run.M {
				relays = append(relays, b.countersign(order))
			}
		}
	}
	return relays
}

func (b *signedBook) verify(order Order) bool {
	for k, sig := range order.Chain {
		b.stats.Verifies++
		if !b.keys.Public[order.Path[k]].Verify(b.run.Link(order.Path[:k+1], order.Value, order.Chain[:k]), sig) {
			return false
		}
	}
	return true
}

// decide is the paper's choice(V).
func (b *signedBook) decide() Value {
	if len(b.accepted) == 1 {
		return b.accepted[0].Value
	}
	return Retreat
}

func (b *signedBook) tree(int) *Node {
	root := &Node{Resolved: b.decide()}
	for _, order := range b.accepted {
		root.Children = append(root.Children, &Node{Path: order.Path, Held: order.Value, Resolved: order.Value})
	}
	return root
}
