package replica

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// A batch of transactions ends once it has maxBatchTxs or maxBatchBytes.
const maxBatchTxs, maxBatchBytes = 2048, 1 << 20

// tendRelay spreads transactions in up to three steps, of which a healthy network
// needs only the first. A client's transaction goes straight to the primary, whose
// proposal then carries it to everyone. If no proposal has it after T/4 it is
// gossiped, so that all validators can miss it; while the primary is proposing others
// from this node it is probably only queued, and gets T. If it is still passed over
// after T, whoever holds it sends it to all validators again (V1).
func (r *Replica) tendRelay() {
	in, now, t := &r.intake, r.now.Mono, r.cfg.Timeout
	txs := in.fresh
	if in.primaryChanged {
		txs = r.pool.Local()
	}
	shareBefore := now - t/4
	if now < in.queuedUntil {
		shareBefore = now - t
	}
	switch primary, known := r.primary(); {
	case known && primary == r.self:
	case known && r.peers.linked(primary):
		r.spread(txs, false, primary)
	default:
		shareBefore = now
	}
	in.fresh, in.primaryChanged = nil, false
	r.spread(r.pool.ShareDue(shareBefore), true)
	if r.pool.Len() > 0 {
		r.due(now + t/8)
	}

	b := r.pool.Backlog()
	passedOver := b.Executable.Txs > 0 && now >= min(max(b.ExecutableSince, r.fullAt), b.OldestSince)+t
	if passedOver && r.every(&in.resendAt, t/2) {
		var linked []crypto.PublicKey
		for _, m := range r.committee.Validators {
			if r.peers.linked(m.NodeKey) {
				linked = append(linked, m.NodeKey)
			}
		}
		others := r.committee.Size()
		if _, seated := r.committee.SeatOf(r.self); seated {
			others--
		}
		r.spread(r.pool.Oldest(r.blockLimit()), len(linked) < others, linked...)
	}
}

func batchLength(txs chain.Txs) (n int) {
	for bytes := 0; n < min(len(txs), maxBatchTxs) && bytes < maxBatchBytes; n++ {
		bytes += len(txs[n].Bytes())
	}
	return n
}

// spread sends txs in batches to the given peers, and gossips them if told to.
func (r *Replica) spread(txs chain.Txs, gossip bool, to ...crypto.PublicKey) {
	for len(txs) > 0 {
		n := batchLength(txs)
		batch := &Transactions{txs[:n:n]}
		r.send(batch, to...)
		if gossip {
			r.gossip(batch)
		}
		txs = txs[n:]
	}
}
