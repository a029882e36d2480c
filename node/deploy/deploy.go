package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Plan says what to deploy. Where a field is zero, that of the last deployment holds.
type Plan struct {
	// Hosts has one for each node, in their order. A changed one is a replaced host.
	Hosts []Host
	// SSHConfig is a file for ssh's -F.
	SSHConfig string
	// Seeds is how many hosts, from the first, have their address in genesis. The
	// others are found through them. At first it is all.
	Seeds int
	// Binary is the file of the program. It is required.
	Binary string
	// Testnet describes the network, if the folder has none yet. Every node listens
	// on its BasePort, unless its host names a port.
	Testnet testnet.Options
}

// Deploy starts every node that does not run, and returns once all have committed a
// new block. It leaves running nodes alone, and changes nothing anywhere unless it
// can log in to every host.
func Deploy(ctx context.Context, options Options, plan Plan) (*Network, error) {
	n, err := newNetwork(options)
	if err != nil {
		return nil, err
	}
	if err := n.deploy(ctx, plan); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Network) deploy(ctx context.Context, plan Plan) error {
	before := n.record
	if err := n.adopt(plan); err != nil {
		return err
	}
	sights, err := n.look(ctx)
	if err != nil {
		return err
	}
	if err := n.locate(ctx, before, plan.Testnet.BasePort); err != nil {
		return err
	}
	if err := n.found(plan.Testnet, sights); err != nil {
		return err
	}
	if err := n.checkSights(sights); err != nil {
		return err
	}
	if err := n.move(ctx, before, sights); err != nil {
		return err
	}
	if err := errors.Join(n.connect(), n.save()); err != nil {
		return err
	}
	releases, err := n.releases(plan.Binary)
	if err != nil {
		return err
	}
	if err := each(n.nodes, func(node *node) error { return n.start(ctx, node, sights[node.index], releases[node.index]) }); err != nil {
		return err
	}
	n.options.Progress("waiting for the network to commit")
	return n.awaitCommit(ctx)
}

// adopt puts the plan over the record of the last deployment.
func (n *Network) adopt(plan Plan) (err error) {
	if len(plan.Hosts) > 0 {
		n.record.Hosts = plan.Hosts
	}
	if plan.Seeds != 0 {
		n.record.Seeds = plan.Seeds
	}
	if plan.SSHConfig != "" {
		if n.record.SSHConfig, err = filepath.Abs(plan.SSHConfig); err != nil {
			return err
		}
	}
	switch hosts := len(n.record.Hosts); {
	case hosts == 0:
		return fmt.Errorf("%s: %w, so name a file of hosts", n.Layout, ErrNotDeployed)
	case n.record.Seeds < 0 || n.record.Seeds > hosts:
		return fmt.Errorf("there must be from 1 to %d seeds, not %d", hosts, n.record.Seeds)
	}
	n.place(n.record.Hosts)
	_, err = os.Stat(plan.Binary)
	return err
}

func (n *Network) look(ctx context.Context) ([]sight, error) {
	sights := make([]sight, len(n.nodes))
	return sights, each(n.nodes, func(node *node) (err error) {
		sights[node.index], err = node.link.look(ctx)
		return err
	})
}

// locate finds the address at which peers reach each node.
func (n *Network) locate(ctx context.Context, before record, port int) error {
	n.record.Addresses = make([]endpoint.Address, len(n.nodes))
	return each(n.nodes, func(node *node) error {
		name, err := node.link.hostName(ctx)
		if err != nil {
			return err
		}
		port := port
		if node.index < len(before.Addresses) {
			port = int(before.Addresses[node.index].Port)
		}
		if n.record.Addresses[node.index], err = node.link.host.address(name, port); err != nil {
			return err
		}
		return founding.Dialable(n.record.Addresses[node.index])
	})
}

