package sim

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

// kindOfOM names the OM engine's messages after those of PBFT that a fault would hit
// at the same point: a START is a complaint, its certificate a timeout certificate,
// the commander's order a new view, and a relay a view change.
func kindOfOM(data []byte) messageKind {
	switch m, err := codec.Decode[omledger.Message](data); {
	case err != nil:
		return others
	case m.Vote != nil:
		return kindOfVote(m.Vote.Kind)
	case m.Orders != nil && m.Started != nil:
		return newViews
	case m.Orders != nil:
		return viewChanges
	}
	return timeouts
}

func (w *world) hearOM(n *node, u *utterance) {
	m, err := codec.Decode[omledger.Message](u.data)
	if err != nil {
		w.violate("blame", "%s sends an engine message that cannot be read: %v", n, err)
	}
	if m.Orders != nil && w.timeline != nil {
		round, _ := codec.Decode[generals.Message](m.Orders.Data)
		w.logf(n, "sends round %d of turn %d at height %d, beginning with %.4x", round.Round, m.Orders.Turn, m.Orders.Height, string(round.Orders[0].Value))
	}
	switch vote := m.Vote; {
	case vote == nil:
	case vote.Kind != chain.Start:
		if !w.hearTurnVote(n, u, vote.Statement) {
			return
		}
	case n.lock.Epoch == vote.Epoch && n.lock.Height == vote.Height && (m.Prepared == nil || m.Prepared.View < n.lock.View):
		w.violate("promises", "%s signed %s, and its START for turn %d does not show that lock", n, n.lock, vote.View)
	}
	w.springAmbushes(n, kindOfOM(u.data))
}

// hearTurnVote is hearVote for an engine whose turns rise within each height only:
// a validator may finish one block during a turn for the next.
func (w *world) hearTurnVote(n *node, u *utterance, vote chain.Statement) bool {
	if vote.Epoch < n.epoch {
		w.violate("promises", "%s signs %s after a vote of epoch %d", n, vote, n.epoch)
	}
	n.epoch = vote.Epoch
	n.votes = slices.DeleteFunc(n.votes, func(earlier chain.Statement) bool { return earlier.Epoch < vote.Epoch || earlier.Height <= u.height })
	for _, earlier := range n.votes {
		if earlier.Conflicts(vote) || (earlier.Height == vote.Height && earlier.View > vote.View) {
			w.violate("promises", "%s signs %s after %s", n, vote, earlier)
		}
	}
	if slices.Contains(n.votes, vote) {
		return false
	}
	if vote.Kind == chain.Commit && slices.ContainsFunc(n.votes, func(earlier chain.Statement) bool { return earlier.Height > vote.Height }) {
		w.reach(finishedLate)
	}
	w.countVote(n, u, vote)
	return true
}

// threatens judges a prepare vote against a chosen block. The OM engine has no
// NEW-VIEW, so a validator without the lock may not know of it, and may cast one.
// One that is locked must not, and such votes must never be able to make a quorum.
func (w *world) threatens(n *node, u *utterance, vote chain.Statement, c *choice) bool {
	if c.dissent == nil {
		c.dissent = map[chain.Statement]chain.Seats{}
	}
	voters := c.dissent[vote]
	voters.Add(u.engine.seat)
	c.dissent[vote] = voters
	locked := n.lock.Epoch == vote.Epoch && n.lock.Height == vote.Height && n.lock.View >= c.view
	return locked || w.quorumWithTraitors(u.engine.committee, voters)
}

var omTricks = []*trick{commandsTwoBlocks, commandsTwoBlocks, liesInRelays, forgesPaths, racesTheDeadline, hidesLocks,
	hidesLocks, commandsInvalidBlocks, startsAlways}

func turnMessage(m omledger.Message) replica.Payload {
	return &replica.Consensus{To: everySeat, Data: m.Append(nil)}
}

// editOrders lets change rewrite the round of orders in a frame, if it has one.
func (f *frame) editOrders(change func(*generals.Message)) {
	if f.turn != nil && f.turn.Orders != nil {
		round, err := codec.Decode[generals.Message](f.turn.Orders.Data)
		must(err)
		change(round)
		f.turn.Orders.Data = round.Append(nil)
	}
}

// command replaces the body of a commander's order.
func (f *frame) command(body *chain.Proposal) {
	digest := body.Digest()
	f.body = body
	f.editOrders(func(round *generals.Message) { round.Orders[0].Value = generals.Value(digest[:]) })
}

