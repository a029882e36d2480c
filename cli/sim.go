package cli

import (
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/sim"
)

// timelineTail is how much of a failed schedule's timeline is printed unasked.
const timelineTail = 60

func (p *program) simCommand() *cobra.Command {
	var (
		o      sim.Options
		engine string
		trace  bool
		cost   []int
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run the node's own code through random faults and Byzantine attacks",
		Long: "Runs real replicas over a fake disk, network and clock, and checks safety at every step and progress once\n" +
			"the faults heal. One seed decides a whole schedule, so the same flags always print the same.",
		Example: "  tagma sim                             # a few seconds' worth\n" +
			"  tagma sim --seed 1000 --runs 50000    # the seeds from 1000 on\n" +
			"  tagma sim --seed 7 --runs 1 --trace   # one schedule, step by step\n" +
			"  tagma sim --cost 4,31,100             # messages and signatures for a block",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch o.Consensus = chain.Engine(engine); {
			case o.Consensus != chain.PBFT && o.Consensus != chain.OM:
				return fmt.Errorf("--consensus is %.40q, and must be %s or %s", engine, chain.PBFT, chain.OM)
			case o.Runs < 1:
				return fmt.Errorf("--runs is %d, and must be at least 1", o.Runs)
			case trace && o.Runs > 1 && cmd.Flags().Changed("runs"):
				return fmt.Errorf("--trace shows one schedule, and --runs is %d", o.Runs)
			case len(cost) > 0:
				return p.printSimCost(cmd, o.Consensus, cost)
			case trace:
				o.Runs = 1
			}
			return p.simulate(cmd, o, trace)
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed of the first schedule; each further one takes the next")
	flags.IntVar(&o.Runs, "runs", 400, "how many schedules to run")
	flags.StringVar(&engine, "consensus", string(chain.PBFT), "the engine: pbft or om")
	flags.BoolVar(&o.RealCrypto, "real-crypto", false, "use BLS and Ed25519, not their stand-ins (far slower)")
	flags.BoolVar(&trace, "trace", false, "print the whole timeline of one schedule")
	flags.IntSliceVar(&cost, "cost", nil, "only count what a block costs healthy networks of these sizes")
	return cmd
}

func (p *program) simulate(cmd *cobra.Command, o sim.Options, trace bool) error {
	debug.SetGCPercent(400) // the heap is small, and all garbage
	noted := time.Now()
	o.Progress = func(clean int) {
		if time.Since(noted) > 10*time.Second {
			noted = time.Now()
			note(cmd, "%d of %d schedules are clean", clean, o.Runs)
		}
	}
	result := struct {
		*sim.Report
		Trace  []string `json:"trace,omitempty"`
		Replay string   `json:"replay,omitempty"`
	}{Report: sim.Run(cmd.Context(), o)}
	v := result.Violation
	if trace {
		result.Trace = sim.Trace(o, o.Seed)
	}
	if v != nil {
		result.Replay = fmt.Sprintf("%s --seed %d --consensus %s --real-crypto=%t --trace", cmd.CommandPath(), v.Seed, o.Consensus, o.RealCrypto)
	}
	err := p.print(cmd, result, func(w io.Writer) {
		lines := result.Trace
		if v != nil && !trace {
			lines = v.Timeline[max(0, len(v.Timeline)-timelineTail):]
		}
		for _, line := range lines {
			fmt.Fprintln(w, line)
		}
		if v != nil {
			fmt.Fprintf(w, "\nAfter %d clean schedules, seed %d fails the %s check. Replay it with:\n  %s\n", result.Schedules, v.Seed, v.Check, result.Replay)
		} else {
			printSimReport(w, result.Report)
		}
	})
	switch {
	case v != nil:
		return v
	case result.Schedules < o.Runs:
		return fmt.Errorf("interrupted after %d of %d schedules", result.Schedules, o.Runs)
	}
	return err
}

func printSimReport(w io.Writer, r *sim.Report) {
	for _, table := range []struct {
		title  string
		counts []sim.Count
	}{{"VALIDATORS", r.Sizes}, {"A TRAITOR THAT", r.Tricks}, {"HARD STATE", r.States}} {
		row(w, table.title, "SCHEDULES")
		for _, count := range table.counts {
			if count.Schedules > 0 || r.Schedules > 1 {
				row(w, count.Name, count.Schedules)
			}
		}
		fmt.Fprintln(w)
	}
	row(w, "clean schedules", r.Schedules)
	row(w, "blocks", r.Blocks)
	row(w, "events", r.Events)
	row(w, "longest recovery", fmt.Sprint(r.LongestRecovery, " timeouts"))
	row(w, "digest", r.Digest)
}

func (p *program) printSimCost(cmd *cobra.Command, engine chain.Engine, sizes []int) error {
	var costs []sim.Cost
	for _, n := range sizes {
		if n < 1 || n > chain.MaxMembers {
			return fmt.Errorf("--cost has %d, and a network has 1 to %d validators", n, chain.MaxMembers)
		}
		cost, err := sim.MeasureCost(n, engine)
		if err != nil {
			return err
		}
		costs = append(costs, cost)
	}
	return p.print(cmd, costs, func(w io.Writer) {
		fmt.Fprintf(w, "Simulated, over all validators, for one block of %d transfers and for one idle second.\n", sim.CostTransfers)
		row(w, "VALIDATORS", "MESSAGES", "BYTES", "BLS SIGNED", "AGGREGATED", "VERIFIED", "ED25519 CHECKS", "IDLE MESSAGES", "IDLE BYTES")
		for _, c := range costs {
			row(w, c.Validators, c.Messages, c.Bytes, c.Signed, c.Aggregated, c.Verified, c.TransactionChecks, c.IdleMessages, c.IdleBytes)
		}
	})
}
