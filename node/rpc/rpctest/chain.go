// Package rpctest is a backend for tests of the RPC server and its clients: a
// real ledger and pool in memory, with no consensus, whose blocks are certified
// with keys that the test holds. It imports testing.
package rpctest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Options describe a Chain. By default it has four validators, four funded
// accounts and the built-in application.
type Options struct {
	chaintest.Options
	App    app.Application
	Retain uint64
}

// Chain implements rpc.Backend. It commits what is sent at once, unless it is held.
type Chain struct {
	*chaintest.Network
	App app.Application
	t   testing.TB

	mu      sync.Mutex
	ledger  *ledger.Ledger
	pool    *pool.Pool
	held    bool
	changed chan struct{}
	waiting map[*pool.Submission]chan struct{}
}

// New founds a chain.
func New(t testing.TB, o Options) *Chain {
	if o.Accounts == 0 {
		o.Accounts = 4
	}
	if o.App == nil {
		o.App = accounts.New()
	}
	c := &Chain{Network: chaintest.New(o.Options), App: o.App, t: t, changed: make(chan struct{}), waiting: map[*pool.Submission]chan struct{}{}}
	c.Genesis.Application.Name = o.App.Name()
	c.Reseal()
	disk := memdisk.New()
	require.NoError(t, ledger.Create(disk, c.Genesis, c.App))
	var err error
	c.ledger, err = ledger.Open(disk, c.Genesis, c.App, ledger.Options{Scheme: c.Scheme, Retain: o.Retain, FlushBlocks: 8})
	require.NoError(t, err)
	c.pool = pool.New(pool.DefaultLimits(), c.ledger)
	return c
}

// Config is that of a server for this chain on a free loopback port.
func (c *Chain) Config() rpc.Config {
	return rpc.Config{Listen: endpoint.Address{Host: "127.0.0.1"}, Genesis: c.Genesis, GenesisHash: c.Hash, App: c.App,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil))}
}

// Serve runs a server until the test ends.
func Serve(t testing.TB, config rpc.Config, backend rpc.Backend) *rpc.Server {
	server := rpc.New(config, backend)
	require.NoError(t, server.Start())
	t.Cleanup(server.Close)
	return server
}

// Serve runs a server of this chain with the default settings.
func (c *Chain) Serve() *rpc.Server { return Serve(c.t, c.Config(), c) }

