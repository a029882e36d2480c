package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client/load"
)

const (
	// hopeless is how many times worse than CometBFT's best a first run must be for
	// that setting to get no second.
	hopeless = 1.25
	// pacedBatch is the size of a request at a fixed rate.
	pacedBatch = 10
	// checkPatience is how long a validator has to finish its share of a run.
	checkPatience = 5 * time.Second
)

// job is a load, with what its transactions should come to.
type job struct {
	load.Plan
	// failing is the share of the transactions that are meant to fail.
	failing float64
	// top is the highest rate seen, which says how much to sign ahead.
	top float64
}

func (t *testbed) job(clients, batch int) *job {
	j := &job{Plan: load.Plan{Stream: t.stream, Clients: clients, Batch: batch, Duration: t.duration}}
	for _, v := range t.live() {
		j.Targets = append(j.Targets, v)
	}
	return j
}

func (t *testbed) fullLoad() *job { return t.job(t.clients, t.batch) }

// paced allows as many transactions in flight as fullLoad does.
func (t *testbed) paced(rate float64) *job {
	j := t.job(max(1, t.clients*t.batch/pacedBatch), pacedBatch)
	j.Rate = rate
	return j
}

// once runs a job and checks its outcomes.
func (t *testbed) once(ctx context.Context, j *job) (load.Report, error) {
	const slowest = 500 // transactions a second, for a job that has a count
	ctx, cancel := context.WithTimeout(ctx, j.Duration+time.Duration(j.Count/slowest)*time.Second+patience)
	defer cancel()
	var report load.Report
	err := alongside(ctx, t.watch, func(ctx context.Context) (err error) {
		report, err = j.Run(ctx)
		return err
	})
	if err != nil {
		return report, err
	}
	j.top = max(j.top, report.Rate)
	for _, v := range t.live() {
		t.final[v.process()] += report.Final()
	}
	if report.Final() == 0 || report.Failed != int(j.failing*float64(report.Final())) {
		return report, fmt.Errorf("%d transactions committed and %d failed, where a share of %g should fail", report.Committed, report.Failed, j.failing)
	}
	return report, nil
}

// watch returns an error as soon as a live validator exits.
func (t *testbed) watch(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, v := range t.live() {
		group.Go(func() error {
			select {
			case <-v.process().Done():
				return errors.Join(errors.New("a validator exited"), v.process().Wait())
			case <-ctx.Done():
				return nil
			}
		})
	}
	return group.Wait()
}

// warmUp runs a job briefly, which also shows how much to sign ahead.
func (t *testbed) warmUp(ctx context.Context, j *job) error {
	brief := *j
	brief.Duration /= 3
	_, err := t.once(ctx, &brief)
	j.top = 1.5 * brief.top // It signed as it went, and started cold.
	return err
}

// presigned runs a job on transactions signed beforehand, and again if they ran out.
// It also returns the validators' CPU time.
func (t *testbed) presigned(ctx context.Context, j *job) (load.Report, time.Duration, error) {
	for margin := 1.2; ; margin *= 1.5 {
		j.Stream.SignAhead(int(margin*max(j.top, j.Rate)*j.Duration.Seconds()) + j.Count + j.Clients*j.Batch)
		late := j.Stream.SignedLate()
		_, before, err := t.usage()
		if err != nil {
			return load.Report{}, 0, err
		}
		report, err := t.once(ctx, j)
		if err != nil {
			return report, 0, err
		}
		if j.Stream.SignedLate() == late {
			_, after, err := t.usage()
			return report, after - before, err
		}
	}
}

// audit notes a problem unless each validator checked a signature for every
// transaction that became final while it ran.
func (t *testbed) audit(ctx context.Context, row results.Row) {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	for i, v := range t.live() {
		var short error
		err := v.process().Await(ctx, func() error {
			checked, err := v.checked(context.WithoutCancel(ctx))
			if short = err; err == nil && checked < t.final[v.process()] {
				short = fmt.Errorf("live validator %d checked %d signatures for %d transactions", i, checked, t.final[v.process()])
			}
			return short
		})
		if err != nil {
			t.problem(row.Name+", "+t.label(), short)
			clear(t.final)
			return
		}
	}
}

