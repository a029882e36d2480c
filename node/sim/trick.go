package sim

import (
	"slices"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

const censors = "censors one sender"

// commonTricks work against any engine.
var commonTricks = []*trick{twins, twins, rollsBack, censor, withholdsBodies, liesOfItsHeight, liesInCatchUp, drips, claimsToPrune, sendsJunk}

var twins = &trick{
	name: "runs twice with one key",
	begin: func(t *traitor) {
		twin := t.addNode(&t.Members[t.n.index])
		twin.traitor, twin.twin, t.n.twin = &traitor{t.world, twin, t.plot, t.shameless}, t.n, twin
	},
	send: func(t *traitor, f *frame) {
		if !t.faces(f.to) {
			f.copies = 0
		}
	},
	hear: func(t *traitor, from *node, m *replica.Message) *replica.Message {
		if _, isEngine := m.Payload.(*replica.Consensus); isEngine && !t.faces(from) {
			return nil
		}
		return m
	},
}

// faces gives each twin one camp, and a quarter of the time both.
func (t *traitor) faces(n *node) bool {
	first := t.favours(n)
	if n.twin != nil {
		first = n.index < n.twin.index
	}
	return t.plot.camps>>62 == 0 || first == (t.n.index < t.n.twin.index)
}

var rollsBack = &trick{
	name: "restarts from old copies of its disk",
	begin: func(t *traitor) {
		old := t.n.disk.Clone()
		t.repeat(T, func() {
			if t.oneIn(2) {
				old = t.n.disk.Clone()
			} else if t.n.running() && t.busy {
				t.n.stop(true)
				t.n.disk = old.Clone()
				t.n.start()
			}
		})
	},
}

var censor = &trick{
	name: censors,
	hear: func(t *traitor, _ *node, m *replica.Message) *replica.Message {
		if batch, ok := m.Payload.(*replica.Transactions); ok {
			return &replica.Message{Epoch: m.Epoch, Height: m.Height, Payload: &replica.Transactions{Txs: t.admit(batch.Txs)}}
		}
		return m
	},
}

var withholdsBodies = &trick{
	name: "withholds bodies",
	send: func(t *traitor, f *frame) {
		if !t.favours(f.to) {
			f.body = nil
		}
		switch f.Payload.(type) {
		case *replica.Body, *replica.Blocks:
			f.copies = 0
		}
	},
}

var liesOfItsHeight = &trick{
	name: "lies in its statuses and beacons",
	send: func(t *traitor, f *frame) {
		f.Height = pick(t.dice, 0, f.Height+1, f.Height+100, 1<<64-1)
		if _, ok := f.Payload.(*replica.Beacon); ok {
			f.Payload = &replica.Beacon{Clock: chain.Time(t.Uint64()), Voting: !t.oneIn(4), View: chain.View(t.Uint64()), Reaches: everySeat, Feed: t.oneIn(4)}
		}
		if s, ok := f.engine.(*message.Status); ok {
			*s = message.Status{View: pick(t.dice, 0, s.View, s.View+1, 1_000_000), Height: f.Height, Opened: t.oneIn(2)}
		}
	},
}

var liesInCatchUp = &trick{
	name: "lies in catch-up and snapshot replies",
	send: func(t *traitor, f *frame) {
		switch reply := f.Payload.(type) {
		case *replica.Beacon:
			f.Height++ // so that it is asked
		case *replica.Blocks:
			if f.to.running() {
				f.Payload = &replica.Blocks{Blocks: t.falsify(slices.Clone(reply.Blocks), f.to)}
			}
		case *replica.Snapshot, *replica.Chunk, *replica.History:
			data := f.Append(nil)
			data[t.IntN(len(data))] ^= 1 << t.IntN(8)
			if garbled, err := codec.Decode[replica.Message](data); err == nil {
				f.Message = *garbled
			}
		}
	},
}

var drips = &trick{
	name: "serves blocks one at a time, and slowly",
	send: func(t *traitor, f *frame) {
		delay := T / 10
		if t.favours(f.to) {
			delay = 3 * T / 4
		}
		switch reply := f.Payload.(type) {
		case *replica.Blocks:
			f.Payload, f.delay = &replica.Blocks{Blocks: reply.Blocks[:min(len(reply.Blocks), 1)]}, delay
		case *replica.History:
			f.Payload, f.delay = &replica.History{Blocks: reply.Blocks[:min(len(reply.Blocks), 1)]}, delay
		}
	},
}

// claimsToPrune tries to be the only node with a block, and to lead the others
// past it by a snapshot.
var claimsToPrune = &trick{
	name: "keeps a commit to itself, and offers only snapshots",
	send: func(t *traitor, f *frame) {
		switch payload := f.Payload.(type) {
		case *replica.Beacon:
			beacon := *payload
			beacon.Earliest, f.Payload = f.Height+1, &beacon
		case *replica.Blocks, *replica.History:
			f.copies = 0
		}
		if kind := kindOfPBFT(f.engine); kind == commits || (kind == prepares && !t.favours(f.to)) {
			f.copies = 0
		}
	},
}

func (t *traitor) falsify(blocks []chain.Block, victim *node) []chain.Block {
	if len(blocks) > 0 && t.oneIn(2) {
		switch b := &blocks[t.IntN(len(blocks))]; t.IntN(4) {
		case 0:
			return blocks[1:]
		case 1:
			b.Header.StateRoot = t.randomHash()
		case 2:
			b.Certificate.View++
		default:
			b.Certificate.Signers = everySeat
		}
		return blocks
	}
	// A block that is right in everything but that only this traitor has signed it.
	x, err := victim.ledger.Execute(t.proposalFor(victim))
	seat, seated := victim.replica.Committee().SeatOf(*t.n.key)
	if err != nil || !seated {
		return nil
	}
	vote := t.vote(chain.Statement{Kind: chain.Commit, Epoch: x.Header.Epoch, Height: x.Header.Height, Digest: x.Header.Hash()})
	cert := chain.Certificate{Statement: vote.Statement, Signature: vote.Signature}
	cert.Signers.Add(seat)
	return []chain.Block{{Certified: chain.Certified{Header: x.Header, Certificate: cert}, Proposal: x.Proposal}}
}

var sendsJunk = &trick{
	name: "sends junk, forged transactions and false evidence",
	send: func(t *traitor, f *frame) {
		if !t.oneIn(6) {
			return
		}
		switch c, isEngine := f.Payload.(*replica.Consensus); {
		case isEngine && t.oneIn(2):
			data := slices.Clone(c.Data[:len(c.Data)-t.IntN(2)])
			data[t.IntN(len(data))] ^= 1 << t.IntN(8)
			t.say(f.to, f.Epoch, &replica.Consensus{To: everySeat, Data: data})
		case t.oneIn(3):
			t.say(f.to, f.Epoch, &replica.Transactions{Txs: chain.Txs{t.forge(t.senders[0])}})
		case t.oneIn(2):
			t.say(f.to, f.Epoch, &replica.WantBody{Ref: consensus.Ref{Height: f.Height + chain.Height(t.IntN(3)), Digest: t.randomHash()}})
		default:
			a, b := chain.Statement{Kind: chain.Commit, Height: 1}, chain.Statement{Kind: chain.Commit, Height: 1, Digest: crypto.Hash{1}}
			t.say(f.to, f.Epoch, &replica.Accusation{Evidence: chain.NewEvidence(t.anyNode().signer.Public(), t.vote(a), t.vote(b))})
		}
	},
}
