package pebbledisk

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/disk"
)

const smallBuffer = 256 << 10

func key(i int) []byte { return fmt.Appendf(nil, "key %06d", i) }

func put(d *Disk, i, size int, durability disk.Durability) error {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(value)
	var batch disk.Batch
	batch.Set(key(i), value)
	return d.Write(&batch, durability)
}

func count(t *testing.T, r disk.Reader) (keys int) {
	require.NoError(t, r.Scan(nil, nil, disk.Ascending, func(_, _ []byte) bool { keys++; return true }))
	return keys
}

func mustOpen(t *testing.T, dir string, fs vfs.FS) *Disk {
	d, err := Open(dir, Options{FS: fs, WriteBufferBytes: smallBuffer})
	require.NoError(t, err)
	return d
}

// failing makes the operations that match fail once the switch is on.
func failing(fs vfs.FS, cause error, match func(errorfs.Op) bool) (vfs.FS, *atomic.Bool) {
	var on atomic.Bool
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if on.Load() && match(op) {
			return cause
		}
		return nil
	})), &on
}

func TestFailedLogWriteOrSyncIsNeverASuccess(t *testing.T) {
	for name, kind := range map[string]errorfs.OpKind{"write": errorfs.OpFileWrite, "sync": errorfs.OpFileSyncData} {
		t.Run(name, func(t *testing.T) {
			fs, broken := failing(vfs.NewMem(), syscall.EIO, func(op errorfs.Op) bool { return op.Kind == kind })
			d := mustOpen(t, "db", fs)
			require.NoError(t, put(d, 0, 10, disk.Synced))
			broken.Store(true)
			require.ErrorIs(t, put(d, 1, 10, disk.Synced), syscall.EIO)

			broken.Store(false)
			require.ErrorIs(t, put(d, 2, 10, disk.Synced), syscall.EIO)
			_, _, err := d.Get(key(1))
			require.ErrorIs(t, err, syscall.EIO, "Pebble itself would show the write that failed")
			_, _, err = d.Snapshot().Get(key(1))
			require.ErrorIs(t, err, syscall.EIO)
			require.ErrorIs(t, d.Close(), syscall.EIO)
		})
	}
}

func TestFlushOntoAFullDiskFailsTheWriters(t *testing.T) {
	mem := vfs.NewCrashableMem()
	fs, full := failing(mem, syscall.ENOSPC, func(op errorfs.Op) bool {
		return op.Kind == errorfs.OpFileWrite && !strings.HasSuffix(op.Path, ".log")
	})
	d := mustOpen(t, "db", fs)
	full.Store(true)
	var written atomic.Int32
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			for i := writer; put(d, i, 20<<10, disk.Synced) == nil; i += 3 {
				written.Add(1)
			}
		})
	}
	writers.Wait()
	<-d.Failed()
	require.ErrorIs(t, d.Err(), syscall.ENOSPC)
	require.ErrorIs(t, d.Close(), syscall.ENOSPC)

	after := mem.CrashClone(vfs.CrashCloneCfg{})
	stillFull, full := failing(after.CrashClone(vfs.CrashCloneCfg{}), syscall.ENOSPC, func(op errorfs.Op) bool {
		return op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst")
	})
	full.Store(true)
	_, err := Open("db", Options{FS: stillFull})
	require.ErrorIs(t, err, syscall.ENOSPC)

	d = mustOpen(t, "db", after)
	require.GreaterOrEqual(t, count(t, d), int(written.Load()))
	require.NoError(t, d.Close())
}

func TestBufferedWritesDieUnlessASyncFollows(t *testing.T) {
	mem := vfs.NewCrashableMem()
	d := mustOpen(t, "new/folder/db", mem)
	defer d.Close()
	for i, durability := range []disk.Durability{disk.Buffered, disk.Synced, disk.Buffered} {
		require.NoError(t, put(d, i, 10, durability))
	}
	after := mustOpen(t, "new/folder/db", mem.CrashClone(vfs.CrashCloneCfg{}))
	require.Equal(t, 2, count(t, after))
	require.NoError(t, after.Close())
}

// copyDir takes the files as a kill would leave them.
func copyDir(t *testing.T, dir string) string {
	clone := filepath.Join(t.TempDir(), "db")
	require.NoError(t, os.CopyFS(clone, os.DirFS(dir)))
	return clone
}

