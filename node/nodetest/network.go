// Package nodetest runs an application on a network of real nodes inside a test's
// process, and fails the test if the application is not deterministic. The nodes
// listen on loopback and keep their data in the test's folder. It may import every
// package but cli.
package nodetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// patience bounds the wait for one receipt.
const patience = 2 * time.Minute

// Options describe the network.
type Options struct {
	// New makes an instance of the application. It is called many times.
	New func() app.Application
	// Validators is 4 unless set.
	Validators int
	// Settings go into genesis, for the application's Load.
	Settings map[string]string
}

// Network is a running chain.
type Network struct {
	// Client talks to the first node.
	Client  *client.Client
	Genesis *chain.Genesis
	// Keys are those of three addresses to which genesis gives testnet.Funds each.
	// It names the first as an issuer.
	Keys []crypto.PrivateKey

	t     *testing.T
	fresh func() app.Application
	nodes []*node.Node
	// ctx ends at the first fault, with that as its cause.
	ctx   context.Context
	fault context.CancelCauseFunc
}

// Run starts a network, calls scenario, and fails t unless all that the application
// did was deterministic. Each node executes each transaction several times, on new
// instances too, and compares the writes and results. At the end the whole chain is
// executed once more, under a clock that shows the year 2000.
func Run(t *testing.T, o Options, scenario func(*Network)) {
	t.Helper()
	n, err := start(t, o)
	if err == nil {
		scenario(n)
		err = n.check()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, o Options) (*Network, error) {
	validators, layout := cmp.Or(o.Validators, 4), testnet.Layout(t.TempDir())
	port, err := procnet.FreePorts(10 * validators)
	if err != nil {
		return nil, err
	}
	written, err := testnet.Init(string(layout), testnet.Options{App: o.New(), Validators: validators, BasePort: port, Settings: o.Settings})
	if err != nil {
		return nil, fmt.Errorf("founding the network: %w", err)
	}
	n := &Network{Genesis: written.Genesis, t: t, fresh: o.New}
	n.ctx, n.fault = context.WithCancelCause(t.Context())
	for i := range testnet.FundedAccounts {
		key, err := keyfile.LoadKey(layout.AccountKey(i), keyfile.Account, nil)
		if err != nil {
			return nil, err
		}
		n.Keys = append(n.Keys, key)
	}
	for i := range validators {
		if err := n.startNode(layout.Home(i)); err != nil {
			return nil, fmt.Errorf("starting node%d: %w", i, err)
		}
	}
	if n.Client, err = client.New(n.nodes[0].RPCURL(), client.Options{}); err != nil {
		return nil, err
	}
	t.Cleanup(n.Client.Close)
	return n, context.Cause(n.ctx)
}

func (n *Network) startNode(dir string) error {
	h, err := home.Load(dir)
	if err != nil {
		return err
	}
	running, err := node.Start(node.Options{Home: h, App: witnessed(n.fresh, n.fault)})
	if err != nil {
		return err
	}
	n.nodes = append(n.nodes, running)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if <-running.Done(); running.Err() != nil {
			n.fault(fmt.Errorf("a node stopped: %w", running.Err()))
		}
	}()
	n.t.Cleanup(func() {
		if err := running.Close(); err != nil {
			n.t.Error(err)
		}
		<-watched
	})
	return nil
}

// Send signs payload with the key's next nonce, and returns its receipt, which may
// say that it failed. If a node refuses it, the test fails; Client can test refusals.
func (n *Network) Send(key crypto.PrivateKey, payload []byte) *client.Receipt {
	n.t.Helper()
	receipt, err := n.send(key, payload)
	if err != nil {
		n.t.Fatal(err)
	}
	return receipt
}

func (n *Network) send(key crypto.PrivateKey, payload []byte) (*client.Receipt, error) {
	ctx, cancel := context.WithTimeout(n.ctx, patience)
	defer cancel()
	receipt, err := client.NewSender(n.Client, key).Send(ctx, payload)
	return receipt, cmp.Or(context.Cause(n.ctx), err)
}

func (n *Network) check() error {
	if err := context.Cause(n.ctx); err != nil {
		return err
	}
	blocks, err := n.blocks()
	if err != nil {
		return err
	}
	synctest.Test(n.t, func(*testing.T) { err = replay(n.Genesis, n.fresh(), blocks) })
	if errors.Is(err, ledger.ErrDiverged) {
		return fmt.Errorf("%w: executed under another clock, %w", errNotDeterministic, err)
	}
	return err
}

func (n *Network) blocks() (blocks []*chain.Block, err error) {
	view := n.nodes[0].View()
	defer view.Release()
	for height := range view.Head().Header.Height {
		block, err := view.Block(height + 1)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func replay(genesis *chain.Genesis, application app.Application, blocks []*chain.Block) error {
	disk := memdisk.New()
	if err := ledger.Create(disk, genesis, application); err != nil {
		return err
	}
	l, err := ledger.Open(disk, genesis, application, ledger.Options{})
	if err != nil {
		return err
	}
	auditor := ledger.NewAuditor(l)
	for _, block := range blocks {
		if err := auditor.Check(block); err != nil {
			return err
		}
	}
	return nil
}
