package p2p

import (
	"context"
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// arrivals is a Handler that only signals.
type arrivals chan struct{}

func (a arrivals) Receive(crypto.PublicKey, Lane, []byte) error {
	a <- struct{}{}
	return nil
}

func (a arrivals) Gossip(context.Context, crypto.PublicKey, Topic, []byte) Verdict {
	a <- struct{}{}
	return Accept
}

func (a arrivals) Linked(_ crypto.PublicKey, up bool) {
	if up {
		a <- struct{}{}
	}
}

func (a arrivals) await(count int) {
	for range count {
		<-a
	}
}

func benchMesh(b *testing.B, count int) ([]*Network, arrivals) {
	arrived := make(arrivals, count*count)
	var nodes []*Network
	var peers []endpoint.Peer
	for i := range count {
		n, err := Start(Config{Key: testKey(i), Listen: anyPort, Peers: peers, Allowed: everyone(), Topics: []Topic{Transactions, Fallback}}, arrived)
		require.NoError(b, err)
		b.Cleanup(n.Close)
		nodes, peers = append(nodes, n), append(peers, endpoint.Peer{Key: testKey(i).Public(), Addresses: n.Addresses()})
	}
	arrived.await(count * (count - 1))
	time.Sleep(4 * gossipHeartbeat)
	return nodes, arrived
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// loop runs step as the benchmark, and reports the CPU time of all nodes.
func loop(b *testing.B, step func()) {
	start := cpuTime()
	for b.Loop() {
		step()
	}
	b.ReportMetric(float64((cpuTime()-start).Microseconds())/float64(b.N), "cpu-µs/op")
}

func BenchmarkSendToAll(b *testing.B) {
	for _, size := range []int{200, 150_000} {
		b.Run(fmt.Sprintf("nodes=4/bytes=%d", size), func(b *testing.B) {
			nodes, arrived := benchMesh(b, 4)
			data := make([]byte, size)
			loop(b, func() {
				for _, key := range everyone()[1:len(nodes)] {
					nodes[0].Send(key, Bodies, data)
				}
				arrived.await(len(nodes) - 1)
			})
		})
	}
}

func BenchmarkPublish(b *testing.B) {
	for _, nodeCount := range []int{4, 16} {
		for topic, size := range []int{Transactions: 15_000, Fallback: 200} {
			b.Run(fmt.Sprintf("nodes=%d/%s/bytes=%d", nodeCount, Topic(topic), size), func(b *testing.B) {
				nodes, arrived := benchMesh(b, nodeCount)
				data, turn := make([]byte, size), 0
				loop(b, func() {
					turn++
					nodes[turn%nodeCount].Publish(Topic(topic), data)
					arrived.await(nodeCount - 1)
				})
				copies := 0
				for _, n := range nodes {
					copies += count(n.metrics.topics[topic].received.messages)
				}
				b.ReportMetric(float64(copies)/float64(b.N*(nodeCount-1)), "copies/node")
			})
		}
	}
}

func BenchmarkIdleSecond(b *testing.B) {
	nodes, _ := benchMesh(b, 16)
	loop(b, func() { time.Sleep(time.Second) })
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/float64(len(nodes))/(1<<20), "MiB/node")
}
