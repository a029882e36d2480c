package pebbledisk

import (
	"context"
	"sync"
	"time"
)

// reclaimPause lets deletions gather, and readers of the deleted keys finish.
const reclaimPause = 2 * time.Second

// reclaimer frees the room of deleted ranges. Pebble would wait until other
// writes made it compact them, which for old blocks takes gigabytes.
type reclaimer struct {
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// pending has one range for each first byte, which covers all that were added.
	pending map[byte]keyRange
}

type keyRange struct{ from, to string }

func startReclaimer(compact func(ctx context.Context, from, to []byte)) *reclaimer {
	ctx, cancel := context.WithCancel(context.Background())
	r := &reclaimer{wake: make(chan struct{}, 1), cancel: cancel, pending: map[byte]keyRange{}}
	r.running.Go(func() {
		for arrives(ctx, r.wake) && arrives(ctx, time.After(reclaimPause)) {
			for _, keys := range r.take() {
				compact(ctx, []byte(keys.from), []byte(keys.to))
			}
		}
	})
	return r
}

func arrives[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *reclaimer) add(from, to []byte) {
	keys := keyRange{string(from), string(to)}
	if keys.from >= keys.to {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if other, ok := r.pending[from[0]]; ok {
		keys = keyRange{min(keys.from, other.from), max(keys.to, other.to)}
	}
	r.pending[from[0]] = keys
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *reclaimer) take() map[byte]keyRange {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.pending
	r.pending = map[byte]keyRange{}
	return taken
}

func (r *reclaimer) stop() {
	r.cancel()
	r.running.Wait()
}
