package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
)

// fetch asks a node for one result.
type fetch[T any] func(ctx context.Context, c *client.Client, args []string) (*T, error)

// reader completes a command that prints what it fetches. With provable, it takes
// --genesis, and then believes only what the node proves.
func reader[T any](p *program, cmd *cobra.Command, provable bool, write func(io.Writer, *T), get fetch[T]) *cobra.Command {
	node := remoteFlags(cmd)
	if provable {
		p.provedBy(cmd, node)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return node.call(cmd, func(ctx context.Context, c *client.Client) error {
			result, err := get(ctx, c, args)
			if err != nil {
				return err
			}
			return p.print(cmd, result, func(w io.Writer) { write(w, result) })
		})
	}
	return cmd
}

// proveFlag gives cmd the flag --prove, and returns the function that reads it.
// A proof is of use only in JSON, so the flag turns that on.
func (p *program) proveFlag(cmd *cobra.Command) func() bool {
	prove := cmd.Flags().Bool("prove", false, `print the result as JSON, with a proof for "verify"`)
	return func() bool {
		p.json = p.json || *prove
		return *prove
	}
}

// lister is a reader of one page of a list.
func lister[T any](p *program, cmd *cobra.Command, write func(io.Writer, *T),
	get func(context.Context, *client.Client, []string, client.List) (*client.Page[T], error)) *cobra.Command {
	var list client.List
	cmd.Flags().StringVar(&list.Cursor, "cursor", "", "go on from the page that gave this cursor")
	cmd.Flags().IntVar(&list.Limit, "limit", 0, "how many to list at most (default the node's)")
	return reader(p, cmd, false, func(w io.Writer, page *client.Page[T]) {
		for i := range page.Items {
			write(w, &page.Items[i])
		}
		if page.Cursor != "" {
			fmt.Fprintln(w, "There is more: --cursor", plain(page.Cursor))
		} else if len(page.Items) == 0 {
			note(cmd, "There are none.")
		}
	}, func(ctx context.Context, c *client.Client, args []string) (*client.Page[T], error) {
		return get(ctx, c, args, list)
	})
}

func (p *program) statusCommand() *cobra.Command {
	return reader(p, &cobra.Command{
		Use:     "status",
		Short:   "Show a node's height, view and peers",
		Example: "  tagma status --rpc http://127.0.0.1:7111",
		Args:    arguments(0, 0),
	}, false, writeStatus, func(ctx context.Context, c *client.Client, _ []string) (*client.Status, error) { return c.Status(ctx) })
}

func (p *program) queryCommand() *cobra.Command {
	return parent("query", "Read accounts, records, transactions and blocks",
		p.accountQuery(),
		p.transactionQuery(),
		p.transactionsQuery(),
		p.statementCommand(),
		p.followCommand(),
		p.recordQuery(),
		p.recordsQuery(),
		reader(p, &cobra.Command{
			Use: "block [HEIGHT]", Short: "Show a block, by default the latest",
			Example: "  tagma query block 12", Args: arguments(0, 1),
		}, true, writeBlock, atHeight((*client.Client).Block)),
		lister(p, &cobra.Command{
			Use: "blocks", Short: "List blocks, newest first",
			Example: "  tagma query blocks --limit 5", Args: arguments(0, 0),
		}, writeHeaderLine, func(ctx context.Context, c *client.Client, _ []string, list client.List) (*client.Page[client.Header], error) {
			return c.ListBlocks(ctx, list)
		}),
		reader(p, &cobra.Command{
			Use: "members [HEIGHT]", Short: "Show the members, now or at a height",
			Example: "  tagma query members", Args: arguments(0, 1),
		}, true, writeMembers, atHeight((*client.Client).Members)),
		lister(p, &cobra.Command{
			Use: "evidence", Short: "List the validators that signed conflicting votes",
			Example: "  tagma query evidence --json", Args: arguments(0, 0),
		}, writeEvidence, func(ctx context.Context, c *client.Client, _ []string, list client.List) (*client.Page[client.Evidence], error) {
			return c.ListEvidence(ctx, list)
		}),
		p.proposalLister("query", "proposals"),
		p.applicationQuery(),
		p.genesisQuery(),
	)
}

func atHeight[T any](get func(*client.Client, context.Context, chain.Height) (*T, error)) fetch[T] {
	return func(ctx context.Context, c *client.Client, args []string) (*T, error) {
		if len(args) == 0 || args[0] == "latest" {
			return get(c, ctx, client.Latest)
		}
		height, err := parseNumber("height", args[0])
		if err != nil {
			return nil, err
		}
		return get(c, ctx, chain.Height(height))
	}
}

