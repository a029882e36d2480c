package ledger_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

// Whatever the order of commits, syncs, flushes and crashes, and whatever the
// options, a ledger gives the headers of one that does none of that, and its
// views show exactly the synced blocks.
func TestLedgerAgainstAListOfBlocks(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		f := newFixture(t, ledger.Options{
			Retain:           rapid.SampledFrom([]uint64{0, 0, 1, 3}).Draw(t, "retain"),
			StateMemoryBytes: rapid.SampledFrom([]int{0, 1, 900}).Draw(t, "memory"),
			FlushBlocks:      rapid.SampledFrom([]int{0, 1}).Draw(t, "flush"),
		})
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		var synced chain.Height
		old := f.View()
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				f.stage(f.propose(f.mixed(rng, rapid.SampledFrom([]int{1, 2, 3, 5, 8, 140}).Draw(t, "txs"))...))
			},
			"drop an execution": func(t *rapid.T) {
				_, err := f.Execute(f.propose(f.mixed(rng, 5)...))
				require.NoError(t, err)
			},
			"sync": func(t *rapid.T) {
				require.NoError(t, f.Sync())
				synced = f.height()
			},
			"flush": func(t *rapid.T) { require.NoError(t, f.Flush()) },
			"crash": func(t *rapid.T) {
				f.crash(rapid.IntRange(0, 1).Draw(t, "kept"))
				require.Equal(t, synced, f.height())
			},
			"read": func(t *rapid.T) {
				checkView(t, old, f.blocks, f.net)
				old.Release()
				old = f.View()
				require.Equal(t, synced, old.Head().Header.Height)
			},
		})
		f.checkView()
		f.peer(ledger.Options{}).follow(f.blocks)
	})
}

func TestReadersAndFlushesRunBesideTheWriter(t *testing.T) {
	source := newFixture(t, ledger.Options{})
	source.grow(newRand(1), 150, 6)
	f := source.peer(ledger.Options{Retain: 20, StateMemoryBytes: 500})
	done := make(chan struct{})
	var others sync.WaitGroup
	for _, work := range []func(){
		func() { require.NoError(t, f.Flush()) },
		func() {
			view := f.View()
			defer view.Release()
			checkView(t, view, source.blocks, source.net)
		},
	} {
		others.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					work()
				}
			}
		})
	}
	for i := range source.blocks {
		f.follow(source.blocks[i : i+1])
	}
	close(done)
	others.Wait()
	f.crash(1)
	f.checkView()
}

// interruptedDisk runs a hook after each buffered write, before that returns.
type interruptedDisk struct {
	disk.Disk
	hook func()
}

func (d *interruptedDisk) Write(batch *disk.Batch, durability disk.Durability) error {
	err := d.Disk.Write(batch, durability)
	if durability == disk.Buffered && d.hook != nil {
		d.hook()
	}
	return err
}

func TestAViewMadeInTheMiddleOfAFlush(t *testing.T) {
	for _, retain := range []uint64{0, 1} {
		d, rng := &interruptedDisk{Disk: memdisk.New()}, newRand(1)
		f := found(t, chaintest.New(chaintest.Options{Accounts: 12}), accounts.New(), d, ledger.Options{Retain: retain, StateMemoryBytes: 1})
		d.hook = func() {
			f.grow(rng, 1, 10)
			f.checkView()
		}
		for range 3 {
			f.grow(rng, 3, 10)
			require.NoError(t, f.Flush())
			f.checkView()
		}
	}
}

// Enough transactions for shards of the index of hashes to be dealt out, and for
// histories of many segments.
func TestLongChainKeepsEveryReceipt(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	rng := newRand(2)
	for range 10 {
		f.commit(f.mixed(rng, 3000)...)
		if f.height()%3 != 0 {
			require.NoError(t, f.Flush())
		}
	}
	f.crash(1)
	f.checkView()
}
