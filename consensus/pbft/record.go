package pbft

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// record is all that a validator has promised. The bodies are stored beside it.
type record struct {
	TimeoutCert *chain.Certificate // outlives commits
	Lock        *chain.Certificate // outlives views
	LockShares  shares
	Prepares    []chain.Vote // of the view after TimeoutCert's
}

func (r *record) Append(dst []byte) []byte {
	dst = codec.AppendOptional(codec.AppendOptional(dst, r.TimeoutCert), r.Lock)
	return codec.AppendList(r.LockShares.Append(dst), r.Prepares)
}

func (r *record) Read(in *codec.Reader) {
	r.TimeoutCert, r.Lock = codec.ReadOptional[chain.Certificate](in), codec.ReadOptional[chain.Certificate](in)
	r.LockShares.Read(in)
	r.Prepares = codec.ReadList[chain.Vote](in, crypto.BLSSignatureSize)
}

func (e *Engine) record() *record {
	r := &record{TimeoutCert: e.timeoutCert, Lock: e.lock, LockShares: e.lockShares}
	e.eachSlot(func(s *slot) {
		if vote, voted := s.Prepares.Own(); voted {
			r.Prepares = append(r.Prepares, vote)
		}
	})
	return r
}

// restore enters the recorded view. A commit does not rewrite the record, so it
// may hold votes and a lock for heights that have committed since.
func (e *Engine) restore(data []byte) error {
	r := new(record)
	if len(data) > 0 {
		var err error
		if r, err = codec.Decode[record](data); err != nil {
			return fmt.Errorf("the vote record is damaged: %w", err)
		}
	}
	var view chain.View
	if e.timeoutCert = r.TimeoutCert; r.TimeoutCert != nil {
		view = r.TimeoutCert.View + 1
	}
	e.enter(view)
	for _, vote := range r.Prepares {
		if s := e.slotAt(vote.Height); s != nil {
			s.Prepares.Add(e.Seat, vote)
			s.proposed = &vote.Digest
		}
	}
	if r.Lock != nil && r.Lock.Height > e.Height() {
		e.lock, e.lockShares = r.Lock, r.LockShares
		if s := e.slotAt(r.Lock.Height); s != nil && r.Lock.View == view {
			s.Prepared, s.shares = r.Lock, r.LockShares
		}
	}
	return nil
}
