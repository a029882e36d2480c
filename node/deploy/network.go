// Package deploy puts a test network on other machines: on hosts that the system's
// ssh reaches, or in the containers of a Compose file. Whoever runs it holds every
// key. It links neither libp2p nor Pebble.
//
// The folder of package testnet is the source of all that a host gets. A host is
// changed only by the verbs of host.sh, each of which may be repeated.
package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// ErrNotDeployed is the error for a folder from which nothing is deployed.
var ErrNotDeployed = errors.New("no network is deployed from this folder")

const recordFile = "deployment.json"

// record is where a folder's network runs.
type record struct {
	Hosts     []Host             `json:"hosts"`
	Addresses []endpoint.Address `json:"addresses"`
	Seeds     int                `json:"seeds,omitempty"`
	SSHConfig string             `json:"sshConfig,omitempty"`
}

// Options are those of every operation.
type Options struct {
	// Dir is the network's folder on this machine.
	Dir string
	// Patience limits each wait for nodes.
	Patience time.Duration
	// Progress is told of each step. Any goroutine may call it.
	Progress func(format string, args ...any)
}

// Network is a deployed network. Close it after use.
type Network struct {
	Layout testnet.Layout

	options Options
	record  record
	genesis *chain.Genesis
	nodes   []*node
	sockets string // the folder of ssh's shared connections
	links   []link // every one that was made
}

// node is one member on its host.
type node struct {
	index int
	name  string
	link  link
	// identity marks a home as this member's in this network.
	identity string
	tunnel   *tunnel
	client   *client.Client
}

// Open reads the folder of a deployed network. It contacts no host.
func Open(options Options) (*Network, error) {
	n, err := newNetwork(options)
	if err != nil {
		return nil, err
	}
	n.place(n.record.Hosts)
	if len(n.nodes) == 0 {
		err = fmt.Errorf("%s: %w", options.Dir, ErrNotDeployed)
	} else if err = n.load(); err == nil {
		err = n.connect()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func newNetwork(options Options) (n *Network, err error) {
	n = &Network{Layout: testnet.Layout(options.Dir), options: options}
	if err := textfile.ReadJSON(filepath.Join(options.Dir, recordFile), &n.record); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(n.record.Addresses) != len(n.record.Hosts) {
		return nil, fmt.Errorf("%s needs one address for each host", filepath.Join(options.Dir, recordFile))
	}
	// Not in TMPDIR, which can be longer than the path of a socket may be.
	n.sockets, err = os.MkdirTemp("/tmp", "tagma-ssh-")
	return n, err
}

func (n *Network) link(host Host) link {
	l := link{host, n.record.SSHConfig, filepath.Join(n.sockets, strconv.Itoa(len(n.links)))}
	n.links = append(n.links, l)
	return l
}

// place gives each host its node.
func (n *Network) place(hosts []Host) {
	for i, host := range hosts {
		n.nodes = append(n.nodes, &node{index: i, name: filepath.Base(n.Layout.Home(i)), link: n.link(host)})
	}
}

// load reads the genesis, and learns who the nodes are.
func (n *Network) load() (err error) {
	if n.genesis, err = founding.ReadGenesis(n.Layout.Genesis()); err != nil {
		return err
	}
	if len(n.genesis.Members) != len(n.nodes) {
		return fmt.Errorf("the network in %s has %d nodes, and there are %d hosts: name one for each, or use another folder", n.Layout, len(n.genesis.Members), len(n.nodes))
	}
	hash := n.genesis.Hash()
	for _, node := range n.nodes {
		node.identity = fmt.Sprintf("%s of network %s", node.name, hash)
	}
	return nil
}

// connect gives each node a client.
func (n *Network) connect() error {
	for _, node := range n.nodes {
		config, err := home.LoadConfig(n.Layout.Home(node.index))
		if err != nil {
			return err
		}
		if node.tunnel, err = openTunnel(node.link, config.RPC.Listen.Local().String()); err != nil {
			return err
		}
		if node.client, err = client.New(node.tunnel.url(), client.Options{}); err != nil {
			return err
		}
	}
	return nil
}

func (n *Network) save() error {
	text, err := json.MarshalIndent(n.record, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(string(n.Layout), recordFile), append(text, '\n'))
}

// replaceFile writes a file whole or not at all.
func replaceFile(path string, data []byte) error {
	draft := path + ".new"
	_ = os.Remove(draft) // an interrupted run's
	if err := textfile.Create(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Close ends the tunnels and the connections. The nodes run on.
func (n *Network) Close() {
	for _, node := range n.nodes {
		if node.tunnel != nil {
			node.tunnel.close()
		}
	}
	for _, l := range n.links {
		l.close()
	}
	_ = os.RemoveAll(n.sockets)
}

// each does something for all of nodes at once. Its error names every host that failed.
func each(nodes []*node, do func(*node) error) error {
	errs := make([]error, len(nodes))
	var work sync.WaitGroup
	for i, node := range nodes {
		work.Go(func() { errs[i] = node.blame(do(node)) })
	}
	work.Wait()
	return join(errs...)
}

// join is errors.Join for a message of one line.
func join(errs ...error) (all error) {
	for _, err := range errs {
		if all == nil {
			all = err
		} else if err != nil {
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}

func (n *node) String() string { return n.name + " on " + n.link.host.String() }

func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", n, err)
}

// change runs a verb of host.sh that refuses another node's home.
func (n *node) change(ctx context.Context, verb string, args ...string) error {
	return n.link.run(ctx, nil, nil, append([]string{verb, n.identity}, args...)...)
}

// pick returns the nodes that names has, by their own name or their host's, or all for no name.
func (n *Network) pick(names []string) (picked []*node, _ error) {
	if len(names) == 0 {
		return n.nodes, nil
	}
	known := map[string]*node{}
	for _, node := range n.nodes {
		known[node.link.host.Name], known[node.link.host.String()], known[node.name] = node, node, node
	}
	for _, name := range names {
		if known[name] == nil {
			return nil, fmt.Errorf("%.80q is neither a host nor a node from node0 to node%d", name, len(n.nodes)-1)
		}
		picked = append(picked, known[name])
	}
	return picked, nil
}

// tolerance is how many nodes can be away while the rest commit.
func (n *Network) tolerance() int { return (len(n.nodes) - 1) / 3 }
