package replica

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// history fills in the blocks that a snapshot jumped over, newest first, with one
// request outstanding. It asks the peers in turn, so that none can hold it back.
type history struct {
	source *peer
	last   chain.Height // of the request
	askAt  time.Duration
}

func (r *Replica) tendHistory() {
	h := &r.history
	first, last, wanted := r.cfg.Ledger.Gap()
	if !wanted {
		if h.source != nil {
			r.cfg.Logger.Info("the history behind the snapshot is complete")
		}
		*h = history{}
		return
	}
	stuck := last == h.last
	if r.catchUp.flowing || (stuck && !r.due(h.askAt)) {
		return
	}
	h.source = r.peers.pick(r.peers.after(h.source), func(p *peer) bool { return p.linked && p.earliest <= last && p.height >= last })
	h.last, h.askAt = last, r.now.Mono+2*r.cfg.Timeout
	if h.source != nil {
		r.historyOwed.Store(h.source.key, nil)
		r.send(&WantHistory{first, last}, h.source.key)
	}
}

// backfill runs within Serve. False blocks store nothing, so the request runs out
// and the next peer is asked; a failed write stops the node at its next Flush.
// A reply costs a pairing for each block, so one that was not asked for is dropped.
func (r *Replica) backfill(from crypto.PublicKey, reply *History) {
	if _, owed := r.historyOwed.LoadAndDelete(from); !owed {
		return
	}
	if _, last, wanted := r.cfg.Ledger.Gap(); !wanted || len(reply.Blocks) == 0 || reply.Blocks[0].Header.Height != last {
		return
	}
	blocks := make([]*ledger.Executed, len(reply.Blocks))
	for i := range blocks {
		blocks[i] = &reply.Blocks[i]
	}
	if err := r.cfg.Ledger.Backfill(blocks); err != nil {
		r.cfg.Logger.Warn("a peer's older blocks were refused", "error", err)
	}
}
