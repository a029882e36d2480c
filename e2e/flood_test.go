package e2e

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// flood is one message that is sent again and again, on a lane and on any topics.
type flood struct {
	name   string
	data   []byte
	lane   p2p.Lane
	topics []p2p.Topic
}

func floodOf(name string, payload replica.Payload, lane p2p.Lane, topics ...p2p.Topic) flood {
	return flood{name, (&replica.Message{Height: 1 << 40, Payload: payload}).Append(nil), lane, topics}
}

func (n *network) floods(genesis *chain.Genesis) []flood {
	batch := func(key crypto.PrivateKey, genesis crypto.Hash, firstNonce uint64) (txs chain.Txs) {
		for i := range uint64(2048) {
			txs = append(txs, chain.Draft{Genesis: genesis, Kind: chain.ApplicationTx, Nonce: firstNonce + i}.Sign(key))
		}
		return txs
	}
	other := n.GenesisHash
	other[crypto.HashSize-1]++ // the same chain ID, so only the signatures are wrong
	forged, everyone := batch(account(9), other, 0), chain.Seats{0b1111}

	body := chain.NewProposal(0, 1, 0, slices.Repeat(forged, 32))
	header := chain.Header{Height: n.agree() + 8, Proposal: body.Digest()}
	block := chain.Block{Proposal: body, Certified: chain.Certified{Header: header, Certificate: chain.Certificate{
		Statement: chain.Statement{Kind: chain.Commit, Height: header.Height, Digest: header.Hash()}, Signers: everyone}}}
	vote := func(digest byte) chain.Vote {
		return chain.Vote{Statement: chain.Statement{Kind: chain.Commit, Digest: crypto.Hash{digest}}}
	}
	engine := func(m message.Message) *replica.Consensus {
		return &replica.Consensus{To: everyone, Data: message.Encode(m)}
	}
	first, err := n.Nodes[0].Client.Block(n.ctx, 1)
	require.NoError(n.t, err)
	chunk := floodOf("chunks", &replica.Chunk{}, p2p.Bulk)
	chunk.data = append(chunk.data, make([]byte, 4<<20+2)...)

	return []flood{
		floodOf("statuses", engine(&message.Status{}), p2p.Votes, p2p.Fallback),
		floodOf("large engine messages", engine(&message.NewView{Summaries: make([]message.Summary, 30_000)}), p2p.Votes, p2p.Fallback),
		floodOf("proposals", &replica.Consensus{To: everyone, Data: message.Encode(&message.Vote{Vote: vote(1)}), Body: body}, p2p.Bodies),
		floodOf("beacons", &replica.Beacon{Voting: true, Feed: true, Reaches: everyone}, p2p.Votes),
		floodOf("unknown senders", &replica.Transactions{Txs: batch(chaintest.Key("nobody", 0), n.GenesisHash, 0)}, p2p.Bulk, p2p.Transactions),
		floodOf("early transactions", &replica.Transactions{Txs: batch(account(8), n.GenesisHash, 1)}, p2p.Bulk, p2p.Transactions),
		floodOf("forged transactions", &replica.Transactions{Txs: forged}, p2p.Bulk, p2p.Transactions),
		floodOf("requests for a body", &replica.WantBody{Ref: consensus.Ref{Height: 1, Digest: first.Proposal}}, p2p.Votes),
		floodOf("bodies", &replica.Body{Proposal: body}, p2p.Bodies),
		floodOf("requests for blocks", &replica.WantBlocks{From: 1}, p2p.Bulk),
		floodOf("blocks", &replica.Blocks{Blocks: []chain.Block{block}}, p2p.Bulk),
		floodOf("accusations", &replica.Accusation{Evidence: chain.NewEvidence(genesis.Members[0].BLSKey, vote(1), vote(2))}, p2p.Bulk, p2p.Evidence),
		floodOf("requests for a snapshot", &replica.WantSnapshot{}, p2p.Bulk),
		floodOf("snapshots", &replica.Snapshot{Head: block.Certified, Handovers: slices.Repeat([]chain.Handover{{Next: *genesis.Charter()}}, 1000)}, p2p.Bulk),
		floodOf("requests for a chunk", &replica.WantChunk{Height: 1}, p2p.Bulk),
		chunk,
		floodOf("requests for history", &replica.WantHistory{First: 1, Last: 1}, p2p.Bulk),
		floodOf("history", &replica.History{Blocks: []ledger.Executed{{Block: block, Results: make([]chain.Result, len(body.Txs))}}}, p2p.Bulk),
	}
}

