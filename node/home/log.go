package home

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	TextLog LogFormat = "text"
	JSONLog LogFormat = "json"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *LogFormat) UnmarshalText(text []byte) error {
	format := LogFormat(strings.ToLower(string(text)))
	if format != TextLog && format != JSONLog {
		return fmt.Errorf("%.40q is neither %s nor %s", text, TextLog, JSONLog)
	}
	*f = format
	return nil
}

// Logger returns the logger that l describes.
func (l Log) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: l.Level}
	if l.Format == JSONLog {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
