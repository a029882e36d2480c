package pebbledisk

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ErrDamaged marks data that was synced and no longer reads back.
var ErrDamaged = errors.New("the data on disk is damaged; restore a backup, or remove the data folder and catch up")

func damaged(cause error) error { return fmt.Errorf("%w: %s", ErrDamaged, firstLine(cause.Error())) }

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// health remembers the first failure of a store. Pebble reports most failures
// to its logger or its listener and then carries on, so health is both.
type health struct {
	log       *slog.Logger
	once      sync.Once
	cause     error         // set before failed closes
	failed    chan struct{} // closed at the first failure
	abandoned atomic.Bool   // the store was closed while Pebble was stuck
}

func (h *health) fail(cause error) {
	h.once.Do(func() {
		h.cause = cause
		close(h.failed)
	})
}

func (h *health) err() error {
	select {
	case <-h.failed:
		return h.cause
	default:
		return nil
	}
}

// note fails the store unless err is nil.
func (h *health) note(err error) {
	if err != nil {
		h.fail(describe(err))
	}
}

// backgroundError hears of a failed flush or compaction, which Pebble retries
// at once and for ever.
func (h *health) backgroundError(err error) {
	h.fail(describe(err))
	if h.abandoned.Load() {
		select {}
	}
	time.Sleep(time.Millisecond)
}

func (h *health) Infof(format string, args ...any) {
	h.log.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (h *health) Errorf(format string, args ...any) {
	if h.err() == nil {
		h.log.Warn("pebble", "message", fmt.Sprintf(format, args...))
	}
}

// Fatalf is how Pebble reports a failed commit or manifest. When it returns, a
// commit reports success, so Disk.Write asks health afterwards.
func (h *health) Fatalf(format string, args ...any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			h.fail(describe(err))
		}
	}
	h.fail(errors.New(firstLine(fmt.Sprintf(format, args...))))
}

// guard runs a call into Pebble, which panics on some failures of the disk.
func (h *health) guard(call func() error) (panicked bool) {
	defer func() {
		if cause := recover(); cause != nil {
			h.Fatalf("%v", cause)
			panicked = true
		}
	}()
	h.note(call())
	return false
}
