package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// dice is a schedule's only source of chance.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0x7461676d61))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

// upTo draws a time from 0 to limit.
func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit) + 1))
}

// between draws a time whose order of magnitude is uniform.
func (d dice) between(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), d.Float64()))
}

// Read implements io.Reader.
func (d dice) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(d.Uint32())
	}
	return len(p), nil
}

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

// split deals items into two groups, of which the first is never empty.
func split[T any](d dice, items []T) (some, rest []T) {
	sure := d.IntN(len(items))
	for i, item := range items {
		if i == sure || d.oneIn(3) {
			some = append(some, item)
		} else {
			rest = append(rest, item)
		}
	}
	return some, rest
}
