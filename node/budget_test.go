package node

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p"
)

func TestAFloodSlowsOnlyItsOwnLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b budgets
		flooder, other, cost := crypto.PublicKey{1}, crypto.PublicKey{2}, costOf(new(replica.Message), 0)
		start := time.Now()
		for range 4 * 8192 {
			require.NoError(t, b.lane(peerLane{flooder, p2p.Votes}).spend(t.Context(), cost))
		}
		require.InDelta(t, 3, time.Since(start).Seconds(), 0.01, "a burst, and then 8,192 frames a second")

		start = time.Now()
		require.NoError(t, b.lane(peerLane{flooder, p2p.Bulk}).spend(t.Context(), 10*burstBytes))
		require.NoError(t, b.lane(peerLane{other, p2p.Votes}).spend(t.Context(), cost))
		require.Zero(t, time.Since(start))
	})
}

func TestALaneHasFewFramesInTheInbox(t *testing.T) {
	var lane laneBudget
	for i := 1; i <= 64; i++ {
		require.Equal(t, i%32 == 0, lane.endsTurn(costOf(&replica.Message{Payload: new(replica.Beacon)}, 0)))
	}
	require.True(t, lane.endsTurn(costOf(&replica.Message{Payload: new(replica.WantBody)}, 0)))
}

func TestAnAuthorsLargeGossipTakesTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b budgets
		flooder := authorTopic{crypto.PublicKey{1}, p2p.Transactions}
		enters := func(of authorTopic) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := b.takeTurn(ctx, of, 200)
			return err == nil
		}
		release, err := b.takeTurn(t.Context(), flooder, 1<<20)
		require.NoError(t, err)
		require.False(t, enters(flooder))
		require.True(t, enters(authorTopic{flooder.author, p2p.Fallback}))
		require.True(t, enters(authorTopic{crypto.PublicKey{2}, flooder.topic}))
		release()
		require.True(t, enters(flooder))
		require.True(t, enters(flooder))
	})
}

func TestAMessageOnAnotherLaneDropsItsStream(t *testing.T) {
	data := (&replica.Message{Payload: &replica.WantBlocks{From: 1}}).Append(nil)
	require.ErrorContains(t, new(handler).Receive(crypto.PublicKey{1}, p2p.Votes, data), "came on the votes lane")
}
