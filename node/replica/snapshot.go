package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/state"
)

const (
	// DefaultSnapshotGap is a node's Config.SnapshotGap.
	DefaultSnapshotGap = 4096
	// chunksPerPeer are asked for at once, and each within chunkTimeouts.
	chunksPerPeer, chunkTimeouts = 2, 4
)

// snapshot fetches a later state when the blocks that lead to it are too many, or
// are held by nobody. Each chunk is checked against a certified state root, so a
// peer can only waste time, and is then passed over.
type snapshot struct {
	// While polling, offers are gathered until pollAt. Otherwise no poll starts before it.
	polling bool
	pollAt  time.Duration
	offers  []offer

	importer *ledger.Importer // or nil
	requests []chunkRequest
	// failed are the peers that do not hold this state, lied or did not answer.
	failed []*peer
	// servedAt is the last time that a chunk arrived, or the import began.
	servedAt, reportAt time.Duration
}

type offer struct {
	from *peer
	*Snapshot
}

type chunkRequest struct {
	from     *peer
	span     state.Span
	deadline time.Duration
}

// tendSnapshot reports whether an import makes catch-up by blocks pointless. One of
// a near state does not, or a slow peer that alone holds it could hold this node back.
func (r *Replica) tendSnapshot() bool {
	s := &r.snapshot
	switch {
	case s.importer != nil || !r.due(s.pollAt):
	case s.polling:
		r.chooseOffer()
	case r.lagsBy(r.cfg.SnapshotGap) || r.strandedByPruning():
		s.polling, s.pollAt = true, r.now.Mono+r.cfg.Timeout/2
		r.due(s.pollAt)
		for _, p := range r.peers {
			if p.linked && p.height > r.height() {
				r.send(&WantSnapshot{}, p.key)
			}
		}
	}
	if s.importer != nil {
		r.fetchChunks()
	}
	return s.importer != nil && s.importer.Head().Header.Height > r.height()+r.cfg.SnapshotGap/2
}

// strandedByPruning reports whether a peer has pruned the next block, and none serves it.
func (r *Replica) strandedByPruning() bool {
	next := r.height() + 1
	return !slices.ContainsFunc(r.peers, r.servesNext) &&
		slices.ContainsFunc(r.peers, func(p *peer) bool { return p.linked && p.height >= next && p.earliest > next })
}

func (r *Replica) onSnapshot(p *peer, offered *Snapshot) {
	s := &r.snapshot
	if s.polling && !slices.ContainsFunc(s.offers, func(o offer) bool { return o.from == p }) {
		s.offers = append(s.offers, offer{p, offered})
	}
}

// chooseOffer begins to import the state that the most peers hold.
func (r *Replica) chooseOffer() {
	s := &r.snapshot
	// Never the state after the next block. Its certificate may be a traitor's alone,
	// and if all who voted for it jumped past it, no honest node would have the block.
	offers, least := s.offers, r.height()+2
	s.polling, s.offers, s.pollAt = false, nil, r.now.Mono+r.cfg.Timeout
	if !r.strandedByPruning() {
		least += r.cfg.SnapshotGap / 2
	}
	holders := map[chain.Header]int{}
	for _, o := range offers {
		holders[o.Head.Header]++
	}
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(holders[b.Head.Header]-holders[a.Head.Header], cmp.Compare(b.Head.Header.Height, a.Head.Header.Height))
	})
	for _, o := range offers {
		if o.Head.Header.Height < least || r.now.Mono < o.from.distrustedUntil {
			continue
		}
		importer, err := r.cfg.Ledger.BeginImport(o.Handovers, &o.Head)
		if r.fail(r.cfg.Ledger.Err()) {
			return
		}
		if err == nil {
			r.beginImport(importer)
			return
		}
		r.distrust(o.from, "a false snapshot: "+err.Error())
	}
}

func (r *Replica) beginImport(importer *ledger.Importer) {
	r.snapshot = snapshot{importer: importer, servedAt: r.now.Mono}
}

func (r *Replica) fetchChunks() {
	s, t := &r.snapshot, r.cfg.Timeout
	target := s.importer.Head().Header.Height
	missing := s.importer.Missing()
	if len(missing) == 0 || r.height() >= target {
		r.finishImport()
		return
	}
	if r.every(&s.reportAt, 2*t) {
		r.cfg.Logger.Info("fetching a snapshot", "height", target, "done", fmt.Sprintf("%.0f%%", 100*s.importer.Progress()))
	}

	s.requests = slices.DeleteFunc(s.requests, func(q chunkRequest) bool {
		late := q.from.linked && r.due(q.deadline)
		if late {
			s.failed = append(s.failed, q.from)
		}
		return late || !q.from.linked
	})
	load := map[*peer]int{}
	for _, q := range s.requests {
		load[q.from]++
		missing = slices.DeleteFunc(missing, func(span state.Span) bool { return span == q.span })
	}
	// The widest spans go first, since each answer splits its span into more to share out.
	slices.SortStableFunc(missing, func(a, b state.Span) int { return cmp.Compare(b.Share(), a.Share()) })
	for round := range chunksPerPeer {
		for _, p := range r.peers {
			if len(missing) > 0 && load[p] == round && p.linked && p.height >= target && !slices.Contains(s.failed, p) {
				load[p]++
				s.requests = append(s.requests, chunkRequest{p, missing[0], r.now.Mono + chunkTimeouts*t})
				r.send(&WantChunk{target, missing[0]}, p.key)
				missing = missing[1:]
			}
		}
	}
	// Alone, it keeps what it has until a peer turns up.
	if len(s.requests) == 0 && r.due(s.servedAt+t) && slices.ContainsFunc(r.peers, func(p *peer) bool { return p.linked && p.heard }) {
		r.cfg.Logger.Info("no peer serves this snapshot any more", "height", target)
		r.fail(s.importer.Abandon())
		*s = snapshot{}
	}
}

func (r *Replica) onChunk(p *peer, c *Chunk) {
	s := &r.snapshot
	i := slices.IndexFunc(s.requests, func(q chunkRequest) bool { return q.from == p && q.span == c.Span })
	if i < 0 || c.Height != s.importer.Head().Header.Height {
		return
	}
	s.requests = slices.Delete(s.requests, i, i+1)
	if c.Chunk == nil {
		s.failed = append(s.failed, p)
		return
	}
	checked, err := c.Chunk.Check(s.importer.Head().Header.StateRoot)
	if err == nil && !c.Span.Contains(checked.Span()) {
		err = ledger.ErrUnwanted
	}
	if err != nil {
		s.failed = append(s.failed, p)
		r.distrust(p, "a false piece of a snapshot: "+err.Error())
		return
	}
	s.servedAt = r.now.Mono
	r.fail(s.importer.Add(checked))
}

func (r *Replica) finishImport() {
	importer := r.snapshot.importer
	r.snapshot = snapshot{}
	err := importer.Finish()
	if errors.Is(err, ledger.ErrImportOver) || r.fail(err) {
		return
	}
	head := importer.Head().Header
	r.report([]consensus.Note{{Name: "snapshot", Detail: fmt.Sprintf("the snapshot of height %d is complete", head.Height)}})
	r.out.Committed, r.committedAt = append(r.out.Committed, &head), r.now.Mono
	r.catchUp.source = nil
	r.pool.Reload(r.now.Mono)
	r.beginEpoch(r.syncedEpochStart())
	r.out.Wake = r.now.Mono // for the new engine's first step
}
