package pbft_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

// T is the base timeout of every script.
const T = 2 * time.Second

// cluster runs engines named A, B, C, … over links that deliver at once, unless a
// script drops or holds what they carry. In a script "AB" means A and B, and "*" all.
type cluster struct {
	*chaintest.Network
	t     testing.TB
	now   consensus.Now
	nodes []*node

	bodies  map[crypto.Hash]consensus.Checked // every body made, with its verdict
	decided map[chain.Height]crypto.Hash

	rules       []rule
	queue, held []packet
	sent        []packet
}

type packet struct {
	from, to *node
	kind     string
	send     consensus.Send
}

type rule struct {
	kinds, from, to string
	hold            bool
}

// script runs a test on four equal validators, with stand-in and with real signatures.
func script(t *testing.T, run func(c *cluster)) { scriptWith(t, chaintest.Equal(4), run) }

func scriptWith(t *testing.T, powers []chain.Power, run func(c *cluster)) {
	for name, realBLS := range map[string]bool{"stand-in": false, "BLS": true} {
		t.Run(name, func(t *testing.T) {
			run(newCluster(t, chaintest.New(chaintest.Options{Powers: powers, RealBLS: realBLS})))
		})
	}
}

func newCluster(t testing.TB, network *chaintest.Network) *cluster {
	c := &cluster{Network: network, t: t, now: consensus.Now{Wall: 1 << 40},
		bodies: map[crypto.Hash]consensus.Checked{}, decided: map[chain.Height]crypto.Hash{}}
	for seat := range chain.Seat(c.Committee.Size()) {
		c.nodes = append(c.nodes, &node{c: c, seat: seat, name: string(rune('A' + seat)), blocks: []*chain.Certified{{}}})
	}
	c.start("*")
	return c
}

func named(names, name string) bool { return names == "*" || strings.Contains(names, name) }

func (c *cluster) each(names string, do func(*node)) {
	for _, n := range c.nodes {
		if named(names, n.name) {
			do(n)
		}
	}
	c.settle()
}

func (c *cluster) node(name string) *node { return c.nodes[name[0]-'A'] }

func (c *cluster) start(names string) { c.each(names, (*node).start) }

// stop crashes nodes without a word to their peers.
func (c *cluster) stop(names string) { c.each(names, (*node).stop) }

func (c *cluster) restart(names string) { c.stop(names); c.start(names) }

func (c *cluster) tell(names string, event consensus.Event) {
	c.each(names, func(n *node) { n.step(event) })
}

// submit gives every pool the work for that many blocks.
func (c *cluster) submit(blocks int) { c.each("*", func(n *node) { n.submit(blocks) }) }

// catchUp hands nodes the blocks that another has committed, as their driver would.
func (c *cluster) catchUp(names, from string) {
	c.each(names, func(n *node) {
		for _, block := range c.node(from).blocks[len(n.blocks):] {
			n.step(consensus.Observed{Certificate: &block.Certificate})
			n.commit(block)
		}
	})
}

// drop loses messages of the listed kinds from now on. The kind "body" is a fetch.
func (c *cluster) drop(kinds, from, to string) {
	c.rules = append(c.rules, rule{kinds, from, to, false})
}

// hold keeps messages back until heal.
func (c *cluster) hold(kinds, from, to string) {
	c.rules = append(c.rules, rule{kinds, from, to, true})
}

func (c *cluster) isolate(name string) { c.drop("*", name, "*"); c.drop("*", "*", name) }

func (c *cluster) heal() {
	c.rules, c.queue, c.held = nil, append(c.queue, c.held...), nil
	c.settle()
}

func (c *cluster) ruleFor(kind string, from, to *node) *rule {
	for i, r := range c.rules {
		if named(r.kinds, kind) && named(r.from, from.name) && named(r.to, to.name) {
			return &c.rules[i]
		}
	}
	return nil
}

func kindOf(data []byte) string {
	m, _ := message.Decode(data)
	switch m := m.(type) {
	case *message.Vote:
		return m.Kind.String()
	case *message.ViewChange:
		return "view-change"
	case *message.NewView:
		return "new-view"
	}
	return strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", m), "*message."))
}

// settle runs until quiet, with the clocks standing still.
func (c *cluster) settle() {
	for steps, busy := 0, true; busy; steps++ {
		require.Less(c.t, steps, 100_000, "the engines never fall quiet")
		if busy = len(c.queue) > 0; busy {
			p := c.queue[0]
			c.queue = c.queue[1:]
			if r := c.ruleFor(p.kind, p.from, p.to); r == nil {
				p.to.receive(p.from.seat, p.send)
			} else if r.hold {
				c.held = append(c.held, p)
			}
		}
		for _, n := range c.nodes {
			busy = n.work() || busy
		}
	}
}

