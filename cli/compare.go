package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/internal/figure"
	"github.com/tagma-ledger/tagma/node/compare"
)

func (p *program) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Count and time one decision under OM, SM and PBFT, healthy and with faults",
		Example: "  tagma compare\n" +
			"  tagma compare --json --chart compare.svg > compare.json",
		Args: arguments(0, 0),
	}
	options, flags := compare.DefaultOptions(), cmd.Flags()
	flags.IntSliceVar(&options.Sizes, "nodes", options.Sizes, "the network `sizes`")
	flags.DurationVar(&options.Latency, "latency", options.Latency, "the one-way delay of a link")
	flags.IntVar(&options.Runs, "runs", options.Runs, "how often each row is timed; the median counts")
	chart := flags.String("chart", "", "draw a chart into a `file` named *.svg or *.png")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *chart != "" {
			if _, err := figure.Format(*chart); err != nil {
				return err
			}
		}
		result, err := compare.Run(cmd.Context(), options, func(scenario compare.Scenario) { note(cmd, "Measuring: %s", scenario) })
		if err != nil {
			return err
		}
		err = p.print(cmd, result, result.WriteText)
		if *chart != "" {
			if failure := result.SaveChart(*chart); failure != nil {
				err = errors.Join(err, fmt.Errorf("--chart: %w", failure))
			}
		}
		return err
	}
	return cmd
}
