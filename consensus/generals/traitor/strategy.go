package traitor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// Strategy names a way to lie.
type Strategy string

// The strategies.
const (
	// Honest sends what a loyal general would, and so leaves the lying to a script.
	Honest Strategy = "honest"
	// Flip relays the opposite; as commander, it sends that to even-numbered generals.
	Flip Strategy = "flip"
	// Silent sends nothing.
	Silent Strategy = "silent"
	// Random sends, for each order, the plot's order, its opposite, a third value or nothing.
	Random Strategy = "random"
	// Splitting has all traitors tell the lower half of the loyal lieutenants the
	// plot's order, and the upper half its opposite.
	Splitting Strategy = "splitting"
	// Late sends the opposite, half a round after the deadline.
	Late Strategy = "late"
	// Duplicating follows each order with its opposite, and sends each message twice.
	Duplicating Strategy = "duplicating"
	// Malformed cuts each message short.
	Malformed Strategy = "malformed"
	// Forged puts lies on paths that break each rule in turn before its true orders.
	Forged Strategy = "forged"
)

// draft is one message while a strategy works on it.
type draft struct {
	to     generals.ID
	round  int
	orders []generals.Order
	copies int
	// at is the earliest time to send it.
	at      time.Duration
	garbled bool
}

var strategies = map[Strategy]func(*Traitor, *draft){
	Honest:      func(*Traitor, *draft) {},
	Flip:        flip,
	Silent:      func(_ *Traitor, d *draft) { d.copies = 0 },
	Random:      gamble,
	Splitting:   split,
	Late:        delay,
	Duplicating: duplicate,
	Malformed:   func(_ *Traitor, d *draft) { d.garbled = true },
	Forged:      forge,
}

// Strategies lists them all, by name.
func Strategies() []Strategy { return slices.Sorted(maps.Keys(strategies)) }

// Validate reports a name that is not a strategy.
func (s Strategy) Validate() error {
	if strategies[s] == nil {
		return fmt.Errorf("there is no strategy %q: choose from %v", s, Strategies())
	}
	return nil
}

// opposite is attack for retreat, and retreat for everything else.
func opposite(v generals.Value) generals.Value {
	if v == generals.Retreat {
		return generals.Attack
	}
	return generals.Retreat
}

func (d *draft) change(lie func(generals.Value) generals.Value) {
	for i := range d.orders {
		d.orders[i].Value = lie(d.orders[i].Value)
	}
}

func flip(_ *Traitor, d *draft) {
	if d.round > 0 || d.to%2 == 0 {
		d.change(opposite)
	}
}

func gamble(t *Traitor, d *draft) {
	choices := []generals.Value{t.plot.Order, opposite(t.plot.Order), "wait"}
	d.orders = slices.DeleteFunc(d.orders, func(generals.Order) bool { return t.random.IntN(len(choices)+1) == 0 })
	d.change(func(generals.Value) generals.Value { return choices[t.random.IntN(len(choices))] })
}

func split(t *Traitor, d *draft) {
	loyal := t.plot.Run.Lieutenants(t.plot.Traitors...)
	story := t.plot.Order
	if slices.Index(loyal, d.to) >= (len(loyal)+1)/2 {
		story = opposite(story)
	}
	d.change(func(generals.Value) generals.Value { return story })
}

func delay(t *Traitor, d *draft) {
	d.change(opposite)
	d.at = t.plot.Run.Deadline(d.round) + t.plot.Run.Delta/2
}

func duplicate(_ *Traitor, d *draft) {
	truth := slices.Clone(d.orders)
	d.change(opposite)
	d.orders, d.copies = append(truth, d.orders...), 2
}

func forge(t *Traitor, d *draft) {
	if len(d.orders) == 0 {
		return
	}
	run, first := t.plot.Run, d.orders[0]
	other := generals.ID(0)
	for int(other) < run.N-1 && (other == t.self || other == d.to || other == run.Commander) {
		other++
	}
	paths := []generals.Path{
		generals.NewPath(other, t.self),
		first.Path[:len(first.Path)-1].Then(other),
		generals.NewPath(run.Commander, t.self, t.self),
		generals.NewPath(run.Commander, d.to, t.self),
		generals.NewPath(run.Commander, generals.MaxGenerals-1, t.self),
		generals.NewPath(slices.Repeat([]generals.ID{run.Commander}, min(run.M+1, generals.MaxGenerals-2))...).Then(t.self),
	}
	var lies []generals.Order
	for _, path := range paths {
		lies = append(lies, generals.Order{Path: path, Value: opposite(first.Value)})
	}
	d.orders = append(lies, d.orders...)
}
