package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
)

// life is a validator's use of its store: genesis, then for each block a vote, a
// commit and sometimes a flush. It counts what the ledger has called durable.
type life struct {
	source  *fixture
	options ledger.Options
	// promised is 1 after genesis, 2h after the vote for height h and 2h+1 after its commit.
	promised atomic.Int32
}

func newLife(t *testing.T, retain uint64) *life {
	source, rng := newFixture(t, ledger.Options{}), newRand(3)
	source.grow(rng, 3, 4)
	source.commit(source.mixed(rng, 300)...) // several pages, and more than a write buffer
	source.changeCharter()
	source.grow(rng, 3, 4)
	return &life{source: source, options: ledger.Options{Retain: retain, StateMemoryBytes: 1000, Scheme: source.net.Scheme}}
}

func voteFor(height chain.Height) []byte { return fmt.Append(nil, "vote for ", height) }

func openPebble(fs vfs.FS) (*pebbledisk.Disk, error) {
	return pebbledisk.Open("home/data", pebbledisk.Options{FS: fs, WriteBufferBytes: 64 << 10, CacheBytes: 64 << 10})
}

func (v *life) start(d *pebbledisk.Disk) (*ledger.Ledger, error) {
	if err := ledger.Create(d, v.source.net.Genesis, v.source.app); err != nil && !errors.Is(err, ledger.ErrExists) {
		return nil, err
	}
	return ledger.Open(d, v.source.net.Genesis, v.source.app, v.options)
}

// live goes on from where the ledger is until the last block or an error.
func (v *life) live(l *ledger.Ledger, promise func(int32)) error {
	for _, block := range v.source.blocks[l.Head().Header.Height:] {
		height := block.Header.Height
		l.KeepBody(block.Proposal)
		l.SetVoteRecord(block.Header.Epoch, voteFor(height))
		if err := l.Sync(); err != nil {
			return err
		}
		promise(2 * int32(height))
		x, err := l.Execute(block.Proposal)
		if err == nil {
			err = errors.Join(l.Commit(x, block.Certificate), l.Sync())
		}
		if err != nil {
			return l.Err()
		}
		if promise(2*int32(height) + 1); height%2 == 0 {
			if err := l.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// run lives on fs. After an error it checks that the ledger has stopped.
func (v *life) run(t *testing.T, fs vfs.FS) error {
	v.promised.Store(0)
	d, err := openPebble(fs)
	if err != nil {
		return err
	}
	l, err := v.start(d)
	if err == nil {
		v.promised.Store(1)
		if err = v.live(l, v.promised.Store); err != nil {
			l.SetVoteRecord(0, nil)
			require.Equal(t, err, l.Sync())
			require.Equal(t, err, l.Flush())
			view := l.View()
			require.EqualValues(t, (v.promised.Load()-1)/2, view.Head().Header.Height, "nobody is shown a block whose write failed")
			view.Release()
		}
	}
	if closeErr := d.Close(); err == nil {
		return closeErr
	}
	return err
}

// recover requires that all that was promised is there, and that the chain goes on.
func (v *life) recover(t *testing.T, fs vfs.FS, promised int32) {
	d, err := openPebble(fs)
	require.NoError(t, err)
	defer d.Close()
	l, err := ledger.Open(d, v.source.net.Genesis, v.source.app, v.options)
	if promised == 0 && errors.Is(err, ledger.ErrEmpty) {
		l, err = v.start(d)
	}
	require.NoError(t, err)
	v.checkKept(t, l, promised)
	require.NoError(t, v.live(l, func(int32) {}))
	require.Equal(t, v.source.Head(), l.Head())
}

func (v *life) checkKept(t require.TestingT, l *ledger.Ledger, promised int32) {
	head := l.Head().Header.Height
	_, vote, _ := l.VoteRecord()
	reached := 2*int32(head) + 1
	if bytes.Equal(vote, voteFor(head+1)) {
		reached++
		_, kept := l.Body(head+1, v.source.blocks[head].Header.Proposal)
		require.True(t, kept, "a vote is stored with its body")
	} else if head > 0 {
		require.Equal(t, voteFor(head), vote)
	}
	require.GreaterOrEqual(t, reached, promised)
	view := l.View()
	defer view.Release()
	checkView(t, view, v.source.blocks, v.source.net)
}

func isWrite(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose
}

func TestCrashAtEveryWrite(t *testing.T) {
	// A power cut keeps none or some of what was not synced, and a kill keeps all.
	for retain, percents := range map[uint64][]int{0: {0, 100}, 2: {50}} {
		type crash struct {
			fs       *vfs.MemFS
			promised int32
		}
		var mu sync.Mutex
		var crashes []crash
		v, mem, rng := newLife(t, retain), vfs.NewCrashableMem(), newRand(retain)
		fs := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if isWrite(op) {
				mu.Lock()
				defer mu.Unlock()
				for _, percent := range percents {
					promised := v.promised.Load()
					crashes = append(crashes, crash{mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}), promised})
				}
			}
			return nil
		}))
		require.NoError(t, v.run(t, fs))
		require.Greater(t, len(crashes), 100)
		t.Logf("retain %d: %d crashes", retain, len(crashes))
		for _, c := range crashes {
			v.recover(t, c.fs, c.promised)
		}
	}
}

