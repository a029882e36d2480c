package pebbledisk

import (
	"cmp"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tagma-ledger/tagma/ledger/disk"
)

// Options tune a Disk. The zero value is right for a node.
type Options struct {
	// FS is the file system; nil is the operating system's.
	FS vfs.FS
	// Logger gets Pebble's own messages; nil drops them.
	Logger *slog.Logger
	// CacheBytes is the size of the block cache, beside the write buffers. 0 is 8 MiB.
	CacheBytes int64
	// WriteBufferBytes is the size of one memtable. 0 is 8 MiB.
	WriteBufferBytes int64
}

const (
	defaultCacheBytes       = 8 << 20
	defaultWriteBufferBytes = 8 << 20
)

func (o Options) pebble(fs vfs.FS, health *health) *pebble.Options {
	buffer := cmp.Or(o.WriteBufferBytes, defaultWriteBufferBytes)
	options := &pebble.Options{
		FS:     fs,
		Logger: health,
		Merger: tallying,
		EventListener: &pebble.EventListener{
			BackgroundError: health.backgroundError,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { health.fail(damaged(info.Details)) },
		},
		// The default is the oldest format, which checks less of what it reads.
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Pebble charges memtables to the cache: the one in use and the one kept for reuse.
		CacheSize:                   cmp.Or(o.CacheBytes, defaultCacheBytes) + 2*buffer,
		MemTableSize:                uint64(buffer),
		MemTableStopWritesThreshold: 8,
		L0CompactionThreshold:       16,
		L0StopWritesThreshold:       64,
	}
	options.TargetFileSizes[0] = buffer
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].BlockSize = 8 << 10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Keys with different first bytes get different tables. Tables of blocks then
	// overlap nothing, and move down the levels without being written again.
	// Blob files would do that too, but Pebble panics when one is damaged.
	options.Experimental.SpanPolicyFunc = func(first []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, disk.PrefixEnd(first[:min(1, len(first))]), nil
	}
	return options
}
