package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/internal/procnet"
)

// The groups of suites.
const (
	groupCompare  = "compare"
	groupFeatures = "features"
	groupLong     = "long"
	groupAll      = "all"
)

// suite is a set of figures that share their networks.
type suite struct {
	name, group string
	run         func(*bench, context.Context)
}

var suites = []suite{
	{"signatures", groupCompare, (*bench).signatures},
	{"four", groupCompare, (*bench).four},
	{"rate", groupCompare, (*bench).rate},
	{"curve", groupCompare, (*bench).curve},
	{"sixteen", groupCompare, (*bench).sixteen},
	{"delay", groupCompare, (*bench).delayed},
	{"dead", groupCompare, (*bench).dead},
	{"disk", groupCompare, (*bench).disk},
	{"failover", groupFeatures, (*bench).failover},
	{"om", groupFeatures, (*bench).om},
	{"workloads", groupFeatures, (*bench).workloads},
	{"reads", groupFeatures, (*bench).reads},
	{"subscribers", groupFeatures, (*bench).subscribers},
	{"upkeep", groupFeatures, (*bench).upkeep},
	{"epoch", groupFeatures, (*bench).epoch},
	{"scale", groupLong, (*bench).scale},
	{"soak", groupLong, (*bench).soaked},
}

func suiteList() string {
	var list strings.Builder
	for _, group := range []string{groupCompare, groupFeatures, groupLong} {
		list.WriteString("  " + group + ":")
		for _, s := range suites {
			if s.group == group {
				list.WriteString(" " + s.name)
			}
		}
		list.WriteString("\n")
	}
	return list.String() + "  " + groupAll
}

// choose returns the named suites, each once, in the order given.
func choose(names []string) (chosen []suite, _ error) {
	for _, name := range names {
		known := false
		for _, s := range suites {
			if name != s.name && name != s.group && name != groupAll {
				continue
			}
			if known = true; !slices.ContainsFunc(chosen, func(c suite) bool { return c.name == s.name }) {
				chosen = append(chosen, s)
			}
		}
		if !known {
			return nil, fmt.Errorf("--rows has %q, which is none of\n%s", name, suiteList())
		}
	}
	return chosen, nil
}

// bench is one invocation.
type bench struct {
	options
	results results.Results
	scratch string
	people  *population
	started time.Time
}

// runSuites carries on past a suite that fails, and saves the results after each.
func runSuites(ctx context.Context, o options, chosen []suite) (err error) {
	b := &bench{options: o, people: newPopulation(usualAccounts), started: time.Now()}
	b.results.Method = fmt.Sprintf("%s, %d cores, %s. Median (range) of %d runs of %v; full load is %d requests of %d in flight.",
		processor(), runtime.NumCPU(), runtime.Version(), o.runs, o.duration, o.clients, o.batch)
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "tagma-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.binary == "" && b.only != "cometbft" {
		binary, err := procnet.Build(ctx, b.scratch)
		if err != nil {
			return err
		}
		b.binary = string(binary)
	}
	for _, s := range chosen {
		if ctx.Err() != nil {
			break
		}
		b.log("== %s", s.name)
		s.run(b, ctx)
		if err := b.results.Write(o.out); err != nil {
			return err
		}
	}
	fmt.Print(b.results.Markdown())
	if n := len(b.results.Problems); n > 0 {
		return fmt.Errorf("%d problems, which the tables list", n)
	}
	return ctx.Err()
}

func processor() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
			return cpus[0].ModelName
		}
	}
	return runtime.GOARCH
}

func (b *bench) log(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs  %s\n", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) problem(where string, err error) {
	b.log("PROBLEM with %s: %v", where, err)
	b.results.Problems = append(b.results.Problems, where+": "+err.Error())
}

func (b *bench) add(f results.Figure) {
	b.results.Figures = append(b.results.Figures, f)
	b.log("%s, %s: %s", f.Name, results.Label(f.System, f.Setting), f)
}
