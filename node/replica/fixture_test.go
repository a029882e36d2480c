package replica

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/node/pool"
)

const timeout = time.Second

// network has four validators, of which member 0 is the first primary.
var network = chaintest.New(chaintest.Options{Accounts: 3})

func keyOf(member int) crypto.PublicKey { return network.Members[member].NodeKey }

// rig is one member's replica on a disk in memory, linked to the other three. The
// test plays those, and the clock.
type rig struct {
	*Replica
	t      testing.TB
	member int
	limits pool.Limits
	disk   *memdisk.Disk
	clock  consensus.Now
	log    strings.Builder
}

func newRig(t testing.TB, member int, limits pool.Limits) *rig {
	r := &rig{t: t, member: member, limits: limits, disk: memdisk.New()}
	require.NoError(t, ledger.Create(r.disk, network.Genesis, accounts.New()))
	r.start()
	return r
}

func (r *rig) start() {
	l, err := ledger.Open(r.disk, network.Genesis, accounts.New(), ledger.Options{Scheme: network.Scheme})
	require.NoError(r.t, err)
	if _, _, found := l.VoteRecord(); !found {
		l.SetVoteRecord(0, nil)
	}
	self := network.Members[r.member]
	r.Replica, err = New(Config{Genesis: network.Hash, Ledger: l, Engine: pbft.New, Scheme: network.Scheme, NodeKey: self.Node, Signer: self.Signer,
		Timeout: timeout, Pool: r.limits, SnapshotGap: 8, Random: rand.NewChaCha8([32]byte{}), Logger: slog.New(slog.NewTextHandler(&r.log, nil))}, r.clock)
	require.NoError(r.t, err)
	for other := range network.Members {
		if other != r.member {
			r.Linked(r.clock, keyOf(other), true)
		}
	}
	r.flush()
}

func (r *rig) pass(d time.Duration) {
	r.clock.Mono += d
	r.clock.Wall += chain.Time(d.Milliseconds())
}

func (r *rig) flush() Output {
	out, err := r.Flush(r.clock)
	require.NoError(r.t, err)
	return out
}

// take does what a node does with a message from a stream.
func (r *rig) take(from int, m *Message) (reply *Message, relay Relay) {
	return r.Serve(keyOf(from), m), r.Receive(r.clock, keyOf(from), m)
}

func (r *rig) hear(from int, payload Payload) Relay {
	_, relay := r.take(from, &Message{Payload: payload})
	return relay
}

func (r *rig) verify(jobs ...*Job) {
	for _, job := range jobs {
		r.Verified(r.clock, job, job.Txs.BadSignatures(crypto.NewBatchVerifier(), network.Hash))
	}
}

// commit has a quorum certify txs as the next block.
func (r *rig) commit(txs ...chain.Tx) chain.Block {
	p := chain.NewProposal(0, r.height()+1, r.clock.Wall, txs)
	execution, err := r.cfg.Ledger.Execute(p)
	require.NoError(r.t, err)
	others := []chain.Seat{chain.Seat(r.member+1) % 4, chain.Seat(r.member+2) % 4, chain.Seat(r.member+3) % 4}
	block := chain.Block{Certified: network.Commit(network.Committee, execution.Header, others...), Proposal: p}
	require.Equal(r.t, Pass, r.hear(int(others[0]), &Blocks{[]chain.Block{block}}))
	r.flush()
	return block
}

// prePrepare is member 0's proposal of txs in view 0.
func prePrepare(height chain.Height, txs chain.Txs) *Consensus {
	p := chain.NewProposal(0, height, 0, txs)
	vote := network.Vote(network.Committee, 0, chain.Statement{Kind: chain.Prepare, Height: height, Digest: p.Digest()})
	return &Consensus{To: chain.Seats{0b1110}, Data: message.Encode(&message.Vote{Vote: vote}), Body: p}
}

func transfers(account int, firstNonce uint64, n int) (txs chain.Txs) {
	for i := range uint64(n) {
		txs = append(txs, network.Transfer(account, (account+1)%3, firstNonce+i, 1))
	}
	return txs
}

func overTheWire(t require.TestingT, m *Message) *Message {
	decoded, err := codec.Decode[Message](m.Append(nil))
	require.NoError(t, err)
	return decoded
}
