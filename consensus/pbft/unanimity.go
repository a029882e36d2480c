package pbft

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// A lock must be provable, which is why prepare votes are verified. But if every
// validator has prepared, the honest ones alone are a quorum, and their shares are
// good. Such a lock is stored as its shares, and made into a certificate only when
// a view change needs one. That takes a pairing off the path of each block.

// gracePerValidator is about the time of one signature. On a fast network the last
// votes are awaited that long for each validator, if they came for the last block.
const gracePerValidator = 500 * time.Microsecond

// shares are the unverified prepare signatures of all validators, by seat.
type shares []crypto.BLSSignature

func (s shares) Append(dst []byte) []byte {
	dst = codec.U32(dst, len(s))
	for i := range s {
		dst = append(dst, s[i][:]...)
	}
	return dst
}

func (s *shares) Read(r *codec.Reader) {
	for range r.Count(crypto.BLSSignatureSize) {
		*s = append(*s, crypto.BLSSignature{})
		r.Fill((*s)[len(*s)-1][:])
	}
}

func (e *Engine) isUnanimous(s *slot) bool {
	everyone := e.Others
	everyone.Add(e.Seat)
	return s != nil && s.proposed != nil && s.Prepares.Voters(*s.proposed) == everyone
}

// awaitUnanimity takes a unanimous slot as prepared, and reports whether one that
// has only a quorum is to wait a moment before C3.
func (e *Engine) awaitUnanimity(s *slot) bool {
	if s.Prepared != nil || s.proposed == nil {
		return false
	}
	voters := s.Prepares.Voters(*s.proposed)
	if e.isUnanimous(s) {
		s.Prepared = &chain.Certificate{Statement: s.Prepares.Statement(*s.proposed), Signers: voters}
		for seat := range voters.All() {
			vote, _ := s.Prepares.VoteOf(seat)
			s.shares = append(s.shares, vote.Signature)
		}
		return false
	}
	if !e.lastUnanimous || e.roundTrip >= longNetwork || !e.Committee.Quorum(voters) {
		return false
	}
	if s.graceEnds == 0 {
		s.graceEnds = e.now.Mono + time.Duration(e.Committee.Size())*gracePerValidator
	}
	return !e.due(s.graceEnds)
}

// proveLock gives a lock that is held as shares its signature. Only a third of the
// power with bad shares could prevent that; the lock then stands, and convinces nobody.
func (e *Engine) proveLock() {
	if e.lock == nil || e.lockShares == nil {
		return
	}
	tally := e.NewTally(chain.Prepare, e.lock.View, e.lock.Height)
	for seat, share := range e.lockShares[:min(len(e.lockShares), e.Committee.Size())] {
		tally.Add(chain.Seat(seat), chain.Vote{Statement: e.lock.Statement, Signature: share})
	}
	if cert := tally.Certificate(); cert != nil {
		e.lock, e.lockShares = cert, nil
	}
}
