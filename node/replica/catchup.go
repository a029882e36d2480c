package replica

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// syncingGap is how many blocks behind a node says that it is syncing.
	syncingGap = 64
	// shunTimeouts is how long a peer that failed to serve, or lied, is passed over.
	shunTimeouts = 4
)

// catchUp has at most one request for blocks outstanding. A peer's height is only
// a claim, so all that a liar gains is that one request.
type catchUp struct {
	source   *peer // being asked, or nil
	from     chain.Height
	deadline time.Duration
	turn     int // moves on when a source fails or dawdles
	// behindSince is when a peer was first seen ahead, while behind is set.
	behind      bool
	behindSince time.Duration
	// flowing says that the last request brought blocks.
	flowing bool
}

// tendCatchUp leaves a short lag to the engine, unless that has stopped committing.
func (r *Replica) tendCatchUp() {
	c, height := &r.catchUp, r.height()
	if c.source != nil && (!c.source.linked || r.due(c.deadline)) {
		r.shun(c.source)
	}
	if c.source != nil {
		return
	}
	source := r.peers.pick(c.turn, r.servesNext)
	if source == nil {
		c.behind, c.flowing = false, false
		return
	}
	if !c.behind {
		c.behind, c.behindSince = true, r.now.Mono
	}
	far := source.height-height > 2*r.window()
	if far || (c.flowing && r.engine == nil) || r.due(max(c.behindSince, r.committedAt)+r.cfg.Timeout/8) {
		c.source, c.from, c.deadline = source, height+1, r.now.Mono+r.cfg.Timeout
		r.due(c.deadline)
		r.send(&WantBlocks{c.from}, source.key)
	}
}

func (r *Replica) servesNext(p *peer) bool {
	return p.linked && p.height > r.height() && p.earliest <= r.height()+1 && r.now.Mono >= p.shunnedUntil
}

func (r *Replica) shun(p *peer) {
	if c := &r.catchUp; c.source == p {
		c.source, c.flowing = nil, false
		c.turn = r.peers.after(p)
	}
	if p.linked {
		p.shunnedUntil = r.now.Mono + shunTimeouts*r.cfg.Timeout
	}
}

// onBlocks commits certified blocks, asked for or not. A quorum has checked their
// transactions' signatures, so those are not checked again.
func (r *Replica) onBlocks(p *peer, blocks []chain.Block) Relay {
	if r.now.Mono < p.distrustedUntil {
		return Drop
	}
	before, relay := r.height(), Drop
	for i := 0; i < len(blocks) && r.err == nil; i++ {
		block := &blocks[i]
		height := block.Header.Height
		if height <= r.height() {
			continue
		}
		if r.decided[height] != nil {
			r.onBody(block.Proposal)
			r.settle()
			continue
		}
		if block.Header.Epoch != r.committee.Epoch() || height > r.height()+2*r.window() {
			break
		}
		if err := r.committee.VerifyCertified(&block.Certified); err != nil {
			r.distrust(p, "a block that is not certified: "+err.Error())
			r.shun(p)
			return Reject
		}
		certified := block.Certified // a copy, which keeps no body alive
		r.tell(consensus.Observed{Certificate: &certified.Certificate})
		r.decide(&certified)
		r.onBody(block.Proposal)
		r.settle()
		relay = Pass
	}

	// Gossip from the source is no answer, and a request without one runs out.
	if c := &r.catchUp; c.source == p && len(blocks) == 0 {
		r.shun(p)
	} else if c.source == p && blocks[0].Header.Height <= c.from && r.height() >= c.from {
		c.source, c.flowing = nil, r.height() > before
		if r.dawdled(blocks) {
			c.turn = r.peers.after(p)
		}
	}
	return relay
}

// dawdled reports whether a reply came late or was short, and leaves this node well
// behind. A source that did so every time could keep it behind for ever.
func (r *Replica) dawdled(reply []chain.Block) bool {
	bytes := 0
	for i := range reply {
		bytes += reply[i].Proposal.Txs.Size()
	}
	late := r.now.Mono > r.catchUp.deadline-r.cfg.Timeout*3/4
	return (late || roomFor(len(reply), bytes)) && r.lagsBy(r.window())
}

func (r *Replica) syncing() bool { return r.snapshot.importer != nil || r.lagsBy(syncingGap) }

// lagsBy reports whether a weak quorum, so some honest validator, is more than gap
// ahead. A node that does not vote also believes the peer that is bringing it blocks.
func (r *Replica) lagsBy(gap chain.Height) bool {
	ahead := func(p *peer) bool { return p.height > r.height()+gap && r.recent(p) }
	if c := &r.catchUp; r.engine == nil && c.flowing && c.source != nil && ahead(c.source) {
		return true
	}
	return r.committee.WeakQuorum(r.seatsOf(ahead))
}
