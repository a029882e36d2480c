package drill

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
	"github.com/tagma-ledger/tagma/internal/seeded"
)

const (
	attack  = generals.Attack
	retreat = generals.Retreat
)

type (
	ids       = []generals.ID
	decisions = map[generals.ID]generals.Value
)

func play(t require.TestingT, plan Plan) *Outcome {
	outcome, err := plan.Play(context.Background(), Memory{})
	require.NoError(t, err)
	return outcome
}

func with(algorithm generals.Algorithm, n, m int, strategy traitor.Strategy, traitors ...generals.ID) Plan {
	plan := NewPlan(algorithm, n, m)
	plan.Strategy, plan.Traitors = strategy, traitors
	return plan
}

func scripted(t *testing.T, n, m int, name string) Plan {
	text, err := os.ReadFile("../../examples/generals/" + name + ".toml")
	require.NoError(t, err)
	script, err := traitor.ParseScript(text)
	require.NoError(t, err)
	plan := with(generals.OM, n, m, traitor.Honest, script.Senders()...)
	plan.Script = script
	return plan
}

// counter notes how many orders of each round are addressed to each general.
type counter struct {
	Actor
	received map[generals.ID][]int
}

func (c counter) count(out []generals.Envelope) []generals.Envelope {
	for _, envelope := range out {
		c.received[envelope.To][envelope.Round] += envelope.Orders
	}
	return out
}

func (c counter) Tick(now time.Duration) []generals.Envelope { return c.count(c.Actor.Tick(now)) }

func (c counter) Receive(now time.Duration, from generals.ID, data []byte) []generals.Envelope {
	return c.count(c.Actor.Receive(now, from, data))
}

func TestOrderCounts(t *testing.T) {
	perLieutenant := [][]int{1: {1, 2}, 2: {1, 5, 20}, 3: {1, 8, 56, 336}, 4: {1, 11, 110, 990, 7920}}
	totals := []int{1: 9, 2: 156, 3: 3609, 4: 108384}
	for m := 1; m <= 4; m++ {
		plan := NewPlan(generals.OM, 3*m+1, m)
		actors, loyal := plan.cast()
		received := map[generals.ID][]int{}
		for i, actor := range actors {
			received[generals.ID(i)], actors[i] = make([]int, m+1), counter{actor, received}
		}
		logs, err := Memory{}.Play(t.Context(), actors)
		require.NoError(t, err)
		outcome := judge(plan, loyal, logs)

		for _, id := range plan.Lieutenants() {
			require.Equal(t, perLieutenant[m], received[id])
		}
		for round, sent := range outcome.Rounds {
			require.EqualValues(t, plan.OrdersInRound(round).Int64(), sent.Orders)
		}
		require.Equal(t, totals[m], outcome.Total.Orders)
		require.EqualValues(t, totals[m], plan.Orders().Int64())
		require.Equal(t, plan.Messages(), outcome.Total.Messages, "one message per peer per round")
		require.Empty(t, outcome.Stats.Dropped)
		require.Zero(t, outcome.Elapsed, "nobody waited for a deadline")
	}
}

func TestSignedCounts(t *testing.T) {
	outcome := play(t, NewPlan(generals.SM, 7, 2))
	require.Equal(t, []int{6, 30, 0}, []int{outcome.Rounds[0].Orders, outcome.Rounds[1].Orders, outcome.Rounds[2].Orders})
	require.EqualValues(t, 36, outcome.Plan.Orders().Int64())
	require.Equal(t, outcome.Plan.Messages(), outcome.Total.Messages)
	require.Equal(t, generals.Stats{Dropped: map[generals.Reason]int{}, Signs: 7, Verifies: 6}, outcome.Stats)
	require.Zero(t, outcome.Elapsed)
}

