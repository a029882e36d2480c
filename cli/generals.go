package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
	"github.com/tagma-ledger/tagma/internal/figure"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/node/drill"
	"github.com/tagma-ledger/tagma/node/drill/report"
)

// generalsFlags are the flags of tagma generals that are not fields of its plan.
type generalsFlags struct {
	*pflag.FlagSet
	plan                                          drill.Plan
	algorithm, order, strategy, script, transport string
	traitors                                      []int

	trace   bool
	general uint8
	depth   uint8
	picture string
}

func (p *program) generalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generals",
		Short: "Run Lamport's Byzantine generals once, with oral or signed messages",
		Long: "Runs OM(m) or SM(m) once, and prints each general's decision and the orders of each round.\n" +
			"It exits with 1 if the loyal generals disagree (IC1) or disobey a loyal commander (IC2).",
		Example: "  tagma generals -m 2 --traitors 3,5 --trace          # seven generals outvote two liars\n" +
			"  tagma generals -m 1 -n 3 --traitors 2               # three cannot outvote one\n" +
			"  tagma generals -m 1 -n 3 --traitors 2 --algorithm sm # unless they sign",
		Args: arguments(0, 0),
	}
	f := &generalsFlags{FlagSet: cmd.Flags(), plan: drill.NewPlan(generals.OM, 0, 1)}
	f.StringVar(&f.algorithm, "algorithm", string(generals.OM), "om (oral messages) or sm (signed messages)")
	f.IntVarP(&f.plan.M, "tolerate", "m", f.plan.M, "how many traitors the algorithm is to withstand; it takes m+1 rounds")
	f.IntVarP(&f.plan.N, "generals", "n", 0, "how many generals (default 3m+1)")
	f.Uint8Var((*uint8)(&f.plan.Commander), "commander", 0, "the `general` who commands")
	f.StringVar(&f.order, "order", string(generals.Attack), "the commander's `value`; any text")
	f.IntSliceVar(&f.traitors, "traitors", nil, "the `generals` who lie, such as 3,5 (default: those that a script speaks for)")
	f.StringVar(&f.strategy, "strategy", "", fmt.Sprintf("how they lie: one of %v (default flip, or honest beside a script)", traitor.Strategies()))
	f.StringVar(&f.script, "script", "", "TOML `file` that fixes single orders: send = [{ path = [0, 3], to = [1], value = \"retreat\" }]")
	f.Uint64Var(&f.plan.Seed, "seed", 1, "fixes the traitors' random choices")
	f.StringVar(&f.transport, "transport", "memory", "memory, or libp2p for a host per general on loopback")
	f.DurationVar(&f.plan.Delta, "delta", f.plan.Delta, "the time for a round; only libp2p really waits")
	f.BoolVar(&f.trace, "trace", false, "show one general's majority tree")
	f.StringVar(&f.picture, "picture", "", "draw that tree into a `file` named *.svg or *.png")
	f.Uint8Var(&f.general, "general", 0, "the `general` whose tree is shown (default: the first loyal lieutenant)")
	f.Uint8Var(&f.depth, "depth", 0, "how many `levels` of the tree are shown (default: as many as fit 100 lines)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		summary, err := f.run(cmd)
		if err != nil {
			return err
		}
		if err := p.print(cmd, summary, summary.WriteText); err != nil {
			return err
		}
		switch {
		case !summary.Agreement:
			return errors.New("agreement (IC1) failed: loyal lieutenants decided differently")
		case !summary.Validity:
			return errors.New("validity (IC2) failed: loyal lieutenants did not obey a loyal commander")
		}
		return nil
	}
	return cmd
}

func (f *generalsFlags) run(cmd *cobra.Command) (*report.Summary, error) {
	network := map[string]drill.Network{"memory": drill.Memory{}, "libp2p": drill.Libp2p{}}[strings.ToLower(f.transport)]
	if network == nil {
		return nil, fmt.Errorf("--transport is memory or libp2p, not %.40q", f.transport)
	}
	if err := f.completePlan(); err != nil {
		return nil, err
	}
	showTree := f.trace || f.Changed("general") || f.Changed("depth")
	traced, err := f.tracedGeneral()
	if err != nil && (showTree || f.picture != "") {
		return nil, err
	}
	outcome, err := f.plan.Play(cmd.Context(), network)
	if err != nil {
		return nil, err
	}
	if network == (drill.Libp2p{}) {
		note(cmd, "%d libp2p hosts on loopback decided %v after the commander's order.", f.plan.N, outcome.Elapsed.Round(10*time.Microsecond))
	}
	summary := report.Summarize(outcome)
	if f.picture != "" {
		if err := report.NewTrace(outcome, traced, int(f.depth)).SavePicture(f.picture); err != nil {
			return nil, fmt.Errorf("--picture: %w", err)
		}
	}
	if f.trace || (showTree && f.picture == "") {
		summary.Trace = report.NewTrace(outcome, traced, int(f.depth))
	}
	return summary, nil
}

// completePlan fills in the rest of the plan, and validates it.
func (f *generalsFlags) completePlan() error {
	plan := &f.plan
	plan.Algorithm, plan.Order = generals.Algorithm(strings.ToLower(f.algorithm)), generals.ParseValue(f.order)
	if !f.Changed("generals") {
		plan.N = 3*plan.M + 1
	}
	for _, id := range f.traitors {
		if id < 0 || id >= generals.MaxGenerals {
			return fmt.Errorf("traitor %d is not one of the generals 0 to %d", id, plan.N-1)
		}
		plan.Traitors = append(plan.Traitors, generals.ID(id))
	}
	if f.script != "" {
		text, err := textfile.Read(f.script)
		if err == nil {
			plan.Script, err = traitor.ParseScript(text)
		}
		if err != nil {
			return fmt.Errorf("--script %s: %w", f.script, err)
		}
		if plan.Strategy = traitor.Honest; plan.Traitors == nil {
			plan.Traitors = plan.Script.Senders()
		}
	}
	if f.strategy != "" {
		plan.Strategy = traitor.Strategy(strings.ToLower(f.strategy))
	}
	if f.picture != "" {
		if _, err := figure.Format(f.picture); err != nil {
			return err
		}
	}
	return plan.Validate()
}

func (f *generalsFlags) tracedGeneral() (generals.ID, error) {
	loyal := f.plan.Lieutenants(f.plan.Traitors...)
	switch {
	case len(loyal) == 0:
		return 0, errors.New("only a loyal lieutenant has a tree to show, and there is none")
	case !f.Changed("general"):
		return loyal[0], nil
	case !slices.Contains(loyal, generals.ID(f.general)):
		return 0, fmt.Errorf("--general %d is not one of the loyal lieutenants, %v", f.general, loyal)
	}
	return generals.ID(f.general), nil
}
