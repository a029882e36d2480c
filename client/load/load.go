// Package load sends a stream of transactions to nodes and measures the rate and
// the time to finality. `tagma load` and the benchmark share it. It imports
// client and the packages below it.
package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Target is a node that takes transactions.
type Target interface {
	// Submit returns when each of txs is final.
	Submit(ctx context.Context, txs chain.Txs) (Tally, error)
}

// Plan describes one run. It ends at Duration or Count, whichever is set and
// comes first, and then waits for what is in flight.
type Plan struct {
	// Targets take the requests in turn.
	Targets []Target
	Stream  *Stream
	// Clients is how many requests can be in flight, and Batch how many
	// transactions each holds.
	Clients, Batch int
	// Rate is in transactions a second. At 0 a client sends again as soon as it has
	// its answer. Otherwise requests fall due on a fixed schedule, and latency counts
	// from then, so a slow network cannot hide its delay by holding the clients up.
	Rate     float64
	Duration time.Duration
	Count    int
	// Progress, if set, is called at every Interval with the figures of that interval.
	Progress func(Report)
	Interval time.Duration
}

// Run carries out the plan. With an error, which is ctx's if that ended the run,
// the report covers the requests that were answered.
func (p Plan) Run(ctx context.Context) (Report, error) {
	if err := p.Validate(); err != nil {
		return Report{}, err
	}
	r := &run{Plan: p, start: time.Now()}
	r.whole, r.recent = newMeter(r.start), newMeter(r.start)
	clients, ctx := errgroup.WithContext(ctx)
	for range p.Clients {
		clients.Go(func() error { return r.client(ctx) })
	}
	if p.Progress != nil {
		// Wait ends ctx when the last client returns.
		var reporter errgroup.Group
		reporter.Go(func() error { return r.report(ctx) })
		defer reporter.Wait() //nolint:errcheck // It only ever returns ctx's error.
	}
	err := clients.Wait()
	return r.whole.take(), err
}

// Validate reports what Run would refuse.
func (p Plan) Validate() error {
	switch {
	case len(p.Targets) == 0:
		return errors.New("there is no node to send to")
	case p.Clients < 1 || p.Batch < 1:
		return fmt.Errorf("clients is %d and batch is %d, and both must be at least 1", p.Clients, p.Batch)
	case p.Rate < 0 || math.IsNaN(p.Rate) || p.Duration < 0 || p.Count < 0:
		return errors.New("the rate, the duration and the count cannot be negative")
	case p.Progress != nil && p.Interval <= 0:
		return errors.New("progress needs an interval")
	}
	return nil
}

type run struct {
	Plan
	start         time.Time
	requests      atomic.Int64
	whole, recent *meter
}

func (r *run) client(ctx context.Context) error {
	for ctx.Err() == nil {
		request := int(r.requests.Add(1) - 1)
		size := r.Batch
		if r.Count > 0 {
			size = min(size, r.Count-request*r.Batch)
		}
		due := time.Now()
		if r.Rate > 0 {
			due = r.start.Add(time.Duration(float64(request*r.Batch) / r.Rate * float64(time.Second)))
		}
		if size <= 0 || r.over(due) {
			return nil
		}
		if wait := time.Until(due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		txs := r.Stream.Take(size)
		if r.Rate == 0 {
			due = time.Now()
		}
		tally, err := r.Targets[request%len(r.Targets)].Submit(ctx, txs)
		if err != nil {
			return fmt.Errorf("sending %d transactions: %w", size, err)
		}
		latency := time.Since(due)
		r.whole.record(tally, latency)
		r.recent.record(tally, latency)
	}
	return ctx.Err()
}

// over reports whether a request that is due then falls outside the run. A run
// that is behind its schedule ends on time all the same.
func (r *run) over(due time.Time) bool {
	return r.Duration > 0 && max(due.Sub(r.start), time.Since(r.start)) >= r.Duration
}

func (r *run) report(ctx context.Context) error {
	ticker := time.NewTicker(r.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.Progress(r.recent.take())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
