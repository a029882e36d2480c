package replica

import (
	"cmp"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// Config is what a replica is made of.
type Config struct {
	Genesis crypto.Hash
	Ledger  *ledger.Ledger
	Engine  consensus.Factory
	Scheme  crypto.Scheme
	NodeKey crypto.PrivateKey
	Signer  crypto.Signer
	// Timeout is the base timeout, T. Every timer of the replica is a multiple of it.
	Timeout time.Duration
	Pool    pool.Limits
	// SnapshotGap is the lag, in blocks, past which it fetches a snapshot. 0 is DefaultSnapshotGap.
	SnapshotGap chain.Height
	// Random makes each REJOIN fresh.
	Random io.Reader
	Logger *slog.Logger
}

// Replica takes any number of inputs, and then one Flush, which syncs the ledger
// once for them all and releases what they led to. Nothing leaves it otherwise, so
// nothing leaves before what it depends on is on disk.
type Replica struct {
	cfg  Config
	self crypto.PublicKey
	now  consensus.Now
	out  Output
	// err stops the replica. Nothing is released once it is set.
	err error

	epoch
	pool  *pool.Pool
	peers peers
	// stranger stands for every author of gossip that is neither member nor peer.
	stranger peer
	intake   intake
	bodyJobs int // that are out, for any view or epoch
	catchUp  catchUp
	rejoin   rejoin

	snapshot snapshot
	history  history
	pins     pins
	// historyOwed has the key of each peer that was asked for history and has not answered.
	historyOwed sync.Map

	roundTrip time.Duration
	beaconAt  time.Duration
	// committedAt is the last commit and fullAt the last full block, or the start.
	committedAt, fullAt time.Duration
}

// Output is the work that a Flush releases.
type Output struct {
	Sends []Send
	// Gossip is published to all, on the topic that suits each payload.
	Gossip []*Message
	// Jobs are each to be answered by Verified, in any order.
	Jobs []*Job
	// Answers are submissions whose Outcomes are complete.
	Answers []*pool.Submission
	// Committed are the new blocks, now on disk.
	Committed []*chain.Header
	Notes     []consensus.Note
	// Wake is the Mono time by which Flush is to be called again.
	Wake time.Duration
}

// Send is a message for the direct streams to some peers.
type Send struct {
	To      []crypto.PublicKey
	Message *Message
}

// New starts a replica on an open ledger. Flush is to be called next.
func New(cfg Config, now consensus.Now) (*Replica, error) {
	cfg.SnapshotGap = cmp.Or(cfg.SnapshotGap, DefaultSnapshotGap)
	r := &Replica{cfg: cfg, self: cfg.NodeKey.Public(), now: now, pool: pool.New(cfg.Pool, cfg.Ledger),
		committedAt: now.Mono, fullAt: now.Mono}
	r.beginEpoch(r.syncedEpochStart())
	if importer, err := cfg.Ledger.ResumeImport(); !r.fail(err) && importer != nil {
		r.beginImport(importer)
	}
	return r, r.err
}

// Committee is that of the current epoch.
func (r *Replica) Committee() *chain.Committee { return r.committee }

// Pool is for reading only.
func (r *Replica) Pool() *pool.Pool { return r.pool }

func (r *Replica) height() chain.Height { return r.cfg.Ledger.Head().Header.Height }

func (r *Replica) window() chain.Height { return chain.Height(r.committee.Charter.Limits.Window) }

// Relay says what is to become of a message that came by gossip.
type Relay uint8

// The verdicts on gossip.
const (
	Pass   Relay = iota // valid: pass it on
	Drop                // of no use, or not checkable now
	Reject              // invalid: its author is at fault
)

// Receive takes a message from an authenticated peer, by stream or by gossip.
// Gossiped Transactions go to Offer instead.
func (r *Replica) Receive(now consensus.Now, from crypto.PublicKey, m *Message) Relay {
	r.now = now
	if r.err != nil || from == r.self {
		return Drop
	}
	p := r.author(from)
	p.height, p.heardAt, p.heard = m.Height, now.Mono, true
	switch payload := m.Payload.(type) {
	case *Consensus:
		return r.onConsensus(p, m.Epoch, payload)
	case *Beacon:
		r.onBeacon(p, m.Epoch, payload)
	case *Transactions:
		r.offer(peerTxs{p, m.Height, pool.NewSubmission(payload.Txs, false)})
	case *WantBody:
		r.onWantBody(p, payload.Ref)
	case *Body:
		r.onBody(payload.Proposal)
		r.settle()
	case *Blocks:
		return r.onBlocks(p, payload.Blocks)
	case *Accusation:
		return r.onAccusation(p, payload.Evidence)
	case *WantSnapshot:
		r.onWantSnapshot(p, m.Epoch)
	case *Snapshot:
		r.onSnapshot(p, payload)
	case *WantChunk:
		r.onWantChunk(payload)
	case *Chunk:
		r.onChunk(p, payload)
	}
	return Drop
}

// Flush runs the timers, syncs the ledger and releases the work that is due. After
// an error the replica is dead.
func (r *Replica) Flush(now consensus.Now) (Output, error) {
	r.now = now
	r.out.Wake = now.Mono + r.cfg.Timeout
	if r.err == nil {
		r.tendRejoin()
		r.tendEngine()
		r.tendRelay()
		r.tendBodies()
		if !r.tendSnapshot() {
			r.tendCatchUp()
			r.tendHistory()
		}
		r.tendBeacons()
	}
	if r.err == nil {
		r.fail(r.cfg.Ledger.Sync())
	}
	// The block that brings an unknown version is on disk, for the upgraded program.
	r.fail(r.committee.Charter.Version.Known())
	if r.err != nil {
		return Output{}, r.err
	}
	r.tendPins()
	out := r.out
	r.out = Output{}
	out.Answers = r.pool.Answered()
	return out, nil
}

// fail stops the replica unless err is nil, and reports whether it is stopped.
func (r *Replica) fail(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err != nil
}

// due reports whether a time has come, and otherwise asks for a Flush then.
func (r *Replica) due(at time.Duration) bool {
	if at > r.now.Mono {
		r.out.Wake = min(r.out.Wake, at)
	}
	return at <= r.now.Mono
}

// every reports whether *next has come, and if so moves it on by period.
func (r *Replica) every(next *time.Duration, period time.Duration) bool {
	if !r.due(*next) {
		return false
	}
	*next = r.now.Mono + period
	r.due(*next)
	return true
}

func (r *Replica) message(payload Payload) *Message {
	return &Message{r.committee.Epoch(), r.height(), payload}
}

func (r *Replica) send(payload Payload, to ...crypto.PublicKey) {
	if len(to) > 0 {
		r.out.Sends = append(r.out.Sends, Send{to, r.message(payload)})
	}
}

func (r *Replica) gossip(payload Payload) { r.out.Gossip = append(r.out.Gossip, r.message(payload)) }
