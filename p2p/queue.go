package p2p

import (
	"context"
	"sync"
)

const queueMessages = 8192

// queue holds messages for one consumer, which takes all that wait at once.
// A message counts against the limits until the consumer has finished with it.
type queue struct {
	limitBytes int
	wake       chan struct{}

	mu           sync.Mutex
	waiting      [][]byte
	count, bytes int
}

func newQueue(limitBytes int) *queue {
	return &queue{limitBytes: limitBytes, wake: make(chan struct{}, 1)}
}

// push never blocks, and reports false if there is no room.
func (q *queue) push(data []byte) bool {
	q.mu.Lock()
	if q.count >= queueMessages || q.bytes+len(data) > q.limitBytes {
		q.mu.Unlock()
		return false
	}
	q.waiting = append(q.waiting, data)
	q.count++
	q.bytes += len(data)
	first := len(q.waiting) == 1
	q.mu.Unlock()
	if first {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
	return true
}

// drain hands batches to consume, with their size in bytes, until ctx ends.
// It returns how many messages were left.
func (q *queue) drain(ctx context.Context, consume func(batch [][]byte, bytes int)) int {
	var batch [][]byte
	for {
		select {
		case <-q.wake:
		case <-ctx.Done():
			q.mu.Lock()
			defer q.mu.Unlock()
			left := len(q.waiting)
			q.waiting, q.count = nil, queueMessages
			return left
		}
		q.mu.Lock()
		batch, q.waiting = q.waiting, batch[:0]
		bytes := q.bytes
		q.mu.Unlock()

		consume(batch, bytes)

		clear(batch)
		q.mu.Lock()
		q.count -= len(batch)
		q.bytes -= bytes
		q.mu.Unlock()
	}
}
