package rpc

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// listener bounds the open connections. At the limit a new one takes the place of
// the one that has been idle longest, so idle clients cannot keep others out.
type listener struct {
	*net.TCPListener
	open *quota

	mu   sync.Mutex
	idle list.List // of *conn, longest idle first
}

// Accept closes at once a connection for which there is no room.
func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.open.take(1) == nil || l.evict() && l.open.take(1) == nil {
			return &conn{TCPConn: tcp, owner: l}, nil
		}
		tcp.Close()
	}
}

func (l *listener) evict() bool {
	l.mu.Lock()
	oldest := l.idle.Front()
	l.mu.Unlock()
	if oldest != nil {
		oldest.Value.(*conn).Close()
	}
	return oldest != nil
}

// conn is a counted connection whose writes can be gathered into one.
type conn struct {
	*net.TCPConn
	owner *listener
	// idleAt and closed are guarded by the owner's mutex.
	idleAt *list.Element
	closed bool

	writing  sync.Mutex
	gathered *[]byte // nil unless gathering
}

// connOf finds the conn under what net/http holds.
func connOf(c net.Conn) *conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*conn)
}

// noteState is an http.Server's ConnState. A connection counts as idle until a
// call's whole body has come, or it has become a WebSocket.
func noteState(c net.Conn, state http.ConnState) {
	if state != http.StateActive {
		connOf(c).setIdle(state == http.StateNew || state == http.StateIdle)
	}
}

type connKey struct{}

func connFor(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

func (c *conn) setIdle(idle bool) {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	if c.idleAt != nil {
		c.owner.idle.Remove(c.idleAt)
		c.idleAt = nil
	}
	if idle && !c.closed {
		c.idleAt = c.owner.idle.PushBack(c)
	}
}

func (c *conn) Close() error {
	c.owner.mu.Lock()
	if !c.closed {
		c.closed = true
		c.owner.open.give(1)
	}
	c.owner.mu.Unlock()
	c.setIdle(false)
	return c.TCPConn.Close()
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.gathered == nil {
		return c.TCPConn.Write(p)
	}
	*c.gathered = append(*c.gathered, p...)
	return len(p), nil
}

var gatherings = sync.Pool{New: func() any { return new([]byte) }}

// gather sends all that write writes with one system call.
func (c *conn) gather(write func() error) error {
	gathered := gatherings.Get().(*[]byte)
	defer gatherings.Put(gathered)
	*gathered = (*gathered)[:0]

	c.writing.Lock()
	c.gathered = gathered
	c.writing.Unlock()
	err := write()
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.gathered = nil; err == nil {
		_, err = c.TCPConn.Write(*gathered)
	}
	return err
}
