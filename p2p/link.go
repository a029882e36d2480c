package p2p

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-yamux/v5"
)

const (
	pingInterval = time.Second
	// pingsKept is how many round trips the reported minimum spans.
	pingsKept = 8
	// Faults are counted in checks, not in time, so a process that was frozen blames nobody when it wakes.
	silentChecks = 4
	gossipChecks = 5
	// forgetTimeout bounds the wait for gossip to drop a link that has ended.
	forgetTimeout = time.Second
)

var (
	errSilent      = errors.New("the connection went silent")
	errGossipStuck = errors.New("gossip stopped working on the connection")
)

// link is one connection to a peer, from the handshake to its end.
type link struct {
	remote *remote
	wire   *wire
	ctx    context.Context
	end    context.CancelCauseFunc
	// incarnation is the peer's, or zero while our hello is unanswered.
	incarnation atomic.Uint64
	// turn closes when the link before this one is done, and done when nothing is left of this one.
	turn, done chan struct{}
	session    chan *yamux.Session

	outgoing  [laneCount]*queue
	incoming  [laneCount]chan network.Stream
	roundTrip atomic.Int64
	// gossipBacklog is the bytes that gossipsub, which bounds only their count, has queued for the peer.
	gossipBacklog atomic.Int64
	// since is when the link began to work. It is set before the link is published in remote.up.
	since time.Time

	// These belong to watchLinks, and the counts are of consecutive checks.
	lastHeard           int64
	silent, gossipStuck int
}

func newLink(r *remote, w *wire) *link {
	l := &link{remote: r, wire: w, turn: make(chan struct{}), done: make(chan struct{}), session: make(chan *yamux.Session, 1)}
	l.ctx, l.end = context.WithCancelCause(r.net.ctx)
	for lane := range laneCount {
		l.outgoing[lane] = newQueue(r.net.config.budget(laneBudgets[lane]))
		l.incoming[lane] = make(chan network.Stream, waitingStreams)
	}
	w.link = l
	return l
}

// awaitTurn holds the handshake until the previous link is gone.
func (l *link) awaitTurn(ctx context.Context) error {
	select {
	case <-l.turn:
		return context.Cause(l.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run is the link's whole life.
func (l *link) run(previous *link) {
	n := l.remote.net
	defer close(l.done)
	// This runs apart from the Handler, so a link closes even while Linked blocks.
	context.AfterFunc(l.ctx, func() { l.wire.socket.Close() })
	if previous != nil {
		<-previous.done
	}
	close(l.turn)
	select {
	case session := <-l.session:
		n.spawn(func() { l.ping(session) })
	case <-l.ctx.Done():
		return
	}
	if poll(l.ctx, func() bool { return n.gossip.reaches(l.remote.id) }) {
		l.serve()
	}
	// If gossipsub met the next connection before it saw this one die, it would
	// take the peer off its topics for good.
	ctx, cancel := context.WithTimeout(n.ctx, forgetTimeout)
	defer cancel()
	poll(ctx, func() bool { return n.gossip.forgot(l.remote.id) })
}

func (l *link) serve() {
	r, n := l.remote, l.remote.net
	for lane := range laneCount {
		n.spawn(func() { l.writeLane(lane) })
	}
	l.since = time.Now()
	r.noteUp()
	r.up.Store(l)
	n.metrics.connected.Inc()
	n.handler.Linked(r.key, true)
	for lane := range laneCount {
		n.spawn(func() { l.readLane(lane) })
	}

	<-l.ctx.Done()
	if n.ctx.Err() != nil {
		r.up.Store(nil)
		return
	}
	r.noteDown(context.Cause(l.ctx))
	r.up.Store(nil)
	n.metrics.connected.Dec()
	n.metrics.losses.Inc()
	n.handler.Linked(r.key, false)
	r.remember(n.host.Peerstore().(addressBook).learnt(r.id))
}

// ping keeps an idle link audible and measures it. The multiplexer's own pings
// pass ahead of the data that it has queued.
func (l *link) ping(session *yamux.Session) {
	var recent []time.Duration
	for {
		if roundTrip, err := session.Ping(); err == nil {
			recent = append(recent[max(0, len(recent)+1-pingsKept):], roundTrip)
			l.roundTrip.Store(int64(slices.Min(recent)))
		}
		if !sleep(l.ctx, pingInterval) {
			return
		}
	}
}

func (l *link) recentRoundTrip() time.Duration { return time.Duration(l.roundTrip.Load()) }

// watchLinks ends the links that have gone silent, and those on which gossip
// has lost the peer or cannot get its messages out. The next link starts clean.
func (n *Network) watchLinks() {
	for sleep(n.ctx, pingInterval) {
		reached := n.gossip.reached()
		for _, r := range n.remotes() {
			l := r.alive()
			if l == nil {
				continue
			}
			l.silent++
			if heard := l.wire.heard.Load(); heard != l.lastHeard {
				l.silent, l.lastHeard = 0, heard
			}
			l.gossipStuck++
			if slices.Contains(reached, r.id) && l.gossipBacklog.Load() <= int64(n.config.budget(gossipBudget)) {
				l.gossipStuck = 0
			}
			if l.silent >= silentChecks {
				l.end(errSilent)
			} else if l.gossipStuck >= gossipChecks {
				l.end(errGossipStuck)
			}
		}
	}
}