// echoTurnVote answers an honest vote with the traitor's own for the same thing.
func echoTurnVote(t *traitor, from *node, m *replica.Message) *replica.Message {
	if c, ok := m.Payload.(*replica.Consensus); ok && !isTraitor(from) {
		if heard, err := codec.Decode[omledger.Message](c.Data); err == nil && heard.Vote != nil {
			t.say(from, m.Epoch, turnMessage(omledger.Message{Vote: new(t.vote(heard.Vote.Statement))}))
		}
	}
	return m
}

// withholdVote keeps back the node's own prepares and commits, for echoTurnVote to replace.
func (f *frame) withholdVote() {
	if f.turn != nil && f.turn.Vote != nil && f.turn.Vote.Kind != chain.Start {
		f.copies = 0
	}
}

var commandsTwoBlocks = &trick{
	name: "commands two blocks in one turn, and votes for both",
	send: func(t *traitor, f *frame) {
		if f.withholdVote(); f.body != nil && t.favours(f.to) {
			f.command(otherThan(f.body))
		}
	},
	hear: echoTurnVote,
}

var liesInRelays = &trick{
	name: "relays the default, or made-up digests",
	send: func(t *traitor, f *frame) {
		f.editOrders(func(round *generals.Message) {
			for i, order := range round.Orders {
				made := t.randomHash()
				round.Orders[i].Value = pick(t.dice, order.Value, generals.Retreat, generals.Value(made[:]), "", order.Value+"too long for a digest")
			}
		})
	},
}

var forgesPaths = &trick{
	name: "forges paths, rounds and turns",
	send: func(t *traitor, f *frame) {
		f.editOrders(func(round *generals.Message) {
			path := make([]generals.ID, t.IntN(5))
			for i := range path {
				path[i] = generals.ID(t.IntN(len(t.nodes) + 1))
			}
			lie := generals.Order{Path: pick(t.dice, "", generals.NewPath(round.Commander)) + generals.NewPath(path...), Value: generals.Retreat}
			round.Orders = slices.Insert(round.Orders, 0, lie)
			round.Round += pick[uint8](t.dice, 0, 0, 0, 1, 255)
			f.turn.Orders.Turn += pick[chain.View](t.dice, 0, 0, 0, 1, 1_000_000)
			f.copies *= 2
		})
	},
}

var racesTheDeadline = &trick{
	name: "hurries one camp, and reaches the other at the deadline",
	send: func(t *traitor, f *frame) {
		f.editOrders(func(round *generals.Message) {
			if !t.favours(f.to) {
				f.delay = max(T/8*time.Duration(round.Round+1)-t.upTo(4*t.latency), 0)
			}
		})
	},
}

var hidesLocks = &trick{
	name: "lets one camp lock, hides or forges locks, and commands against them",
	send: func(t *traitor, f *frame) {
		if f.withholdVote(); f.turn == nil || f.turn.Prepared == nil {
			return
		}
		if f.body != nil {
			f.command(otherThan(f.body))
		}
		switch lock := f.turn.Prepared; t.IntN(3) {
		case 0:
			f.turn.Prepared = nil
		case 1:
			if lock.View++; f.body != nil {
				lock.Digest = f.body.Digest()
			}
		}
	},
	hear: func(t *traitor, from *node, m *replica.Message) *replica.Message {
		if t.favours(from) {
			return echoTurnVote(t, from, m)
		}
		return m
	},
}

var commandsInvalidBlocks = &trick{
	name: "commands invalid or useless blocks",
	send: func(t *traitor, f *frame) {
		if f.body != nil {
			f.command(t.spoil(f.body))
		}
	},
}

var startsAlways = &trick{
	name: "asks for every turn, and for turns to come",
	send: func(t *traitor, f *frame) {
		if f.turn == nil || f.turn.Started == nil {
			return
		}
		next := f.turn.Started.Statement
		next.View += pick[chain.View](t.dice, 1, 1, 1, 2, 1_000_000)
		next.Height += pick[chain.Height](t.dice, 0, 1)
		m := omledger.Message{Vote: new(t.vote(next))}
		if t.oneIn(8) && t.n.engine != nil {
			m.Started = &chain.Certificate{Statement: next, Signature: m.Vote.Signature}
			m.Started.Signers.Add(t.n.engine.seat)
		}
		t.say(f.to, f.Epoch, turnMessage(m))
	},
}
