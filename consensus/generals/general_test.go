package generals

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

const delta = time.Second

func testRun(algorithm Algorithm, n, m int) Run {
	return Run{Algorithm: algorithm, Serial: 7, N: n, M: m, Delta: delta, MaxValueBytes: 32}
}

func (r Run) message(round int, orders ...Order) []byte {
	msg := Message{Serial: r.Serial, Commander: r.Commander, Round: uint8(round), Signed: r.Algorithm == SM, Orders: orders}
	return msg.Append(nil)
}

func (r Run) oral(value Value, path ...ID) []byte {
	return r.message(len(path)-1, Order{Path: NewPath(path...), Value: value})
}

func decided(t *testing.T, g *General) Value {
	value, ok := g.Decision()
	require.True(t, ok)
	return value
}

func TestBadOrdersAreDroppedWithTheirReason(t *testing.T) {
	run, other, rival := testRun(OM, 7, 2), testRun(OM, 7, 2), testRun(OM, 7, 2)
	other.Serial, rival.Commander = 8, 3
	for _, c := range []struct {
		want Reason
		data []byte
	}{
		{WrongCommander, run.oral(Attack, 3, 2)},
		{WrongCommander, run.message(0, Order{Value: Attack})},
		{WrongSender, run.oral(Attack, 0, 3)},
		{WrongSender, run.oral(Attack, 0)},
		{Repeated, run.oral(Attack, 0, 2, 2)},
		{Repeated, run.oral(Attack, 0, 0, 2)},
		{HasReceiver, run.oral(Attack, 0, 1, 2)},
		{Stranger, run.oral(Attack, 0, 7, 2)},
		{TooLong, run.oral(Attack, 0, 3, 4, 2)},
		{WrongRound, run.message(2, Order{Path: NewPath(0, 2), Value: Attack})},
		{Unreadable, run.oral(Value(strings.Repeat("x", 33)), 0, 2)},
		{Unreadable, []byte("attack")},
		{OtherRun, other.oral(Attack, 0, 2)},
		{OtherRun, rival.oral(Attack, 3, 2)},
	} {
		g := New(run, 1, "", Keys{})
		require.Empty(t, g.Receive(0, 2, c.data))
		require.Equal(t, map[Reason]int{c.want: 1}, g.Stats().Dropped)
		require.Equal(t, []int{1, 5, 20}, g.book.(*oralBook).due)
	}
}

func TestTheFirstValueForAPathStands(t *testing.T) {
	run := testRun(OM, 4, 1)
	g := New(run, 1, "", Keys{})
	g.Receive(0, 2, run.oral(Attack, 0, 2))
	g.Receive(0, 2, run.oral(Retreat, 0, 2))
	g.Receive(0, 3, run.oral(Retreat, 0, 3))
	g.Receive(0, 0, run.oral(Attack, 0))
	require.Equal(t, Attack, decided(t, g))
	require.Equal(t, map[Reason]int{Duplicate: 1}, g.Stats().Dropped)
}

func TestAHurriedGeneralStillWaitsForTheFixedDeadline(t *testing.T) {
	run := testRun(OM, 4, 1)
	g := New(run, 1, "", Keys{})
	require.Len(t, g.Receive(0, 0, run.oral(Attack, 0)), 2, "round 0 ends as soon as its order is in")
	at, _ := g.Deadline()
	require.Equal(t, 2*delta, at)

	// The commander kept the others waiting until the end of round 0.
	g.Receive(2*delta-1, 2, run.oral(Attack, 0, 2))
	g.Receive(2*delta-1, 3, run.oral(Retreat, 0, 3))
	require.Equal(t, Attack, decided(t, g))
}

func TestALateOrderCountsAsTheDefault(t *testing.T) {
	run := testRun(OM, 4, 1)
	g := New(run, 1, "", Keys{})
	relays := g.Receive(delta, 0, run.oral(Attack, 0))
	require.Equal(t, run.oral(Retreat, 0, 1), relays[0].Data)
	require.Equal(t, map[Reason]int{Late: 1}, g.Stats().Dropped)
	require.Nil(t, g.Tree(1), "nothing is decided yet")
	g.Tick(2 * delta)
	require.True(t, g.Tree(1).Missing)
	require.Equal(t, 2, g.Tree(0).Folded)
}

func TestOnlyAStrictMajorityWins(t *testing.T) {
	run := testRun(OM, 5, 1)
	for votes, want := range map[[4]Value]Value{
		{"a", "a", "a", "b"}: "a",
		{"b", "a", "a", "a"}: "a",
		{"a", "a", "b", "b"}: Retreat,
		{"a", "a", "b", "c"}: Retreat,
		{"", "", "", "c"}:    "",
	} {
		g := New(run, 1, "", Keys{})
		g.Receive(0, 0, run.oral(votes[0], 0))
		for from := ID(2); from < 5; from++ {
			g.Receive(0, from, run.oral(votes[from-1], 0, from))
		}
		require.Equal(t, want, decided(t, g), votes)
	}
}

