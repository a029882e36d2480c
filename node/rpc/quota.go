package rpc

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/client"
)

// quota is a bounded amount that is refused at once when it runs out.
type quota struct {
	what    string
	limit   int
	used    atomic.Int64
	refused prometheus.Counter
}

func (q *quota) take(n int) *client.Error {
	if n == 0 || q.used.Add(int64(n)) <= int64(q.limit) {
		return nil
	}
	q.give(n)
	q.refused.Inc()
	return client.ErrBusy.Errorf("the node is at its limit of %d %s: send the same request again shortly, or to another node", q.limit, q.what).
		With(client.Facts{Limit: q.limit})
}

func (q *quota) give(n int) { q.used.Add(-int64(n)) }

const (
	// freeBytes of each request and answer are not counted, so that small calls
	// still work while large ones use up the bytes in flight.
	freeBytes = 8 << 10
	// pooledBytes is the largest buffer that is kept for reuse.
	pooledBytes = 256 << 10
)

// buffer holds a request or an answer, and counts it among the bytes in flight.
type buffer struct {
	bytes   []byte
	flight  *quota
	counted int
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (s *Server) newBuffer() *buffer {
	b := buffers.Get().(*buffer)
	b.flight = s.flight
	return b
}

// count makes sure that size bytes are counted.
func (b *buffer) count(size int) *client.Error {
	if more := size - freeBytes - b.counted; more > 0 {
		if refusal := b.flight.take(more); refusal != nil {
			return refusal
		}
		b.counted += more
	}
	return nil
}

func (b *buffer) release() {
	b.flight.give(b.counted)
	if cap(b.bytes) <= pooledBytes {
		*b = buffer{bytes: b.bytes[:0]}
		buffers.Put(b)
	}
}

func tooLarge(limit int) *client.Error {
	return client.ErrMalformed.Errorf("the request is larger than %d bytes: send fewer transactions at a time", limit).With(client.Facts{Limit: limit})
}

// fill reads r to its end. The buffer grows as bytes arrive, so a client that
// announces much and sends little holds little.
func (b *buffer) fill(r io.Reader, limit int) error {
	for {
		if len(b.bytes) == cap(b.bytes) {
			b.bytes = slices.Grow(b.bytes, min(max(len(b.bytes), 1024), limit+1-len(b.bytes)))
		}
		n, err := r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		if b.bytes = b.bytes[:len(b.bytes)+n]; len(b.bytes) > limit {
			return tooLarge(limit)
		}
		if refusal := b.count(len(b.bytes)); refusal != nil {
			return refusal
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
