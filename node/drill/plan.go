package drill

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Limits that keep a run within about half a gigabyte.
const (
	MaxOrders     = 16_000_000
	MaxMessages   = 1_000_000
	MaxValueBytes = 1024
)

// Plan is one run, with its traitors and what they do.
type Plan struct {
	generals.Run
	Order    generals.Value
	Traitors []generals.ID
	Strategy traitor.Strategy
	Script   traitor.Script
	// Seed fixes the traitors' dice and, under SM, everyone's key.
	Seed uint64
}

// NewPlan returns a run in which general 0 orders an attack, and traitors, if any
// are added, flip.
func NewPlan(algorithm generals.Algorithm, n, m int) Plan {
	return Plan{
		Run:      generals.Run{Algorithm: algorithm, N: n, M: m, Delta: time.Second, MaxValueBytes: MaxValueBytes},
		Order:    generals.Attack,
		Strategy: traitor.Flip,
	}
}

// Validate reports what makes the plan impossible or too large.
func (p Plan) Validate() error {
	if err := p.Run.Validate(); err != nil {
		return err
	}
	if orders := p.Orders(); orders.Cmp(big.NewInt(MaxOrders)) > 0 {
		return fmt.Errorf("%s with %d generals sends %s orders, and at most %s fit in memory: lower m or n",
			p.Run, p.N, humanize.BigComma(orders), humanize.Comma(MaxOrders))
	}
	if p.Messages() > MaxMessages {
		return fmt.Errorf("%s with %d generals sends %s messages, and at most %s fit in memory: lower m or n",
			p.Run, p.N, humanize.Comma(int64(p.Messages())), humanize.Comma(MaxMessages))
	}
	if len(p.Order) > p.MaxValueBytes {
		return fmt.Errorf("the order has %d bytes, and the most is %d", len(p.Order), p.MaxValueBytes)
	}
	for i, id := range p.Traitors {
		if int(id) >= p.N {
			return fmt.Errorf("traitor %d is not one of the generals 0 to %d", id, p.N-1)
		}
		if slices.Contains(p.Traitors[:i], id) {
			return fmt.Errorf("traitor %d is named twice", id)
		}
	}
	if err := p.Strategy.Validate(); err != nil {
		return err
	}
	return p.Script.Validate(p.Run, p.Traitors)
}

// Promised reports whether the paper proves both conditions for this plan.
func (p Plan) Promised() bool {
	return len(p.Traitors) <= p.M && (p.Algorithm == generals.SM || p.M == 0 || p.N > 3*p.M)
}

// cast returns an actor for each general, and the loyal ones by number.
func (p Plan) cast() ([]Actor, map[generals.ID]*generals.General) {
	private := make([]crypto.PrivateKey, p.N)
	var public []crypto.PublicKey
	plot := &traitor.Plot{
		Run: p.Run, Order: p.Order, Traitors: p.Traitors, Strategy: p.Strategy, Script: p.Script, Seed: p.Seed,
		Keys: map[generals.ID]crypto.PrivateKey{},
	}
	if p.Algorithm == generals.SM {
		for id := range private {
			private[id] = crypto.NewPrivateKey(crypto.Seed(crypto.Sum(codec.U64(nil, p.Seed, uint64(id)))))
			public = append(public, private[id].Public())
		}
	}
	actors, loyal := make([]Actor, p.N), map[generals.ID]*generals.General{}
	for _, id := range p.Traitors {
		plot.Keys[id] = private[id]
	}
	for i := range actors {
		if id := generals.ID(i); slices.Contains(p.Traitors, id) {
			actors[i] = traitor.New(plot, id, public)
		} else {
			loyal[id] = generals.New(p.Run, id, p.Order, generals.Keys{Private: private[i], Public: public})
			actors[i] = loyal[id]
		}
	}
	return actors, loyal
}

// Play runs the plan on network.
func (p Plan) Play(ctx context.Context, network Network) (*Outcome, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	actors, loyal := p.cast()
	logs, err := network.Play(ctx, actors)
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", p.Run, err)
	}
	return judge(p, loyal, logs), nil
}
