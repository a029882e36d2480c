// Package traitor makes generals lie. A Traitor runs a loyal general to learn what
// it should send, and a Strategy and a Script change that on the way out.
//
// It imports generals and crypto. No engine imports it.
package traitor

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Plot is what the traitors of one run share.
type Plot struct {
	Run generals.Run
	// Order is what a loyal commander would send.
	Order    generals.Value
	Traitors []generals.ID
	Strategy Strategy
	// Script overrides the strategy for the orders that it names.
	Script Script
	Seed   uint64
	// Keys holds, under SM, the key of every traitor: each can sign for all.
	Keys map[generals.ID]crypto.PrivateKey
}

// Traitor is driven like a generals.General, but has no decision that matters.
type Traitor struct {
	plot   *Plot
	self   generals.ID
	loyal  *generals.General
	random *rand.Rand
	// chains holds every signature chain that the traitor has seen or made.
	chains map[claim][]crypto.Signature
	// held waits to be sent, earliest first.
	held []parcel
}

type claim struct {
	path  generals.Path
	value generals.Value
}

type parcel struct {
	at time.Duration
	generals.Envelope
}

// New returns the traitor self of plot. Only SM uses public.
func New(plot *Plot, self generals.ID, public []crypto.PublicKey) *Traitor {
	return &Traitor{
		plot:   plot,
		self:   self,
		loyal:  generals.New(plot.Run, self, plot.Order, generals.Keys{Private: plot.Keys[self], Public: public}),
		random: rand.New(rand.NewPCG(plot.Seed, uint64(self))),
		chains: map[claim][]crypto.Signature{},
	}
}

// Deadline returns the time of the next Tick, or false when all is sent.
func (t *Traitor) Deadline() (time.Duration, bool) {
	at, running := t.loyal.Deadline()
	if len(t.held) > 0 && (!running || t.held[0].at < at) {
		return t.held[0].at, true
	}
	return at, running
}

// Tick is generals.General.Tick, with lies.
func (t *Traitor) Tick(now time.Duration) []generals.Envelope {
	return t.betray(now, t.loyal.Tick(now))
}

// Receive is generals.General.Receive, with lies.
func (t *Traitor) Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope {
	if t.plot.Run.Algorithm == generals.SM && !slices.Contains(t.plot.Traitors, from) {
		t.collectSignatures(data)
	}
	return t.betray(now, t.loyal.Receive(now, from, data))
}

func (t *Traitor) collectSignatures(data []byte) {
	msg, err := codec.Decode[generals.Message](data)
	if err != nil {
		return
	}
	for _, order := range msg.Orders {
		for k := range order.Chain {
			t.chains[claim{order.Path[:k+1], order.Value}] = order.Chain[:k+1]
		}
	}
}

func (t *Traitor) betray(now time.Duration, honest []generals.Envelope) []generals.Envelope {
	for _, envelope := range honest {
		msg, err := codec.Decode[generals.Message](envelope.Data)
		if err != nil {
			panic("a loyal general wrote an unreadable message: " + err.Error())
		}
		t.rewrite(envelope.To, msg)
	}
	slices.SortStableFunc(t.held, func(a, b parcel) int { return cmp.Compare(a.at, b.at) })
	var out []generals.Envelope
	for len(t.held) > 0 && t.held[0].at <= now {
		out, t.held = append(out, t.held[0].Envelope), t.held[1:]
	}
	return out
}

// rewrite turns one honest message into what the traitor sends in its place.
func (t *Traitor) rewrite(to generals.ID, msg *generals.Message) {
	scripted, named := t.plot.Script.orders(t.self, to, int(msg.Round))
	draft := draft{to: to, round: int(msg.Round), copies: 1}
	draft.orders = slices.DeleteFunc(msg.Orders, func(o generals.Order) bool { return named[o.Path] })
	strategies[t.plot.Strategy](t, &draft)

	intact := draft.copies > 0 && draft.at == 0 && !draft.garbled
	if intact {
		draft.orders = append(scripted, draft.orders...)
	} else if len(scripted) > 0 {
		t.held = append(t.held, parcel{0, t.seal(to, *msg, scripted)})
	}
	for range draft.copies {
		envelope := t.seal(to, *msg, draft.orders)
		if draft.garbled {
			envelope.Data = envelope.Data[:t.random.IntN(len(envelope.Data))]
		}
		t.held = append(t.held, parcel{draft.at, envelope})
	}
}

func (t *Traitor) seal(to generals.ID, msg generals.Message, orders []generals.Order) generals.Envelope {
	if msg.Orders = orders; msg.Signed {
		for i, order := range orders {
			orders[i].Chain = t.chain(order.Path, order.Value)
		}
	}
	return msg.Seal(to)
}

// chain returns the best signatures that the plot can put under a claim: real ones
// for traitors and for what loyal generals did sign, and forgeries for the rest.
func (t *Traitor) chain(path generals.Path, value generals.Value) []crypto.Signature {
	if known, ok := t.chains[claim{path, value}]; ok || path == "" {
		return known
	}
	before := t.chain(path[:len(path)-1], value)
	key, ours := t.plot.Keys[path.Last()]
	if !ours {
		key = t.plot.Keys[t.self]
	}
	made := append(slices.Clip(before), key.Sign(t.plot.Run.Link(path, value, before)))
	t.chains[claim{path, value}] = made
	return made
}