func (p *program) accountQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "account ADDRESS",
		Aliases: []string{"balance"},
		Short:   "Show an account's balance and nonce",
		Example: "  tagma query account payroll.key\n  tagma query account payroll.key --prove > account.json",
		Args:    arguments(1, 1),
	}
	prove := p.proveFlag(cmd)
	return reader(p, cmd, true, writeAccount, func(ctx context.Context, c *client.Client, args []string) (*client.Account, error) {
		address, err := parseAddress(args[0])
		if err != nil {
			return nil, err
		}
		return c.Account(ctx, address, prove())
	})
}

func (p *program) transactionQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tx HASH",
		Aliases: []string{"transaction", "receipt"},
		Short:   "Show a transaction and its receipt",
		Long:    `The status "unknown" means that this node does not have it, never that it is unpaid.`,
		Example: "  tagma query tx $hash --prove > receipt.json",
		Args:    arguments(1, 1),
	}
	prove := p.proveFlag(cmd)
	return reader(p, cmd, true, writeReceipt, func(ctx context.Context, c *client.Client, args []string) (*client.Receipt, error) {
		var hash crypto.Hash
		if err := hash.UnmarshalText([]byte(args[0])); err != nil {
			return nil, err
		}
		receipt, err := c.Transaction(ctx, hash, prove())
		if err == nil && prove() && !receipt.Status.Final() {
			return nil, fmt.Errorf("the transaction is %s on this node, and only a final one has a proof", receipt.Status)
		}
		return receipt, err
	})
}

func (p *program) transactionsQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "transactions ADDRESS",
		Aliases: []string{"txs", "history"},
		Short:   "List what an address sent or received, oldest first",
		Example: "  tagma query transactions payroll.key --newest-first --limit 10",
		Args:    arguments(1, 1),
	}
	newestFirst := cmd.Flags().Bool("newest-first", false, "list in the other order")
	return lister(p, cmd, writeReceiptLine, func(ctx context.Context, c *client.Client, args []string, list client.List) (*client.Page[client.Receipt], error) {
		address, err := parseAddress(args[0])
		if err != nil {
			return nil, err
		}
		return c.ListTransactions(ctx, address, list, *newestFirst)
	})
}

// ownerAndKey reads the arguments OWNER [KEY].
func ownerAndKey(args []string, parse func(string) ([]byte, error)) (owner chain.Address, key []byte, err error) {
	if owner, err = parseAddress(args[0]); err == nil && len(args) > 1 {
		key, err = parse(args[1])
	}
	return owner, key, err
}

func (p *program) recordQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "record OWNER KEY",
		Short:   "Show a record, or that it is absent",
		Example: "  tagma query record shop.key orders/17",
		Args:    arguments(2, 2),
	}
	prove, parse := p.proveFlag(cmd), hexFlag(cmd)
	return reader(p, cmd, true, writeRecord, func(ctx context.Context, c *client.Client, args []string) (*client.Record, error) {
		owner, key, err := ownerAndKey(args, parse)
		if err != nil {
			return nil, err
		}
		return c.Record(ctx, owner, key, prove())
	})
}

func (p *program) recordsQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "records OWNER [PREFIX]",
		Short:   "List an owner's records in the order of their keys",
		Example: "  tagma query records shop.key orders/",
		Args:    arguments(1, 2),
	}
	parse := hexFlag(cmd)
	return lister(p, cmd, writeRecordLine, func(ctx context.Context, c *client.Client, args []string, list client.List) (*client.Page[client.Record], error) {
		owner, prefix, err := ownerAndKey(args, parse)
		if err != nil {
			return nil, err
		}
		return c.ListRecords(ctx, owner, prefix, list)
	})
}

func (p *program) applicationQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "app PATH [DATA]",
		Short:   "Ask the application a question of its own",
		Example: "  tagma query app supply\n  tagma query app issuer --hex $(tagma keys show bank.key)",
		Args:    arguments(1, 2),
	}
	parse := hexFlag(cmd)
	return reader(p, cmd, false, func(w io.Writer, answer *client.Answer) { row(w, showBytes(answer.Data)) },
		func(ctx context.Context, c *client.Client, args []string) (*client.Answer, error) {
			data, err := parse(append(args, "")[1])
			if err != nil {
				return nil, err
			}
			return c.Query(ctx, args[0], data)
		})
}

func (p *program) genesisQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "genesis",
		Short:   "Print the node's genesis file, whose hash you then compare with one you trust",
		Example: "  tagma query genesis > genesis.json && tagma genesis hash genesis.json",
		Args:    arguments(0, 0),
	}
	node := remoteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return node.call(cmd, func(ctx context.Context, c *client.Client) error {
			genesis, err := c.Genesis(ctx)
			if err != nil {
				return err
			}
			text, err := founding.Encode(genesis)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		})
	}
	return cmd
}
