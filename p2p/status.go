package p2p

import (
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Why a peer is not connected. PeerStatus.LastError wraps one of these.
var (
	ErrOtherGenesis = errors.New("the peer has another genesis")
	ErrOtherVersion = errors.New("the peer speaks another version of the network protocol")
	ErrRefused      = errors.New("the peer refused this node, which is not among its members or allowed peers")
	ErrWrongKey     = errors.New("a node with another key answers at the peer's address")
	ErrNoAddress    = errors.New("no address is known for the peer")
	ErrUnreachable  = errors.New("the peer is unreachable")
)

// misconfigurations are the causes that waiting does not cure.
var misconfigurations = []error{ErrOtherGenesis, ErrOtherVersion, ErrRefused, ErrWrongKey}

// PeerStatus is the state of the link to one peer.
type PeerStatus struct {
	Key       crypto.PublicKey
	Connected bool
	// RoundTrip is the least of the last few pings, so it measures the path
	// rather than the load. It is zero until the link's first ping returns.
	RoundTrip time.Duration
	// Address is the far end of the link, or else the first configured address, if any.
	Address endpoint.Address
	// LastError is why the last attempt or link failed. It is nil while Connected.
	LastError error
}
