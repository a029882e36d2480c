package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
)

func (p *program) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one node until SIGTERM",
		Long: `Each setting of config.toml has a flag, and a variable such as TAGMA_RPC_LISTEN.
A flag wins over a variable, and a variable over the file.`,
		Example: "  tagma run --home net/node0\n  tagma run --home net/node0 --log.level debug --rpc.listen 127.0.0.1:8545",
		Args:    arguments(0, 0),
	}
	dir, overrides := homeFlag(cmd), settingFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := home.Load(*dir, overrides()...)
		if err != nil {
			return err
		}
		n, err := node.Start(node.Options{Home: h, App: p.app, Logger: h.Config.Log.Logger(os.Stderr)})
		if err != nil {
			return err
		}
		select {
		case <-cmd.Context().Done():
		case <-n.Done():
		}
		closed := n.Close()
		return cmp.Or(n.Err(), closed)
	}
	return cmd
}