// run lets time pass.
func (c *cluster) run(d time.Duration) {
	for end := c.now.Mono + d; c.now.Mono < end; c.settle() {
		next := end
		for _, n := range c.nodes {
			if n.engine != nil {
				next = min(next, n.wake)
			}
		}
		c.now = consensus.Now{Mono: next, Wall: c.now.Wall + chain.Time((next - c.now.Mono).Milliseconds())}
	}
}

// expect compares each node's view and height, written "v0h1", or "-" if it is down.
func (c *cluster) expect(want string) {
	c.t.Helper()
	var got []string
	for _, n := range c.nodes {
		if n.engine == nil {
			got = append(got, "-")
		} else {
			got = append(got, fmt.Sprintf("v%dh%d", n.engine.View(), n.height()))
		}
	}
	require.Equal(c.t, want, strings.Join(got, " "))
}

func (c *cluster) expectWho(want, what string, did func(*node) bool) {
	c.t.Helper()
	got := ""
	for _, n := range c.nodes {
		if did(n) {
			got += n.name
		}
	}
	require.Equal(c.t, want, got, what)
}

// expectVoters compares who has ever signed and sent a vote of that kind, view and height.
func (c *cluster) expectVoters(want string, kind chain.VoteKind, view chain.View, height chain.Height) {
	c.t.Helper()
	place := chain.Statement{Kind: kind, View: view, Height: height}
	c.expectWho(want, "who sent "+place.String(), func(n *node) bool { _, voted := n.votes[place]; return voted })
}

// expectNote compares who has made a note of that name.
func (c *cluster) expectNote(want, name string) {
	c.t.Helper()
	c.expectWho(want, "who noted "+name, func(n *node) bool { return slices.Contains(n.notes, name) })
}

func (c *cluster) expectEqual(want, got any) { c.t.Helper(); require.Equal(c.t, want, got) }

// prepared is the digest of a node's prepare vote.
func (c *cluster) prepared(name string, view chain.View, height chain.Height) crypto.Hash {
	return c.node(name).votes[chain.Statement{Kind: chain.Prepare, View: view, Height: height}].Digest
}

// committed is the digest of the proposal that a node has committed at height.
func (c *cluster) committed(name string, height chain.Height) crypto.Hash {
	return c.node(name).blocks[height].Header.Proposal
}

// lastSent is the latest message of that kind from a node, whether it arrived or not.
func (c *cluster) lastSent(kind, from string) message.Message {
	for _, p := range slices.Backward(c.sent) {
		if p.kind == kind && p.from.name == from {
			m, _ := message.Decode(p.send.Data)
			return m
		}
	}
	require.FailNow(c.t, from+" has sent no "+kind)
	return nil
}

// The rest lets a script speak with a validator's key.

func (c *cluster) newBody(height chain.Height, at chain.Time, invalid error) consensus.Ref {
	ref := consensus.Ref{Height: height, Digest: crypto.Sum(fmt.Append(nil, "body ", len(c.bodies)))}
	c.bodies[ref.Digest] = consensus.Checked{Ref: ref, Time: at, Err: invalid}
	return ref
}

func (c *cluster) body(height chain.Height) consensus.Ref { return c.newBody(height, c.now.Wall, nil) }

func (c *cluster) sign(name string, s chain.Statement) chain.Vote {
	return c.Vote(c.Committee, c.node(name).seat, s)
}

func prepare(view chain.View, ref consensus.Ref) chain.Statement {
	return chain.Statement{Kind: chain.Prepare, View: view, Height: ref.Height, Digest: ref.Digest}
}

func (c *cluster) inject(from, to string, m message.Message, body *consensus.Ref) {
	c.each(to, func(n *node) { n.receive(c.node(from).seat, consensus.Send{Data: message.Encode(m), Body: body}) })
}

func (c *cluster) vote(from, to string, s chain.Statement) {
	c.inject(from, to, &message.Vote{Vote: c.sign(from, s)}, nil)
}

func (c *cluster) prePrepare(from, to string, view chain.View, ref consensus.Ref) {
	c.inject(from, to, &message.Vote{Vote: c.sign(from, prepare(view, ref))}, &ref)
}

// endView shows nodes a timeout certificate for view.
func (c *cluster) endView(to string, view chain.View) {
	m := &message.Timeout{Certificate: c.Certify(c.Committee, chain.Statement{Kind: chain.Complaint, View: view})}
	c.each(to, func(n *node) {
		n.receive((n.seat+1)%chain.Seat(len(c.nodes)), consensus.Send{Data: message.Encode(m)})
	})
}
