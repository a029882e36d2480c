package rpc_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

// instant serves a backend that calls everything final, so that only the RPC is measured.
func instant(b *testing.B) *fixture {
	return start(b, rpctest.Options{}, func(f *fixture, _ *rpc.Config) {
		f.Commit(f.Transfer(1, 0, 0, 1))
		verdicts := make([]pool.Outcome, 100)
		for i := range verdicts {
			verdicts[i] = pool.Outcome{Verdict: pool.Final, Index: uint32(1000 + i), Height: 1, Result: &chain.Result{}}
		}
		f.submit = func(txs chain.Txs) []pool.Outcome { return verdicts[:len(txs)] }
	})
}

// perTransaction returns a function that reports the processor time used since.
func perTransaction(b *testing.B, n int) func() {
	used := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(b.N*n), "cpu-ns/tx") }
}

func BenchmarkDispatchBatch(b *testing.B) {
	f := instant(b)
	var texts []string
	for _, tx := range f.payments(0, 1, 0, 100) {
		texts = append(texts, fmt.Sprintf(`"%x"`, tx.Bytes()))
	}
	message := []byte(request("tagma_sendTransactions", `[[%s]]`, strings.Join(texts, ",")))
	b.ReportAllocs()
	defer perTransaction(b, 100)()
	for b.Loop() {
		f.server.Dispatch(message)
	}
}

// BenchmarkRoundTrip covers the SDK, HTTP on loopback and the server: batches from
// one client for each core, and single transactions from 1,000 connections.
func BenchmarkRoundTrip(b *testing.B) {
	for _, c := range []struct{ txs, clients int }{{100, 1}, {1, 1000}} {
		b.Run(fmt.Sprintf("%d at a time", c.txs), func(b *testing.B) {
			f := instant(b)
			txs := f.payments(0, 1, 0, c.txs)
			b.SetParallelism(max(c.clients/runtime.GOMAXPROCS(0), 1))
			b.ReportAllocs()
			b.ResetTimer()
			defer perTransaction(b, c.txs)()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := f.client.SendTransactions(b.Context(), txs, true); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
