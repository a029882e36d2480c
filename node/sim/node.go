package sim

import (
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
)

// maxFrozenMessages is how many messages wait for a frozen node, as in its sockets.
const maxFrozenMessages = 256

var errDisk = errors.New("the simulated disk has failed")

// node is one machine.
type node struct {
	w     *world
	index int
	name  string
	links []link // by the index of the other end

	// Its home. The keys are those of keyEpoch.
	disk     *memdisk.Disk
	nodeKey  crypto.PrivateKey
	signer   crypto.Signer
	keyEpoch chain.Epoch
	retain   uint64
	skew     time.Duration

	// down and frozen count the faults that keep it so. life counts its stops.
	down, frozen, life int
	// key is that of its latest process, which peers may know after it has died.
	key *crypto.PublicKey
	process
	conduct

	traitor *traitor // nil if it is honest
	twin    *node
}

// process is all that a crash takes.
type process struct {
	replica   *replica.Replica // nil while it is stopped
	ledger    *ledger.Ledger
	engine    *tap // of the latest epoch in which it voted
	startedAt time.Duration
	flushAt   time.Duration
	inbox     []event // while it is frozen
	spoken    []utterance
	// offers are the gossiped transactions whose verdict decides whether to relay them.
	offers map[*pool.Submission]event
}

func (w *world) addNode(id *chaintest.Identity) *node {
	n := &node{w: w, index: len(w.nodes), name: id.Name, disk: w.fresh.Clone(), nodeKey: id.Node, signer: id.Signer}
	n.flushAt, n.links = never, make([]link, len(w.nodes))
	w.nodes = append(w.nodes, n)
	for _, each := range w.nodes {
		each.links = append(each.links, link{})
	}
	return n
}

func (n *node) String() string {
	if n.twin != nil && n.twin.index < n.index {
		return n.name + "'"
	}
	return n.name
}

func (n *node) running() bool { return n.replica != nil }

func (n *node) height() chain.Height { return n.ledger.Head().Header.Height }

func (n *node) clock() consensus.Now {
	return consensus.Now{Mono: n.w.now - n.startedAt, Wall: dawn + chain.Time((n.w.now + n.skew).Milliseconds())}
}

func (n *node) start() {
	w := n.w
	if n.down > 0 || n.running() {
		return
	}
	n.hangUp()
	l, err := ledger.Open(n.disk, w.Genesis, accounts.New(), ledger.Options{Scheme: &w.meter, FlushBlocks: w.flushBlocks, Retain: n.retain})
	if err != nil {
		w.violate("start", "%s cannot open its ledger: %v", n, err)
	}
	n.process, n.key = process{ledger: l, startedAt: w.now, flushAt: w.now, offers: map[*pool.Submission]event{}}, new(n.nodeKey.Public())
	w.logf(n, "starts at height %d", n.height())
	n.replica, err = replica.New(replica.Config{Genesis: w.Hash, Ledger: l, Engine: n.newEngine, Scheme: &w.meter, NodeKey: n.nodeKey,
		Signer: meteredSigner{n.signer, &w.usage}, Timeout: T, Pool: w.pool, SnapshotGap: w.snapshotGap, Random: w.dice, Logger: n.logger()}, n.clock())
	if err != nil {
		w.violate("start", "%s cannot start: %v", n, err)
	}
	n.replica.SetRoundTrip(2 * w.latency)
	w.auditStart(n)
	for _, peer := range w.nodes {
		n.dial(peer)
	}
}

// stop loses all that the node has not synced, but for perhaps one buffered write.
// Its peers learn of it at once, or, if its power was cut, when it starts again.
func (n *node) stop(powerCut bool) {
	if !n.running() {
		return
	}
	n.w.logf(n, "stops")
	n.w.auditStop(n)
	n.process = process{flushAt: never}
	n.life++
	n.disk.CrashKeeping(n.w.IntN(2))
	if !powerCut {
		n.hangUp()
	}
}

// later gives the running process an input after a delay.
func (n *node) later(d time.Duration, do func()) {
	n.w.agenda.push(n.w.now+d, event{to: n, life: n.life, do: do})
}

func (n *node) input(e *event) {
	switch {
	case e.life != n.life || !n.running():
		return
	case n.frozen > 0:
		if e.do != nil || len(n.inbox) < maxFrozenMessages {
			n.inbox = append(n.inbox, *e)
		}
		return
	case e.do != nil:
		e.do()
	default:
		n.receive(e)
	}
	if n.running() && n.flushAt > n.w.now+n.w.syncTime {
		n.flushAt = n.w.now + n.w.upTo(n.w.syncTime)
	}
}

func (n *node) receive(e *event) {
	w, m := n.w, e.msg
	if w.filtered(e) {
		return
	}
	if n.traitor != nil {
		if m = n.traitor.overhear(e.from, m); m == nil {
			return
		}
	}
	w.recordMessage(n, e.from, m)
	batch, isBatch := m.Payload.(*replica.Transactions)
	switch {
	case e.rumour == nil:
		if reply := n.replica.Serve(*e.key, m); reply != nil {
			n.send(reply, *e.key)
		}
		n.replica.Receive(n.clock(), *e.key, m)
	case isBatch:
		s := pool.NewSubmission(batch.Txs, false)
		n.offers[s] = *e
		n.replica.Offer(n.clock(), *e.key, m.Height, s)
	default:
		n.relay(*e, n.replica.Receive(n.clock(), *e.key, m))
	}
}

func (n *node) flush() {
	w := n.w
	out, err := n.replica.Flush(n.clock())
	if err != nil {
		n.die(err)
		return
	}
	n.flushAt = n.startedAt + out.Wake
	w.record(n, uint64(out.Wake), uint64(len(out.Sends)))
	w.auditFlush(n, &out)

	for _, send := range out.Sends {
		n.send(send.Message, send.To...)
	}
	for _, m := range out.Gossip {
		n.publish(m)
	}
	for _, job := range out.Jobs {
		n.later(w.upTo(w.syncTime), func() { n.replica.Verified(n.clock(), job, w.badSignatures(job.Txs)) })
	}
	for _, s := range out.Answers {
		if e, gossiped := n.offers[s]; gossiped {
			delete(n.offers, s)
			n.relay(e, replica.Verdict(s))
		}
	}
	if len(out.Committed) == 0 {
		return
	}
	if w.followKeys(n); n.ledger.FlushDue() || (n.retain > 0 && n.height()%3 == 0) {
		if err := n.ledger.Flush(); err != nil {
			n.die(err)
		}
	}
}

// die has a supervisor restart a node whose disk failed. No other error may stop an honest one.
func (n *node) die(err error) {
	if errors.Is(err, errDisk) {
		n.w.reach(failedWrite)
	} else if n.traitor == nil {
		n.w.violate("stop", "%s stops: %v", n, err)
	}
	n.w.logf(n, "fails: %v", err)
	n.stop(false)
	n.w.after(T/2, n.start)
}

// meteredSigner counts signatures.
type meteredSigner struct {
	crypto.Signer
	usage *usage
}

func (s meteredSigner) Sign(message []byte) crypto.BLSSignature {
	s.usage.Signatures++
	return s.Signer.Sign(message)
}
