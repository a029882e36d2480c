package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/recovery"
)

func (p *program) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy a node's data into a new folder, while it runs or not",
		Long: `The copy is consistent, and is opened and checked before it gets its name. It holds
the genesis file and the store. It holds no key: keep a copy of keys/ apart.`,
		Example: "  tagma backup --home net/node0 backups/monday",
		Args:    arguments(1, 1),
	}
	dir := homeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		h, err := home.Load(*dir)
		if err != nil {
			return err
		}
		head, err := recovery.Backup(cmd.Context(), h, p.app, args[0])
		if err != nil {
			return err
		}
		return p.printHead(cmd, head)
	}
	return cmd
}

func (p *program) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FOLDER",
		Short: "Give a home that has lost its data the data of a backup",
		Long: `The backup may be any member's. The node then catches up, and a validator votes again
once its REJOIN has committed. It never votes on the backup's vote record.`,
		Example: "  tagma restore --home net/node0 backups/monday",
		Args:    arguments(1, 1),
	}
	dir := homeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		head, err := recovery.Restore(*dir, p.app, args[0])
		if err != nil {
			return err
		}
		return p.printHead(cmd, head)
	}
	return cmd
}

func (p *program) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		Short:   "Let a stopped validator without a vote record vote, where the others are no quorum",
		Long:    recovery.Risk,
		Example: "  tagma recover --home net/node0 --accept-risk",
		Args:    arguments(0, 0),
	}
	dir, accepted := homeFlag(cmd), cmd.Flags().Bool("accept-risk", false, "go ahead; without it, the command only states the risk")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := home.Load(*dir)
		if err != nil {
			return err
		}
		var head chain.Header
		err = recovery.Recover(h, p.app, func(held *chain.Header) error {
			head = *held
			fmt.Fprintf(cmd.ErrOrStderr(), "%s\n\nIt holds the chain up to height %d.\n", recovery.Risk, head.Height)
			if !*accepted {
				return errors.New("nothing was changed: add --accept-risk to go ahead")
			}
			return nil
		})
		if err != nil {
			return err
		}
		defer note(cmd, "It votes from its next start.")
		return p.printHead(cmd, &head)
	}
	return cmd
}

// inheritState gives genesis the accounts and records of the stopped node in dir.
func (p *program) inheritState(cmd *cobra.Command, genesis *chain.Genesis, dir string) error {
	h, err := home.Load(dir)
	if err != nil {
		return err
	}
	opening, head, err := recovery.Export(h, p.app)
	if err != nil {
		return err
	}
	genesis.Application.State = opening.State
	note(cmd, "The state is that of height %d, block %s. Check that no member holds a later one.", head.Height, head.Hash())
	return nil
}

func (p *program) printHead(cmd *cobra.Command, head *chain.Header) error {
	result := struct {
		Height    chain.Height `json:"height"`
		BlockHash crypto.Hash  `json:"blockHash"`
	}{head.Height, head.Hash()}
	return p.print(cmd, result, func(w io.Writer) {
		row(w, "height", result.Height)
		row(w, "block", result.BlockHash)
	})
}
