package node

import (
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
			require.NoError(t, b.spend(t.Context(), flooder, p2p.Votes, cost))
		}
		require.InDelta(t, 3, time.Since(start).Seconds(), 0.01, "a burst, and then 8,192 frames a second")

		start = time.Now()
		require.NoError(t, b.spend(t.Context(), flooder, p2p.Bulk, 10*burstBytes))
		require.NoError(t, b.spend(t.Context(), other, p2p.Votes, cost))
		require.Zero(t, time.Since(start))
	})
}

func TestAMessageOnAnotherLaneDropsItsStream(t *testing.T) {
	data := (&replica.Message{Payload: &replica.WantBlocks{From: 1}}).Append(nil)
	require.ErrorContains(t, new(handler).Receive(crypto.PublicKey{1}, p2p.Votes, data), "came on the votes lane")
}
