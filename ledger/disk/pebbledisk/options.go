package pebbledisk

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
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
	// blobBytes is the size from which a value goes into a blob file, where
	// compactions leave it alone. Pages of transactions do; indexes do not.
	blobBytes = 2 << 10
)

func (o Options) pebble(fs vfs.FS, health *health) *pebble.Options {
	buffer := cmp.Or(o.WriteBufferBytes, defaultWriteBufferBytes)
	options := &pebble.Options{
		FS:     fs,
		Logger: health,
		EventListener: &pebble.EventListener{
			BackgroundError: health.backgroundError,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { health.fail(damaged(info.Details)) },
		},
		// Older formats take damage in the newest log for a torn tail.
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Pebble charges memtables to the cache: the one in use and the one kept for reuse.
		CacheSize:                   cmp.Or(o.CacheBytes, defaultCacheBytes) + 2*buffer,
		MemTableSize:                uint64(buffer),
		MemTableStopWritesThreshold: 8,
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       64,
		// Deleted ranges free no space until they are flushed, which an idle node would never do.
		FlushDelayDeleteRange: time.Minute,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].BlockSize = 8 << 10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           blobBytes,
			MaxBlobReferenceDepth: 100,
			RewriteMinimumAge:     time.Minute,
			TargetGarbageRatio:    0.2,
		}
	}
	return options
}
