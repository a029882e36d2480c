package cli

import (
	"cmp"
	"os"
	"runtime/debug"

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
		n, err := p.startNode(*dir, overrides())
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

// startNode collects garbage eagerly while the genesis and the state are both in
// memory, which for a large chain is the process's peak.
func (p *program) startNode(dir string, overrides []home.Override) (*node.Node, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	h, err := home.Load(dir, overrides...)
	if err != nil {
		return nil, err
	}
	return node.Start(node.Options{Home: h, App: p.app, Logger: h.Config.Log.Logger(os.Stderr)})
}
