// Package node puts real I/O around a replica: Pebble, libp2p, signature checks
// on other cores, the clock and the RPC server. One goroutine, the loop, owns the
// replica and the ledger's writer; everything else talks to it through its inbox.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/engines"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/p2p"
)

// Options say what to run.
type Options struct {
	Home *home.Home
	App  app.Application
	// Logger may be nil, for no logs.
	Logger *slog.Logger
}

// Node is one running validator or follower.
type Node struct {
	home    *home.Home
	log     *slog.Logger
	started time.Time
	metrics *metrics

	store    *Store
	network  *p2p.Network
	verifier *verifier
	server   *rpc.Server

	inbox  chan func(now consensus.Now)
	status atomic.Pointer[replica.Status]
	// changed is closed, and replaced, after each Flush that committed a block.
	changed  atomic.Pointer[chan struct{}]
	flushDue chan struct{}
	budgets  budgets

	// The loop's own.
	replica *replica.Replica
	waiting map[*pool.Submission]chan struct{}
	replies []func() // to ask, held until the next Flush
	roster  roster

	// ctx ends when the node stops, with the reason as its cause.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	closers []func() error
	close   func() error
}

// ErrStopped is what calls into a node return once it has been closed.
var ErrStopped = errors.New("the node is shutting down")

// Start opens the home's store, listens for peers and clients, and runs the node
// until Close or a failure.
func Start(o Options) (*Node, error) {
	n := &Node{home: o.Home, log: o.Logger, started: time.Now(), metrics: newMetrics(),
		inbox: make(chan func(consensus.Now), inboxInputs), flushDue: make(chan struct{}, 1), waiting: map[*pool.Submission]chan struct{}{}}
	if n.log == nil {
		n.log = slog.New(slog.DiscardHandler)
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	n.changed.Store(new(make(chan struct{})))
	if err := n.open(o.App); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open(application app.Application) (err error) {
	h := n.home
	if n.store, err = OpenStore(h, application, n.log); err != nil {
		return err
	}
	n.closers = append(n.closers, n.store.Close)
	genesis, voter := n.store.GenesisHash(), crypto.NewBLSVoter(h.BLSKey)

	n.replica, err = replica.New(replica.Config{Genesis: genesis, Ledger: n.store.Ledger, Engine: engines.For(h.Genesis.Consensus),
		Scheme: voter, NodeKey: h.NodeKey, Signer: voter, Timeout: h.Config.Consensus.Timeout,
		Pool: pool.DefaultLimits(), Random: rand.Reader, Logger: n.log}, n.now())
	if err != nil {
		return err
	}
	n.status.Store(new(n.replica.Status()))
	n.metrics.watch(n)
	n.verifier = newVerifier(genesis, n.metrics.signatures, func(job *replica.Job, bad []int) {
		n.post(func(now consensus.Now) { n.replica.Verified(now, job, bad) })
	})

	for _, listen := range []func() error{n.joinNetwork, func() error { return n.serveClients(application) }, n.serveProfiles} {
		if err := listen(); err != nil {
			return err
		}
	}
	n.verifier.start(n.ctx, &n.workers)
	n.workers.Go(n.writeBehind)
	n.workers.Go(n.measureLinks)
	n.workers.Go(n.serveCheckpoints)
	n.workers.Go(func() { n.stop(n.loop()) })
	status := n.status.Load()
	n.log.Info("running", "name", status.Name, "genesis", genesis, "height", status.Height, "voting", status.Voting, "rpc", n.RPCURL())
	return nil
}

func (n *Node) now() consensus.Now {
	now := time.Now()
	return consensus.Now{Mono: now.Sub(n.started), Wall: chain.TimeOf(now)}
}

// repeat calls work at each interval until the node stops.
func (n *Node) repeat(interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
			work()
		}
	}
}

// Done is closed when the node stops working. Close must still be called.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err is the failure that stopped the node, or nil.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, ErrStopped) {
		return err
	}
	return nil
}

// Close stops the node and waits for all that it started. It can be called twice.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() (err error) {
	n.stop(ErrStopped)
	n.workers.Wait()
	for i := len(n.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, n.closers[i]())
	}
	if n.Err() != nil {
		return nil // closing what has failed only repeats the failure
	}
	return err
}