// found writes the network's folder if it is new, and reads it.
func (n *Network) found(options testnet.Options, sights []sight) error {
	if n.Layout.Nodes() == 0 {
		if err := n.checkOwners(sights); err != nil {
			return err
		}
		options.Validators, options.Hosts = len(n.nodes), nil
		for _, address := range n.record.Addresses {
			options.Hosts = append(options.Hosts, address.String())
		}
		if _, err := testnet.Init(string(n.Layout), options); err != nil {
			return err
		}
	}
	return n.load()
}

func (n *Network) checkOwners(sights []sight) error {
	return each(n.nodes, func(node *node) error {
		if holds := sights[node.index].node; holds != "" && holds != node.identity {
			return fmt.Errorf("the host already holds %s: keep the hosts in their order, or remove that network first", holds)
		}
		return nil
	})
}

// checkSights refuses hosts that hold another node, and more losses than the rest can readmit.
func (n *Network) checkSights(sights []sight) error {
	if err := n.checkOwners(sights); err != nil {
		return err
	}
	var lost []string
	for i, node := range n.nodes {
		if sights[i].node == "" && !n.neverStarted(node) {
			lost = append(lost, node.String())
		}
	}
	if len(lost) > n.tolerance() {
		return fmt.Errorf("%s would start without data, and the others can readmit only %d at a time: replace fewer hosts, or remove the network and deploy a new one",
			strings.Join(lost, ", "), n.tolerance())
	}
	return nil
}

// move follows the changes since the last deployment: a node's configuration gets its
// new address, and its old host gives it up, so that its keys vote in one place.
func (n *Network) move(ctx context.Context, before record, sights []sight) error {
	for i, node := range n.nodes {
		if i >= len(before.Addresses) || before.Addresses[i] != n.record.Addresses[i] {
			if err := n.readdress(i); err != nil {
				return err
			}
		}
		// A host that holds the node already is the old one, under a new name.
		if i >= len(before.Hosts) || before.Hosts[i].String() == node.link.host.String() || sights[i].node != "" {
			continue
		}
		old := *node
		old.link = n.link(before.Hosts[i])
		if err := old.change(ctx, "retire"); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			n.options.Progress("%s: not stopped (%v); make sure that it never runs there again", &old, err)
		} else {
			n.options.Progress("%s: stopped for good; its files are in ~/tagma-testnet.retired-*", &old)
		}
	}
	return nil
}

func (n *Network) readdress(i int) error {
	config, err := home.LoadConfig(n.Layout.Home(i))
	if err != nil {
		return err
	}
	moved := home.ConfigFor(n.record.Addresses[i : i+1])
	config.P2P.Listen, config.P2P.Announce, config.RPC.Listen.Port = moved.P2P.Listen, moved.P2P.Announce, moved.RPC.Listen.Port
	return replaceFile(filepath.Join(n.Layout.Home(i), home.ConfigFile), config.TOML())
}

func (n *Network) start(ctx context.Context, node *node, has sight, want release) error {
	if has.running {
		if has.release != want.digest {
			n.options.Progress("%s: runs with another program or configuration, which an upgrade replaces", node)
		}
		return nil
	}
	if has.release != want.digest {
		if err := node.send(ctx, "stage", want.files); err != nil {
			return err
		}
	}
	if has.node == "" {
		files, err := n.homeOf(node)
		if err != nil {
			return err
		}
		if !n.neverStarted(node) {
			n.options.Progress("%s: has no data, so it will catch up and rejoin", node)
		}
		if err := node.send(ctx, "settle", files); err != nil {
			return err
		}
	}
	// The marker is gone from here before the node can vote, so no second host ever gets it.
	if err := removeDurably(n.marker(node)); err != nil {
		return err
	}
	if err := node.restart(ctx, has, want); err != nil {
		return err
	}
	n.options.Progress("%s: started", node)
	return nil
}

// restart stops the node if it runs, and starts it with want, which is staged unless it has it.
func (n *node) restart(ctx context.Context, has sight, want release) error {
	if has.release == want.digest {
		return n.change(ctx, "restart")
	}
	return n.change(ctx, "switch", "next")
}

func removeDurably(path string) error {
	if err := os.Remove(path); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
