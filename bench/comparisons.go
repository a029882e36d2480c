package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/bench/comet"
	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
)

// Each suite lists CometBFT's settings with the likeliest winner first, so that the
// others can be dropped after one run.

const (
	topRate     = "Throughput, 4 validators"
	idleLatency = "Idle median latency, 4 validators"
)

var (
	fourValidators = shape{validators: 4}
	diskRow        = results.Row{Name: "Disk per transaction, indexes included", Unit: "B"}
)

// signatures measures the rate that four validators could reach here if they did
// nothing but check signatures, in batches of the best size.
func (b *bench) signatures(context.Context) {
	const batch = 2048
	verifier := crypto.NewBatchVerifier()
	txs := b.people.transfers(comet.GenesisHash).Take(usualAccounts)
	pass := func() float64 {
		start := time.Now()
		var cores sync.WaitGroup
		for range runtime.NumCPU() {
			cores.Go(func() {
				for some := range slices.Chunk(txs, batch) {
					some.BadSignatures(verifier, comet.GenesisHash)
				}
			})
		}
		cores.Wait()
		return float64(runtime.NumCPU()*len(txs)) / time.Since(start).Seconds()
	}
	pass() // The verifier keeps a key once it has seen it twice.
	pass()
	limit := results.Figure{Row: rateRow("Limit set by signature checks alone, 4 validators"), System: results.Machine}
	each := results.Figure{Row: results.Row{Name: "One signature check in a batch, on one core", Unit: "µs"}, System: results.Machine}
	for range b.runs {
		perSecond := pass()
		limit.Samples = append(limit.Samples, perSecond/float64(fourValidators.validators))
		each.Samples = append(each.Samples, 1e6*float64(runtime.NumCPU())/perSecond)
	}
	b.add(limit)
	b.add(each)
}

func (b *bench) four(ctx context.Context) {
	settings := []string{"app+roomy", "direct+roomy", "flood+roomy", "flood+eager+roomy", "default"}
	b.versus(ctx, fourValidators, settings, func(ctx context.Context, t *testbed) error {
		if err := t.idle(ctx, idleLatency); err != nil {
			return err
		}
		micros, err := t.loaded(ctx, rateRow(topRate), t.fullLoad(), rateOf)
		if err != nil {
			return err
		}
		t.record(results.Row{Name: "CPU per transfer at full load, all 4 validators", Unit: "µs"}, micros...)
		return t.memory("Peak memory at each system's own full load")
	})
}

// top returns a system's best throughput, and measures it if no suite has.
func (b *bench) top(ctx context.Context, system results.System) (results.Figure, bool) {
	if !slices.ContainsFunc(b.results.Figures, func(f results.Figure) bool { return f.Name == idleLatency }) {
		b.four(ctx)
	}
	return b.results.Best(rateRow(topRate), system)
}

func (b *bench) rate(ctx context.Context) {
	top := b.cometTop
	if top <= 0 {
		best, found := b.top(ctx, results.CometBFT)
		if !found {
			b.problem("the suite rate", errors.New("CometBFT's top rate is not known: give --comet-top"))
			return
		}
		top = best.Median()
	}
	at := fmt.Sprintf("at %s tx/s, half of CometBFT's top rate", count(int(top/2)))
	b.versus(ctx, fourValidators, []string{"app+roomy", "app", "flood", "direct"}, func(ctx context.Context, t *testbed) error {
		_, err := t.loaded(ctx, latencyRow("99th-percentile latency "+at), t.paced(top/2), func(r load.Report) float64 { return r.P99 })
		if err != nil {
			return err
		}
		return t.memory("Peak memory " + at)
	})
}

// curve steps each system up to its own top rate, and CometBFT in two settings: its best
// for throughput and its best when idle.
func (b *bench) curve(ctx context.Context) {
	b.top(ctx, results.Tagma)
	var settings []string
	for _, row := range []results.Row{rateRow(topRate), latencyRow(idleLatency)} {
		if best, found := b.results.Best(row, results.CometBFT); found {
			settings = append(settings, best.Setting)
		}
	}
	b.versus(ctx, fourValidators, slices.Compact(settings), func(ctx context.Context, t *testbed) error {
		i := slices.IndexFunc(b.results.Figures, func(f results.Figure) bool {
			return f.Name == topRate && f.System == t.system && f.Setting == t.setting
		})
		if i < 0 {
			return errors.New("its top rate is not known")
		}
		top := b.results.Figures[i].Median()
		if err := t.warmUp(ctx, t.paced(top/2)); err != nil {
			return err
		}
		for _, share := range []float64{0.05, 0.25, 0.5, 0.7, 0.85} {
			report, _, err := t.presigned(ctx, t.paced(share*top))
			if err != nil {
				return err
			}
			b.log("%s offered %.0f tx/s: %s", t.label(), share*top, report)
			b.results.Curve = append(b.results.Curve, results.Point{System: t.system, Setting: t.setting, Rate: share * top, P50: report.P50, P99: report.P99})
		}
		t.audit(ctx, latencyRow("Latency against load"))
		return nil
	})
}

func (b *bench) sixteen(ctx context.Context) {
	settings := []string{"app+calm+roomy", "direct+calm+roomy", "flood+roomy"}
	b.versus(ctx, shape{validators: 16}, settings, func(ctx context.Context, t *testbed) error {
		if err := t.idle(ctx, "Idle median latency, 16 validators"); err != nil {
			return err
		}
		return t.throughput(ctx, "Throughput, 16 validators", t.fullLoad())
	})
}

func (b *bench) delayed(ctx context.Context) {
	b.versus(ctx, shape{validators: 4, delay: b.delay}, []string{"app+roomy", "direct+roomy"}, func(ctx context.Context, t *testbed) error {
		return t.throughput(ctx, fmt.Sprintf("Throughput with %d ms each way between validators", b.delay.Milliseconds()), t.fullLoad())
	})
}

func (b *bench) dead(ctx context.Context) {
	settings := []string{"app+impatient+roomy", "app+impatient+roomy+consensus.timeout_propose=200ms", "direct+impatient+roomy"}
	b.versus(ctx, fourValidators, settings, func(ctx context.Context, t *testbed) error {
		t.validators[len(t.validators)-1].process().Kill()
		return t.throughput(ctx, "Throughput with one validator of four dead", t.fullLoad())
	})
}

// disk uses the setting that makes no empty blocks.
func (b *bench) disk(ctx context.Context) {
	b.versus(ctx, shape{validators: 4, indexed: true}, []string{"flood+roomy"}, func(ctx context.Context, t *testbed) error {
		if err := t.fill(ctx); err != nil {
			return err
		}
		t.audit(ctx, diskRow)
		sizes, err := t.dataSizes(ctx, float64(b.history))
		if err == nil {
			t.record(diskRow, sizes...)
		}
		return err
	})
}
