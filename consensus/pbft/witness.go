package pbft

import (
	"slices"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// maxWitnessed bounds the pre-prepares that are remembered past their commit.
const maxWitnessed = 256

// witnessed holds recent pre-prepares. A primary that equivocates shows each
// validator one of its votes only, so the two must be brought together.
type witnessed []chain.Vote

func (w *witnessed) add(vote chain.Vote) {
	if len(*w) == maxWitnessed {
		*w = (*w)[1:]
	}
	*w = append(*w, vote)
}

// exposePrimary shows the pre-prepare to all, once, if prepare votes differ.
func (e *Engine) exposePrimary(s *slot) {
	if vote, held := s.Prepares.VoteOf(e.Primary()); held && s.Prepares.Split() && !s.exposed {
		s.exposed = true
		e.Broadcast(message.Encode(&message.Witness{Seat: e.Primary(), Vote: vote}))
	}
}

// exposeLosers shows a pre-prepare that lost to another of its own view.
func (e *Engine) exposeLosers(block *chain.Certified) {
	for i := range e.witnessed {
		vote := &e.witnessed[i]
		if vote.Height == block.Header.Height && vote.View == block.Certificate.View && vote.Digest != block.Header.Proposal {
			e.Broadcast(message.Encode(&message.Witness{Seat: e.Committee.Primary(vote.View), Vote: *vote}))
		}
	}
}

// onWitness cannot blame the bearer of a badly signed vote, who took it unverified
// from its author. It only stops checking that bearer's for a while.
func (e *Engine) onWitness(from chain.Seat, w *message.Witness) {
	p := &e.peers[from]
	if e.now.Mono >= p.doubtedUntil && !e.checkWitness(w) {
		p.doubtedUntil = e.now.Mono + e.Timeout
	}
}

// checkWitness reports false if it spent a signature check for nothing.
func (e *Engine) checkWitness(w *message.Witness) bool {
	if w.Seat == e.Seat && e.unrecorded(w.Vote.Statement) {
		signed := e.Committee.VerifyVote(e.Seat, w.Vote)
		if signed {
			e.Out.Unrecorded = &w.Vote.Statement
		}
		return signed
	}
	i := slices.IndexFunc(e.witnessed, func(v chain.Vote) bool { return v.Conflicts(w.Vote.Statement) })
	if i < 0 || w.Seat != e.Committee.Primary(w.Vote.View) {
		return true
	}
	accused := e.Accuse(w.Seat, e.witnessed[i], w.Vote)
	if accused {
		e.witnessed = slices.Delete(e.witnessed, i, i+1)
	}
	return accused
}

// audit looks for this validator among the signers of a verified certificate.
func (e *Engine) audit(cert *chain.Certificate) {
	if cert.Signers.Has(e.Seat) && e.unrecorded(cert.Statement) {
		e.Out.Unrecorded = &cert.Statement
	}
}

// unrecorded reports whether the record would hold a vote for st, and does not.
// Votes for committed heights, and prepares of earlier views, are rightly gone, so
// replaying them shows nothing. A commit vote leaves a lock, which outlives its view.
func (e *Engine) unrecorded(st chain.Statement) bool {
	if st.Epoch != e.Committee.Epoch() || st.Height <= e.Height() {
		return false
	}
	switch st.Kind {
	case chain.Prepare:
		if st.View < e.view {
			return false
		}
		if s := e.slots[st.Height]; s != nil {
			own, voted := s.Prepares.Own()
			return !voted || own.Statement != st
		}
		return true
	case chain.Commit:
		return e.lock == nil || e.lock.View < st.View || e.lock.Height != st.Height
	}
	return false
}