// flooder is a member's end of its links. It drops all that it is sent.
type flooder struct{ links atomic.Int32 }

func (*flooder) Receive(crypto.PublicKey, p2p.Lane, []byte) error { return nil }

func (*flooder) Gossip(context.Context, crypto.PublicKey, p2p.Topic, []byte) p2p.Verdict {
	return p2p.Ignore
}

func (f *flooder) Linked(_ crypto.PublicKey, up bool) {
	if up {
		f.links.Add(1)
	}
}

// pour has a member keep its queues to all the others full, until stop is called.
func (n *network) pour(member *home.Home, f flood) (stop func()) {
	var peers []endpoint.Peer
	for _, m := range member.Genesis.Members {
		peers = append(peers, endpoint.Peer{Key: m.NodeKey, Addresses: m.Addresses})
	}
	handler := new(flooder)
	links, err := p2p.Start(p2p.Config{Key: member.NodeKey, Chain: n.GenesisHash, Peers: peers, NoDiscovery: true}, handler)
	require.NoError(n.t, err)
	ctx, cancel := context.WithCancel(n.ctx)
	var pouring sync.WaitGroup
	stop = func() { cancel(); pouring.Wait(); links.Close() }
	n.t.Cleanup(stop)
	for ; int(handler.links.Load()) < len(peers)-1; time.Sleep(time.Millisecond) {
		require.NoError(n.t, n.ctx.Err())
	}
	pouring.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, peer := range peers {
				for sent := 0; sent < 8192 && links.Send(peer.Key, f.lane, f.data); {
					sent++
				}
			}
			for _, topic := range f.topics {
				for sent := 0; sent < 256<<10; sent += len(f.data) + 8<<10 {
					links.Publish(topic, f.data)
				}
			}
		}
	})
	return stop
}

func TestAMemberThatFloodsStopsNoCommitAndHoldsNoMemory(t *testing.T) {
	// The queues of one peer, and what is decoded from them, are well below this.
	const heapBound = 512 << 20
	n := start(t, withTimeout(procnet.Options{}, defaultTimeout))
	var large chain.Txs
	for i := range 32 {
		large = append(large, n.sign(0, accounts.Put([]byte{byte(i)}, make([]byte, 60_000))))
	}
	n.commit(0, large...) // something to ask for
	require.NoError(t, n.Nodes[3].Stop())
	member, err := home.Load(n.Nodes[3].Home)
	require.NoError(t, err)

	floods := n.floods(member.Genesis)
	pay := func(name string) {
		var took []time.Duration
		for began := time.Now(); len(took) < 3 || time.Since(began) < max(*long/time.Duration(len(floods)), quickTimeout/2); {
			sent := time.Now()
			n.pay(len(took) % 3)
			took = append(took, time.Since(sent))
		}
		var heap float64
		for node := range 3 {
			heap = max(heap, n.collected(node)[heapMetric])
		}
		slices.Sort(took)
		t.Logf("%-24s %5d payments, median %4d ms, slowest %5d ms, heap %3.0f MiB, view %.0f", name, len(took), took[len(took)/2].Milliseconds(),
			took[len(took)-1].Milliseconds(), heap/(1<<20), n.metrics(0)["tagma_consensus_view"])
		require.Less(t, heap, float64(heapBound), name)
	}
	pay("no flood")
	for _, f := range floods {
		stop := n.pour(member, f)
		pay(f.name)
		stop()
	}
	pay("afterwards")
	n.agree()
}
