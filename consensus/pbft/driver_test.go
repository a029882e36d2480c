package pbft_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// node is the least driver that keeps the contract of consensus.Output. Its pool
// is a count of blocks to make. It fails the test on a fork or a contradicted vote.
type node struct {
	c    *cluster
	seat chain.Seat
	name string

	// These outlive a crash.
	record  []byte
	kept    []consensus.Ref
	blocks  []*chain.Certified
	backlog consensus.Backlog

	engine  consensus.Engine // nil while down
	wake    time.Duration
	bodies  []consensus.Ref
	checks  []consensus.Ref
	commits []*chain.Certified
	answers []consensus.Event

	votes      map[chain.Statement]chain.Vote // by their place, with a zero digest
	notes      []string
	evidence   []chain.Evidence
	unrecorded *chain.Statement
}

func (n *node) height() chain.Height { return chain.Height(len(n.blocks) - 1) }

func (n *node) config() consensus.Config {
	return consensus.Config{Committee: n.c.Committee, Seat: n.seat, Signer: n.c.SignerAt(n.c.Committee, n.seat),
		Timeout: T, Head: n.blocks[n.height()], Record: n.record}
}

func (n *node) start() {
	var err error
	n.engine, err = pbft.New(n.config(), n.c.now)
	require.NoError(n.c.t, err)
	if n.votes == nil {
		n.votes = map[chain.Statement]chain.Vote{}
	}
	n.step(n.backlog)
}

func (n *node) stop() { n.engine, n.bodies, n.checks, n.commits, n.answers = nil, nil, nil, nil, nil }

func (n *node) submit(blocks int) {
	if n.backlog.Executable == 0 {
		n.backlog.ExecutableSince, n.backlog.OldestSince = n.c.now.Mono, n.c.now.Mono
	}
	n.backlog.Executable += blocks
	n.backlog.Unproposed += blocks
	n.step(n.backlog)
}

func (n *node) receive(from chain.Seat, send consensus.Send) {
	n.step(consensus.Received{From: from, Data: send.Data})
	if send.Body != nil && slices.Contains(n.checks, *send.Body) {
		n.bodies = append(n.bodies, *send.Body)
	}
}

func (n *node) step(event consensus.Event) {
	if n.engine == nil {
		return
	}
	view := n.engine.View()
	out := n.engine.Step(n.c.now, event)
	if out.Unrecorded != nil {
		n.unrecorded = out.Unrecorded
		n.stop()
		return
	}
	if n.engine.View() != view {
		n.bodies, n.checks = nil, nil
	}
	if out.Record != nil {
		n.record = out.Record
	}
	for _, ref := range out.Keep {
		require.True(n.c.t, n.holds(ref), "%s is to keep a body that it lacks", n.name)
	}
	n.wake, n.kept = out.Wake, append(n.kept, out.Keep...)
	n.checks, n.commits = append(n.checks, out.Checks...), append(n.commits, out.Commits...)
	n.evidence = append(n.evidence, out.Evidence...)
	for _, note := range out.Notes {
		n.notes = append(n.notes, note.Name)
	}
	for _, send := range out.Sends {
		n.send(send)
	}
	if out.Build != nil {
		n.build(out.Build)
	}
	if ref := out.Execute; ref != nil {
		parent := &n.blocks[n.height()].Header
		n.answers = append(n.answers, consensus.Executed{Header: chain.Header{Height: ref.Height, Parent: parent.Hash(), Proposal: ref.Digest}})
	}
}

func (n *node) send(send consensus.Send) {
	m, err := message.Decode(send.Data)
	require.NoError(n.c.t, err)
	if vote, ok := m.(*message.Vote); ok {
		place := chain.Statement{Kind: vote.Kind, View: vote.View, Height: vote.Height}
		require.False(n.c.t, n.votes[place].Conflicts(vote.Statement), "%s contradicts its %s", n.name, n.votes[place].Statement)
		n.votes[place] = vote.Vote
	}
	for seat := range send.To.All() {
		p := packet{n, n.c.nodes[seat], kindOf(send.Data), send}
		n.c.queue, n.c.sent = append(n.c.queue, p), append(n.c.sent, p)
	}
}

func (n *node) build(b *consensus.Build) {
	if b.Fresh {
		n.backlog.Unproposed = n.backlog.Executable
	}
	built := consensus.Built{Ref: consensus.Ref{Height: b.Height}, Empty: n.backlog.Unproposed == 0}
	if !built.Empty {
		built.Ref = n.c.body(b.Height)
		n.bodies = append(n.bodies, built.Ref)
		n.backlog.Unproposed--
	}
	n.answers = append(n.answers, built, n.backlog)
}

func (n *node) holds(ref consensus.Ref) bool {
	committed := ref.Height <= n.height() && n.blocks[ref.Height].Header.Proposal == ref.Digest
	return n.engine != nil && (committed || slices.Contains(n.bodies, ref) || slices.Contains(n.kept, ref))
}

func (n *node) fetch(ref consensus.Ref) bool {
	if !n.holds(ref) && slices.ContainsFunc(n.c.nodes, func(peer *node) bool { return peer.holds(ref) && n.c.ruleFor("body", peer, n) == nil }) {
		n.bodies = append(n.bodies, ref)
	}
	return n.holds(ref)
}

func (n *node) committable(block *chain.Certified) bool {
	return block.Header.Height == n.height()+1 && n.fetch(consensus.Ref{Height: block.Header.Height, Digest: block.Header.Proposal})
}

// work does one thing that the engine has asked for, and reports whether there was any.
func (n *node) work() bool {
	if n.engine == nil {
		return false
	}
	if len(n.answers) > 0 {
		answer := n.answers[0]
		n.answers = n.answers[1:]
		n.step(answer)
	} else if i := slices.IndexFunc(n.checks, n.fetch); i >= 0 {
		checked := n.c.bodies[n.checks[i].Digest]
		n.checks = slices.Delete(n.checks, i, i+1)
		n.step(checked)
	} else if i := slices.IndexFunc(n.commits, n.committable); i >= 0 {
		n.commit(n.commits[i])
	} else if n.wake <= n.c.now.Mono {
		n.step(consensus.Tick{})
	} else {
		return false
	}
	return true
}

func (n *node) commit(block *chain.Certified) {
	c, header := n.c, &block.Header
	require.NoError(c.t, c.Committee.VerifyCertified(block))
	if hash, decided := c.decided[header.Height]; decided {
		require.Equal(c.t, hash, header.Hash(), "%s forks at height %d", n.name, header.Height)
	}
	c.decided[header.Height] = header.Hash()
	n.blocks = append(n.blocks, block)
	n.kept = slices.DeleteFunc(n.kept, func(ref consensus.Ref) bool { return ref.Height <= header.Height })

	b := &n.backlog
	b.Executable = max(b.Executable-1, 0)
	b.Unproposed, b.ExecutableSince, b.OldestSince = min(b.Unproposed, b.Executable), c.now.Mono, c.now.Mono
	n.step(*b)
	n.step(consensus.Committed{Block: block})
}
