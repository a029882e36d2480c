package p2p

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multiaddr"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// role is what this node does about another.
type role uint8

const (
	stranger role = iota // refused
	guest                // accepted, never dialled
	kept                 // accepted and dialled
)

var (
	errRemoved  = errors.New("the peer was removed")
	errReplaced = errors.New("the peer connected again")
	errCrossed  = errors.New("another connection to the peer came first")
)

// remote is what lasts of a peer from one link to the next.
type remote struct {
	net *Network
	key crypto.PublicKey
	id  peer.ID
	// up is the link that the Handler has been told of.
	up atomic.Pointer[link]
	// receiving is held by a lane's reader, which may outlive its link inside Receive.
	receiving [laneCount]chan struct{}
	allowance allowance

	mu         sync.Mutex
	role       role
	configured []endpoint.Address
	// remembered is where the peer was last found. Unlike libp2p's addresses it never expires.
	remembered  []multiaddr.Multiaddr
	stopDialing context.CancelFunc
	// latest is the only link that may be alive. It may still be in its handshake.
	latest    *link
	lastError error
	// reported is whether the log has told of trouble with this peer, and not yet of its end.
	reported bool
}

func newRemote(n *Network, key crypto.PublicKey) *remote {
	r := &remote{net: n, key: key, id: peerID(key), allowance: newAllowance(&n.config)}
	for lane := range r.receiving {
		r.receiving[lane] = make(chan struct{}, 1)
	}
	return r
}

// linked returns the working link, if there is one. The receiver may be nil.
func (r *remote) linked() *link {
	if r == nil {
		return nil
	}
	return r.up.Load()
}

// currentRole accepts a nil receiver.
func (r *remote) currentRole() role {
	if r == nil {
		return stranger
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.role
}

// alive returns the link that is working or being set up, if there is one. The receiver may be nil.
func (r *remote) alive() *link {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil || r.latest.ctx.Err() != nil {
		return nil
	}
	return r.latest
}

func (r *remote) assign(next role, addresses []endpoint.Address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case next == kept && r.role != kept:
		var ctx context.Context
		ctx, r.stopDialing = context.WithCancel(r.net.ctx)
		r.keepConnected(ctx)
	case next != kept && r.role == kept:
		r.stopDialing()
	}
	if next == stranger && r.latest != nil {
		r.latest.end(errRemoved)
	}
	r.role, r.configured = next, addresses
}

// claim makes w the peer's one link, or says why not. The dialler claims before
// it sends its hello, and the listener before it answers, so both choose the
// same connection before either has used it:
//
//   - A dialler gives way to any link that is alive.
//   - When two dials cross, the one from the lower peer id wins.
//   - Otherwise a peer that dials has lost its link, perhaps in a restart that
//     was silent here, and the new connection replaces the old.
func (r *remote) claim(w *wire, theirIncarnation uint64) (*link, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.role == stranger {
		return nil, errRemoved
	}
	previous := r.latest
	if previous != nil && previous.ctx.Err() == nil {
		known := previous.incarnation.Load()
		restarted := known != 0 && known != theirIncarnation
		if w.dialled || previous.wire.dialled && !restarted && r.net.host.ID() < r.id {
			return nil, errCrossed
		}
		previous.end(errReplaced)
	}
	l := newLink(r, w)
	l.incarnation.Store(theirIncarnation)
	if !r.net.spawn(func() { l.run(previous) }) {
		return nil, context.Canceled
	}
	r.latest = l
	return l, nil
}

// noteUp records that a link works.
func (r *remote) noteUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reported {
		r.net.config.Logger.Info("peer connected", "peer", r.key)
	}
	r.lastError, r.reported = nil, false
}

// noteDown records why a working link ended.
func (r *remote) noteDown(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastError = unreachable(cause)
	if r.role == kept {
		r.reported = true
		r.net.config.Logger.Warn("peer lost", "peer", r.key, "cause", cause)
	}
}

// noteFailure records why an attempt failed. A misconfiguration is logged once, not at each attempt.
func (r *remote) noteFailure(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cause := range misconfigurations {
		if errors.Is(err, cause) && !errors.Is(r.lastError, cause) {
			r.reported = true
			r.net.config.Logger.Warn("cannot connect to peer", "peer", r.key, "cause", err)
		}
		// A peer that can only dial us must not hide its reason behind our having no address.
		if errors.Is(err, ErrNoAddress) && errors.Is(r.lastError, cause) {
			return
		}
	}
	r.lastError = err
}

func (r *remote) status() PeerStatus {
	if l := r.linked(); l != nil {
		return PeerStatus{Key: r.key, Connected: true, RoundTrip: l.recentRoundTrip(), Address: tcpAddress(l.wire.RemoteAddr())}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	status := PeerStatus{Key: r.key, LastError: r.lastError}
	if len(r.configured) > 0 {
		status.Address = r.configured[0]
	}
	return status
}
