package p2p

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multiaddr"
)

const (
	firstRetryPause    = 50 * time.Millisecond
	longestDialPause   = 800 * time.Millisecond
	longestLookupPause = 4 * time.Second
)

// keepConnected dials the peer, and looks it up, whenever it has no link, until ctx ends.
func (r *remote) keepConnected(ctx context.Context) {
	r.net.spawn(func() {
		select {
		case <-r.net.listening:
			r.whileDown(ctx, longestDialPause, r.dial)
		case <-ctx.Done():
		}
	})
	if r.net.dht != nil {
		r.net.spawn(func() { r.whileDown(ctx, longestLookupPause, r.lookUp) })
	}
}

// whileDown repeats attempt at growing intervals for as long as the peer has no link.
func (r *remote) whileDown(ctx context.Context, longestPause time.Duration, attempt func(context.Context)) {
	pause := firstRetryPause
	for {
		if r.alive() == nil {
			attempt(ctx)
		}
		if l := r.alive(); l != nil {
			since := time.Now()
			select {
			case <-l.ctx.Done():
			case <-ctx.Done():
			}
			// A link that fails at once, as between two nodes with one key, earns no fresh start.
			if time.Since(since) > longestPause {
				pause = firstRetryPause
			}
		}
		if !sleep(ctx, pause/2+rand.N(pause/2)) {
			return
		}
		pause = min(2*pause, longestPause)
	}
}

func (r *remote) dial(ctx context.Context) {
	// libp2p's own backoff grows to minutes. A forced dial would ignore it too, but
	// can panic in a goroutine of the swarm's that outlives Close.
	r.net.host.Network().(*swarm.Swarm).Backoff().Clear(r.id)
	ctx = network.WithDialPeerTimeout(ctx, 2*handshakeTimeout)
	_, err := r.net.host.Network().DialPeer(ctx, r.id)
	if err != nil && ctx.Err() == nil && r.linked() == nil {
		if cause := explain(err); cause != nil {
			r.noteFailure(cause)
		}
	}
}

// explain picks the most telling cause from the failures at all of a peer's
// addresses. It returns nil if the dial only lost to another connection.
func explain(err error) error {
	if errors.Is(err, errCrossed) {
		return nil
	}
	for _, cause := range misconfigurations {
		if errors.Is(err, cause) {
			return cause
		}
	}
	if errors.Is(err, swarm.ErrNoAddresses) {
		return ErrNoAddress
	}
	if failure, ok := errors.AsType[*swarm.DialError](err); ok && len(failure.DialErrors) > 0 {
		return unreachable(failure.DialErrors[0].Cause)
	}
	if errors.Is(err, swarm.ErrNoGoodAddresses) {
		return unreachable(errors.New("its name does not resolve"))
	}
	return unreachable(err)
}

func unreachable(cause error) error { return fmt.Errorf("%w: %w", ErrUnreachable, cause) }

// dialPolicy stops the DHT from dialling anyone but a kept peer. Who may connect is the gate's business.
type dialPolicy struct{ net *Network }

func (p dialPolicy) InterceptPeerDial(id peer.ID) bool {
	return p.net.remote(id).currentRole() == kept
}
func (dialPolicy) InterceptAddrDial(peer.ID, multiaddr.Multiaddr) bool { return true }
func (dialPolicy) InterceptAccept(network.ConnMultiaddrs) bool         { return true }
func (dialPolicy) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return true
}
func (dialPolicy) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }
