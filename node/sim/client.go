package sim

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/pool"
)

// maxUnsettled is how many transactions a sender has out before it waits.
const maxUnsettled = 4

// clients make the load. They see the chain as the auditor does.
type clients struct {
	// senders are the funded accounts, and then the admin keys that have been used.
	// The first is always well-behaved, and traitors censor the second.
	senders []*sender
	// pace is the mean time between two submissions; 0 stops them.
	pace time.Duration
	// Only the first sender goes on unless busy is set. With unruly, the others misbehave.
	busy, unruly bool
	ticking      bool
}

type sender struct {
	key  crypto.PrivateKey
	next uint64
	// unsettled have been signed, and their nonces were not yet used when last looked at.
	unsettled chain.Txs
	sentAt    time.Duration
}

func (w *world) sign(s *sender, draft chain.Draft) chain.Tx {
	if draft.Genesis = w.Hash; w.verifier != nil {
		return draft.Sign(s.key)
	}
	return draft.Sign(rubberStamp{address: s.key.Public()})
}

// signNext signs a sender's next transaction, which it then sends until it settles.
func (w *world) signNext(s *sender, draft chain.Draft) chain.Tx {
	if len(w.unsettled(s)) == 0 {
		s.sentAt = w.now
	}
	draft.Nonce = s.next
	tx := w.sign(s, draft)
	s.next, s.unsettled = s.next+1, append(s.unsettled, tx)
	return tx
}

func (w *world) transfer(amount chain.Amount) chain.Draft {
	payload, err := accounts.Encode(accounts.Transfer(w.Address(w.IntN(funded)), amount, nil))
	must(err)
	return chain.Draft{Kind: chain.ApplicationTx, Payload: payload}
}

func (w *world) pay(s *sender) chain.Tx {
	return w.signNext(s, w.transfer(chain.Amount(1+w.IntN(1000))))
}

func (w *world) payMany(s *sender, count int) (txs chain.Txs) {
	for range count {
		txs = append(txs, w.pay(s))
	}
	return txs
}

// forge makes a transaction that would apply next, had its sender signed it.
func (w *world) forge(s *sender) chain.Tx {
	draft := w.transfer(1)
	draft.Genesis, draft.Nonce = w.Hash, w.nonces[s.key.Public()]
	return draft.Sign(rubberStamp{s.key.Public(), true})
}

func (w *world) settled(tx chain.Tx) bool { return tx.Nonce() < w.nonces[tx.Sender()] }

func (w *world) unsettled(s *sender) chain.Txs {
	s.unsettled = slices.DeleteFunc(s.unsettled, w.settled)
	return s.unsettled
}

// submit gives a node transactions, as a call that waits for their receipts.
func (w *world) submit(n *node, txs ...chain.Tx) {
	if w.timeline != nil {
		w.logf(n, "is sent %d transactions, from %.8s with nonce %d on", len(txs), txs[0].Sender(), txs[0].Nonce())
	}
	if n.traitor != nil {
		txs = n.traitor.admit(txs)
	}
	s := pool.NewSubmission(txs, true)
	n.later(0, func() { n.replica.Submit(n.clock(), s) })
	if w.oneIn(8) {
		n.later(w.upTo(T), func() { n.replica.Abandon(s) })
	}
}

// anyNode is a running node if the first few tries find one.
func (w *world) anyNode() *node {
	n := pick(w.dice, w.nodes...)
	for try := 0; try < 3 && !n.running(); try++ {
		n = pick(w.dice, w.nodes...)
	}
	return n
}

// setLoad sets the clients' pace.
func (w *world) setLoad(pace time.Duration) {
	if w.pace = pace; pace > 0 && !w.ticking {
		w.ticking = true
		w.after(0, w.tick)
	}
}

func (w *world) tick() {
	if w.ticking = w.pace > 0; !w.ticking {
		return
	}
	w.after(w.upTo(2*w.pace), w.tick)
	active := w.senders[:1]
	if w.busy {
		active = w.senders
	}
	for _, s := range active {
		if w.now-s.sentAt >= T/2 && len(w.unsettled(s)) > 0 {
			s.sentAt = w.now
			w.submit(w.anyNode(), slices.Clone(s.unsettled)...)
		}
	}
	switch s := pick(w.dice, active[:min(len(active), funded)]...); {
	case len(w.unsettled(s)) >= maxUnsettled:
	case w.unruly && s != w.senders[0] && w.oneIn(2):
		w.misbehave(s)
	case w.busy && w.oneIn(4): // close enough together for a second block to follow the first
		w.submit(w.anyNode(), w.pay(s))
		next := w.pay(s)
		w.after(w.upTo(2*w.latency), func() { w.submit(w.anyNode(), next) })
	default:
		w.submit(w.anyNode(), w.pay(s))
	}
}

func (w *world) misbehave(s *sender) {
	switch w.IntN(7) {
	case 0: // the same bytes to several nodes, and again later
		tx := w.pay(s)
		w.submit(w.anyNode(), tx)
		w.submit(w.anyNode(), tx)
		w.after(w.upTo(2*T), func() { w.submit(w.anyNode(), tx) })
	case 1: // a nonce skipped, until the next resending fills the gap
		w.submit(w.anyNode(), w.payMany(s, 3)[1:]...)
	case 2: // two transactions with one nonce
		tx, rival := w.pay(s), w.transfer(2000)
		rival.Nonce = tx.Nonce()
		w.submit(w.anyNode(), tx)
		w.submit(w.anyNode(), w.sign(s, rival))
	case 3:
		w.submit(w.anyNode(), w.forge(s))
	case 4:
		w.submit(w.anyNode(), w.signNext(s, w.transfer(2*funded*chaintest.DefaultBalance)))
	case 5:
		expired := w.transfer(1)
		expired.ValidUntil = 1
		w.submit(w.anyNode(), w.signNext(s, expired))
	default: // a gap that never fills
		far := w.transfer(1)
		far.Nonce = s.next + 1000 + w.Uint64N(2*pool.MaxNonceGap)
		w.submit(w.anyNode(), w.sign(s, far))
	}
}