// Dial makes a client that is closed when the test ends.
func Dial(t testing.TB, url string, options client.Options) *client.Client {
	c, err := client.New(url, options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// Hold stops or resumes the committing of what clients send.
func (c *Chain) Hold(held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = held
	c.step()
}

// Commit makes a block of txs, whatever the pool holds, and returns its height.
func (c *Chain) Commit(txs ...chain.Tx) chain.Height {
	c.mu.Lock()
	defer c.mu.Unlock()
	height := c.commit(txs)
	c.step()
	return height
}

// Govern passes changes in one block, by the first members that make a quorum, as
// the proposal with that id.
func (c *Chain) Govern(id gov.ID, changes ...gov.Change) chain.Height {
	c.mu.Lock()
	defer c.mu.Unlock()
	var txs chain.Txs
	charter, action := c.ledger.Charter(), gov.Propose(time.Hour, changes...)
	for i, power := 0, chain.Power(0); power < charter.Quorum(); i++ {
		payload, err := gov.Encode(action)
		must(err)
		nonce, _ := c.ledger.Nonce(c.Members[i].AdminKey)
		txs = append(txs, c.Sign(c.Members[i].Admin, chain.GovernanceTx, nonce, payload))
		power, action = power+charter.MemberAt(c.Members[i].NodeKey).Power, gov.Approve(id, changes...)
	}
	return c.commit(txs)
}

// Accuse stores evidence against a seat of the present epoch.
func (c *Chain) Accuse(seat chain.Seat) {
	c.mu.Lock()
	defer c.mu.Unlock()
	committee := chain.NewCommittee(c.Scheme, c.Hash, c.ledger.Charter())
	vote := func(digest byte) chain.Vote {
		return c.Vote(committee, seat, chain.Statement{Kind: chain.Prepare, Epoch: committee.Epoch(), View: 2, Height: 9, Digest: crypto.Hash{digest}})
	}
	require.True(c.t, c.ledger.AddEvidence(chain.NewEvidence(committee.Validators[seat].BLSKey, vote(1), vote(2))))
	must(c.ledger.Sync())
}

func (c *Chain) commit(txs chain.Txs) chain.Height {
	committee := chain.NewCommittee(c.Scheme, c.Hash, c.ledger.Charter())
	x, err := c.ledger.Execute(chain.NewProposal(committee.Epoch(), c.ledger.Head().Header.Height+1, chain.TimeOf(time.Now()), txs))
	must(err)
	must(c.ledger.Commit(x, c.Network.Commit(committee, x.Header).Certificate))
	must(c.ledger.Sync())
	if c.ledger.FlushDue() {
		must(c.ledger.Flush())
	}
	c.pool.Commit(0, x.Proposal, x.Results)
	close(c.changed)
	c.changed = make(chan struct{})
	return x.Header.Height
}

// step commits what is executable, and answers whoever is done waiting.
func (c *Chain) step() {
	for !c.held && c.pool.Backlog().Executable.Txs > 0 {
		limits := c.ledger.Charter().Limits
		c.commit(c.pool.Oldest(pool.Size{Txs: int(limits.BlockTxs), Bytes: int(limits.BlockBytes)}))
	}
	for _, s := range c.pool.Answered() {
		close(c.waiting[s])
		delete(c.waiting, s)
	}
}

// must panics, since it may run on a server's goroutine or in a fuzz target.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Submit implements rpc.Backend.
func (c *Chain) Submit(ctx context.Context, txs chain.Txs, wait bool) ([]pool.Outcome, error) {
	s, answered := pool.NewSubmission(txs, wait), make(chan struct{})
	for _, i := range txs.BadSignatures(crypto.NewBatchVerifier(), c.Hash) {
		s.Outcomes[i].Verdict = pool.BadSignature
	}
	c.mu.Lock()
	for i, tx := range txs {
		if len(tx.Bytes()) > int(c.ledger.Charter().Limits.TxBytes) {
			s.Outcomes[i].Verdict = pool.TooLarge
		} else if s.Outcomes[i].Verdict == pool.Pending {
			c.pool.Add(0, s, i, true)
		}
	}
	c.waiting[s] = answered
	c.pool.Release(s)
	c.step()
	c.mu.Unlock()

	select {
	case <-answered:
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiting[s] != nil {
			c.pool.StopWaiting(s)
			c.step()
		}
	}
	return s.Outcomes, nil
}

// Status implements rpc.Backend.
func (c *Chain) Status() replica.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	height := c.ledger.Head().Header.Height
	return replica.Status{Name: "node0", Height: height, Epoch: c.ledger.Charter().Epoch, Primary: "node0", Voting: true, Quorum: true,
		Pending: c.pool.Len(), Peers: []replica.PeerStatus{{Key: c.Members[1].NodeKey, Height: height, Voting: true, Skew: time.Second}}}
}

// Links implements rpc.Backend, with one link that is up and one that is down.
func (c *Chain) Links() []rpc.Link {
	return []rpc.Link{{Key: c.Members[1].NodeKey, Connected: true, RoundTrip: time.Millisecond}, {Key: c.Members[2].NodeKey, LastError: "refused"}}
}

// Health implements rpc.Backend.
func (*Chain) Health() rpc.Health { return rpc.Health{DiskFreeBytes: 1 << 30, DiskTotalBytes: 1 << 32} }

// View implements rpc.Backend.
func (c *Chain) View() *ledger.View { return c.ledger.View() }

// Changed implements rpc.Backend.
func (c *Chain) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// PendingTx implements rpc.Backend.
func (c *Chain) PendingTx(_ context.Context, hash crypto.Hash) (chain.Tx, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pool.Get(hash)
}

// PendingNonce implements rpc.Backend.
func (c *Chain) PendingNonce(_ context.Context, address chain.Address) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pool.PendingNonce(address)
}
