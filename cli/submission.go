package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
)

// submission is how a command signs and sends a payload.
type submission struct {
	*program
	node             *remote
	key              *signingKey
	nonce            uint64
	validFor         time.Duration
	noWait, signOnly bool
	genesis          string
}

// txCommandFor completes a command that sends the payload that build makes of its arguments.
func (p *program) txCommandFor(cmd *cobra.Command, build func(args []string) ([]byte, error)) *cobra.Command {
	s, flags := &submission{program: p, node: remoteFlags(cmd), key: keyFlags(cmd)}, cmd.Flags()
	flags.Uint64Var(&s.nonce, "nonce", 0, "the nonce to use, of which only one transaction can commit (default the next free one)")
	flags.DurationVar(&s.validFor, "valid-for", 0, "fail if not committed within this time, such as 10m (default for ever)")
	flags.BoolVar(&s.noWait, "no-wait", false, "return once a node holds the transaction")
	flags.BoolVar(&s.signOnly, "sign-only", false, `print the signed transaction for "tx send"; with --genesis and --nonce this needs no node`)
	flags.StringVar(&s.genesis, "genesis", "", "sign for the chain of this genesis `file`, whichever the node is on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		payload, err := build(args)
		if err != nil {
			return err
		}
		return s.run(cmd, payload)
	}
	return cmd
}

func (s *submission) run(cmd *cobra.Command, payload []byte) error {
	if s.validFor < 0 {
		return errors.New("--valid-for is negative")
	}
	key, err := s.key.load(keyfile.Account)
	if err != nil {
		return err
	}
	return s.node.call(cmd, func(ctx context.Context, c *client.Client) error {
		draft := chain.Draft{Kind: chain.ApplicationTx, Nonce: s.nonce, Payload: payload}
		if draft.Genesis, err = s.genesisHash(ctx, c); err != nil {
			return err
		}
		if !cmd.Flags().Changed("nonce") {
			account, err := c.Account(ctx, key.Public(), false)
			if err != nil {
				return err
			}
			draft.Nonce, draft.ValidUntil = account.NextNonce(), client.Never()
		}
		if s.validFor > 0 {
			draft.ValidUntil = chain.TimeOf(time.Now().Add(s.validFor))
		}
		tx := draft.Sign(key)
		if s.signOnly {
			return s.print(cmd, crypto.Hex(tx.Bytes()), func(w io.Writer) { row(w, crypto.Hex(tx.Bytes())) })
		}
		return s.submit(ctx, cmd, c, tx, !s.noWait)
	})
}

func (s *submission) genesisHash(ctx context.Context, c *client.Client) (crypto.Hash, error) {
	if s.genesis == "" {
		return c.GenesisHash(ctx)
	}
	genesis, err := founding.ReadGenesis(s.genesis)
	if err != nil {
		return crypto.Hash{}, err
	}
	return genesis.Hash(), nil
}

// submit sends tx and prints its receipt. A failed transaction is an error too.
func (p *program) submit(ctx context.Context, cmd *cobra.Command, c *client.Client, tx chain.Tx, wait bool) error {
	return submitAndShow(ctx, c, tx, wait, func(receipt *client.Receipt) error {
		return p.print(cmd, receipt, func(w io.Writer) { writeReceipt(w, receipt) })
	})
}

func submitAndShow(ctx context.Context, c *client.Client, tx chain.Tx, wait bool, show func(*client.Receipt) error) error {
	receipt, err := deliver(ctx, c, tx, wait)
	if _, refused := errors.AsType[*client.Error](err); refused && ctx.Err() == nil {
		return err
	} else if err != nil {
		return fmt.Errorf("transaction %s: %w; it cannot be applied twice if you repeat it with --nonce %d", tx.Hash(), err, tx.Nonce())
	}
	if err := show(receipt); err != nil {
		return err
	}
	if receipt.Status == client.Failed {
		return fmt.Errorf("the transaction failed with code %d: %s", receipt.Code, receipt.Reason)
	}
	return nil
}

func deliver(ctx context.Context, c *client.Client, tx chain.Tx, wait bool) (*client.Receipt, error) {
	if !wait {
		return c.SendTransaction(ctx, tx, false)
	}
	outcomes, err := c.Deliver(ctx, chain.Txs{tx})
	return &outcomes[0].Receipt, cmp.Or(err, outcomes[0].Err())
}