func TestFourGenerals(t *testing.T) {
	require.Equal(t, decisions{1: retreat, 2: retreat, 3: retreat}, play(t, scripted(t, 4, 1, "two-faced-commander")).Decisions)
	require.Equal(t, decisions{0: attack, 1: attack, 2: attack}, play(t, with(generals.OM, 4, 1, traitor.Flip, 3)).Decisions)
}

func TestTwoTraitorsNeedThreeRounds(t *testing.T) {
	short := play(t, scripted(t, 7, 1, "two-traitors"))
	require.Equal(t, retreat, short.Decisions[1])
	require.Equal(t, attack, short.Decisions[4])
	require.False(t, short.Agreement)

	full := play(t, scripted(t, 7, 2, "two-traitors"))
	require.Equal(t, decisions{1: retreat, 2: retreat, 3: retreat, 4: retreat, 5: retreat}, full.Decisions)
	require.True(t, full.Agreement)
}

func TestMajorityTree(t *testing.T) {
	root := play(t, with(generals.OM, 7, 2, traitor.Flip, 3, 5)).Tree(1, 2)
	var held, resolved []string
	for _, node := range root.Children[0].Children {
		held = append(held, fmt.Sprint(node.Path, " ", node.Held))
	}
	for _, node := range root.Children {
		resolved = append(resolved, fmt.Sprint(node.Path, " ", node.Resolved))
	}
	require.Equal(t, []string{"0-2-3 retreat", "0-2-4 attack", "0-2-5 retreat", "0-2-6 attack"}, held)
	require.Equal(t, []string{"0-2 attack", "0-3 retreat", "0-4 attack", "0-5 retreat", "0-6 attack"}, resolved)
	require.Equal(t, attack, root.Resolved)
}

// slots lists every order that the traitors of plan could send.
func slots(plan Plan) traitor.Script {
	var all traitor.Script
	var walk func(path generals.Path)
	walk = func(path generals.Path) {
		for _, to := range plan.Lieutenants() {
			if path.Has(to) {
				continue
			}
			if slices.Contains(plan.Traitors, path.Last()) {
				all = append(all, traitor.Line{Path: path, To: to})
			}
			if len(path) <= plan.M {
				walk(path.Then(to))
			}
		}
	}
	walk(generals.NewPath(plan.Commander))
	return all
}

// The things to put in a slot. Three values tell all ways apart in which up to
// three receivers can be told the same or not.
var fillings = []traitor.Line{{Value: attack}, {Value: retreat}, {Value: "wait"}, {Value: "camp"}, {Silent: true}}

// search plays every behaviour of one traitor, and counts those that break IC1 or IC2.
func search(t *testing.T, algorithm generals.Algorithm, n int) (runs, violations int) {
	for id := range n {
		for _, order := range []generals.Value{attack, retreat} {
			plan := with(algorithm, n, 1, traitor.Honest, generals.ID(id))
			plan.Order, plan.Script = order, slots(plan)
			var fill func(slot int)
			fill = func(slot int) {
				if slot == len(plan.Script) {
					runs++
					if outcome := play(t, plan); !outcome.Agreement || !outcome.Validity {
						violations++
					}
					return
				}
				for _, filling := range fillings {
					plan.Script[slot].Value, plan.Script[slot].Silent = filling.Value, filling.Silent
					fill(slot + 1)
				}
			}
			fill(0)
		}
	}
	return runs, violations
}

func TestEveryBehaviourOfOneTraitor(t *testing.T) {
	runs, violations := search(t, generals.OM, 4)
	require.Equal(t, 2*(125+3*25), runs)
	require.Zero(t, violations)

	_, violations = search(t, generals.OM, 3)
	require.Positive(t, violations, "three generals cannot bear an oral traitor")

	runs, violations = search(t, generals.SM, 3)
	require.Equal(t, 2*(25+2*5), runs)
	require.Zero(t, violations)
}

