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
	Voting  bool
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
