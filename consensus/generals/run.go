package generals

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// MaxGenerals is the size of the largest run.
const MaxGenerals = 256

// maxDelta keeps every deadline far from overflow.
const maxDelta = 24 * time.Hour

// Algorithm is OM or SM.
type Algorithm string

// The two algorithms.
const (
	OM Algorithm = "om"
	SM Algorithm = "sm"
)

// Run is what all generals know before the first order is sent.
type Run struct {
	Algorithm Algorithm
	// Serial and Commander tell the run from every other among the same generals.
	Serial    uint64
	Commander ID
	// N generals withstand M traitors, in rounds 0 to M.
	N, M int
	// Delta is the time allowed for each round.
	Delta time.Duration
	// MaxValueBytes is the length past which a value is unreadable. It bounds what
	// a traitor can make a loyal general store and relay.
	MaxValueBytes int
}

// String names the algorithm as the paper does: OM(2).
func (r Run) String() string { return fmt.Sprintf("%s(%d)", strings.ToUpper(string(r.Algorithm)), r.M) }

// Validate reports what makes the run impossible. It allows N ≤ 3M, where OM runs
// but promises nothing.
func (r Run) Validate() error {
	switch {
	case r.Algorithm != OM && r.Algorithm != SM:
		return fmt.Errorf("the algorithm is om or sm, not %q", r.Algorithm)
	case r.M < 0:
		return fmt.Errorf("m is a number of traitors, and cannot be %d", r.M)
	case r.N < 1 || r.N > MaxGenerals:
		return fmt.Errorf("a run has 1 to %d generals, not %d", MaxGenerals, r.N)
	case r.M > 0 && r.M > r.N-2:
		return fmt.Errorf("%s needs at least m+2 generals, or its last round has no receiver; there are %d", r, r.N)
	case int(r.Commander) >= r.N:
		return fmt.Errorf("the commander is one of the generals 0 to %d, not %d", r.N-1, r.Commander)
	case r.Delta <= 0 || r.Delta > maxDelta:
		return fmt.Errorf("the time for a round is above zero and at most %v, not %v", maxDelta, r.Delta)
	case r.MaxValueBytes < len(Retreat):
		return fmt.Errorf("a limit of %d bytes leaves no room for the default value", r.MaxValueBytes)
	}
	return nil
}

// Deadline is the time after the run's start at which round ends at the latest.
// It never depends on when the round began: a traitor can hurry a general into a
// round, but cannot shorten the time that the others have to answer in it.
func (r Run) Deadline(round int) time.Duration { return time.Duration(round+1) * r.Delta }

// OrdersInRound is how many orders are sent in round when all are loyal. Under OM
// each of the n−1 lieutenants receives (n−2)!/(n−2−round)!. Under SM each relays
// the one value once.
func (r Run) OrdersInRound(round int) *big.Int {
	if r.Algorithm == SM && round > 1 {
		return new(big.Int)
	}
	return new(big.Int).MulRange(int64(r.N-1-round), int64(r.N-1))
}

// Orders is the sum of OrdersInRound over all rounds.
func (r Run) Orders() *big.Int {
	total := new(big.Int)
	for round := 0; round <= r.M; round++ {
		total.Add(total, r.OrdersInRound(round))
	}
	return total
}

// Messages is how many messages carry those orders: one from the commander to each
// lieutenant, then one per round from each lieutenant to each other.
func (r Run) Messages() int { return (r.N - 1) * (1 + r.M*(r.N-2)) }

// Lieutenants lists all generals but the commander and those in except.
func (r Run) Lieutenants(except ...ID) []ID {
	ids := make([]ID, 0, r.N)
	for id := range r.N {
		if ID(id) != r.Commander && !slices.Contains(except, ID(id)) {
			ids = append(ids, ID(id))
		}
	}
	return ids
}

// CheckPath returns the reason why to must drop an order that from sent it along
// path, or "" if there is none.
func (r Run) CheckPath(path Path, from, to ID) Reason {
	switch {
	case path == "" || ID(path[0]) != r.Commander:
		return WrongCommander
	case path.Last() != from:
		return WrongSender
	case len(path) > r.M+1:
		return TooLong
	}
	for i := range len(path) {
		switch id := ID(path[i]); {
		case int(id) >= r.N:
			return Stranger
		case id == to:
			return HasReceiver
		case path[:i].Has(id):
			return Repeated
		}
	}
	return ""
}
