package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client/load"
)

func (b *bench) scale(ctx context.Context) {
	for _, accounts := range b.accounts {
		prefix := count(accounts) + " accounts: "
		b.onTagma(ctx, shape{validators: 4, people: newPopulation(accounts)}, func(ctx context.Context, t *tagma) error {
			if err := t.throughput(ctx, prefix+"throughput", t.fullLoad()); err != nil {
				return err
			}
			if err := t.memory(prefix + "peak memory, loading genesis included"); err != nil {
				return err
			}
			if err := t.restarts(ctx, prefix); err != nil {
				return err
			}
			sizes, err := t.dataSizes(ctx, 1e6)
			if err != nil {
				return err
			}
			t.record(results.Row{Name: prefix + "disk, those runs' history included", Unit: "MB"}, sizes...)
			return t.snapshot(ctx, prefix)
		})
	}
}

// soaked runs at full load without a pause, so it has to sign as it goes.
func (b *bench) soaked(ctx context.Context) {
	const parts = 10
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		var rates []float64
		j := t.fullLoad()
		// The run outlasts its last part a little, so that this is reported.
		j.Duration, j.Interval = b.soak+b.soak/(10*parts), b.soak/parts
		j.Progress = func(r load.Report) {
			rates = append(rates, r.Rate)
			b.log("%s", r)
		}
		if _, err := t.once(ctx, j); err != nil {
			return err
		}
		if len(rates) == 0 {
			return errors.New("the run was too short to report on")
		}
		name := fmt.Sprintf("%v at full load", b.soak)
		t.record(rateRow(name+": first tenth"), rates[0])
		t.record(rateRow(name+": last tenth"), rates[min(parts, len(rates))-1])
		t.audit(ctx, rateRow(name))
		return t.memory(name + ": peak memory")
	})
}
