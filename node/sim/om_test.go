package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

func TestSeededBatchOfTheOMEngineIsClean(t *testing.T) {
	if testing.Short() {
		t.Skip("takes some 6 s")
	}
	r := requireClean(t, Options{Seed: 1, Runs: 600, Consensus: chain.OM})
	for _, count := range r.Tricks {
		require.Positive(t, count.Schedules, count.Name)
	}
	for _, s := range slices.Concat(foreignStates[chain.PBFT], []state{lockCarried, restartWithLock, bodyFetched, epochEnded}) {
		require.Positive(t, r.States[slices.Index(r.states, s)].Schedules, states[s].name)
	}
}

func healthyOM(validators int) setting {
	s := healthy(validators)
	s.chain.Consensus = chain.OM
	return s
}

func TestOMKeepsCommittingWithMDead(t *testing.T) {
	for validators, dead := range map[int]string{4: "B", 7: "BC", 10: "BCD"} {
		scenario(t, healthyOM(validators), func(s stage) {
			s.begin()
			s.crash(true, s.group(dead)...)
			s.load(T / 2)
			s.growsWithin(20*T, 12)
		})
	}
}

func TestOMCommitsSoonAfterALongOutage(t *testing.T) {
	scenario(t, healthyOM(4), func(s stage) {
		s.begin()
		end := s.crash(true, s.group("CD")...)
		tx := s.payVia("B")
		s.run(200 * T)
		s.False(s.settled(tx))
		end()
		s.commitsWithin(3*T, tx)
	})
}

// Every round is late at first, since a message takes four times the base of Δ.
func TestOMCommitsOnANetworkSlowerThanItsRounds(t *testing.T) {
	scenario(t, healthyOM(4), func(s stage) {
		s.begin()
		s.worsen(network{delay: T / 2})
		s.load(T)
		s.growsWithin(100*T, 5)
		s.True(s.reached[defaultDecided])
	})
}

func TestOMCommitsALockedBlockTwoDaysLater(t *testing.T) {
	scenario(t, healthyOM(4), func(s stage) {
		s.begin()
		endLoss := s.lose(commits, s.nodes, s.nodes)
		s.payVia("B")
		s.run(T / 4)
		locked := *s.choices[slot{0, 2}]
		s.True(locked.chosen)
		end := s.crash(true, s.nodes...)
		endLoss()
		s.run(48 * time.Hour)
		end()
		s.growsWithin(3*T, 1)
		s.Equal(locked.digest, s.decided[1].Header.Proposal)
	})
}

func TestOMIsQuietWithoutWork(t *testing.T) {
	scenario(t, healthyOM(4), func(s stage) {
		s.begin()
		s.run(20 * T)
		s.Zero(s.view("A"), "one transaction took one turn")
	})
}