func TestNewestLogTornOrDamaged(t *testing.T) {
	dir := t.TempDir()
	d, err := Open(dir, Options{})
	require.NoError(t, err)
	defer d.Close()
	require.Equal(t, pebble.FormatValueSeparation, d.db.FormatMajorVersion())
	const writes = 100
	for i := range writes {
		require.NoError(t, put(d, i, 1000, disk.Synced))
	}
	reopen := func(edit func([]byte) []byte) (*Disk, error) {
		clone := copyDir(t, dir)
		logs, err := filepath.Glob(filepath.Join(clone, "*.log"))
		require.NoError(t, err)
		data, err := os.ReadFile(logs[len(logs)-1])
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(logs[len(logs)-1], edit(data), 0o600))
		return Open(clone, Options{})
	}

	for _, fromEnd := range []int{90_000, 40_000, 3000, 1} {
		_, err = reopen(func(log []byte) []byte { log[len(log)-fromEnd] ^= 1; return log })
		require.ErrorIs(t, err, ErrDamaged, "a bit %d bytes before the end", fromEnd)
		require.NotContains(t, err.Error(), "\n")
		_, err = reopen(func(log []byte) []byte { return log[:len(log)-fromEnd] })
		require.ErrorIs(t, err, ErrDamaged, "%d bytes cut off", fromEnd)
	}

	// A crash tears only a write that had not been reported as done.
	torn, err := reopen(func(log []byte) []byte { return append(log, log[:500]...) })
	require.NoError(t, err)
	require.Equal(t, writes, count(t, torn))
	require.NoError(t, torn.Close())
}

func TestAMissingOlderLogIsDamage(t *testing.T) {
	mem, flush := vfs.NewCrashableMem(), make(chan struct{})
	d := mustOpen(t, "db", errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".sst") {
			<-flush
		}
		return nil
	})))
	for i := range 40 {
		require.NoError(t, put(d, i, smallBuffer/20, disk.Synced))
	}
	killed := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	close(flush)
	require.NoError(t, d.Close())

	names, err := killed.List("db")
	require.NoError(t, err)
	slices.Sort(names)
	require.True(t, strings.HasSuffix(names[0], ".log") && strings.HasSuffix(names[1], ".log"), "%q", names)
	require.NoError(t, killed.Remove("db/"+names[0]))
	_, err = Open("db", Options{FS: killed})
	require.ErrorIs(t, err, ErrDamaged)
}

func TestCheckpointIsAPrefixOfTheWrites(t *testing.T) {
	d := mustOpen(t, t.TempDir(), nil)
	var written atomic.Int32
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; i < 3000 && put(d, i, 3000, disk.Buffered) == nil; i++ {
			written.Add(1)
		}
	})
	require.Eventually(t, func() bool { return written.Load() > 200 }, time.Minute, time.Millisecond)
	before, backup := int(written.Load()), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, d.Checkpoint(backup))
	require.Error(t, d.Checkpoint(backup), "it overwrites nothing")
	require.NoError(t, d.Close())
	writer.Wait()

	restored := mustOpen(t, backup, nil)
	keys := count(t, restored)
	require.GreaterOrEqual(t, keys, before)
	_, found, err := restored.Get(key(keys - 1))
	require.NoError(t, err)
	require.True(t, found)
	require.NoError(t, restored.Close())
}

func TestDeletedRangesFreeTheirRoom(t *testing.T) {
	d := mustOpen(t, "db", vfs.NewMem())
	defer d.Close()
	const size, kept = 16 << 10, 100
	for i := range 2000 {
		require.NoError(t, put(d, i, size, disk.Buffered))
		if i%kept == 0 && i > kept {
			var batch disk.Batch
			batch.DeleteRange(key(i-2*kept), key(i-kept))
			require.NoError(t, d.Write(&batch, disk.Buffered))
		}
	}
	require.Eventually(t, func() bool { return d.Size() < 500*size }, time.Minute, 10*time.Millisecond)
}

func TestMemtablesLeaveRoomInTheCache(t *testing.T) {
	d, err := Open("db", Options{FS: vfs.NewMem(), WriteBufferBytes: 2 << 20, CacheBytes: 2 << 20})
	require.NoError(t, err)
	defer d.Close()
	for i := range 12_000 {
		require.NoError(t, put(d, i, 1000, disk.Buffered))
	}
	require.NoError(t, d.db.Flush())
	count(t, d)
	require.Greater(t, d.db.Metrics().BlockCache.Size, int64(1<<20))
}

func TestOneOpenerAndNoUseAfterClose(t *testing.T) {
	dir := t.TempDir()
	d := mustOpen(t, dir, nil)
	_, err := Open(dir, Options{})
	require.ErrorContains(t, err, "lock")

	snapshot := d.Snapshot()
	require.NoError(t, d.Close())
	require.ErrorIs(t, put(d, 0, 1, disk.Synced), ErrClosed)
	_, _, err = snapshot.Get(key(0))
	require.ErrorIs(t, err, ErrClosed)
	snapshot.Release()
	require.NoError(t, mustOpen(t, dir, nil).Close())
}
