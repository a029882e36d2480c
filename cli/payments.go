package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/payments"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
)

func (p *program) payCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pay FILE",
		Short: "Pay each row of a CSV file: to,amount,reference",
		Long: `Each row is a transaction of its own. FILE.journal remembers what was signed and
paid, so after an interruption or a failed row, run the same command again: it pays
only what is left. To pay the same file once more, move the journal away.`,
		Example: "  tagma tx pay salaries.csv --key payroll.key --dry-run\n  tagma tx pay salaries.csv --key payroll.key",
		Args:    arguments(1, 1),
	}
	node, key := remoteFlags(cmd), keyFlags(cmd)
	journal := cmd.Flags().String("journal", "", "the journal's `file` (default FILE.journal)")
	dryRun := cmd.Flags().Bool("dry-run", false, "show how the file is read, and send nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == textfile.Stdin && *journal == "" && !*dryRun {
			return errors.New("payments on standard input need --journal")
		}
		file, err := payments.Read(args[0])
		if err != nil {
			return err
		}
		if len(file.Unused) > 0 {
			note(cmd, "These columns are not used: %q", file.Unused)
		}
		if *dryRun {
			return p.print(cmd, file.Payments, func(w io.Writer) {
				for _, payment := range file.Payments {
					row(w, payment.To, payment.Amount, payment.Reference)
				}
				row(w, fmt.Sprintf("%d payments", len(file.Payments)), file.Total)
			})
		}
		payer := payments.Payer{Journal: cmp.Or(*journal, args[0]+".journal"), Patience: node.timeout}
		if payer.Key, err = key.load(keyfile.Account); err != nil {
			return err
		}
		progress := newProgress(cmd)
		payer.Progress = func(paid int) { progress.report("paid %d of %d", paid, len(file.Payments)) }
		return node.stream(cmd, func(ctx context.Context, c *client.Client) error {
			payer.Client = c
			results, err := payer.Pay(ctx, file)
			if results == nil {
				return err
			}
			return p.printPayments(cmd, results, err)
		})
	}
	return cmd
}

// printPayments reports a run that ended with cause, and fails unless every row is paid.
func (p *program) printPayments(cmd *cobra.Command, results []payments.Result, cause error) error {
	counts := map[payments.Status]int{}
	for _, r := range results {
		if counts[r.Status]++; cause == nil && r.Reason != "" {
			cause = fmt.Errorf("line %d: %s", r.Line, r.Reason)
		}
	}
	err := p.print(cmd, results, func(w io.Writer) {
		for _, r := range results {
			if r.Reason != "" {
				row(w, fmt.Sprint("line ", r.Line), r.Status, r.Reason)
			}
		}
		fmt.Fprintf(w, "%d paid, %d paid earlier, %d unpaid, %d unsettled\n",
			counts[payments.Paid], counts[payments.PaidEarlier], counts[payments.Unpaid], counts[payments.Unsettled])
	})
	if cause != nil {
		return fmt.Errorf("%w; running this again pays only what is left", cause)
	}
	return err
}
