package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

const (
	// maxAsked bounds the requests of one peer that wait for a body to arrive here.
	maxAsked = 16
	// A peer is sent at most servedBlocksWorth of the largest bodies in a quarter of
	// a timeout, and each of its requests counts as requestBytes more.
	servedBlocksWorth = 4
	requestBytes      = 4096
	// maxBodyJobs bounds the checks that a deposed primary leaves ahead of its successor's.
	maxBodyJobs = 2
)

// body is a proposal above the committed height that the engine has asked about,
// or that a verified header names. No other is held, which bounds them.
type body struct {
	consensus.Ref
	proposal *chain.Proposal // nil until it arrives
	// awaited says that the engine waits for Checked, and verifying that a Job is out.
	awaited, verifying bool
	fetchAt            time.Duration
	fetches            int
}

func (r *Replica) findBody(ref consensus.Ref) *body {
	for _, b := range r.bodies {
		if b.Ref == ref {
			return b
		}
	}
	return nil
}

// wantBody returns the entry for ref, which is fetched if it does not turn up.
func (r *Replica) wantBody(ref consensus.Ref) *body {
	b := r.findBody(ref)
	if b == nil {
		b = &body{Ref: ref, fetchAt: r.now.Mono}
		b.proposal, _ = r.cfg.Ledger.Body(ref.Height, ref.Digest)
		// Votes overtake bodies, so one from a linked primary is probably on its way.
		if primary, known := r.primary(); known && r.peers.linked(primary) {
			b.fetchAt += r.cfg.Timeout / 8
		}
		r.bodies = append(r.bodies, b)
	}
	return b
}

// mustHold returns a body that the engine knows to be checked.
func (r *Replica) mustHold(ref consensus.Ref) *chain.Proposal {
	p := r.wantBody(ref).proposal
	if p == nil {
		r.fail(fmt.Errorf("broken invariant: the engine uses body %s of height %d, which is not held", ref.Digest, ref.Height))
	}
	return p
}

func (r *Replica) forgetUndecidedBodies() {
	// An answer that is still queued would vouch for a body that is gone.
	r.events = slices.DeleteFunc(r.events, func(event consensus.Event) bool {
		_, checked := event.(consensus.Checked)
		_, built := event.(consensus.Built)
		return checked || built
	})
	r.bodies = slices.DeleteFunc(r.bodies, func(b *body) bool {
		block := r.decided[b.Height]
		b.awaited = false
		return block == nil || block.Header.Proposal != b.Digest
	})
}

func (r *Replica) onBody(p *chain.Proposal) {
	b := r.findBody(consensus.RefOf(p))
	if b == nil || b.proposal != nil {
		return
	}
	b.proposal = p
	r.startCheck(b)
	for _, peer := range r.peers {
		if i := slices.Index(peer.asked, b.Ref); i >= 0 {
			peer.asked = slices.Delete(peer.asked, i, i+1)
			r.serveBody(peer, p)
		}
	}
}

func (r *Replica) check(ref consensus.Ref) {
	b := r.wantBody(ref)
	b.awaited = true
	r.startCheck(b)
}

// startCheck applies C2's checks. Signatures that the pool has checked are not checked again.
func (r *Replica) startCheck(b *body) {
	if !b.awaited || b.verifying || b.proposal == nil {
		return
	}
	if err := r.committee.CheckProposal(b.proposal); err != nil {
		r.finishCheck(b, err)
		return
	}
	unknown := r.pool.Unknown(b.proposal.Txs)
	if len(unknown) < len(b.proposal.Txs) {
		r.intake.queuedUntil = r.now.Mono + r.cfg.Timeout
	}
	if len(unknown) == 0 {
		r.finishCheck(b, nil)
	} else if r.bodyJobs < maxBodyJobs {
		b.verifying, r.bodyJobs = true, r.bodyJobs+1
		r.out.Jobs = append(r.out.Jobs, &Job{Txs: unknown, body: b})
	}
}

func (r *Replica) finishCheck(b *body, err error) {
	if b.awaited && r.findBody(b.Ref) == b {
		r.tell(consensus.Checked{Ref: b.Ref, Time: b.proposal.Time, Err: err})
	}
	b.awaited, b.verifying = false, false
}

func (r *Replica) blockLimit() pool.Size {
	limits := r.committee.Charter.Limits
	return pool.Size{Txs: int(limits.BlockTxs), Bytes: int(limits.BlockBytes)}
}

func (r *Replica) build(request consensus.Build) {
	if request.Fresh {
		r.pool.Rewind()
	}
	r.repeatBacklog()
	txs := r.pool.Take(request.Height, r.blockLimit())
	if len(txs) == 0 {
		r.tell(consensus.Built{Ref: consensus.Ref{Height: request.Height}, Empty: true})
		return
	}
	r.intake.queuedUntil = r.now.Mono + r.cfg.Timeout
	p := chain.NewProposal(r.committee.Epoch(), request.Height, r.now.Wall, txs)
	r.wantBody(consensus.RefOf(p)).proposal = p
	r.tell(consensus.Built{Ref: consensus.RefOf(p)})
}

// tendBodies asks the linked peers in turn for each missing body.
func (r *Replica) tendBodies() {
	for _, b := range r.bodies {
		if b.proposal != nil || !r.every(&b.fetchAt, r.cfg.Timeout/8) {
			continue
		}
		if p := r.peers.pick(b.fetches, func(p *peer) bool { return p.linked && r.committee.Charter.MemberAt(p.key) != nil }); p != nil {
			r.send(&WantBody{b.Ref}, p.key)
		}
		b.fetches++
	}
}

func (r *Replica) onWantBody(p *peer, ref consensus.Ref) {
	if r.now.Mono >= p.servedUntil {
		p.servedUntil, p.servedBytes = r.now.Mono+r.cfg.Timeout/4, 0
	}
	if p.servedBytes >= servedBlocksWorth*max(r.blockLimit().Bytes, 1<<20) {
		return
	}
	p.servedBytes += requestBytes
	if b := r.findBody(ref); b != nil && b.proposal != nil {
		r.serveBody(p, b.proposal)
	} else if kept, found := r.cfg.Ledger.Body(ref.Height, ref.Digest); found {
		r.serveBody(p, kept)
	} else if !slices.Contains(p.asked, ref) {
		p.asked = append(p.asked[max(0, len(p.asked)+1-maxAsked):], ref)
	}
}

func (r *Replica) serveBody(p *peer, proposal *chain.Proposal) {
	p.servedBytes += proposal.Txs.Size()
	r.send(&Body{proposal}, p.key)
}
