package consensus

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Slot takes one height, in one view, from prepare votes to its commit
// certificate. How a validator chooses what to prepare is up to its engine.
type Slot struct {
	Height            chain.Height
	Prepares, Commits *Tally
	// Prepared is the certificate of Prepares. An engine that restarts with a lock
	// of this view and height sets it.
	Prepared *chain.Certificate

	voter  *Voter
	checks map[crypto.Hash]*Checked // nil while the answer is awaited
	// header is this validator's own result for the prepared body.
	header                      *chain.Header
	executing, alarmed, decided bool
}

// NewSlot makes an empty slot.
func (v *Voter) NewSlot(view chain.View, height chain.Height) *Slot {
	return &Slot{Height: height, voter: v, checks: map[crypto.Hash]*Checked{},
		Prepares: v.NewTally(chain.Prepare, view, height), Commits: v.NewTally(chain.Commit, view, height)}
}

// Check returns the verdict on a body, or nil while there is none. It asks once.
func (s *Slot) Check(digest crypto.Hash) *Checked {
	checked, asked := s.checks[digest]
	if !asked {
		s.checks[digest] = nil
		s.voter.Out.Checks = append(s.voter.Out.Checks, Ref{s.Height, digest})
	}
	return checked
}

// OnChecked takes a verdict on a body of this height.
func (s *Slot) OnChecked(c Checked) { s.checks[c.Digest] = &c }

// OnExecuted takes the answer to this slot's Execute, and ignores any other.
func (s *Slot) OnExecuted(e Executed) {
	if s.executing && e.Header.Proposal == s.Prepared.Digest {
		s.header = &e.Header
	}
}

// Prepare signs this validator's prepare vote for a checked body, and has the body
// kept. The engine must record the vote in the same step.
func (s *Slot) Prepare(digest crypto.Hash) chain.Vote {
	s.voter.Out.Keep = append(s.voter.Out.Keep, Ref{s.Height, digest})
	return s.Prepares.Cast(digest)
}

// Advance applies C3 and C4. When it returns a commit vote, the engine must record
// Prepared as its lock in the same step, and send the vote to all.
func (s *Slot) Advance() (commit *chain.Vote) {
	v := s.voter
	if s.Prepared == nil {
		s.Prepared = s.Prepares.Certificate()
	}
	if s.Prepared == nil {
		return nil
	}
	if checked := s.Check(s.Prepared.Digest); checked == nil || checked.Err != nil {
		return nil
	}

	// C3: lock and vote to commit, but only on a committed parent.
	if s.Height != v.Height()+1 {
		return nil
	}
	ref := Ref{s.Height, s.Prepared.Digest}
	if !s.executing {
		s.executing, v.Out.Execute = true, &ref
	}
	if s.header == nil {
		return nil
	}
	own, voted := s.Commits.Own()
	if !voted {
		v.Out.Keep = append(v.Out.Keep, ref)
		own = s.Commits.Cast(s.header.Hash())
		commit = &own
	}

	// C4: a quorum of matching commits decides. If they match one another and not
	// this validator, catch-up brings their block, and the driver stops on it.
	if s.Commits.Split() && !s.alarmed {
		s.alarmed = true
		v.Alarm("commits-differ", "commit votes for height %d name different headers: a validator lies, or the application is not deterministic", s.Height)
	}
	if cert := s.Commits.Certificate(); cert != nil && cert.Digest == own.Digest && !s.decided {
		s.decided = true
		v.Out.Commits = append(v.Out.Commits, &chain.Certified{Header: *s.header, Certificate: *cert})
	}
	return commit
}
