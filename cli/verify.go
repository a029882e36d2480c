package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/replay"
	"github.com/tagma-ledger/tagma/node/founding"
)

// trust is what a verifier starts from.
type trust struct{ genesis, header string }

func trustFlags(cmd *cobra.Command, genesisUsage string) *trust {
	t := new(trust)
	cmd.Flags().StringVar(&t.genesis, "genesis", "", genesisUsage)
	cmd.Flags().StringVar(&t.header, "trusted", "", "`file` of a recent block that you trust, from \"query block --json\", so that earlier members' keys can forge nothing")
	return t
}

func (p *program) verifier(t *trust) (*client.Verifier, *chain.Genesis, error) {
	genesis, err := founding.ReadGenesis(t.genesis)
	if err != nil {
		return nil, nil, err
	}
	options := client.VerifierOptions{App: p.app}
	if t.header != "" {
		var block client.Block
		if err := textfile.ReadJSON(t.header, &block); err != nil {
			return nil, nil, err
		}
		if options.Trusted = &block.Header.Header; options.Trusted.Hash() != block.Hash {
			return nil, nil, fmt.Errorf("%s: the block's fields do not match its hash", t.header)
		}
	}
	verifier, err := client.NewVerifier(genesis, options)
	return verifier, genesis, err
}

// provedBy gives cmd the flag --genesis, with which node's answers must be proved.
func (p *program) provedBy(cmd *cobra.Command, node *remote) {
	t := trustFlags(cmd, "accept only what the node proves from this genesis `file`")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if t.genesis != "" {
			node.verifier, _, err = p.verifier(t)
		} else if t.header != "" {
			err = errors.New("--trusted needs --genesis")
		}
		return err
	}
}

func (p *program) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --genesis G FILE",
		Short: "Check a proved result offline, or audit a whole chain",
		Long: `FILE holds a receipt, an account or a record that was fetched with --prove, or
evidence, and may be - for standard input. The check uses no network, and fails if
any field was changed. It shows what held at one height, not that it still does.`,
		Example: "  tagma query tx $hash --prove > receipt.json\n  tagma verify --genesis genesis.json receipt.json",
		Args:    arguments(1, 1),
	}
	t := trustFlags(cmd, "the chain's genesis `file`")
	requireFlags(cmd, "genesis")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		verifier, _, err := p.verifier(t)
		if err != nil {
			return err
		}
		text, err := textfile.Read(args[0])
		if err != nil {
			return err
		}
		results, listed := resultsIn(text)
		verified := make([]*client.Verified, len(results))
		for i, result := range results {
			if verified[i], err = verifier.VerifyJSON(result); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
		}
		var printed any = verified[0]
		if listed {
			printed = verified
		}
		return p.print(cmd, printed, func(w io.Writer) {
			for _, v := range verified {
				writeVerified(w, v)
			}
		})
	}
	cmd.AddCommand(p.verifyChainCommand())
	return cmd
}

// resultsIn returns the items of a page, as evidence is listed, or else text itself.
func resultsIn(text []byte) (results []jsontext.Value, listed bool) {
	var page client.Page[jsontext.Value]
	if json.Unmarshal(text, &page, json.RejectUnknownMembers(true)) == nil && len(page.Items) > 0 {
		return page.Items, true
	}
	return []jsontext.Value{text}, false
}

func writeVerified(w io.Writer, v *client.Verified) {
	if v.Evidence != nil {
		fmt.Fprint(w, "verified: ")
		writeEvidence(w, v.Evidence)
		return
	}
	if v.Block.Height == 0 {
		row(w, "verified", "against genesis")
	} else {
		row(w, "verified", asOf(v.Block.Height, v.Block.Time)+", signed by "+strings.Join(v.Block.Certificate.Signers, ", "))
	}
	switch {
	case v.Receipt != nil:
		writeReceipt(w, v.Receipt)
	case v.Account != nil:
		writeAccount(w, v.Account)
	case v.Record != nil:
		writeRecord(w, v.Record)
	}
	if len(v.Unproved) > 0 {
		row(w, "not proved", strings.Join(v.Unproved, ", ")+", which only the chain's own application can word")
	}
}

func (p *program) verifyChainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chain --genesis G",
		Short: "Audit every block that a node holds",
		Long: `Checks each block's certificate through every change of members, its link to its
parent, and its transactions and results. With --execute it also checks every
signature and runs every transaction again, and so trusts no validator.`,
		Example: "  tagma verify chain --genesis genesis.json --rpc http://127.0.0.1:7101 --execute",
		Args:    arguments(0, 0),
	}
	node, t := remoteFlags(cmd), trustFlags(cmd, "the chain's genesis `file`")
	requireFlags(cmd, "genesis")
	execute := cmd.Flags().Bool("execute", false, "execute the chain again, in a store under $TMPDIR")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		verifier, genesis, err := p.verifier(t)
		if err != nil {
			return err
		}
		how, progress := "by certificates", newProgress(cmd)
		check := func(*chain.Block) error { return nil }
		if *execute {
			again, err := replay.Start(genesis, p.app)
			if err != nil {
				return err
			}
			defer again.Close()
			how, check = "by certificates, and by executing it again", again.Check
		}
		return node.stream(cmd, func(ctx context.Context, c *client.Client) error {
			report, err := c.Audit(ctx, verifier, func(block *chain.Block) error {
				progress.report("at block %d", block.Header.Height)
				return check(block)
			})
			if err != nil {
				return err
			}
			return p.print(cmd, report, func(w io.Writer) {
				row(w, "verified", how)
				row(w, "blocks", fmt.Sprintf("%d to %d, ending in epoch %d", min(report.From, report.To), report.To, report.Epoch))
				row(w, "transactions", report.Transactions)
				row(w, "last block", report.BlockHash)
				row(w, "state", report.StateRoot)
			})
		})
	}
	return cmd
}
