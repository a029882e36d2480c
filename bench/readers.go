package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
)

func (t *tagma) verifier() (*client.Verifier, error) {
	genesis, err := founding.ReadGenesis(t.network.Genesis())
	if err != nil {
		return nil, err
	}
	return client.NewVerifier(genesis, client.VerifierOptions{})
}

// reads has one reader make each kind of call in turn, without pause, under full load.
func (b *bench) reads(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		verifier, err := t.verifier()
		if err != nil {
			return err
		}
		// Every account gets a history first.
		if err := t.fill(ctx); err != nil {
			return err
		}
		if err := t.agree(ctx); err != nil {
			return err
		}
		r := &reader{verifier: verifier, samples: map[results.Row][]float64{}}
		err = alongside(ctx, func(ctx context.Context) error {
			for k := uint64(0); ; k++ {
				node := t.network.Nodes[k%uint64(len(t.network.Nodes))]
				if err := r.round(ctx, node.Client, load.Pick(b.people.addresses[:min(b.history, usualAccounts)], k)); err != nil {
					return err
				}
			}
		}, func(ctx context.Context) error {
			return t.throughput(ctx, "Throughput beside one busy reader", t.fullLoad())
		})
		for _, row := range r.rows {
			t.record(row, results.Median(r.samples[row]))
		}
		return err
	})
}

type reader struct {
	verifier *client.Verifier
	rows     []results.Row
	samples  map[results.Row][]float64
}

func (r *reader) note(row results.Row, sample float64) {
	if r.samples[row] == nil {
		r.rows = append(r.rows, row)
	}
	r.samples[row] = append(r.samples[row], sample)
}

func (r *reader) round(ctx context.Context, c *client.Client, address chain.Address) error {
	var page *client.Page[client.Receipt]
	var receipt *client.Receipt
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"reading an account", func() (err error) { _, err = c.Account(ctx, address, false); return err }},
		{"reading an account with its proof", func() (err error) { _, err = c.Account(ctx, address, true); return err }},
		{"listing an account's last 20 transactions", func() (err error) {
			if page, err = c.ListTransactions(ctx, address, client.List{Limit: 20}, true); err == nil && len(page.Items) == 0 {
				return fmt.Errorf("%s has none", address)
			}
			return err
		}},
		{"reading a receipt with its proof", func() (err error) { receipt, err = c.Transaction(ctx, page.Items[0].Hash, true); return err }},
		{"checking that proof", func() (err error) { _, err = r.verifier.VerifyReceipt(receipt); return err }},
	} {
		start := time.Now()
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		r.note(latencyRow("Under full load, median time for "+step.name), milliseconds(time.Since(start)))
	}
	r.note(results.Row{Name: "A receipt's proof, median size", Unit: "B"}, float64(len(receipt.Proof)))
	return nil
}

// subscribers follows 1,000 accounts under full load, each on a connection of its own,
// and checks that each subscriber is told of every transaction that its account sent.
func (b *bench) subscribers(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		followed := b.people.addresses[:1000]
		seen := make([]atomic.Uint64, len(followed))
		nodeOf := func(i int) *client.Client { return t.network.Nodes[i%len(t.network.Nodes)].Client }
		return alongside(ctx, func(ctx context.Context) error {
			group, ctx := errgroup.WithContext(ctx)
			for i, address := range followed {
				group.Go(func() error { return follow(ctx, nodeOf(i), address, &seen[i]) })
			}
			return group.Wait()
		}, func(ctx context.Context) error {
			if err := t.throughput(ctx, "Throughput with 1,000 subscribers, one account each", t.fullLoad()); err != nil {
				return err
			}
			if err := t.agree(ctx); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			for i, address := range followed {
				err := t.network.Nodes[0].Await(ctx, func() error {
					account, err := nodeOf(i).Account(ctx, address, false)
					if err == nil && seen[i].Load() != account.Nonce {
						return fmt.Errorf("a subscriber saw %d of its account's %d transactions", seen[i].Load(), account.Nonce)
					}
					return err
				})
				if err != nil {
					return err
				}
			}
			return t.memory("Peak memory with those subscribers")
		})
	})
}

func follow(ctx context.Context, c *client.Client, address chain.Address, sent *atomic.Uint64) error {
	for receipt, err := range c.FollowTransactions(ctx, &address, client.Position{Height: 1}) {
		if err != nil {
			return fmt.Errorf("following an account: %w", err)
		}
		if receipt.Transaction.Sender == address {
			sent.Add(1)
		}
	}
	return nil
}
