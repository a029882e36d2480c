// Package devnet runs all the nodes of a test network in one process. It imports
// node, node/testnet and client.
package devnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Options say which network to run.
type Options struct {
	// Layout is a folder that testnet.Init wrote.
	Layout testnet.Layout
	App    app.Application
	// BasePort, unless it is 0, moves the nodes to the loopback ports that
	// testnet.Init would give them.
	BasePort int
	Logger   *slog.Logger
}

// Devnet is a running network.
type Devnet struct {
	Genesis *chain.Genesis
	// URLs has each node's RPC.
	URLs []string

	nodes    []*node.Node
	watchers sync.WaitGroup
	stopped  context.Context
	stop     context.CancelCauseFunc
}

// Start runs every node, and returns once each is linked to all the others and has caught up.
func Start(ctx context.Context, options Options) (*Devnet, error) {
	homes, err := options.load()
	if err != nil {
		return nil, err
	}
	d := &Devnet{Genesis: homes[0].Genesis}
	d.stopped, d.stop = context.WithCancelCause(context.Background())
	for _, h := range homes {
		name := filepath.Base(h.Dir)
		n, err := node.Start(node.Options{Home: h, App: options.App, Logger: options.Logger.With("node", name)})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", name, err), d.Close())
		}
		d.nodes, d.URLs = append(d.nodes, n), append(d.URLs, n.RPCURL())
		d.watchers.Go(func() {
			<-n.Done()
			d.stop(fmt.Errorf("%s stopped: %w", name, cmp.Or(n.Err(), context.Canceled)))
		})
	}
	for _, url := range d.URLs {
		if err := d.awaitLinks(ctx, url, homes); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func (o *Options) load() ([]*home.Home, error) {
	homes := make([]*home.Home, max(o.Layout.Nodes(), 1))
	for i := range homes {
		var err error
		if homes[i], err = home.Load(o.Layout.Home(i)); err != nil {
			return nil, err
		}
	}
	if o.BasePort == 0 {
		return homes, nil
	}
	addresses, err := (&testnet.Options{Validators: len(homes), BasePort: o.BasePort}).Addresses()
	if err != nil {
		return nil, err
	}
	peers := make([]endpoint.Peer, len(homes))
	for i, h := range homes {
		peers[i] = endpoint.Peer{Key: h.NodeKey.Public(), Addresses: addresses[i : i+1]}
		moved := home.ConfigFor(peers[i].Addresses)
		h.Config.P2P.Listen, h.Config.P2P.Announce, h.Config.P2P.Peers, h.Config.RPC.Listen = moved.P2P.Listen, nil, peers, moved.RPC.Listen
	}
	return homes, nil
}

// awaitLinks waits until a node has caught up, and is linked to every other that
// governance has not removed.
func (d *Devnet) awaitLinks(ctx context.Context, url string, homes []*home.Home) error {
	c, err := client.New(url, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()
	for {
		status, err := c.Status(ctx)
		if err != nil {
			return cmp.Or(d.Err(), err)
		}
		members, err := c.Members(ctx, client.Latest)
		if err != nil {
			return cmp.Or(d.Err(), err)
		}
		others := -1
		for _, h := range homes {
			if members.MemberAt(h.NodeKey.Public()) != nil {
				others++
			}
		}
		if removed := status.Name == ""; removed || status.Peers >= others && !status.Syncing {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-d.Done():
			return d.Err()
		case <-ctx.Done():
			return fmt.Errorf("%s has %d of its %d peers: %w", status.Name, status.Peers, others, ctx.Err())
		}
	}
}

// Done is closed when any node stops.
func (d *Devnet) Done() <-chan struct{} { return d.stopped.Done() }

// Err says which node stopped first and why, once Done is closed.
func (d *Devnet) Err() error { return context.Cause(d.stopped) }

// Close stops all the nodes together, so that none takes another's end for a failure.
func (d *Devnet) Close() error {
	errs := make([]error, len(d.nodes))
	for i, n := range d.nodes {
		d.watchers.Go(func() { errs[i] = n.Close() })
	}
	d.watchers.Wait()
	return errors.Join(errs...)
}
