package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/tagma-ledger/tagma/crypto"
)

const wireVersion = 1

// hello is the dialler's first message inside TLS.
type hello struct {
	Version     uint8
	Chain       crypto.Hash
	Incarnation uint64
}

// answer is the listener's reply.
type answer struct {
	Outcome     outcome
	Incarnation uint64
}

type outcome uint8

const (
	welcome outcome = iota
	otherVersion
	otherGenesis
	refused
	crossed
)

func (o outcome) err() error {
	switch o {
	case welcome:
		return nil
	case otherGenesis:
		return ErrOtherGenesis
	case refused:
		return ErrRefused
	case crossed:
		return errCrossed
	default:
		return ErrOtherVersion
	}
}

// gate is libp2p's TLS followed by Tagma's handshake. A connection that fails
// it never reaches the host, so no protocol, gossip and the DHT included, is
// open to a stranger or to another chain.
type gate struct {
	sec.SecureTransport
	net *Network
}

func (g gate) SecureOutbound(ctx context.Context, socket net.Conn, id peer.ID) (sec.SecureConn, error) {
	conn, err := g.SecureTransport.SecureOutbound(ctx, socket, id)
	if _, mismatch := errors.AsType[sec.ErrPeerIDMismatch](err); mismatch {
		return nil, ErrWrongKey
	} else if err != nil {
		return nil, err
	}
	return shakeHands(ctx, &wire{SecureConn: conn, socket: socket, dialled: true}, g.greet)
}

func (g gate) SecureInbound(ctx context.Context, socket net.Conn, id peer.ID) (sec.SecureConn, error) {
	conn, err := g.SecureTransport.SecureInbound(ctx, socket, id)
	if err != nil {
		return nil, err
	}
	return shakeHands(ctx, &wire{SecureConn: conn, socket: socket}, g.admit)
}

func shakeHands(ctx context.Context, w *wire, side func(context.Context, *wire) error) (sec.SecureConn, error) {
	w.opened = time.Now()
	defer context.AfterFunc(ctx, func() { w.socket.Close() })()
	if err := side(ctx, w); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// greet is the dialler's side.
func (g gate) greet(ctx context.Context, w *wire) error {
	l, err := g.net.remote(w.RemotePeer()).claim(w, 0)
	if err != nil {
		return err
	}
	if err := l.awaitTurn(ctx); err != nil {
		return err
	}
	if err := binary.Write(w, binary.BigEndian, hello{wireVersion, g.net.config.Chain, g.net.incarnation}); err != nil {
		return fmt.Errorf("sending the hello: %w", err)
	}
	var reply answer
	if err := binary.Read(w, binary.BigEndian, &reply); err != nil {
		return fmt.Errorf("awaiting the answer to the hello: %w", err)
	}
	l.incarnation.Store(reply.Incarnation)
	return reply.Outcome.err()
}

// admit is the listener's side.
func (g gate) admit(ctx context.Context, w *wire) error {
	var greeting hello
	if err := binary.Read(w, binary.BigEndian, &greeting); err != nil {
		return fmt.Errorf("awaiting the hello: %w", err)
	}
	r := g.net.remote(w.RemotePeer())
	reply := answer{Incarnation: g.net.incarnation}
	switch {
	case greeting.Version != wireVersion:
		reply.Outcome = otherVersion
	case greeting.Chain != g.net.config.Chain:
		reply.Outcome = otherGenesis
	case r.currentRole() == stranger:
		reply.Outcome = refused
	default:
		if l, err := r.claim(w, greeting.Incarnation); errors.Is(err, errCrossed) {
			reply.Outcome = crossed
		} else if err != nil {
			return err
		} else if err := l.awaitTurn(ctx); err != nil {
			return err
		}
	}
	if reply.Outcome != welcome && reply.Outcome != crossed {
		g.net.metrics.refusals.Inc()
		if r != nil && reply.Outcome != refused {
			r.noteFailure(reply.Outcome.err())
		}
	}
	if err := binary.Write(w, binary.BigEndian, reply); err != nil {
		return fmt.Errorf("answering the hello: %w", err)
	}
	return reply.Outcome.err()
}

// wire is a link's TLS connection. Closing it, as the stream multiplexer does
// on any error, ends the link.
type wire struct {
	sec.SecureConn
	socket  net.Conn
	dialled bool
	link    *link // nil until claimed
	opened  time.Time
	// heard is the wire's age when bytes last came. Any bytes count, so a busy
	// link never looks dead because its pings wait.
	heard atomic.Int64
}

var errClosed = errors.New("the connection closed")

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.SecureConn.Read(p)
	w.heard.Store(int64(time.Since(w.opened)))
	return n, err
}

// quiet is how long ago bytes last came.
func (w *wire) quiet() time.Duration { return time.Since(w.opened) - time.Duration(w.heard.Load()) }

// Close skips TLS's farewell, which blocks for seconds on a dead link.
func (w *wire) Close() error {
	if w.link != nil {
		w.link.end(errClosed)
	}
	return w.socket.Close()
}
