package ledger_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
)

var benchAccounts = flag.String("accounts", "10000", "the numbers of accounts to benchmark, with commas")

// market is a ledger on Pebble with transfers among uniformly random accounts.
type market struct {
	*fixture
	store  *pebbledisk.Disk
	nonces []uint64
	rng    *rand.Rand
}

func marketAddress(i int) chain.Address { return chain.Address(crypto.Sum(codec.U32(nil, i))) }

func newMarket(b *testing.B, size int) *market {
	net := chaintest.New(chaintest.Options{})
	for i := range size {
		net.Genesis.Application.Balances = append(net.Genesis.Application.Balances, chain.Balance{Address: marketAddress(i), Amount: 1 << 30})
	}
	net.Reseal()
	store, err := pebbledisk.Open(b.TempDir(), pebbledisk.Options{})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, store.Close()) })
	return &market{found(b, net, accounts.New(), store, ledger.Options{}), store, make([]uint64, size), newRand(1)}
}

func (m *market) transfers(count int) *chain.Proposal {
	txs := make(chain.Txs, count)
	for i := range txs {
		from, to := m.rng.IntN(len(m.nonces)), m.rng.IntN(len(m.nonces))
		txs[i] = m.unsigned(marketAddress(from), m.nonces[from], accounts.Transfer(marketAddress(to), 1, nil))
		m.nonces[from]++
	}
	return m.propose(txs...)
}

// apply does all that a node asks of the ledger for a block that it learns of
// with its certificate.
func (m *market) apply(p *chain.Proposal) {
	x, err := m.Execute(p)
	require.NoError(m.t, err)
	require.NoError(m.t, m.Commit(x, chain.Certificate{Statement: chain.Statement{Kind: chain.Commit, Digest: x.Header.Hash()}}))
	require.NoError(m.t, m.Sync())
	if m.FlushDue() {
		require.NoError(m.t, m.Flush())
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func eachSize(b *testing.B, run func(*testing.B, int)) {
	for text := range strings.SplitSeq(*benchAccounts, ",") {
		size, err := strconv.Atoi(text)
		require.NoError(b, err)
		b.Run("accounts="+text, func(b *testing.B) { run(b, size) })
	}
}

// BenchmarkBlock reports the CPU time of the whole process, with Pebble's
// compactions and the garbage collector, less that of making the transactions.
func BenchmarkBlock(b *testing.B) {
	eachSize(b, func(b *testing.B, size int) {
		for _, count := range []int{1, 1000, 4000} {
			b.Run(fmt.Sprint("txs=", count), func(b *testing.B) { benchmarkBlock(b, newMarket(b, size), count) })
		}
	})
}

func benchmarkBlock(b *testing.B, m *market, count int) {
	m.net.Genesis.Application.Balances = nil
	runtime.GC()
	start := cpuTime(b)
	for range max(1, 100_000/count) {
		m.transfers(count)
	}
	making := float64(cpuTime(b)-start) / float64(max(1, 100_000/count)*count)
	clear(m.nonces)

	var busy time.Duration
	start, empty := cpuTime(b), m.store.Size()
	for b.Loop() {
		p := m.transfers(count)
		began := time.Now()
		m.apply(p)
		busy += time.Since(began)
	}
	txs := float64(b.N * count)
	b.ReportMetric(float64(busy)/float64(b.N), "ns/op")
	b.ReportMetric((float64(cpuTime(b)-start)/txs-making)/1000, "cpu-µs/tx")
	b.ReportMetric(float64(m.store.Size()-empty)/txs, "disk-B/tx")
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "live-MiB")
	runtime.KeepAlive(m)
}

// BenchmarkSyncedWrite is the floor for a block: one small synced write.
func BenchmarkSyncedWrite(b *testing.B) {
	m := newMarket(b, 1)
	var batch disk.Batch
	batch.Set([]byte("key"), make([]byte, 500))
	for b.Loop() {
		require.NoError(b, m.store.Write(&batch, disk.Synced))
	}
}

func BenchmarkOpen(b *testing.B) {
	eachSize(b, func(b *testing.B, size int) {
		m := newMarket(b, size)
		for b.Loop() {
			m.open()
		}
	})
}

// BenchmarkRead reads at random from a chain of a million transfers.
func BenchmarkRead(b *testing.B) {
	m := newMarket(b, 10_000)
	var hashes []crypto.Hash
	for range 500 {
		p := m.transfers(2000)
		m.apply(p)
		for range 20 {
			hashes = append(hashes, p.Txs[m.rng.IntN(len(p.Txs))].Hash())
		}
	}
	view := m.View()
	defer view.Release()
	anyone := func() chain.Address { return marketAddress(m.rng.IntN(len(m.nonces))) }
	height := func() chain.Height { return chain.Height(1 + m.rng.IntN(500)) }
	for _, read := range []struct {
		name string
		run  func() error
	}{
		{"account", func() error { _, _, err := view.Account(anyone()); return err }},
		{"state proof", func() error { _, err := view.Prove(chain.AccountKey(anyone())); return err }},
		{"receipt", func() error { _, err := view.Receipt(hashes[m.rng.IntN(len(hashes))]); return err }},
		{"unknown hash", func() error { _, err := view.Receipt(crypto.Hash(anyone())); return err }},
		{"receipt proof", func() error { _, err := view.ProveReceipt(height(), 7); return err }},
		{"history of 100", func() error { _, err := view.History(anyone(), ledger.Position{}, 100); return err }},
		{"block", func() error { _, err := view.Block(height()); return err }},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, read.run())
			}
		})
	}
}
