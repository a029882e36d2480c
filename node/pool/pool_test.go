package pool_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// nonces is a ledger in which senders 1 to 3 have accounts.
type nonces map[chain.Address]uint64

func newNonces() nonces { return nonces{{1}: 0, {2}: 0, {3}: 0} }

func (n nonces) Nonce(sender chain.Address) (uint64, bool) {
	next, exists := n[sender]
	return next, exists
}

// execute applies the ledger's rule for nonces.
func (n nonces) execute(txs chain.Txs) []chain.Result {
	results := make([]chain.Result, len(txs))
	for i, tx := range txs {
		if next, exists := n[tx.Sender()]; exists && next == tx.Nonce() {
			n[tx.Sender()]++
		} else {
			results[i].Code = chain.CodeSkipped
		}
	}
	return results
}

// newTx is unsigned, since the pool leaves signatures to its caller.
func newTx(sender byte, nonce uint64, payloadBytes int) chain.Tx {
	raw := make([]byte, chain.MinTxBytes+payloadBytes)
	raw[0], raw[5], raw[6] = 1, byte(chain.ApplicationTx), sender
	raw[43], raw[44], raw[45] = byte(nonce>>16), byte(nonce>>8), byte(nonce)
	tx, err := chain.ParseTx(raw)
	if err != nil {
		panic(err)
	}
	return tx
}

func submit(p *pool.Pool, now time.Duration, txs ...chain.Tx) *pool.Submission {
	s := pool.NewSubmission(txs, true)
	for i := range txs {
		p.Add(now, s, i, true)
	}
	p.Release(s)
	return s
}

var everything = pool.Size{Txs: 1 << 20, Bytes: 1 << 30}

func TestRefusals(t *testing.T) {
	n := newNonces()
	n[chain.Address{1}] = 5
	p, holder := pool.New(pool.DefaultLimits(), n), newTx(1, 5, 0)
	submit(p, 0, holder)

	s := submit(p, 0, newTx(9, 0, 0), newTx(1, 4, 0), newTx(1, 5, 1), newTx(1, 6+pool.MaxNonceGap, 0))
	require.Equal(t, []pool.Outcome{
		{Verdict: pool.UnknownSender},
		{Verdict: pool.NonceUsed, NextNonce: 5},
		{Verdict: pool.NonceHeld, Holder: holder.Hash()},
		{Verdict: pool.NonceTooFar, NextNonce: 5},
	}, s.Outcomes)
	require.Equal(t, []*pool.Submission{s}, p.Answered())
	require.Equal(t, 1, p.Len())
}

func TestWaitersGetTheReceiptOrLoseTheNonce(t *testing.T) {
	n := newNonces()
	p, paid, outbid := pool.New(pool.DefaultLimits(), n), newTx(1, 0, 0), newTx(2, 0, 0)
	first, again, gone := submit(p, 0, paid, outbid), submit(p, 0, paid), submit(p, 0, paid)
	p.StopWaiting(gone)
	require.Equal(t, []*pool.Submission{gone}, p.Answered())

	block := chain.NewProposal(0, 7, 0, chain.Txs{newTx(3, 9, 0), newTx(2, 0, 1), paid})
	results := n.execute(block.Txs)
	p.Commit(0, block, results)

	receipt := pool.Outcome{Verdict: pool.Final, Height: 7, Index: 1, Result: &results[2]}
	require.ElementsMatch(t, []*pool.Submission{first, again}, p.Answered())
	require.Equal(t, []pool.Outcome{receipt, {Verdict: pool.NonceUsed, NextNonce: 1}}, first.Outcomes)
	require.Equal(t, []pool.Outcome{receipt}, again.Outcomes)
	require.Equal(t, pool.Pending, gone.Outcomes[0].Verdict)
}

// At a cost that grew with the number of waiters, this would take hours.
func TestAMillionWaitersForOneTransactionLeaveInAnyOrder(t *testing.T) {
	n := newNonces()
	p, copies := pool.New(pool.DefaultLimits(), n), slices.Repeat(chain.Txs{newTx(1, 0, 0)}, 10_000)
	var calls []*pool.Submission
	for range 100 {
		calls = append(calls, submit(p, 0, copies...))
	}
	for i := range 99 {
		call := calls[i*37%100]
		p.StopWaiting(call)
		require.True(t, slices.Equal([]*pool.Submission{call}, p.Answered()))
	}
	p.Commit(0, chain.NewProposal(0, 1, 0, copies[:1]), n.execute(copies[:1]))
	last := calls[99*37%100]
	require.True(t, slices.Equal([]*pool.Submission{last}, p.Answered()))
	require.False(t, slices.ContainsFunc(last.Outcomes, func(o pool.Outcome) bool { return o.Verdict != pool.Final }))
}

func TestOnlyEarlyTransactionsAreEvicted(t *testing.T) {
	limits := pool.DefaultLimits()
	limits.Early.Txs = 2
	p := pool.New(limits, newNonces())
	executable, oldest := submit(p, 0, newTx(1, 0, 0), newTx(1, 1, 0), newTx(1, 2, 0)), submit(p, 0, newTx(2, 5, 0))
	submit(p, 0, newTx(2, 6, 0), newTx(2, 7, 0))
	require.Equal(t, []*pool.Submission{oldest}, p.Answered())
	require.Equal(t, pool.Busy, oldest.Outcomes[0].Verdict)
	require.Equal(t, executable.Txs, p.Take(1, everything))
}

