package sim

import (
	"fmt"
	"log/slog"
	"strings"
)

// timeline is a schedule in words.
type timeline struct{ lines []string }

// logf adds a line about a node, or about the world if n is nil.
func (w *world) logf(n *node, format string, args ...any) {
	if w.timeline == nil {
		return
	}
	who := "--"
	if n != nil {
		who = n.String()
	}
	w.timeline.lines = append(w.timeline.lines, fmt.Sprintf("%9.4fs  %-7s %s", w.now.Seconds(), who, fmt.Sprintf(format, args...)))
}

var silent = slog.New(slog.DiscardHandler)

// logger puts a replica's own log into the timeline.
func (n *node) logger() *slog.Logger {
	if n.w.timeline == nil {
		return silent
	}
	return slog.New(slog.NewTextHandler(nodeLog{n}, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

type nodeLog struct{ n *node }

func (l nodeLog) Write(line []byte) (int, error) {
	l.n.w.logf(l.n, "logs %s", strings.TrimSpace(strings.TrimPrefix(string(line), "msg=")))
	return len(line), nil
}