func TestFailureAtEveryWrite(t *testing.T) {
	v := newLife(t, 0)
	for name, fault := range map[string]struct {
		cause   error
		applies func(errorfs.Op) bool
		lasting bool
	}{
		"the disk fills": {syscall.ENOSPC, isWrite, true},
		"one sync fails": {syscall.EIO, func(op errorfs.Op) bool {
			return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			failures := 0
			for k := int32(1); ; k++ {
				var seen atomic.Int32
				mem := vfs.NewCrashableMem()
				err := v.run(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if fault.applies(op) {
						if n := seen.Add(1); n == k || n > k && fault.lasting {
							return fault.cause
						}
					}
					return nil
				})))
				if err != nil {
					failures++
					require.ErrorContains(t, err, fault.cause.Error())
					require.NotContains(t, err.Error(), "\n")
				}
				v.recover(t, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100 * int(k%2), RNG: newRand(0)}), v.promised.Load())
				if seen.Load() < k {
					break
				}
			}
			require.Greater(t, failures, 25)
			t.Logf("%d failures", failures)
		})
	}
}

// Whatever happens to one file, the node has everything or says that it has not.
func TestDamageIsNeverSilent(t *testing.T) {
	v, mem := newLife(t, 0), vfs.NewCrashableMem()
	require.NoError(t, v.run(t, mem))
	// Opening turns logs into tables, so a second life leaves both kinds.
	d, err := openPebble(mem)
	require.NoError(t, err)
	l, err := v.start(d)
	require.NoError(t, err)
	last := v.source.Head().Header
	l.SetVoteRecord(last.Epoch, voteFor(last.Height))
	require.NoError(t, l.Sync())
	killed := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: newRand(0)})
	require.NoError(t, d.Close())
	names, err := killed.List("home/data")
	require.NoError(t, err)
	refusals, rng := map[string]int{}, newRand(4)
	for _, name := range names {
		for attempt := range 12 {
			fs, path := killed.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rng}), "home/data/"+name
			file, err := fs.Open(path)
			require.NoError(t, err)
			data, err := io.ReadAll(file)
			require.NoError(t, errors.Join(err, file.Close(), fs.Remove(path)))
			if attempt > 0 && len(data) > 0 {
				if at := rng.IntN(len(data)); attempt < 4 {
					data = data[:at]
				} else {
					data[at] ^= 1 << rng.IntN(8)
				}
				file, err = fs.Create(path, vfs.WriteCategoryUnspecified)
				require.NoError(t, err)
				_, err = file.Write(data)
				require.NoError(t, errors.Join(err, file.Close()))
			}
			if err := v.readAll(t, fs); err != nil {
				require.NotContains(t, err.Error(), "\n")
				require.NotErrorIs(t, err, ledger.ErrEmpty, "a node would found the chain afresh without %s", name)
				refusals[strings.Trim(name, "0123456789-.")]++
			}
		}
	}
	for _, kind := range []string{"log", "sst", "MANIFEST"} {
		require.Positive(t, refusals[kind], kind)
	}
}

func (v *life) readAll(t *testing.T, fs vfs.FS) error {
	d, err := openPebble(fs)
	if err != nil {
		return err
	}
	defer d.Close()
	l, err := ledger.Open(d, v.source.net.Genesis, v.source.app, v.options)
	if err != nil {
		return err
	}
	var reading sync.WaitGroup
	reading.Go(func() { v.checkKept(unlessStopped{t, l}, l, v.promised.Load()) })
	reading.Wait()
	return l.Err()
}

// unlessStopped ends a check quietly if the ledger has reported a failure.
type unlessStopped struct {
	t      *testing.T
	ledger *ledger.Ledger
}

func (u unlessStopped) Errorf(format string, args ...any) {
	if u.ledger.Err() == nil {
		u.t.Errorf(format, args...)
	}
}

func (unlessStopped) FailNow() { runtime.Goexit() }