func TestSixGeneralsCannotBearTwoTraitors(t *testing.T) {
	outcome := play(t, with(generals.OM, 6, 2, traitor.Flip, 4, 5))
	require.False(t, outcome.Plan.Promised())
	require.Equal(t, decisions{0: attack, 1: retreat, 2: retreat, 3: retreat}, outcome.Decisions)
	require.False(t, outcome.Validity)
	require.True(t, play(t, with(generals.SM, 6, 2, traitor.Flip, 4, 5)).Validity)
}

// Two traitors who share keys show a value to one general in the last round of SM(1).
// One more round lets that general pass it on.
func TestSignedMessagesNeedARoundPerTraitor(t *testing.T) {
	for m, agreement := range map[int]bool{1: false, 2: true} {
		plan := with(generals.SM, 4, m, traitor.Honest, 0, 3)
		plan.Script = traitor.Script{{Path: generals.NewPath(0, 3), To: 1, Value: retreat}}
		require.Equal(t, agreement, play(t, plan).Agreement)
	}
}

// drawPlan draws a commander, a value and k traitors, who follow a strategy or fill
// every slot at will.
func drawPlan(t *rapid.T, algorithm generals.Algorithm, n, m, k int) Plan {
	plan := NewPlan(algorithm, n, m)
	everyone := append(plan.Lieutenants(), 0)
	plan.Commander = rapid.SampledFrom(everyone).Draw(t, "commander")
	plan.Traitors = rapid.Permutation(everyone).Draw(t, "traitors")[:k]
	plan.Order = rapid.SampledFrom([]generals.Value{attack, attack, retreat, "", "\x00\xff"}).Draw(t, "order")
	plan.Strategy = rapid.SampledFrom(traitor.Strategies()).Draw(t, "strategy")
	plan.Seed = rapid.Uint64().Draw(t, "seed")
	if m <= 3 && n <= 7 && rapid.Bool().Draw(t, "scripted") {
		for _, line := range slots(plan) {
			if filling := rapid.IntRange(-3, len(fillings)-1).Draw(t, "filling"); filling >= 0 {
				line.Value, line.Silent = fillings[filling].Value, fillings[filling].Silent
				plan.Script = append(plan.Script, line)
			}
		}
	}
	return plan
}

func requireBoth(t *rapid.T, plan Plan) {
	outcome := play(t, plan)
	require.True(t, plan.Promised())
	require.True(t, outcome.Agreement, "IC1")
	require.True(t, outcome.Validity, "IC2")
}

func TestOralMessagesHoldAbove3m(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := rapid.IntRange(1, 3).Draw(t, "m")
		n := 3*m + rapid.IntRange(1, 2).Draw(t, "spare")
		requireBoth(t, drawPlan(t, generals.OM, n, m, m-rapid.IntRange(0, 1).Draw(t, "fewer")))
	})
}

func TestSignedMessagesHoldForAnyNumber(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := rapid.IntRange(1, 4).Draw(t, "m")
		requireBoth(t, drawPlan(t, generals.SM, m+rapid.IntRange(2, 3).Draw(t, "loyal"), m, m))
	})
}

// The paper's Lemma 1.
func TestValidityHoldsAbove2kPlusM(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m, k := rapid.IntRange(0, 3).Draw(t, "m"), rapid.IntRange(1, 4).Draw(t, "k")
		require.True(t, play(t, drawPlan(t, generals.OM, 2*k+m+1, m, k)).Validity)
	})
}

// staff is one general's part in many runs. It shows every message to every run.
type staff []Actor

func (s staff) Tick(now time.Duration) (out []generals.Envelope) {
	for _, actor := range s {
		out = append(out, actor.Tick(now)...)
	}
	return out
}

func (s staff) Receive(now time.Duration, from generals.ID, data []byte) (out []generals.Envelope) {
	for _, actor := range s {
		out = append(out, actor.Receive(now, from, data)...)
	}
	return out
}

func (s staff) Deadline() (first time.Duration, busy bool) {
	for _, actor := range s {
		if at, running := actor.Deadline(); running && (!busy || at < first) {
			first, busy = at, true
		}
	}
	return first, busy
}

