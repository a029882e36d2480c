// Package e2e tests networks of real tagma processes on loopback.
package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/home"
)

var (
	tagma procnet.Binary
	long  = flag.Duration("long", 0, "how long the chaos, flood, overload and soak tests each run; with -v they report figures")
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tagma-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		tagma, err = procnet.Build(context.Background(), dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

const (
	// patience bounds a whole test. No test asserts how fast anything is.
	patience = 3 * time.Minute
	// quickTimeout is the base timeout of a test's network, unless it sets another.
	quickTimeout   = 500 * time.Millisecond
	defaultTimeout = 2 * time.Second

	fundedAccounts  = 16
	startingBalance = 1_000_000_000
)

// network is a running testnet whose accounts 0 to fundedAccounts-1 have money.
type network struct {
	*procnet.Network
	t         *testing.T
	ctx       context.Context
	proposals int

	mu     sync.Mutex
	nonces [fundedAccounts]uint64
}

func account(i int) crypto.PrivateKey { return chaintest.Key("account", i) }

func withTimeout(options procnet.Options, timeout time.Duration) procnet.Options {
	options.Testnet.Configure = func(_ int, c *home.Config) { c.Consensus.Timeout = timeout }
	return options
}

// start brings up a network, of four validators unless options say otherwise.
func start(t *testing.T, options procnet.Options) *network {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience+*long)
	t.Cleanup(cancel)
	options.Binary, options.Dir = tagma, t.TempDir()
	for i := range fundedAccounts {
		options.Testnet.Balances = append(options.Testnet.Balances, chain.Balance{Address: account(i).Public(), Amount: startingBalance})
	}
	configure := options.Testnet.Configure
	options.Testnet.Configure = func(node int, config *home.Config) {
		if config.Consensus.Timeout = quickTimeout; configure != nil {
			configure(node, config)
		}
	}
	started, err := procnet.New(options)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, node := range started.Nodes {
			if t.Failed() && node.Process != nil {
				t.Logf("%s:\n%s", node.Name, node.LogTail())
			}
		}
		started.Close()
	})
	require.NoError(t, started.Start(ctx))
	return &network{Network: started, t: t, ctx: ctx}
}

