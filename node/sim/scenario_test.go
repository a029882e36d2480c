package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// stage is a world that a test directs. Its nodes are named A, B, C, …, and all
// the checks of a random schedule apply.
type stage struct {
	*world
	*require.Assertions
}

// scenario plays a script under three seeds, each followed by the usual recovery:
// every pending transaction settles, and every honest validator votes again.
func scenario(t *testing.T, s setting, script func(s stage)) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playScenario(t, seed, s, script) })
	}
}

func playScenario(t *testing.T, seed uint64, s setting, script func(s stage)) {
	w := newWorld(newDice(seed), s, new(timeline))
	w.jitter = s.latency
	defer func() {
		if lines := w.timeline.lines; t.Failed() {
			t.Log("\n" + strings.Join(lines[max(0, len(lines)-80):], "\n"))
		}
	}()
	if v := w.try(func() { script(stage{w, require.New(t)}); w.recover() }); v != nil {
		t.Fatal(v.Check, ": ", v.Detail)
	}
}

func (s stage) group(names string) (nodes []*node) {
	for _, name := range names {
		nodes = append(nodes, s.nodes[name-'A'])
	}
	return nodes
}

func (s stage) node(name string) *node { return s.group(name)[0] }

// begin starts the nodes, and commits a first block.
func (s stage) begin() {
	s.startAll()
	s.commitsWithin(T, s.payVia("A"))
	s.awaitRest()
}

// load has all clients send until the recovery.
func (s stage) load(pace time.Duration) {
	s.busy = true
	s.setLoad(pace)
}

func (s stage) payVia(name string) chain.Tx {
	tx := s.pay(s.senders[0])
	s.submit(s.node(name), tx)
	return tx
}

func (s stage) until(bound time.Duration, what string, done func() bool) {
	s.await(bound, func() string {
		if done() {
			return ""
		}
		return "it is not so that " + what
	})
}

func (s stage) commitsWithin(bound time.Duration, tx chain.Tx) {
	s.until(bound, "the transaction has committed", func() bool { _, applied := s.applied[tx.Hash()]; return applied })
}

// growsWithin waits for that many more blocks.
func (s stage) growsWithin(bound time.Duration, blocks chain.Height) {
	goal := s.top() + blocks
	s.until(bound, "the chain has grown", func() bool { return s.top() >= goal })
}

// votesAgain shows that a validator votes, by making it part of the only quorum.
func (s stage) votesAgain(name, stopping string) {
	end := s.crash(false, s.node(stopping))
	s.commitsWithin(8*T, s.payVia(name))
	end()
}

func (s stage) view(name string) chain.View { return s.node(name).replica.Status().View }

func (s stage) primary() *node {
	name := s.node("B").replica.Status().Primary
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.name == name })]
}

func (s stage) logged(text string) bool {
	return slices.ContainsFunc(s.timeline.lines, func(line string) bool { return strings.Contains(line, text) })
}

// spending runs for a while, and returns the messages sent and the blocks made.
func (s stage) spending(d time.Duration) (messages int, blocks chain.Height) {
	messages, blocks = s.usage.Messages, s.top()
	s.run(d)
	return s.usage.Messages - messages, s.top() - blocks
}
