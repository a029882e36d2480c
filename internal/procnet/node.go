package procnet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/node/home"
)

// Node is one home. The methods of Process act on its latest process, and need one.
type Node struct {
	*Process
	Name, Home string
	// Config is what WriteConfig writes.
	Config home.Config
	// Client talks to this node alone.
	Client *client.Client
	binary Binary
}

// Running reports whether the node has a process that has not exited.
func (n *Node) Running() bool { return n.Process != nil && n.Process.Running() }

// Start runs `tagma run` with more flags, and does not wait for it.
func (n *Node) Start(flags ...string) error {
	if n.Running() {
		return fmt.Errorf("%s is running already", n.Name)
	}
	cmd := n.binary.Command(context.Background(), append([]string{"run", "--home", n.Home}, flags...)...)
	process, err := StartProcess(cmd, n.Home+".log")
	if err == nil {
		n.Process = process
	}
	return err
}

// AwaitStatus waits until the node answers with a status that is wanted, and returns it.
func (n *Node) AwaitStatus(ctx context.Context, wanted func(*client.Status) bool) (status *client.Status, err error) {
	err = n.Await(ctx, func() error {
		if status, err = n.Client.Status(ctx); err == nil && !wanted(status) {
			return fmt.Errorf("its status is %+v", *status)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", n.Name, err)
	}
	return status, nil
}

// DataDir is the folder of the node's store.
func (n *Node) DataDir() string { return filepath.Join(n.Home, home.DataFolder) }

// Wipe kills the node if it runs, and deletes its data, vote record included.
func (n *Node) Wipe() error {
	if n.Running() {
		n.Kill()
	}
	return os.RemoveAll(n.DataDir())
}

// WriteConfig saves Config for the next Start.
func (n *Node) WriteConfig() error {
	return os.WriteFile(filepath.Join(n.Home, home.ConfigFile), n.Config.TOML(), 0o600)
}
