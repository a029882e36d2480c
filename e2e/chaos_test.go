package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var recordKey = []byte("record")

// journal is the history of all clients.
type journal struct {
	began  time.Time
	writes atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
	seen       [owners]chain.Height
	lagging    int // reads that missed another client's receipt, as they may
}

// do records one operation of a client, unless it has no answer.
func (j *journal) do(by int, in request, call func(request) (answer, error)) (answer, error) {
	j.mu.Lock()
	in.seen = j.seen[by]
	newest := slices.Max(j.seen[:])
	j.mu.Unlock()
	called := time.Since(j.began)
	out, err := call(in)
	if err != nil {
		return out, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.operations = append(j.operations, porcupine.Operation{Input: in, Call: int64(called), Output: out, Return: int64(time.Since(j.began))})
	if j.seen[by] = max(j.seen[by], out.Height); out.Height < newest {
		j.lagging++
	}
	return out, nil
}

// customer is one account's use of the SDK.
type customer struct {
	*journal
	owner  int
	client *client.Client // moves on when its node fails
	sender *client.Sender
	// pinned each stay with one node, however it lags.
	pinned []*client.Client
}

func (n *network) customer(j *journal, owner int) *customer {
	dial := func(url string, fallbacks ...string) *client.Client {
		c, err := client.New(url, client.Options{Fallbacks: fallbacks, Timeout: quickTimeout * 2})
		require.NoError(n.t, err)
		n.t.Cleanup(c.Close)
		return c
	}
	c := &customer{journal: j, owner: owner}
	var urls []string
	for _, node := range n.Nodes {
		urls, c.pinned = append(urls, node.Client.URL()), append(c.pinned, dial(node.Client.URL()))
	}
	c.client = dial(urls[owner], urls...)
	c.sender = client.NewSender(c.client, account(owner))
	return c
}

// write returns only with a final receipt, so the history has no open operation.
func (c *customer) write(ctx context.Context, in request, ops ...accounts.Op) error {
	payload, err := accounts.Encode(ops...)
	if err != nil {
		return err
	}
	_, err = c.do(c.owner, in, func(request) (answer, error) {
		for {
			// What failed before it was signed has had no effect.
			if receipt, err := c.sender.Send(ctx, payload); receipt.Hash != (crypto.Hash{}) || ctx.Err() != nil {
				return answer{Position: receipt.Position(), code: receipt.Code}, err
			}
		}
	})
	c.writes.Add(1)
	return err
}

func (c *customer) read(ctx context.Context, via *client.Client, action action, owner int) (answer, error) {
	return c.do(c.owner, request{action: action, owner: owner}, func(request) (out answer, err error) {
		via.Observe(c.client.Seen())
		defer func() { c.client.Observe(via.Seen()) }()
		if action == readAccount {
			a, err := via.Account(ctx, account(owner).Public(), false)
			if err == nil {
				out.Height, out.balance, out.nonce = a.Height, a.Balance, a.Nonce
			}
			return out, err
		}
		r, err := via.Record(ctx, account(owner).Public(), recordKey, false)
		if err == nil {
			out.Height, out.version, out.value = r.Height, r.Version, string(*cmp.Or(r.Value, new(crypto.Hex)))
		}
		return out, err
	})
}

// act does one random thing. A read may go unanswered, and a write may not.
func (c *customer) act(ctx context.Context, dice *rand.Rand) error {
	via, other := c.client, dice.IntN(owners)
	if dice.IntN(2) == 0 {
		via = c.pinned[dice.IntN(len(c.pinned))]
	}
	switch action := action(dice.IntN(4)); action {
	case transfer:
		in := request{action: transfer, owner: c.owner, to: other, amount: 1 + chain.Amount(dice.IntN(startingBalance))}
		return c.write(ctx, in, accounts.Transfer(account(in.to).Public(), in.amount, nil))
	case swap:
		old, _ := c.read(ctx, via, readRecord, c.owner)
		in := request{action: swap, owner: c.owner, expected: old.version, value: fmt.Sprint(dice.Uint64())}
		return c.write(ctx, in, accounts.Expect(recordKey, in.expected), accounts.Put(recordKey, []byte(in.value)))
	default:
		_, _ = c.read(ctx, via, action, other)
		return nil
	}
}

// faults each strike around a victim, and return their cure.
var faults = []func(n *network, victim int) (cure func()){
	func(n *network, victim int) func() { n.Nodes[victim].Kill(); return n.restart },
	func(n *network, victim int) func() { n.Nodes[victim].Freeze(); return n.Nodes[victim].Thaw },
	func(n *network, victim int) func() { n.Around(victim).Cut(); return n.Links().Heal },
	func(n *network, victim int) func() { n.Around(victim, (victim+1)%4).Cut(); return n.Links().Heal },
	func(n *network, victim int) func() { n.Around(victim).Silence(); return n.Links().Heal },
	func(n *network, victim int) func() {
		n.Around(victim).SetDelay(quickTimeout / 2)
		return func() { n.Links().SetDelay(0) }
	},
	func(n *network, victim int) func() {
		require.NoError(n.t, n.Nodes[victim].Stop())
		n.Nodes[(victim+1)%4].Freeze()
		return func() { n.restart(); n.Nodes[(victim+1)%4].Thaw() }
	},
	func(n *network, _ int) func() {
		for _, node := range n.Nodes {
			node.Kill()
		}
		return n.restart
	},
}

// restart starts the nodes that are down, and does not wait for them.
func (n *network) restart() {
	for _, node := range n.Nodes {
		if !node.Running() {
			require.NoError(n.t, node.Start())
		}
	}
}

func TestClientsGetTheGuaranteeUnderChaos(t *testing.T) {
	n, j := start(t, procnet.Options{Proxied: true}), &journal{began: time.Now()}
	ctx, abort := context.WithCancelCause(n.ctx)
	var workers sync.WaitGroup
	var over atomic.Bool
	defer func() { abort(nil); workers.Wait() }()
	var customers []*customer
	for owner := range owners {
		c := n.customer(j, owner)
		customers = append(customers, c)
		for rival := range uint64(2) { // so that conditional writes collide
			workers.Go(func() {
				for dice := rand.New(rand.NewPCG(uint64(owner), rival)); !over.Load() && ctx.Err() == nil; {
					if err := c.act(ctx, dice); err != nil {
						abort(err)
					}
					time.Sleep(time.Duration(dice.IntN(30)) * time.Millisecond)
				}
			})
		}
	}

	dice, struck := rand.New(rand.NewPCG(1, 1)), 0
	for ; struck < len(faults) || time.Since(j.began) < *long; struck++ {
		victim, err := n.Primary(n.ctx)
		require.NoError(t, err)
		cure := faults[struck%len(faults)](n, (victim+dice.IntN(2)*dice.IntN(4))%4)
		time.Sleep(quickTimeout + time.Duration(dice.Int64N(int64(2*quickTimeout))))
		cure()
		for goal := j.writes.Load() + 40; j.writes.Load() < goal; time.Sleep(10 * time.Millisecond) {
			require.NoError(t, context.Cause(ctx))
		}
		require.NoError(t, n.Await(n.ctx, func(s *client.Status) bool { return s.Voting }))
	}
	over.Store(true)
	workers.Wait()
	require.NoError(t, context.Cause(ctx))

	height := n.agree()
	for _, node := range n.Nodes {
		for _, c := range customers {
			for _, action := range []action{readAccount, readRecord} {
				last, err := c.read(ctx, node.Client, action, c.owner)
				require.NoError(t, err)
				require.GreaterOrEqual(t, last.Height, height)
			}
		}
	}
	t.Logf("%d faults, %d blocks, %d operations: %d writes, and %d reads that lagged behind another client", struck, height, len(j.operations), j.writes.Load(), j.lagging)
	require.True(t, porcupine.CheckOperations(guarantee, j.operations))

	// The same history does not pass with a stale read or without a write.
	stale := slices.Clone(j.operations)
	read := slices.IndexFunc(stale, func(o porcupine.Operation) bool {
		return o.Input.(request).action == readRecord && o.Input.(request).seen > 0
	})
	stale[read].Output = answer{}
	require.False(t, porcupine.CheckOperations(guarantee, stale))
	write := slices.IndexFunc(j.operations, func(o porcupine.Operation) bool { return o.Input.(request).action == transfer })
	require.False(t, porcupine.CheckOperations(guarantee, slices.Delete(j.operations, write, write+1)))
}
