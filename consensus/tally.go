package consensus

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Tally counts the votes of one kind, view and height, which may differ in digest.
//
// Votes are taken unverified, each into the seat of its authenticated author,
// where the first one stands. They are verified once, as an aggregate, when they
// make a quorum; single shares are looked at only if that fails.
type Tally struct {
	voter *Voter
	place chain.Statement // with a zero digest
	votes map[chain.Seat]chain.Vote
	// ballots has one entry for each digest, in order of arrival.
	ballots []ballot
	// verified seats have a good share; judged ones have had a second vote looked at.
	verified, judged chain.Seats
	certificate      *chain.Certificate
}

type ballot struct {
	digest crypto.Hash
	voters chain.Seats // without those whose share is bad
}

// NewTally makes an empty tally.
func (v *Voter) NewTally(kind chain.VoteKind, view chain.View, height chain.Height) *Tally {
	place := chain.Statement{Kind: kind, Epoch: v.Committee.Epoch(), View: view, Height: height}
	return &Tally{voter: v, place: place, votes: map[chain.Seat]chain.Vote{}}
}

// Statement is what a vote for digest signs.
func (t *Tally) Statement(digest crypto.Hash) chain.Statement {
	s := t.place
	s.Digest = digest
	return s
}

// Cast signs and counts this validator's vote. It must not have voted yet.
func (t *Tally) Cast(digest crypto.Hash) chain.Vote {
	v := t.voter
	vote := v.Committee.Sign(v.Signer, t.Statement(digest))
	t.Add(v.Seat, vote)
	t.verified.Add(v.Seat)
	return vote
}

// Add counts the vote of seat, and reports whether it is that seat's first. A vote
// for another place is dropped, and a conflicting one becomes evidence.
func (t *Tally) Add(seat chain.Seat, vote chain.Vote) bool {
	if vote.Statement != t.Statement(vote.Digest) {
		return false
	}
	if first, voted := t.votes[seat]; voted {
		if first.Digest != vote.Digest && !t.judged.Has(seat) {
			t.judged.Add(seat)
			t.voter.Accuse(seat, first, vote)
		}
		return false
	}
	t.votes[seat] = vote
	b := t.ballot(vote.Digest)
	if b == nil {
		t.ballots = append(t.ballots, ballot{digest: vote.Digest})
		b = &t.ballots[len(t.ballots)-1]
	}
	b.voters.Add(seat)
	return true
}

func (t *Tally) ballot(digest crypto.Hash) *ballot {
	for i := range t.ballots {
		if t.ballots[i].digest == digest {
			return &t.ballots[i]
		}
	}
	return nil
}

// VoteOf returns the vote that stands for seat.
func (t *Tally) VoteOf(seat chain.Seat) (chain.Vote, bool) {
	vote, ok := t.votes[seat]
	return vote, ok
}

// Own returns this validator's vote.
func (t *Tally) Own() (chain.Vote, bool) { return t.VoteOf(t.voter.Seat) }

// Voters are the seats that voted for digest.
func (t *Tally) Voters(digest crypto.Hash) chain.Seats {
	if b := t.ballot(digest); b != nil {
		return b.voters
	}
	return chain.Seats{}
}

// Split reports whether the votes differ among themselves.
func (t *Tally) Split() bool { return len(t.ballots) > 1 }

// Certificate returns the verified certificate, or nil if there is no quorum yet.
func (t *Tally) Certificate() *chain.Certificate {
	for i := 0; i < len(t.ballots) && t.certificate == nil; i++ {
		t.certificate = t.certify(&t.ballots[i])
	}
	return t.certificate
}

func (t *Tally) certify(b *ballot) *chain.Certificate {
	committee := t.voter.Committee
	if !committee.Quorum(b.voters) {
		return nil
	}
	t.sift(b, t.voter.suspects)
	for committee.Quorum(b.voters) {
		cert, ok := committee.Combine(t.Statement(b.digest), b.voters, func(seat chain.Seat) crypto.BLSSignature {
			return t.votes[seat].Signature
		})
		if ok {
			return &cert
		}
		if !t.sift(b, b.voters) {
			break
		}
	}
	return nil
}

// sift verifies the shares of seats one by one, and reports whether it dropped any.
func (t *Tally) sift(b *ballot, seats chain.Seats) (dropped bool) {
	v := t.voter
	for seat := range seats.All() {
		switch {
		case !b.voters.Has(seat) || t.verified.Has(seat):
		case v.Committee.VerifyVote(seat, t.votes[seat]):
			t.verified.Add(seat)
		default:
			if !v.suspects.Has(seat) {
				v.Alarm("bad-share", "%s sent a vote with a bad signature", v.Name(seat))
			}
			v.suspects.Add(seat)
			b.voters.Remove(seat)
			dropped = true
		}
	}
	return dropped
}