func TestClientsAreStoppedBeforePeers(t *testing.T) {
	p := pool.New(pool.Limits{Clients: pool.Size{Txs: 1, Bytes: 1 << 20}, Peers: everything, Early: everything}, newNonces())
	one := pool.Size{Txs: 1}
	require.True(t, p.HasRoom(one, true))
	submit(p, 0, newTx(1, 0, 0))
	require.False(t, p.HasRoom(one, true))
	require.True(t, p.HasRoom(one, false))
}

func TestSharesOnlyWhatNoProposalHas(t *testing.T) {
	p, seen, unseen, young := pool.New(pool.DefaultLimits(), newNonces()), newTx(1, 0, 0), newTx(2, 0, 0), newTx(3, 0, 0)
	submit(p, 1, seen, unseen)
	submit(p, 5, young)
	foreign := newTx(1, 1, 0)
	require.Equal(t, chain.Txs{foreign}, p.Unknown(chain.Txs{seen, foreign}))
	require.Equal(t, chain.Txs{unseen}, p.ShareDue(4))
	require.Equal(t, chain.Txs{young}, p.ShareDue(5))
	require.Empty(t, p.ShareDue(9))
}

// The model is a map from sender and nonce to the transaction that holds them.
func TestAgainstModel(t *testing.T) {
	type place struct {
		sender chain.Address
		nonce  uint64
	}
	seeded.Check(t, func(t *rapid.T) {
		n, model, height := newNonces(), map[place]chain.Tx{}, chain.Height(0)
		p, taken := pool.New(pool.DefaultLimits(), n), map[crypto.Hash]bool{}
		anyTx := rapid.Custom(func(t *rapid.T) chain.Tx {
			sender := rapid.ByteRange(1, 4).Draw(t, "sender")
			return newTx(sender, max(n[chain.Address{sender}], 1)-1+rapid.Uint64Range(0, 4).Draw(t, "ahead"), rapid.IntRange(0, 2).Draw(t, "size"))
		})
		commit := func(txs chain.Txs) {
			height++
			p.Commit(0, chain.NewProposal(0, height, 0, txs), n.execute(txs))
			for at := range model {
				if at.nonce < n[at.sender] {
					delete(model, at)
				}
			}
			clear(taken) // a commit may rewind
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				tx := anyTx.Draw(t, "tx")
				at := place{tx.Sender(), tx.Nonce()}
				next, exists := n[at.sender]
				_, held := model[at]
				admit := exists && at.nonce >= next && !held
				require.Equal(t, admit, p.Add(0, pool.NewSubmission(chain.Txs{tx}, false), 0, false))
				if admit {
					model[at] = tx
				}
			},
			"take": func(t *rapid.T) {
				before := p.Backlog().Unproposed
				txs := p.Take(height+1, pool.Size{Txs: rapid.IntRange(1, 3).Draw(t, "n"), Bytes: 1 << 20})
				require.Equal(t, before.Minus(pool.SizeOf(txs)), p.Backlog().Unproposed)
				for _, tx := range txs {
					require.False(t, taken[tx.Hash()], "given out twice")
					taken[tx.Hash()] = true
				}
			},
			"commit own": func(t *rapid.T) {
				commit(p.Oldest(pool.Size{Txs: rapid.IntRange(1, 3).Draw(t, "n"), Bytes: 1 << 20}))
			},
			"commit foreign": func(t *rapid.T) {
				commit(rapid.SliceOfN(anyTx, 1, 4).Draw(t, "txs"))
				require.Equal(t, p.Backlog().Executable.Txs > 0, len(p.Oldest(everything)) > 0)
			},
			"snapshot": func(t *rapid.T) {
				n[chain.Address{rapid.ByteRange(1, 3).Draw(t, "sender")}] += rapid.Uint64Range(1, 3).Draw(t, "used")
				p.Reload(0)
				commit(nil)
			},
			"lower the limit": func(*rapid.T) {
				p.DropLarger(0, chain.MinTxBytes+1)
				for at, tx := range model {
					if len(tx.Bytes()) > chain.MinTxBytes+1 {
						delete(model, at)
					}
				}
				clear(taken)
			},
			"rewind": func(t *rapid.T) {
				p.Rewind()
				clear(taken)
				require.Equal(t, p.Backlog().Executable, p.Backlog().Unproposed)
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), p.Len())
				after := nonces{}
				for sender, next := range n {
					after[sender] = next
				}
				executable := p.Oldest(everything)
				for i, result := range after.execute(executable) {
					require.Equal(t, chain.CodeOK, result.Code, "the queue must execute in its order")
					require.Equal(t, model[place{executable[i].Sender(), executable[i].Nonce()}], executable[i])
				}
				for sender, next := range after {
					require.NotContains(t, model, place{sender, next}, "an executable transaction is held back")
					require.Equal(t, next, p.PendingNonce(sender))
				}
				require.Equal(t, pool.SizeOf(executable), p.Backlog().Executable)
			},
		})
	})
}
