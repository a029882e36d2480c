package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/pool"
)

// MinBlocks is how long the chain of every clean schedule is, at least.
const MinBlocks = 20

// sizes says in how many schedules of a thousand there are 1, 2, … validators. The
// cost of a schedule grows with the square of its size.
var sizes = [...]int{40, 50, 60, 690, 80, 30, 30, 5, 3, 5, 2, 2, 3}

func drawSetting(d dice, o Options) setting {
	n := 0
	for roll := d.IntN(1000); roll >= 0; n++ {
		roll -= sizes[n]
	}
	if o.Consensus == chain.OM {
		n = min(n, chain.MaxOMValidators)
	}
	powers := chaintest.Equal(n)
	if o.Consensus != chain.OM && d.oneIn(4) {
		// Few shapes, so that schedules can share their foundings.
		shape := rand.New(rand.NewPCG(uint64(n), d.Uint64N(6)))
		for i := range powers {
			powers[i] = []chain.Power{1, 1, 2, 2, 3, 8}[shape.IntN(6)]
		}
	}
	if d.oneIn(6) {
		powers = slices.Insert(powers, n/2, 0)
	}
	s := setting{
		chain:   chaintest.Options{Powers: powers, Consensus: o.Consensus, RealBLS: o.RealCrypto, Limits: chain.DefaultLimits()},
		pool:    pool.DefaultLimits(),
		latency: d.between(200*time.Microsecond, 80*time.Millisecond), syncTime: d.between(100*time.Microsecond, 10*time.Millisecond),
		flushBlocks: pick(d, 7, 1024, 1024, 1024), wire: d.oneIn(16),
	}
	if d.oneIn(2) {
		s.chain.Limits.BlockTxs, s.chain.Limits.Window = 3, pick[uint32](d, 1, 2, 4)
	}
	if d.oneIn(3) {
		s.pool.Clients.Txs, s.pool.Peers.Txs, s.pool.Early.Txs = 8, 32, 4
	}
	if d.oneIn(4) {
		s.snapshotGap = pick[chain.Height](d, 2, 4)
	}
	return s
}

// play runs a random schedule: a storm of faults under load, and then the recovery.
func (w *world) play() {
	w.logf(nil, "powers %v, window %d, %d transactions in a block, latency %v",
		w.chain.Powers, w.chain.Limits.Window, w.chain.Limits.BlockTxs, w.latency)
	w.jitter = pick(w.dice, 0, w.latency)
	if w.oneIn(2) {
		w.recruitTraitors()
	}
	if w.snapshotGap > 0 && w.oneIn(2) {
		w.flushBlocks = 0 // so that no Sync prunes a block before the auditor has read it
		for _, n := range pick(w.dice, w.nodes, w.some()) {
			// A lone validator can commit more than this in one flush, and the auditor
			// would come too late to read the first.
			if w.Committee.Size() > 1 {
				n.retain = 6
			}
		}
	}
	w.startAll()

	storm := w.between(3*T/2, 6*T)
	w.busy, w.unruly = true, w.oneIn(2)
	w.setLoad(storm / MinBlocks)
	if w.snapshotGap > 0 && w.oneIn(2) {
		w.leaveBehind(storm / 2)
	}
	mix := make([]hazard, 1+w.IntN(4))
	for i := range mix {
		mix[i] = pick(w.dice, hazards...)
	}
	for range 1 + w.IntN(7) {
		w.after(w.upTo(storm*3/4), func() { pick(w.dice, mix...)(w) })
	}
	w.run(storm)
	w.recover()
}

func (w *world) startAll() {
	for _, n := range w.nodes {
		n.start()
	}
}

// honest visits the honest nodes until one lacks something.
func (w *world) honest(lacking func(*node) string) string {
	for _, n := range w.nodes {
		if isTraitor(n) {
			continue
		}
		if !n.running() {
			return n.name + " is not running"
		}
		if what := lacking(n); what != "" {
			return n.name + " " + what
		}
	}
	return ""
}

// patience bounds each step of a recovery. The timeout may have reached its cap of
// 16 T, and a traitor can spend two of those as primary.
func (w *world) patience() time.Duration {
	bound := 100 * T
	for _, n := range w.nodes {
		if isTraitor(n) {
			bound += 32 * T
		}
	}
	return bound
}

// recover heals the faults and demands progress.
func (w *world) recover() {
	w.logf(nil, "all faults heal, and one client goes on")
	if n := w.anyNode(); n.running() && !isTraitor(n) {
		w.auditMemory(n)
	}
	w.busy = false
	w.heal()
	healedAt, reached := w.now, w.top()

	// With the traitors still at work and no help from their clients, the transactions
	// that honest nodes hold must settle, and those nodes must catch up.
	w.setLoad(T / 4)
	held := map[*node]chain.Txs{}
	for _, n := range w.nodes {
		if n.running() {
			held[n] = n.replica.Pool().Oldest(w.pool.Peers)
		}
	}
	w.await(w.patience(), func() string {
		return w.honest(func(n *node) string {
			if n.reported < reached {
				return "has not caught up"
			}
			// A node that restarts, with new keys say, forgets its pool.
			if n.startedAt < healedAt && slices.ContainsFunc(held[n], func(tx chain.Tx) bool { return !w.settled(tx) }) {
				return "held a transaction that was executable when the faults healed, and it has not settled"
			}
			return ""
		})
	})

	// A traitor can keep one validator out of its own views, so the traitors stop now.
	w.crash(false, slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !isTraitor(n) })...)
	w.awaitVotes()
	w.awaitRest()
	w.awaitHistory()
	w.usage.Recovery = w.now - healedAt
	for _, n := range w.nodes {
		if !isTraitor(n) {
			w.auditReceipts(n)
			w.auditEvidence(n)
		}
	}
}

// awaitVotes waits until the chain is long enough, and every honest validator has
// voted for a new block.
func (w *world) awaitVotes() {
	mark := w.top()
	w.setLoad(2 * (w.latency + w.syncTime))
	defer w.setLoad(0)
	w.await(w.patience(), func() string {
		if w.top() < MinBlocks {
			return "the chain is still short"
		}
		w.setLoad(T / 8)
		return w.honest(func(n *node) string {
			if m := w.committee.Charter.MemberNamed(n.name); m != nil && m.Power > 0 && (n.votedAt <= mark || n.amnesiac) {
				return "has not voted again"
			}
			return ""
		})
	})
}

// awaitRest waits until all honest nodes have the whole chain and nothing to do.
func (w *world) awaitRest() {
	w.await(w.patience(), func() string {
		return w.honest(func(n *node) string {
			if left := n.replica.Pool().Backlog().Executable.Txs; n.reported < w.top() || left > 0 {
				return fmt.Sprintf("is at height %d of %d, with %d executable transactions", n.reported, w.top(), left)
			}
			return ""
		})
	})
}

// awaitHistory waits until no honest node lacks a block, unless some prune theirs.
func (w *world) awaitHistory() {
	if slices.ContainsFunc(w.nodes, func(n *node) bool { return n.retain > 0 }) {
		return
	}
	lacking := func(n *node) string {
		if first, last, wanted := n.ledger.Gap(); wanted {
			return fmt.Sprintf("lacks blocks %d to %d, and their receipts", first, last)
		}
		return ""
	}
	for end := w.now + w.patience(); w.honest(lacking) != "" && w.now < end; {
		w.run(T / 4)
	}
	if what := w.honest(lacking); what != "" {
		w.violate("receipts", "%s", what)
	}
}