func (t *testbed) record(row results.Row, samples ...float64) {
	t.add(results.Figure{Row: row, System: t.system, Setting: t.setting, Samples: samples})
}

// repeat records the runs of one figure.
func (t *testbed) repeat(row results.Row, run func() (float64, error)) error {
	var samples []float64
	for range t.runs {
		sample, err := run()
		if err != nil {
			return fmt.Errorf("%s: %w", row.Name, err)
		}
		samples = append(samples, sample)
		best, found := t.results.Best(row, results.CometBFT)
		if found && t.system == results.CometBFT && len(samples) == 1 && row.Advantage(best.Median(), sample) > hopeless {
			break
		}
	}
	t.record(row, samples...)
	return nil
}

// loaded records one figure of a job's reports, and returns the validators' CPU time for
// each transaction, in microseconds.
func (t *testbed) loaded(ctx context.Context, row results.Row, j *job, figure func(load.Report) float64) (micros []float64, _ error) {
	if err := t.warmUp(ctx, j); err != nil {
		return nil, fmt.Errorf("%s: %w", row.Name, err)
	}
	err := t.repeat(row, func() (float64, error) {
		report, cpu, err := t.presigned(ctx, j)
		micros = append(micros, float64(cpu.Microseconds())/float64(report.Final()))
		return figure(report), err
	})
	if err != nil {
		return nil, err
	}
	t.audit(ctx, row)
	if t.profile && j.Clients > 1 {
		err = t.saveProfiles(ctx, row, j)
	}
	return micros, err
}

func rateRow(name string) results.Row { return results.Row{Name: name, Unit: "tx/s"} }

func latencyRow(name string) results.Row { return results.Row{Name: name, Unit: "ms"} }

func rateOf(r load.Report) float64 { return r.Rate }

func (t *testbed) throughput(ctx context.Context, name string, j *job) error {
	_, err := t.loaded(ctx, rateRow(name), j, rateOf)
	return err
}

// idle sends one transfer at a time, to each node in turn.
func (t *testbed) idle(ctx context.Context, name string) error {
	j := t.job(1, 1)
	j.Duration /= 2
	_, err := t.loaded(ctx, latencyRow(name), j, func(r load.Report) float64 { return r.P50 })
	return err
}

// fill commits a fixed number of transfers at full load.
func (t *testbed) fill(ctx context.Context) error {
	j := t.fullLoad()
	j.Duration, j.Count = 0, t.history
	_, err := t.once(ctx, j)
	return err
}

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

// saveProfiles runs the job once more, unrecorded, and profiles the first two validators:
// on a healthy Tagma, the primary and a backup.
func (t *testbed) saveProfiles(ctx context.Context, row results.Row, j *job) error {
	j.Stream.SignAhead(int(j.top * j.Duration.Seconds()))
	var group errgroup.Group
	for i, v := range t.live()[:2] {
		name := notInFileNames.ReplaceAllString(strings.ToLower(fmt.Sprint(row.Name, " ", t.label(), " node", i)), "-")
		url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", v.profiler, max(1, j.Duration/time.Second))
		group.Go(func() error {
			profile, err := get(ctx, url)
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(t.out, name+".prof"), profile, 0o644)
		})
	}
	group.Go(func() error {
		_, err := t.once(ctx, j)
		return err
	})
	return group.Wait()
}

func get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// alongside calls background until measure returns and cancels its context.
func alongside(ctx context.Context, background func(context.Context) error, measure func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	during, stop := context.WithCancel(ctx)
	group.Go(func() error {
		if err := background(during); during.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer stop()
		return measure(ctx)
	})
	return group.Wait()
}
