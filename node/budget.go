package node

import (
	"context"
	"sync"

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
)

var laneBytesPerSecond = [...]rate.Limit{p2p.Votes: 32 << 20, p2p.Bodies: 128 << 20, p2p.Bulk: 64 << 20}

func costOf(message *replica.Message, bytes int) int {
	if batch, ok := message.Payload.(*replica.Transactions); ok {
		bytes += len(batch.Txs) * txBytes
	}
	return bytes + frameBytes
}

// budgets pace each lane of each peer. One that is past its budget is not read, so
// nothing is lost and no other waits.
type budgets struct {
	mu     sync.Mutex
	byLane map[peerLane]*rate.Limiter
}

type peerLane struct {
	peer crypto.PublicKey
	lane p2p.Lane
}

// spend returns once the lane has earned that many bytes.
func (b *budgets) spend(ctx context.Context, peer crypto.PublicKey, lane p2p.Lane, bytes int) error {
	return b.limiter(peerLane{peer, lane}).WaitN(ctx, min(bytes, burstBytes))
}

func (b *budgets) limiter(of peerLane) *rate.Limiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byLane == nil {
		b.byLane = map[peerLane]*rate.Limiter{}
	}
	if b.byLane[of] == nil {
		b.byLane[of] = rate.NewLimiter(laneBytesPerSecond[of.lane], burstBytes)
	}
	return b.byLane[of]
}