// sign makes the next transaction of a funded account.
func (n *network) sign(from int, ops ...accounts.Op) chain.Tx {
	payload, err := accounts.Encode(ops...)
	if err != nil {
		panic(err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nonces[from]++
	return chain.Draft{Genesis: n.GenesisHash, Kind: chain.ApplicationTx, Nonce: n.nonces[from] - 1, Payload: payload}.Sign(account(from))
}

func (n *network) transfer(from int) chain.Tx {
	return n.sign(from, accounts.Transfer(account((from+1)%fundedAccounts).Public(), 1, nil))
}

// commit sends txs to a node until they are final, and requires that they succeed.
func (n *network) commit(via int, txs ...chain.Tx) []client.Outcome {
	n.t.Helper()
	outcomes, err := n.Nodes[via].Client.Deliver(n.ctx, txs)
	require.NoError(n.t, err)
	for i := range outcomes {
		require.NoError(n.t, outcomes[i].Err())
	}
	return outcomes
}

// pay commits one transfer from account 0, which load leaves alone.
func (n *network) pay(via int) client.Receipt {
	n.t.Helper()
	return n.commit(via, n.transfer(0))[0].Receipt
}

func (n *network) await(node int, wanted func(*client.Status) bool) *client.Status {
	n.t.Helper()
	status, err := n.Nodes[node].AwaitStatus(n.ctx, wanted)
	require.NoError(n.t, err)
	return status
}

func (n *network) awaitLog(node int, text string) {
	n.t.Helper()
	require.NoError(n.t, n.Nodes[node].Await(n.ctx, func() error {
		if !strings.Contains(n.Nodes[node].Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	}))
}

func (n *network) agree() chain.Height {
	n.t.Helper()
	height, err := n.Agree(n.ctx)
	require.NoError(n.t, err)
	return height
}

// votesAgain shows that one of four validators votes: a payment commits while
// another is stopped. That one is started again afterwards.
func (n *network) votesAgain(node int) {
	n.t.Helper()
	n.await(node, func(s *client.Status) bool { return s.Voting })
	n.agree()
	other := n.Nodes[(node+1)%len(n.Nodes)]
	require.NoError(n.t, other.Stop())
	n.pay(node)
	require.NoError(n.t, n.Start(n.ctx))
	n.agree()
}

func (n *network) run(args ...string) string {
	n.t.Helper()
	out, err := tagma.Run(n.ctx, args...)
	require.NoError(n.t, err)
	return out
}

// govern has the first approvers members pass a change through a node.
func (n *network) govern(via, approvers int, change ...string) {
	n.t.Helper()
	c := n.Nodes[via].Client
	n.run(append(append([]string{"gov", "propose"}, change...), "--rpc", c.URL(), "--key", n.AdminKey(0))...)
	n.proposals++
	for member := 1; member < approvers; member++ {
		n.run("gov", "approve", strconv.Itoa(n.proposals), "--rpc", c.URL(), "--key", n.AdminKey(member))
	}
}

// traffic is a steady load, with a record of what was reported committed.
type traffic struct {
	cancel  context.CancelFunc
	clients sync.WaitGroup

	mu       sync.Mutex
	receipts []client.Receipt
	failure  error
}

// load has one client for each of the first nodes send batches of transfers from
// accounts 1 and up. A client moves to another node when its own fails.
func (n *network) load(nodes, batch int) *traffic {
	ctx, cancel := context.WithCancel(n.ctx)
	l := &traffic{cancel: cancel}
	n.t.Cleanup(func() { cancel(); l.clients.Wait() })
	var urls []string
	for _, node := range n.Nodes[:nodes] {
		urls = append(urls, node.Client.URL())
	}
	for i, url := range urls {
		c, err := client.New(url, client.Options{Fallbacks: urls, Timeout: 5 * time.Second})
		require.NoError(n.t, err)
		l.clients.Go(func() {
			defer c.Close()
			for ctx.Err() == nil {
				txs := make(chain.Txs, batch)
				for k := range txs {
					txs[k] = n.transfer(1 + i)
				}
				if outcomes, err := c.Deliver(ctx, txs); ctx.Err() == nil {
					l.record(outcomes, err)
				}
			}
		})
	}
	return l
}

func (l *traffic) record(outcomes []client.Outcome, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range outcomes {
		l.receipts, err = append(l.receipts, outcomes[i].Receipt), cmp.Or(err, outcomes[i].Err())
	}
	l.failure = cmp.Or(l.failure, err)
}

func (l *traffic) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.receipts)
}

// goesOn waits until the load has had more transfers committed.
func (n *network) goesOn(l *traffic, more int) {
	n.t.Helper()
	for goal := l.count() + more; l.count() < goal; time.Sleep(10 * time.Millisecond) {
		require.NoError(n.t, n.ctx.Err(), "the load has stopped committing")
	}
}

// stop ends the load, and returns its receipts.
func (l *traffic) stop(t *testing.T) []client.Receipt {
	t.Helper()
	l.cancel()
	l.clients.Wait()
	require.NoError(t, l.failure)
	return l.receipts
}

// holds requires that a node has each receipt, at the same place, and each once.
func (n *network) holds(node int, receipts []client.Receipt) {
	n.t.Helper()
	var top chain.Height
	for i := range receipts {
		top = max(top, receipts[i].Height)
	}
	n.await(node, func(s *client.Status) bool { return s.Height >= top && s.EarliestHeight <= 1 })
	places := map[crypto.Hash]client.Position{}
	for height := chain.Height(1); height <= top; height++ {
		block, err := n.Nodes[node].Client.Block(n.ctx, height)
		require.NoError(n.t, err)
		for index, hash := range block.Transactions {
			_, twice := places[hash]
			require.False(n.t, twice, "%s is in two blocks", hash)
			places[hash] = client.Position{Height: height, Index: uint32(index)}
		}
	}
	for i := range receipts {
		require.Equal(n.t, receipts[i].Position(), places[receipts[i].Hash])
	}
}