func TestAllCommandingAtOnceGivesOneVector(t *testing.T) {
	for _, algorithm := range []generals.Algorithm{generals.OM, generals.SM} {
		for _, strategy := range traitor.Strategies() {
			const n = 7
			staffs, runs := make([]staff, n), []map[generals.ID]*generals.General{}
			for commander := range generals.ID(n) {
				plan := with(algorithm, n, 2, strategy, 2, 5)
				plan.Commander, plan.Order = commander, generals.Value(fmt.Sprint("plan ", commander))
				actors, loyal := plan.cast()
				runs = append(runs, loyal)
				for i, actor := range actors {
					staffs[i] = append(staffs[i], actor)
				}
			}
			var actors []Actor
			for _, s := range staffs {
				actors = append(actors, s)
			}
			_, err := Memory{}.Play(t.Context(), actors)
			require.NoError(t, err)

			vectors := map[[n]generals.Value]bool{}
			for id := range runs[0] {
				var vector [n]generals.Value
				for commander, loyal := range runs {
					vector[commander], _ = loyal[id].Decision()
				}
				require.EqualValues(t, fmt.Sprint("plan ", id), vector[id])
				vectors[vector] = true
			}
			require.Len(t, vectors, 1, "%s, %s", algorithm, strategy)
		}
	}
}

func TestStrategiesLeaveTheirMark(t *testing.T) {
	marks := map[traitor.Strategy][]generals.Reason{
		traitor.Late:        {generals.Late},
		traitor.Duplicating: {generals.Duplicate},
		traitor.Malformed:   {generals.Unreadable},
		traitor.Forged: {
			generals.WrongCommander, generals.WrongSender, generals.Repeated,
			generals.HasReceiver, generals.Stranger, generals.TooLong,
		},
		traitor.Silent: {},
	}
	for strategy, reasons := range marks {
		dropped := play(t, with(generals.OM, 7, 2, strategy, 3)).Stats.Dropped
		require.ElementsMatch(t, reasons, slices.Collect(maps.Keys(dropped)), strategy)
	}
	require.Equal(t, map[generals.Reason]int{generals.BadSignature: 2}, play(t, with(generals.SM, 4, 1, traitor.Flip, 3)).Stats.Dropped)

	// With no relaying, the decisions are what the commander sent.
	require.Equal(t, decisions{1: attack, 2: retreat, 3: attack, 4: retreat}, play(t, with(generals.OM, 5, 0, traitor.Flip, 0)).Decisions)
	require.Equal(t, decisions{1: attack, 2: attack, 3: retreat, 4: retreat}, play(t, with(generals.OM, 5, 0, traitor.Splitting, 0)).Decisions)
	dice := with(generals.OM, 30, 0, traitor.Random, 0)
	first := play(t, dice).Decisions
	require.Equal(t, first, play(t, dice).Decisions)
	dice.Seed++
	require.NotEqual(t, first, play(t, dice).Decisions)
}

func TestImpossiblePlansAreRefused(t *testing.T) {
	for want, plan := range map[string]Plan{
		"sends 174,865,860 orders":  NewPlan(generals.OM, 19, 6),
		"sends 3,900,997 messages":  NewPlan(generals.SM, 200, 99),
		"needs at least m+2":        NewPlan(generals.OM, 3, 2),
		"1 to 256 generals":         NewPlan(generals.OM, 301, 100),
		"cannot be -1":              NewPlan(generals.OM, 4, -1),
		"om or sm":                  NewPlan("pbft", 4, 1),
		"traitor 4 is not one":      with(generals.OM, 4, 1, traitor.Flip, 4),
		"traitor 2 is named twice":  with(generals.OM, 4, 1, traitor.Flip, ids{2, 2}...),
		`there is no strategy "up"`: with(generals.OM, 4, 1, "up"),
	} {
		_, err := plan.Play(t.Context(), Memory{})
		require.ErrorContains(t, err, want)
	}
}
