// Command bench runs Tagma and CometBFT in turn on the same work and prints the
// ratios. docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/tagma-ledger/tagma/bench/comet"
)

// options are the flags.
type options struct {
	suites                []string
	runs                  int
	duration, soak, delay time.Duration
	clients, batch        int
	history               int
	accounts              []int
	settings              []string
	cometTop              float64
	only                  string
	out, binary           string
	profile               bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if home := os.Getenv(comet.HomeVariable); home != "" {
		err = comet.RunValidator(ctx, home)
	} else {
		err = run(ctx, os.Args[1:])
	}
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	var o options
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.StringSliceVar(&o.suites, "rows", []string{groupCompare}, "suites or groups to run:\n"+suiteList())
	flags.IntVar(&o.runs, "runs", 3, "runs for each figure")
	flags.DurationVar(&o.duration, "duration", 3*time.Second, "length of one run")
	flags.IntVar(&o.clients, "clients", 48, "requests in flight at full load")
	flags.IntVar(&o.batch, "batch", 100, "transactions in each")
	flags.DurationVar(&o.delay, "delay", 50*time.Millisecond, "one-way delay between validators, for the suite delay")
	flags.IntVar(&o.history, "history", 100_000, "transfers to commit before measuring disk, catch-up or an audit")
	flags.IntSliceVar(&o.accounts, "accounts", []int{1_000_000}, "sizes of state, for the suite scale")
	flags.DurationVar(&o.soak, "soak", 10*time.Minute, "length of the suite soak")
	flags.StringSliceVar(&o.settings, "comet", nil, "settings of CometBFT, in place of each suite's own: parts joined by +, each\n"+
		"a key=value of its config.toml or one of "+strings.Join(comet.Layers(), ", "))
	flags.Float64Var(&o.cometTop, "comet-top", 0, "CometBFT's top rate, for the suite rate, in place of measuring it")
	flags.StringVar(&o.only, "only", "", "run one system: tagma or cometbft")
	flags.StringVar(&o.out, "out", "out", "folder for the tables, the JSON, the chart and the profiles")
	flags.StringVar(&o.binary, "binary", "", "a tagma program to measure, in place of building this checkout")
	flags.BoolVar(&o.profile, "profile", false, "add a run to each throughput figure, and save its CPU profiles")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose what to run with --rows", flags.Arg(0))
	}
	if err := o.validate(); err != nil {
		return err
	}
	chosen, err := choose(o.suites)
	if err != nil {
		return err
	}
	return runSuites(ctx, o, chosen)
}

func (o *options) validate() error {
	if o.runs < 1 || o.clients < 1 || o.batch < 1 || o.history < 1 || o.duration <= 0 || o.soak <= 0 || o.delay <= 0 {
		return errors.New("--runs, --clients, --batch, --history, --duration, --soak and --delay must be above 0")
	}
	if o.only != "" && o.only != "tagma" && o.only != "cometbft" {
		return fmt.Errorf("--only is %q, and must be tagma or cometbft", o.only)
	}
	for _, n := range o.accounts {
		if n < 1 {
			return fmt.Errorf("--accounts has %d, and each must be above 0", n)
		}
	}
	for _, setting := range o.settings {
		if err := comet.Setting(setting).Validate(); err != nil {
			return err
		}
	}
	return nil
}
