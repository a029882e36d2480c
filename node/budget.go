package node

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p"
)

// Work that does not grow with a frame's size is counted as more bytes.
const (
	frameBytes   = 4 << 10   // for a turn of the loop
	txBytes      = 256       // for looking up the sender of a forwarded transaction
	requestBytes = 256 << 10 // for a read of blocks or state, beside the answer's size

	burstBytes = 2 * p2p.DefaultMaxMessageBytes
	// turnBytes of one lane, or of one author's gossip on a topic, are in the inbox at
	// once, or one larger message. So however slow the machine, a vote waits behind little.
	turnBytes = 128 << 10
)

var laneBytesPerSecond = [...]rate.Limit{p2p.Votes: 32 << 20, p2p.Bodies: 128 << 20, p2p.Bulk: 64 << 20}

func costOf(message *replica.Message, bytes int) int {
	switch payload := message.Payload.(type) {
	case *replica.Transactions:
		bytes += len(payload.Txs) * txBytes
	case *replica.WantBody:
		bytes += requestBytes
	}
	return bytes + frameBytes
}

// budgets pace each lane of each peer. One that is past its budget is not read, so
// nothing is lost and no other waits.
type budgets struct {
	mu     sync.Mutex
	byLane map[peerLane]*laneBudget
	turns  map[authorTopic]*semaphore.Weighted
}

type authorTopic struct {
	author crypto.PublicKey
	topic  p2p.Topic
}

// takeTurn keeps an author's gossip, which arrives on any number of goroutines, to
// about one core and a few places in the inbox. The network bounds what waits here.
func (b *budgets) takeTurn(ctx context.Context, of authorTopic, bytes int) (release func(), err error) {
	b.mu.Lock()
	if b.turns == nil {
		b.turns = map[authorTopic]*semaphore.Weighted{}
	}
	if b.turns[of] == nil {
		b.turns[of] = semaphore.NewWeighted(turnBytes)
	}
	turn, weight := b.turns[of], int64(min(bytes+frameBytes, turnBytes))
	b.mu.Unlock()
	return func() { turn.Release(weight) }, turn.Acquire(ctx, weight)
}

type peerLane struct {
	peer crypto.PublicKey
	lane p2p.Lane
}

// laneBudget is used by its lane's reader alone.
type laneBudget struct {
	pace   *rate.Limiter
	posted int // in this turn
}

// endsTurn reports whether the reader is to wait until the loop has taken this frame.
func (l *laneBudget) endsTurn(bytes int) bool {
	if l.posted += bytes; l.posted < turnBytes {
		return false
	}
	l.posted = 0
	return true
}

// spend returns once the lane has earned that many bytes.
func (l *laneBudget) spend(ctx context.Context, bytes int) error {
	return l.pace.WaitN(ctx, min(bytes, burstBytes))
}

func (b *budgets) lane(of peerLane) *laneBudget {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byLane == nil {
		b.byLane = map[peerLane]*laneBudget{}
	}
	if b.byLane[of] == nil {
		b.byLane[of] = &laneBudget{pace: rate.NewLimiter(laneBytesPerSecond[of.lane], burstBytes)}
	}
	return b.byLane[of]
}
