package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/statement"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func (p *program) followCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "follow [ADDRESS]",
		Short: "Print an address's transactions, or everyone's, as they commit",
		Long: `Runs until interrupted. When the node fails it resumes, on another of --rpc if
there is one, with no gap and no repeat. With --json each line is one object.`,
		Example: "  tagma query follow payroll.key\n  tagma query follow --blocks --from 1 --json",
		Args:    arguments(0, 1),
	}
	node, flags := remoteFlags(cmd), cmd.Flags()
	p.provedBy(cmd, node)
	from := flags.String("from", "", "start at this `height`, or height:index (default the next block)")
	blocks := flags.Bool("blocks", false, "follow blocks, and not transactions")
	count := flags.Uint("count", 0, "stop after this many (default never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		position, err := parsePosition(*from)
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		var address *chain.Address
		if len(args) > 0 {
			if *blocks {
				return errors.New("--blocks takes no address")
			}
			address = new(chain.Address)
			if *address, err = parseAddress(args[0]); err != nil {
				return err
			}
		}
		return node.stream(cmd, func(ctx context.Context, c *client.Client) error {
			// Following never gives up, so a wrong URL has to be found out first.
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if *from == "" {
				position.Height = status.Height + 1
			}
			note(cmd, "Following from block %d.", position.Height)
			if *blocks {
				return printEach(p, cmd, c.FollowBlocks(ctx, position.Height), *count, writeHeaderLine)
			}
			return printEach(p, cmd, c.FollowTransactions(ctx, address, position), *count, writeReceiptLine)
		})
	}
	return cmd
}

func parsePosition(text string) (client.Position, error) {
	heightText, indexText, _ := strings.Cut(text, ":")
	height, err := parseNumber("height", cmp.Or(heightText, "0"))
	if err != nil {
		return client.Position{}, err
	}
	index, err := parseNumber("index", cmp.Or(indexText, "0"))
	return client.Position{Height: chain.Height(height), Index: uint32(min(index, math.MaxUint32))}, err
}

// printEach prints a line for each event, until count of them or a signal.
func printEach[T any](p *program, cmd *cobra.Command, events iter.Seq2[*T, error], count uint, write func(io.Writer, *T)) error {
	for event, err := range events {
		switch {
		case cmd.Context().Err() != nil:
			return nil
		case err == nil && p.json:
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(event)
		case err == nil:
			err = p.print(cmd, event, func(w io.Writer) { write(w, event) })
		}
		if count--; err != nil || count == 0 {
			return err
		}
	}
	return nil
}

func (p *program) statementCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "statement ADDRESS",
		Short: "Write an address's payments as CSV",
		Long: `One row for each transfer, mint and burn, oldest first. A reference that does not
start with a letter gets an apostrophe before it, so that a spreadsheet shows it as
text. Times are UTC.`,
		Example: "  tagma query statement payroll.key --from 2027-01-01 --until 2027-02-01 > january.csv",
		Args:    arguments(1, 1),
	}
	node := remoteFlags(cmd)
	var period statement.Period
	layouts := []string{time.DateOnly, time.RFC3339}
	cmd.Flags().TimeVar(&period.From, "from", time.Time{}, layouts, "the first `date` or time to include")
	cmd.Flags().TimeVar(&period.Until, "until", time.Time{}, layouts, "the first `date` or time to leave out")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		address, err := parseAddress(args[0])
		if err != nil {
			return err
		}
		return node.stream(cmd, func(ctx context.Context, c *client.Client) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if status.EarliestHeight > 1 {
				note(cmd, "This node keeps no block before %d, so the statement lacks anything older.", status.EarliestHeight)
			}
			if !p.json {
				return statement.WriteCSV(ctx, c, address, period, cmd.OutOrStdout())
			}
			lines := []statement.Line{}
			if err := statement.Read(ctx, c, address, period, func(line statement.Line) error { lines = append(lines, line); return nil }); err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), lines)
		})
	}
	return cmd
}