func TestALoneCommanderDecides(t *testing.T) {
	g := New(testRun(OM, 1, 0), 0, Attack, Keys{})
	require.Empty(t, g.Tick(0))
	require.Equal(t, Attack, decided(t, g))
}

func testKeys(n int) []Keys {
	keys, public := make([]Keys, n), make([]crypto.PublicKey, n)
	for i := range keys {
		keys[i] = Keys{Private: crypto.NewPrivateKey(crypto.Seed{byte(i)}), Public: public}
		public[i] = keys[i].Private.Public()
	}
	return keys
}

func (r Run) signed(keys []Keys, value Value, path ...ID) Order {
	order := Order{Value: value}
	for _, id := range path {
		order.Path = order.Path.Then(id)
		order.Chain = append(order.Chain, keys[id].Private.Sign(r.Link(order.Path, value, order.Chain)))
	}
	return order
}

func TestEveryLinkOfAChainIsChecked(t *testing.T) {
	run, keys := testRun(SM, 5, 2), testKeys(5)
	earlier := run
	earlier.Serial--
	good := func() Order { return run.signed(keys, Attack, 0, 2, 3) }
	cases := []Order{good(), good(), good(), good(), good(), earlier.signed(keys, Attack, 0, 2, 3)}
	for k := range 3 {
		cases[k].Chain[k][0] ^= 1
	}
	cases[3].Value = "camp"
	cases[4].Path = NewPath(0, 4, 3)
	decide := func(order Order) (Value, map[Reason]int) {
		g := New(run, 1, "", keys[1])
		g.Receive(0, 3, run.message(2, order))
		g.Tick(3 * delta)
		return decided(t, g), g.Stats().Dropped
	}
	for _, order := range cases {
		value, dropped := decide(order)
		require.Equal(t, Retreat, value)
		require.Equal(t, map[Reason]int{BadSignature: 1}, dropped)
	}
	value, _ := decide(good())
	require.Equal(t, Attack, value)
}

func TestAShortChainIsLateInALaterRound(t *testing.T) {
	run, keys := testRun(SM, 4, 1), testKeys(4)
	g := New(run, 1, "", keys[1])
	g.Receive(delta, 0, run.message(0, run.signed(keys, Attack, 0)))
	g.Receive(delta, 0, run.message(1, run.signed(keys, Attack, 0)))
	g.Tick(2 * delta)
	require.Equal(t, Retreat, decided(t, g))
	require.Equal(t, map[Reason]int{Late: 1, WrongRound: 1}, g.Stats().Dropped)
}

func TestTwoSignedValuesAreEnough(t *testing.T) {
	run, keys := testRun(SM, 4, 1), testKeys(4)
	g := New(run, 1, "", keys[1])
	relays := g.Receive(0, 0, run.message(0, run.signed(keys, "a", 0), run.signed(keys, "b", 0), run.signed(keys, "c", 0)))
	require.Equal(t, run.message(1, run.signed(keys, "a", 0, 1), run.signed(keys, "b", 0, 1)), relays[0].Data)
	g.Tick(2 * delta)
	require.Equal(t, Retreat, decided(t, g))
}

func TestMessagesKeepManyValuesApart(t *testing.T) {
	for _, count := range []int{narrowValues, narrowValues + 1} {
		sent := Message{Serial: 1, Round: 1}
		for i := range count {
			sent.Orders = append(sent.Orders, Order{Path: NewPath(0, ID(i)), Value: Value(fmt.Sprint(i))})
		}
		got, err := codec.Decode[Message](sent.Append(nil))
		require.NoError(t, err)
		require.Equal(t, sent, *got)
	}
}

func TestValuesPrintAsText(t *testing.T) {
	require.Equal(t, Attack, ParseValue("Attack"))
	require.Equal(t, `Dawn "" "a b" "\x1b[2J"`, fmt.Sprintf("%s %s %s %s", ParseValue("Dawn"), Value(""), Value("a b"), Value("\x1b[2J")))
}

func FuzzReceive(f *testing.F) {
	keys := testKeys(5)
	runs := []Run{testRun(OM, 5, 2), testRun(SM, 5, 2)}
	f.Add(uint8(3), runs[0].oral(Attack, 0, 2, 3))
	f.Add(uint8(0), runs[0].oral(Attack, 0))
	f.Add(uint8(2), runs[1].message(1, runs[1].signed(keys, Attack, 0, 2)))
	f.Fuzz(func(t *testing.T, from uint8, data []byte) {
		for _, run := range runs {
			for self := range ID(2) {
				g := New(run, self, Attack, keys[self])
				g.Receive(0, ID(from), data)
				g.Tick(3 * delta)
				require.LessOrEqual(t, len(decided(t, g)), run.MaxValueBytes)
			}
		}
	})
}
