package omledger_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/drill"
)

// tap sees each round of orders that a validator sends, and may change it.
type tap func(to generals.ID, at omledger.Place, round *generals.Message)

type tapped struct {
	drill.Actor
	tap  tap
	dead bool
}

func (a tapped) pass(out []generals.Envelope) []generals.Envelope {
	if a.dead {
		return nil
	}
	for i, envelope := range out {
		if msg, _ := codec.Decode[omledger.Message](envelope.Data); a.tap != nil && msg.Orders != nil {
			round, _ := codec.Decode[generals.Message](msg.Orders.Data)
			a.tap(envelope.To, msg.Orders.Place, round)
			msg.Orders.Data = round.Append(nil)
			out[i].Data = msg.Append(nil)
		}
	}
	return out
}

func (a tapped) Tick(now time.Duration) []generals.Envelope { return a.pass(a.Actor.Tick(now)) }

func (a tapped) Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope {
	return a.pass(a.Actor.Receive(now, from, data))
}

func validators(t require.TestingT, factory consensus.Factory, keys *chaintest.Network, blocks int) (all []*drill.Validator) {
	for seat, member := range keys.Members {
		cfg := consensus.Config{Committee: keys.Committee, Seat: chain.Seat(seat), Signer: member.Signer, Timeout: timeout}
		validator, err := drill.NewValidator(factory, cfg, blocks)
		require.NoError(t, err)
		all = append(all, validator)
	}
	return all
}

func equals(n int) *chaintest.Network {
	return chaintest.New(chaintest.Options{Powers: chaintest.Equal(n)})
}

func oneMillisecond(_, _ generals.ID) time.Duration { return time.Millisecond }

func TestOrdersPerBlockMatchTheFormula(t *testing.T) {
	const blocks = 5
	for n, want := range map[int]int{1: 0, 2: 1, 3: 2, 4: 9, 5: 16, 7: 156, 10: 3609} {
		keys, orders := equals(n), map[chain.Height]int{}
		require.EqualValues(t, want, omledger.RunOf(keys.Committee, 0, delta).Orders().Int64())
		var actors []drill.Actor
		all := validators(t, omledger.New, keys, blocks)
		for _, validator := range all {
			actors = append(actors, tapped{Actor: validator, tap: func(_ generals.ID, at omledger.Place, round *generals.Message) {
				orders[at.Height] += len(round.Orders)
			}})
		}
		_, err := drill.Memory{Delay: oneMillisecond}.Play(t.Context(), actors)
		require.NoError(t, err)
		require.Len(t, all[n-1].Committed, blocks)
		for i, block := range all[n-1].Committed {
			require.Equal(t, want, orders[block.Header.Height], "%d validators", n)
			require.EqualValues(t, i, block.Certificate.View, "commanders take turns")
		}
	}
}

func TestItKeepsCommittingWithMDeadOrLying(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		const blocks = 4
		n := rapid.SampledFrom([]int{4, 4, 5, 6, 7, 7, 10}).Draw(rt, "n")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0))
		lie := func(_ generals.ID, _ omledger.Place, round *generals.Message) {
			for i, order := range round.Orders {
				round.Orders[i].Value = []generals.Value{order.Value, value("a"), value("b"), generals.Retreat}[random.IntN(4)]
			}
		}
		all := validators(rt, omledger.New, equals(n), blocks)
		actors := make([]drill.Actor, n)
		var loyal []*drill.Validator
		for k, seat := range random.Perm(n) {
			if actors[seat] = all[seat]; k < (n-1)/3 {
				actors[seat] = tapped{all[seat], lie, rapid.Bool().Draw(rt, "dead")}
			} else {
				loyal = append(loyal, all[seat])
			}
		}
		jitter := func(_, _ generals.ID) time.Duration { return time.Duration(1+random.IntN(20)) * time.Millisecond }
		_, err := drill.Memory{Delay: jitter}.Play(t.Context(), actors)
		require.NoError(rt, err)
		for _, validator := range loyal {
			require.Len(rt, validator.Committed, blocks)
			for i, block := range validator.Committed {
				require.Equal(rt, loyal[0].Committed[i].Header, block.Header)
			}
		}
	})
}

// BenchmarkBlock is the processor time that all validators together spend on
// agreeing on one block. With the stand-in for BLS, what is left is OM and the
// engine's own messages; the rest of the cost with BLS is the certificates.
func BenchmarkBlock(b *testing.B) {
	const blocks = 20
	for _, n := range []int{4, 7, 10} {
		for _, c := range []struct {
			name    string
			factory consensus.Factory
			bls     bool
		}{{"om-without-BLS", omledger.New, false}, {"om", omledger.New, true}, {"pbft", pbft.New, true}} {
			b.Run(fmt.Sprintf("n=%d/%s", n, c.name), func(b *testing.B) {
				keys := chaintest.New(chaintest.Options{Powers: chaintest.Equal(n), RealBLS: c.bls})
				began := processorTime(b)
				for b.Loop() {
					var actors []drill.Actor
					all := validators(b, c.factory, keys, blocks)
					for _, validator := range all {
						actors = append(actors, validator)
					}
					_, err := drill.Memory{Delay: oneMillisecond}.Play(b.Context(), actors)
					require.NoError(b, err)
					require.Len(b, all[0].Committed, blocks)
				}
				b.ReportMetric((processorTime(b)-began).Seconds()*1000/float64(b.N*blocks), "cpu-ms/block")
			})
		}
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
