package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tagma-ledger/tagma/bench/comet"
	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// patience bounds any one step, so that a network that hangs costs only its own figures.
const patience = time.Minute

// shape describes a network of either system.
type shape struct {
	validators int
	delay      time.Duration
	// indexed turns CometBFT's transaction index on. Tagma's always is.
	indexed bool
	// consensus and people are for Tagma alone.
	consensus chain.Engine
	people    *population
}

// validator is what the two systems' nodes have in common.
type validator struct {
	load.Target
	process        func() *procnet.Process
	data, profiler string
	// checked counts the signatures that its process has checked.
	checked func(context.Context) (int, error)
}

// testbed is a running network with the stream of transactions that it is fed.
type testbed struct {
	*bench
	system     results.System
	setting    string
	validators []validator
	stream     *load.Stream
	// restart stops every validator cleanly and starts it again.
	restart func(context.Context) error
	// final counts the transactions that each process has seen become final.
	final map[*procnet.Process]int
}

func (t *testbed) label() string { return results.Label(t.system, t.setting) }

func (t *testbed) live() (live []validator) {
	for _, v := range t.validators {
		if p := v.process(); p.Running() && !p.Frozen() {
			live = append(live, v)
		}
	}
	return live
}

// measurement takes figures from a network.
type measurement func(context.Context, *testbed) error

// versus measures Tagma, and then CometBFT in each setting, on a fresh network each.
func (b *bench) versus(ctx context.Context, s shape, settings []string, measure measurement) {
	b.onTagma(ctx, s, func(ctx context.Context, t *tagma) error { return measure(ctx, t.testbed) })
	if len(b.settings) > 0 {
		settings = b.settings
	}
	for _, setting := range settings {
		if s.indexed {
			setting += "+indexed"
		}
		b.onComet(ctx, s, setting, measure)
	}
}

// inFolder runs one network's life in a folder of its own, and notes its failure.
func (b *bench) inFolder(ctx context.Context, label string, live func(dir string) error) {
	if ctx.Err() != nil {
		return
	}
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		b.problem(label, err)
		return
	}
	defer os.RemoveAll(dir)
	if err := live(dir); err != nil {
		b.problem(label, errors.Join(err, b.keepLogs(dir)))
	}
}

// keepLogs copies a failed network's logs, under the number of its problem.
func (b *bench) keepLogs(dir string) error {
	logs, err := filepath.Glob(filepath.Join(dir, "*.log"))
	for _, log := range logs {
		text, readErr := os.ReadFile(log)
		name := fmt.Sprintf("problem%d-%s", len(b.results.Problems)+1, filepath.Base(log))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(b.out, name), text, 0o644))
	}
	return err
}

func (b *bench) onComet(ctx context.Context, s shape, setting string, measure measurement) {
	if b.only == "tagma" {
		return
	}
	t := &testbed{bench: b, system: results.CometBFT, setting: setting, final: map[*procnet.Process]int{},
		stream: b.people.transfers(comet.GenesisHash)}
	b.inFolder(ctx, t.label(), func(dir string) error {
		starting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		network, err := comet.Start(starting, comet.Options{Dir: dir, Validators: s.validators, Setting: comet.Setting(setting),
			Delay: s.delay, Accounts: b.people.addresses, Balance: funds})
		if err != nil {
			return err
		}
		defer network.Close()
		t.restart = network.Restart
		for _, node := range network.Nodes {
			t.validators = append(t.validators, validator{node, func() *procnet.Process { return node.Process },
				filepath.Join(node.Home, "data"), node.Profiler, func(ctx context.Context) (int, error) { return node.SignaturesChecked(ctx) }})
		}
		return measure(ctx, t)
	})
}

// usage returns each live validator's peak memory in MB, and the CPU time of all.
func (t *testbed) usage() (megabytes []float64, cpu time.Duration, _ error) {
	for _, v := range t.live() {
		usage, err := v.process().Usage()
		if err != nil {
			return nil, 0, err
		}
		megabytes, cpu = append(megabytes, float64(usage.PeakRSS)/1e6), cpu+usage.CPU
	}
	return megabytes, cpu, nil
}

func (t *testbed) memory(name string) error {
	megabytes, _, err := t.usage()
	if err == nil {
		t.record(results.Row{Name: name, Unit: "MB"}, megabytes...)
	}
	return err
}

// dataSizes ends the network, and returns the size of each validator's data divided by
// per. A restart first turns the stores' logs into tables. CometBFT's consensus log is
// left out, since its size is capped.
func (t *testbed) dataSizes(ctx context.Context, per float64) (sizes []float64, _ error) {
	if err := t.restart(ctx); err != nil {
		return nil, err
	}
	for _, v := range t.validators {
		var bytes int64
		err := errors.Join(v.process().Stop(), filepath.WalkDir(v.data, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(path, "cs.wal") {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				bytes += info.Size()
			}
			return err
		}))
		if err != nil {
			return nil, fmt.Errorf("measuring %s: %w", v.data, err)
		}
		sizes = append(sizes, float64(bytes)/per)
	}
	return sizes, nil
}
