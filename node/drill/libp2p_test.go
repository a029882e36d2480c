package drill

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
)

// Rounds are long, so that a loaded machine does not make loyal generals late, and
// the plays run side by side, since most of them only wait.
func TestLibp2pGivesTheSameResultAsMemory(t *testing.T) {
	plans := []Plan{NewPlan(generals.OM, 1, 0), NewPlan(generals.OM, 10, 3), scripted(t, 7, 1, "two-traitors")}
	for _, strategy := range traitor.Strategies() {
		plans = append(plans, with(generals.OM, 4, 1, strategy, 3), with(generals.SM, 4, 1, strategy, 0))
	}
	outcomes := make([]*Outcome, len(plans))
	var plays errgroup.Group
	plays.SetLimit(8)
	for i := range plans {
		plans[i].Delta = 5 * time.Second
		plays.Go(func() (err error) {
			outcomes[i], err = plans[i].Play(t.Context(), Libp2p{})
			return err
		})
	}
	require.NoError(t, plays.Wait())
	for i, plan := range plans {
		want, got, name := play(t, plan), outcomes[i], fmt.Sprint(plan.Run, " ", plan.Strategy)
		require.Equal(t, want.Decisions, got.Decisions, name)
		require.Equal(t, want.Rounds, got.Rounds, name)
		require.Equal(t, want.Stats, got.Stats, name)
		require.Equal(t, want.Tree(1, plan.M), got.Tree(1, plan.M), name)
	}
}

func TestLibp2pStopsWhenAsked(t *testing.T) {
	plan := with(generals.OM, 4, 1, traitor.Silent, 0)
	plan.Delta = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := plan.Play(ctx, Libp2p{})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	_, err = NewPlan(generals.OM, MaxHosts+1, 1).Play(t.Context(), Libp2p{})
	require.ErrorContains(t, err, "at most 32 hosts")
}
