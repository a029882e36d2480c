package compare

import (
	"context"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/drill"
)

// play makes one decision.
type play func(context.Context, drill.Network) (*played, error)

type played struct {
	Counts
	bytes   int
	elapsed time.Duration
	verdict Verdict
}

func judge(decisions map[generals.Value]bool) Verdict {
	switch {
	case len(decisions) > 1:
		return Split
	case decisions[generals.Retreat]:
		return Default
	}
	return Agreed
}

func (r *Row) generalsPlay() play {
	digest := crypto.Sum([]byte("a block"))
	plan := drill.NewPlan(generals.OM, r.N, r.M)
	plan.Order, plan.Delta, plan.Traitors = generals.Value(digest[:]), delta, r.faulty()
	if r.Protocol == SM {
		plan.Algorithm = generals.SM
	}
	if r.Scenario != Lying {
		plan.Strategy = traitor.Silent
	}
	return func(ctx context.Context, network drill.Network) (*played, error) {
		o, err := plan.Play(ctx, network)
		if err != nil {
			return nil, err
		}
		decisions := map[generals.Value]bool{}
		for _, decision := range o.Decisions {
			decisions[decision] = true
		}
		counts := Counts{len(o.Rounds), o.Total.Messages, o.Total.Orders, o.Stats.Signs, o.Stats.Verifies}
		return &played{counts, o.Total.Bytes, o.Elapsed, judge(decisions)}, nil
	}
}

// secondBlock is what a second block adds to the first. A healthy PBFT settles into
// its steady state only then: having seen all validators prepare, it waits a moment
// for all, and need not verify their prepares.
func (r *Row) secondBlock() play {
	first, both := r.enginePlay(1), r.enginePlay(2)
	return func(ctx context.Context, network drill.Network) (*played, error) {
		a, err := first(ctx, network)
		if err != nil {
			return nil, err
		}
		b, err := both(ctx, network)
		if err != nil {
			return nil, err
		}
		counts := Counts{a.Rounds, b.Messages - a.Messages, b.Orders - a.Orders, b.Signs - a.Signs, b.Verifies - a.Verifies}
		return &played{counts, b.bytes - a.bytes, b.elapsed - a.elapsed, b.verdict}, nil
	}
}

func (r *Row) enginePlay(blocks int) play {
	keys := chaintest.New(chaintest.Options{Powers: chaintest.Equal(r.N), RealBLS: true})
	factory, read := consensus.Factory(pbft.New), readPBFT
	if r.Protocol == OMLedger {
		factory, read = omledger.New, readOMLedger
	}
	return func(ctx context.Context, network drill.Network) (*played, error) {
		var (
			p      played
			seen   = newObserver(&p, keys.Committee, read)
			actors []drill.Actor
			loyal  = map[int]*drill.Validator{}
		)
		for i := range r.N {
			faulty := slices.Contains(r.faulty(), generals.ID(i))
			if faulty && r.Scenario != Lying {
				actors = append(actors, mute{})
				continue
			}
			pen := &pen{Signer: keys.Members[i].Signer, counts: &p.Counts}
			if faulty {
				pen.counts, pen.forge = new(Counts), true
			}
			cfg := consensus.Config{Committee: chain.NewCommittee(pen, keys.Hash, keys.Committee.Charter), Seat: chain.Seat(i), Signer: pen, Timeout: timeout}
			validator, err := drill.NewValidator(factory, cfg, blocks)
			if err != nil {
				return nil, err
			}
			actors = append(actors, observed{validator, generals.ID(i), seen, faulty})
			if !faulty {
				loyal[i] = validator
			}
		}
		logs, err := network.Play(ctx, actors)
		if err != nil {
			return nil, err
		}
		decisions := map[generals.Value]bool{}
		for i, validator := range loyal {
			if len(validator.Committed) < blocks {
				p.verdict = Undecided
				return &p, nil
			}
			decisions[generals.Value(validator.Committed[blocks-1].Header.Proposal[:])] = true
			p.elapsed = max(p.elapsed, logs[i].Finished)
		}
		p.verdict = judge(decisions)
		return &p, nil
	}
}

// pen signs and verifies with real BLS, and counts.
type pen struct {
	crypto.Signer
	counts *Counts
	forge  bool
}

func (p *pen) Sign(message []byte) crypto.BLSSignature {
	p.counts.Signs++
	if p.forge {
		message = append(slices.Clip(message), "not"...)
	}
	return p.Signer.Sign(message)
}

func (p *pen) Verify(keys []crypto.BLSPublicKey, message []byte, sig crypto.BLSSignature) bool {
	p.counts.Verifies++
	return crypto.BLS{}.Verify(keys, message, sig)
}

func (p *pen) Combine(keys []crypto.BLSPublicKey, message []byte, shares []crypto.BLSSignature) (crypto.BLSSignature, bool) {
	p.counts.Verifies++
	return crypto.BLS{}.Combine(keys, message, shares)
}

// mute is a node that is down.
type mute struct{}

func (mute) Tick(time.Duration) []generals.Envelope                         { return nil }
func (mute) Receive(time.Duration, generals.ID, []byte) []generals.Envelope { return nil }
func (mute) Deadline() (time.Duration, bool)                                { return 0, false }
