package deploy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/tagma-ledger/tagma/client"
)

// NodeStatus is how one node is.
type NodeStatus struct {
	Name string `json:"name"`
	Host string `json:"host"`
	// Supervisor is "systemd", or "none" where the node is a plain process.
	Supervisor string `json:"supervisor,omitempty"`
	// Release tells one program and configuration from another.
	Release string `json:"release,omitempty"`
	// Status is nil if the node gave no answer.
	Status *client.Status `json:"status"`
	// Problem is empty if all is well.
	Problem string `json:"problem,omitempty"`
}

// Status reports on every node. Its error names those with a problem.
func (n *Network) Status(ctx context.Context) ([]NodeStatus, error) {
	all := make([]NodeStatus, len(n.nodes))
	return all, each(n.nodes, func(node *node) (err error) {
		s := &all[node.index]
		s.Name, s.Host = node.name, node.link.host.String()
		if err = n.inspect(ctx, node, s); err != nil {
			s.Problem = err.Error()
		}
		return err
	})
}

func (n *Network) inspect(ctx context.Context, node *node, s *NodeStatus) error {
	has, err := node.link.look(ctx)
	if err != nil {
		return err
	}
	if s.Supervisor, s.Release = "none", has.release; has.systemd {
		s.Supervisor = "systemd"
	}
	if s.Status, err = node.status(ctx); err != nil {
		return err
	}
	if s.Status.Peers == 0 && len(n.nodes) > 1 {
		return errors.New("the node has no peers")
	}
	return node.check(ctx, s.Status, 0)
}

// Endpoint is where a node's RPC can be reached on this machine, until Close.
type Endpoint struct {
	Name string `json:"name"`
	Host string `json:"host"`
	RPC  string `json:"rpc"`
}

// Endpoints has one for each node.
func (n *Network) Endpoints() (endpoints []Endpoint) {
	for _, node := range n.nodes {
		endpoints = append(endpoints, Endpoint{node.name, node.link.host.String(), node.tunnel.url()})
	}
	return endpoints
}

// Logs calls show, one call at a time, with the last lines of the named nodes' logs
// or of all. With follow it goes on until ctx ends.
func (n *Network) Logs(ctx context.Context, names []string, lines uint, follow bool, show func(node, line string)) error {
	nodes, err := n.pick(names)
	if err != nil {
		return err
	}
	words := []string{"logs", strconv.FormatUint(uint64(lines), 10)}
	if follow {
		words = append(words, "-f")
	}
	var turn sync.Mutex
	return each(nodes, func(node *node) error {
		r, w := io.Pipe()
		var shown sync.WaitGroup
		shown.Go(func() {
			scanner := bufio.NewScanner(r)
			for scanner.Buffer(nil, 16<<20); scanner.Scan(); {
				turn.Lock()
				show(node.name, scanner.Text())
				turn.Unlock()
			}
			_ = r.CloseWithError(scanner.Err())
		})
		defer shown.Wait()
		defer w.Close()
		if err := node.link.run(ctx, nil, w, words...); !follow || ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// Stop stops the named nodes or all, and keeps them from starting with their hosts.
func (n *Network) Stop(ctx context.Context, names []string) error {
	nodes, err := n.pick(names)
	if err != nil {
		return err
	}
	return n.changeAll(ctx, nodes, "stop", "stopped")
}

func (n *Network) changeAll(ctx context.Context, nodes []*node, verb, done string) error {
	return each(nodes, func(node *node) error {
		err := node.change(ctx, verb)
		if err == nil {
			n.options.Progress("%s: %s", node, done)
		}
		return err
	})
}

// Remove deletes every node with its data, and then the network's files here. If a
// host fails they stay, so that it can be tried again.
func (n *Network) Remove(ctx context.Context) error {
	if err := n.changeAll(ctx, n.nodes, "erase", "deleted"); err != nil {
		return err
	}
	parts := []string{filepath.Join(string(n.Layout), recordFile), n.Layout.Genesis(), filepath.Dir(n.Layout.AdminKey(0)), filepath.Dir(n.Layout.AccountKey(0))}
	for i := range n.nodes {
		parts = append(parts, n.Layout.Home(i))
	}
	for _, part := range parts {
		if err := os.RemoveAll(part); err != nil {
			return err
		}
	}
	_ = os.Remove(string(n.Layout)) // it stays if it holds the user's own files
	return nil
}
