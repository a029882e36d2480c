// Package procnet runs networks of real `tagma run` processes on loopback, and
// kills, freezes, wipes and cuts them off, for tests and benchmarks. It imports
// client and the packages that write a home, and links no node.
package procnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// portsPerNode is the step of a testnet. A node has peers, RPC and profiles on the first three.
const portsPerNode = 10

// Options describe a network.
type Options struct {
	Binary Binary
	// Dir takes the homes, and a log beside each.
	Dir string
	// Testnet has four validators and the built-in application unless it says
	// otherwise. Its ports are chosen here.
	Testnet testnet.Options
	// Proxied puts a proxy on every link, and turns discovery off so that no node
	// finds a way round.
	Proxied bool
}

// Network is a testnet and its processes.
type Network struct {
	testnet.Layout
	Nodes       []*Node
	GenesisHash crypto.Hash
	// links[i][j] carries the connections that node i dials to node j.
	links []Links
}

// New writes a network and starts none of its nodes. The caller must Close it.
func New(o Options) (*Network, error) {
	t := o.Testnet
	if t.Validators = cmp.Or(t.Validators, 4); t.App == nil {
		t.App = accounts.New()
	}
	var err error
	if t.BasePort, err = FreePorts(portsPerNode * t.Validators); err != nil {
		return nil, err
	}
	t.Configure = func(i int, config *home.Config) {
		profiler := config.RPC.Listen
		profiler.Port++
		config.Debug.PprofListen, config.P2P.NoDiscovery = &profiler, o.Proxied
		if o.Testnet.Configure != nil {
			o.Testnet.Configure(i, config)
		}
	}
	written, err := testnet.Init(o.Dir, t)
	if err != nil {
		return nil, fmt.Errorf("writing a testnet: %w", err)
	}
	n := &Network{Layout: testnet.Layout(o.Dir), GenesisHash: written.Genesis.Hash()}
	for i, config := range written.Configs {
		node := &Node{Name: written.Genesis.Members[i].Name, Home: n.Home(i), Config: config, binary: o.Binary}
		if node.Client, err = client.New(config.RPC.Listen.String(), client.Options{}); err != nil {
			return nil, err
		}
		n.Nodes = append(n.Nodes, node)
	}
	if o.Proxied {
		if err := n.proxy(written.Genesis.Members); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

// Start is New and then Network.Start.
func Start(ctx context.Context, o Options) (*Network, error) {
	n, err := New(o)
	if err != nil {
		return nil, err
	}
	if err := n.Start(ctx); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Start starts every node that is not running, and waits until all vote and are
// connected to one another.
func (n *Network) Start(ctx context.Context) error {
	for _, node := range n.Nodes {
		if !node.Running() {
			if err := node.Start(); err != nil {
				return err
			}
		}
	}
	return n.Await(ctx, func(s *client.Status) bool { return s.Voting && !s.Syncing && s.Peers >= len(n.Nodes)-1 })
}

// Live lists the nodes that are running and not frozen.
func (n *Network) Live() []*Node {
	return slices.DeleteFunc(slices.Clone(n.Nodes), func(node *Node) bool { return !node.Running() || node.Frozen() })
}

// Await waits until the status of each node that was started, and has not been
// stopped, killed or frozen, is wanted. One that has crashed is an error.
func (n *Network) Await(ctx context.Context, wanted func(*client.Status) bool) error {
	for _, node := range n.Nodes {
		if node.Process != nil && !node.ended.Load() && !node.Frozen() {
			if _, err := node.AwaitStatus(ctx, wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

// latest returns the status of the live node that is furthest ahead.
func (n *Network) latest(ctx context.Context) (latest *client.Status, err error) {
	for _, node := range n.Live() {
		s, err := node.AwaitStatus(ctx, func(*client.Status) bool { return true })
		if err != nil {
			return nil, err
		}
		if latest == nil || cmp.Or(cmp.Compare(s.Height, latest.Height), cmp.Compare(s.View, latest.View)) > 0 {
			latest = s
		}
	}
	if latest == nil {
		return nil, errors.New("no node is running")
	}
	return latest, nil
}

// Agree waits until the live nodes reach the greatest height among them, and returns
// it. It fails if their blocks at that height differ.
func (n *Network) Agree(ctx context.Context) (chain.Height, error) {
	latest, err := n.latest(ctx)
	if err != nil {
		return 0, err
	}
	if err := n.Await(ctx, func(s *client.Status) bool { return s.Height >= latest.Height }); err != nil {
		return 0, err
	}
	for _, node := range n.Live() {
		block, err := node.Client.Block(ctx, latest.Height)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", node.Name, err)
		}
		if block.Hash != latest.BlockHash {
			return 0, fmt.Errorf("block %d is %s on %s, and %s on %s", latest.Height, block.Hash, node.Name, latest.BlockHash, latest.Name)
		}
	}
	return latest.Height, nil
}

// Primary returns the index of the current primary.
func (n *Network) Primary(ctx context.Context) (int, error) {
	latest, err := n.latest(ctx)
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(n.Nodes, func(node *Node) bool { return node.Name == latest.Primary })
	if i < 0 {
		return 0, fmt.Errorf("the primary, %q, is not one of these nodes", latest.Primary)
	}
	return i, nil
}

// Close kills every node and closes the proxies. The folder stays.
func (n *Network) Close() {
	for _, node := range n.Nodes {
		if node.Client.Close(); node.Running() {
			node.Kill()
		}
	}
	for _, proxy := range n.Links() {
		proxy.Close()
	}
}
