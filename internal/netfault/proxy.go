// Package netfault is a loopback TCP proxy that delays, cuts or silences a
// link, for tests and benchmarks. It imports no other Tagma package.
package netfault

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkBytes = 64 << 10
	// chunksInFlight bounds what one direction of a connection holds.
	chunksInFlight = 4096
)

// Proxy forwards the connections made to its address to a target.
type Proxy struct {
	target   string
	listener net.Listener
	delay    atomic.Int64
	workers  sync.WaitGroup

	mu     sync.Mutex
	closed bool
	// link ends when the link is cut, and every connection ends with it.
	link context.Context
	cut  context.CancelFunc
	// audible is closed unless the link is silent.
	audible chan struct{}
	silent  bool
}

// chunk is the result of one read. Nil data is the end of the stream.
type chunk struct {
	data []byte
	due  time.Time
}

// Listen starts a proxy to target, a host:port, on a free loopback port.
func Listen(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting a proxy to %s: %w", target, err)
	}
	p := &Proxy{target: target, listener: listener, audible: make(chan struct{})}
	close(p.audible)
	p.link, p.cut = context.WithCancel(context.Background())
	p.workers.Go(p.accept)
	return p, nil
}

// Addr is the host:port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// SetDelay holds every later byte for d in each direction, so a round trip
// takes 2d. Bytes overlap in flight: the delay does not limit the rate.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// Cut closes every connection, and closes new ones at once until Heal.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Silence lets nothing through until Heal, not even the end of a connection.
// As with TCP over a dead cable, the bytes are held and none is lost.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.silent {
		p.silent, p.audible = true, make(chan struct{})
	}
}

// Heal undoes Cut and Silence. The delay stays.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silent {
		p.silent = false
		close(p.audible)
	}
	if p.link.Err() != nil && !p.closed {
		p.link, p.cut = context.WithCancel(context.Background())
	}
}

// Close ends every connection, frees the port and waits for the proxy's goroutines.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.cut()
	p.mu.Unlock()
	err := p.listener.Close()
	p.workers.Wait()
	return err
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		link := p.link
		p.mu.Unlock()
		p.workers.Go(func() { p.serve(link, client) })
	}
}

func (p *Proxy) serve(link context.Context, client net.Conn) {
	defer client.Close()
	if !p.awaitAudible(link) {
		return
	}
	server, err := new(net.Dialer).DialContext(link, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, end := context.WithCancel(link)
	defer end()
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		chunks := make(chan chunk, chunksInFlight)
		p.workers.Go(func() { p.read(ctx, ends[0], chunks) })
		p.workers.Go(func() {
			defer end()
			p.write(ctx, ends[1], chunks)
		})
	}
	<-ctx.Done()
}

func (p *Proxy) read(ctx context.Context, from net.Conn, chunks chan<- chunk) {
	buffer := make([]byte, chunkBytes)
	for {
		n, err := from.Read(buffer)
		next := chunk{due: time.Now().Add(time.Duration(p.delay.Load()))}
		if err == nil {
			next.data = bytes.Clone(buffer[:n])
		}
		select {
		case chunks <- next:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (p *Proxy) write(ctx context.Context, to net.Conn, chunks <-chan chunk) {
	for {
		var next chunk
		select {
		case next = <-chunks:
		case <-ctx.Done():
			return
		}
		if wait := time.Until(next.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
		}
		if !p.awaitAudible(ctx) || next.data == nil {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

// awaitAudible waits out a silence, and reports whether ctx still lives.
func (p *Proxy) awaitAudible(ctx context.Context) bool {
	p.mu.Lock()
	audible := p.audible
	p.mu.Unlock()
	select {
	case <-audible:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
