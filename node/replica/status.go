package replica

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Status is what a replica can say of itself beside its ledger.
type Status struct {
	Name    string // the member's; empty for a node that is no member
	Height  chain.Height
	Epoch   chain.Epoch
	View    chain.View
	Primary string
	Syncing bool
	// Snapshot is the part of a snapshot that has arrived, or 0 if none is being fetched.
	Snapshot float64
	Voting   bool
	// NotVoting says why Voting is false, and what to do about it.
	NotVoting string
	Pending   int
	// Stalled is how long work has been pending with nothing committed. It is 0 on
	// an idle chain.
	Stalled time.Duration
	// Quorum reports whether this node and the validators that it has lately heard
	// from hold a quorum.
	Quorum bool
	Peers  []PeerStatus
}

// PeerStatus is what a connected peer last said of itself.
type PeerStatus struct {
	Key    crypto.PublicKey
	Name   string
	Height chain.Height
	Voting bool
	// Skew is its clock less this node's.
	Skew time.Duration
}

// Status describes the replica as of its last input.
func (r *Replica) Status() Status {
	s := Status{Height: r.height(), Epoch: r.committee.Epoch(), View: r.view, Syncing: r.syncing(),
		Voting: r.engine != nil, NotVoting: r.notVoting, Pending: r.pool.Len()}
	if m := r.committee.Charter.MemberAt(r.self); m != nil {
		s.Name = m.Name
	}
	voters, primary := r.seatsOf(func(p *peer) bool { return r.recent(p) && !p.lost && (p.voting || !p.linked) }), r.committee.Primary(r.view)
	if r.engine != nil {
		voters.Add(r.seat)
		primary = r.engine.Primary()
	}
	s.Primary, s.Quorum = r.committee.Validators[primary].Name, r.committee.Quorum(voters)
	if r.snapshot.importer != nil {
		s.Snapshot = r.snapshot.importer.Progress()
	}
	if b := r.pool.Backlog(); b.Executable.Txs > 0 {
		s.Stalled = r.now.Mono - max(b.ExecutableSince, r.committedAt)
	}
	for _, p := range r.peers {
		if p.linked {
			s.Peers = append(s.Peers, PeerStatus{p.key, r.nameOf(p.key), p.height, p.voting, p.skew})
		}
	}
	return s
}
