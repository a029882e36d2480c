package p2p

import (
	"context"
	"time"
)

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// poll waits until a condition that is expected soon holds, and reports false if ctx ends first.
func poll(ctx context.Context, holds func() bool) bool {
	const longestPause = 50 * time.Millisecond
	for pause := time.Millisecond; !holds(); pause = min(2*pause, longestPause) {
		if !sleep(ctx, pause) {
			return false
		}
	}
	return ctx.Err() == nil
}
