package generals

import (
	"time"

	"github.com/tagma-ledger/tagma/internal/codec"
)

// General is one loyal general in one run. Times count from the run's start, and
// never fall. The driver calls Tick at each Deadline, and Receive for each message.
//
// The rounds are kept here, and what is done with the orders is left to the
// order book of OM or SM. A commander sends at time 0 and has then decided.
type General struct {
	run  Run
	self ID
	book orderBook
	// round is the one that is open. Orders of later rounds are kept for their turn.
	round    int
	decided  bool
	decision Value
	stats    Stats
}

// orderBook is what OM and SM each do with orders.
type orderBook interface {
	// take files the orders of one message, all of whose paths are in order.
	take(from ID, round int, orders []Order, late bool)
	// complete reports whether nothing more is due in round.
	complete(round int) bool
	// close ends round, and returns the orders of the next one.
	close(round int) []Order
	// command returns the orders of round 0.
	command(value Value) []Order
	decide() Value
	tree(depth int) *Node
}

// Stats counts a general's work.
type Stats struct {
	Dropped         map[Reason]int
	Signs, Verifies int
}

func (s *Stats) drop(why Reason, orders int) {
	if orders > 0 {
		s.Dropped[why] += orders
	}
}

// New returns general self of a valid run. Only the commander uses order, and
// only SM uses keys.
func New(run Run, self ID, order Value, keys Keys) *General {
	g := &General{run: run, self: self, decision: order, stats: Stats{Dropped: map[Reason]int{}}}
	if run.Algorithm == SM {
		g.book = newSignedBook(run, self, keys, &g.stats)
	} else {
		g.book = newOralBook(run, self, &g.stats)
	}
	return g
}

// Deadline returns the time of the next Tick, or false once the general has decided.
func (g *General) Deadline() (time.Duration, bool) {
	if g.self == g.run.Commander {
		return 0, !g.decided
	}
	return g.run.Deadline(g.round), !g.decided
}

// Tick ends every round whose orders are all in or whose deadline has come.
func (g *General) Tick(now time.Duration) []Envelope {
	if g.self == g.run.Commander && !g.decided {
		g.decided = true
		return g.send(0, g.book.command(g.decision))
	}
	var out []Envelope
	for !g.decided && (g.book.complete(g.round) || now >= g.run.Deadline(g.round)) {
		relays := g.book.close(g.round)
		if g.round++; g.round > g.run.M {
			g.decided, g.decision = true, g.book.decide()
		} else {
			out = append(out, g.send(g.round, relays)...)
		}
	}
	return out
}

// send gives each other lieutenant, in one message, the orders whose path it is not on.
func (g *General) send(round int, orders []Order) []Envelope {
	var out []Envelope
	msg := Message{Serial: g.run.Serial, Commander: g.run.Commander, Round: uint8(round), Signed: g.run.Algorithm == SM}
	for _, to := range g.run.Lieutenants(g.self) {
		msg.Orders = msg.Orders[:0]
		for _, order := range orders {
			if !order.Path.Has(to) {
				msg.Orders = append(msg.Orders, order)
			}
		}
		out = append(out, msg.Seal(to))
	}
	return out
}

// Receive takes any bytes from the general that the transport authenticated as from.
func (g *General) Receive(now time.Duration, from ID, data []byte) []Envelope {
	out := g.Tick(now)
	msg, err := codec.Decode[Message](data)
	switch {
	case err != nil:
		g.stats.drop(Unreadable, 1)
	case msg.Serial != g.run.Serial || msg.Commander != g.run.Commander || msg.Signed != (g.run.Algorithm == SM):
		g.stats.drop(OtherRun, len(msg.Orders))
	default:
		g.file(from, int(msg.Round), msg.Orders)
	}
	return append(out, g.Tick(now)...)
}

func (g *General) file(from ID, round int, orders []Order) {
	sound := orders[:0]
	for _, order := range orders {
		switch why := g.run.CheckPath(order.Path, from, g.self); {
		case why != "":
			g.stats.drop(why, 1)
		case len(order.Path) != round+1:
			g.stats.drop(WrongRound, 1)
		case len(order.Value) > g.run.MaxValueBytes:
			g.stats.drop(Unreadable, 1)
		default:
			sound = append(sound, order)
		}
	}
	// No sound path exists outside these cases, but an empty message counts under SM.
	speaks := int(from) < g.run.N && from != g.self && (from == g.run.Commander) == (round == 0)
	if speaks && round <= g.run.M && g.self != g.run.Commander {
		g.book.take(from, round, sound, round < g.round)
	}
}

// Decision returns what the general will do, or false while rounds remain.
func (g *General) Decision() (Value, bool) {
	if !g.decided {
		return "", false
	}
	return g.decision, true
}

// Stats returns the counts so far.
func (g *General) Stats() Stats { return g.stats }

// Tree shows how a lieutenant that has decided did so, down to depth levels below
// the root. It is nil for the commander.
func (g *General) Tree(depth int) *Node {
	if g.self == g.run.Commander || !g.decided {
		return nil
	}
	return g.book.tree(depth)
}

// Node is one step of a decision.
//
// Under OM it is one path: Resolved is the strict majority of Held and of what the
// children resolve to. Under SM the root has no path, its children are the orders
// that were accepted, and it resolves to their one value or to the default.
type Node struct {
	Path Path
	Held Value
	// Missing says that no order came, so that Held is the default.
	Missing  bool
	Resolved Value
	Children []*Node
	// Folded counts the children that were left out for depth.
	Folded int
}
