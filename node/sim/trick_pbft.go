package sim

import (
	"slices"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

var pbftTricks = []*trick{equivocates, equivocates, agreesWithAll, proposesInvalidBlocks, dawdles, spoilsVotes,
	missignsPrepares, missignsPrepares, missignsPrepares, liesInViewChange, liesInNewView, proposesTooLow, replaysVotes, complainsAlways}

func engineMessage(m message.Message) replica.Payload {
	return &replica.Consensus{To: everySeat, Data: message.Encode(m)}
}

// heardVote returns the prepare or commit in a message of an honest node, or nil.
func heardVote(from *node, m *replica.Message) *message.Vote {
	if c, ok := m.Payload.(*replica.Consensus); ok && !isTraitor(from) {
		if decoded, _ := message.Decode(c.Data); kindOfPBFT(decoded)&(prepares|commits) != 0 {
			return decoded.(*message.Vote)
		}
	}
	return nil
}

// propose replaces the body of a pre-prepare, and signs it.
func (t *traitor) propose(f *frame, body *chain.Proposal) {
	v := f.engine.(*message.Vote)
	v.Digest = body.Digest()
	v.Vote, f.body = t.vote(v.Statement), body
}

func otherThan(p *chain.Proposal) *chain.Proposal {
	return chain.NewProposal(p.Epoch, p.Height, p.Time+1, p.Txs)
}

// echo answers a vote with the traitor's own for the same block, whatever that is.
func echo(t *traitor, from *node, m *replica.Message) *replica.Message {
	if v := heardVote(from, m); v != nil {
		t.say(from, m.Epoch, engineMessage(&message.Vote{Vote: t.vote(v.Statement)}))
	}
	return m
}

var equivocates = &trick{
	name: "proposes two blocks for one height",
	send: func(t *traitor, f *frame) {
		if f.body != nil && t.favours(f.to) {
			t.propose(f, otherThan(f.body))
		} else if f.body == nil && kindOfPBFT(f.engine)&(prepares|commits) != 0 {
			f.copies = 0
		}
	},
	hear: echo,
}

var agreesWithAll = &trick{
	name: "votes for whatever each peer votes for, to one camp only",
	send: func(_ *traitor, f *frame) {
		if f.body == nil && kindOfPBFT(f.engine)&(prepares|commits) != 0 {
			f.copies = 0
		}
	},
	hear: func(t *traitor, from *node, m *replica.Message) *replica.Message {
		if t.favours(from) {
			return echo(t, from, m)
		}
		return m
	},
}

var proposesInvalidBlocks = &trick{
	name: "proposes invalid or useless blocks",
	send: func(t *traitor, f *frame) {
		if f.body != nil {
			t.propose(f, t.spoil(f.body))
		}
	},
}

// spoil returns a block that is invalid or useless, in place of body.
func (t *traitor) spoil(body *chain.Proposal) *chain.Proposal {
	p, choice := *body, body.Digest() // the same choice for every peer
	switch choice[0] % 12 {
	case 0:
		p.Txs = append(chain.Txs{t.forgery(p.Txs[0])}, p.Txs[1:]...)
	case 1:
		p.Txs = nil
	case 2:
		p.Txs = slices.Repeat(p.Txs[:1], int(min(t.chain.Limits.BlockTxs, 40))+1)
	case 3:
		p.Epoch++
	case 4:
		p.Height++
	case 5:
		p.Time += 3_600_000
	case 6:
		p.Time -= 50_000
	case 7, 8: // valid, and all skipped
		if t.top() > 0 {
			p.Txs = t.decided[0].Proposal.Txs
		}
	case 9:
		p.Txs = slices.Clone(p.Txs)
		slices.Reverse(p.Txs)
	}
	return chain.NewProposal(p.Epoch, p.Height, p.Time, p.Txs)
}

func (t *traitor) forgery(tx chain.Tx) chain.Tx {
	return chain.Draft{Genesis: t.Hash, Kind: tx.Kind(), Nonce: tx.Nonce(), Payload: tx.Payload()}.Sign(rubberStamp{tx.Sender(), true})
}

var dawdles = &trick{
	name: "is just slow enough",
	send: func(t *traitor, f *frame) {
		if kindOfPBFT(f.engine)&(prepares|newViews) != 0 {
			f.delay = T*15/16 - 8*t.latency
		}
	},
}

var spoilsVotes = &trick{
	name: "repeats, forges and shifts votes",
	send: func(t *traitor, f *frame) {
		v, ok := f.engine.(*message.Vote)
		if !ok {
			return
		}
		switch by := pick[uint64](t.dice, 1, 1<<64-1); t.IntN(9) {
		case 0:
			v.Kind += chain.VoteKind(by)
		case 1:
			v.Epoch += chain.Epoch(by)
		case 2:
			v.View += chain.View(by)
		case 3:
			v.Height += chain.Height(by)
		case 4:
			v.Digest[0] += byte(by)
		case 5:
			v.Signature[t.IntN(len(v.Signature))]++
			return
		default:
			f.copies *= 3
		}
		if t.oneIn(2) {
			v.Vote = t.vote(v.Statement)
		}
	},
}

var missignsPrepares = &trick{
	name: "signs every prepare badly, and withholds its commits",
	send: func(_ *traitor, f *frame) {
		if kind := kindOfPBFT(f.engine); kind == prepares {
			f.engine.(*message.Vote).Signature[0]++
		} else if kind == commits {
			f.copies = 0
		}
	},
}

var liesInViewChange = &trick{
	name: "lies in VIEW-CHANGE",
	send: func(t *traitor, f *frame) {
		vc, ok := f.engine.(*message.ViewChange)
		if !ok {
			return
		}
		switch s := &vc.Summary; t.IntN(6) {
		case 0:
			s.Height, s.Lock, vc.Proof = 0, nil, message.Proof{}
		case 1:
			s.Height += 2
		case 2, 3: // a lock from the highest view, with a certificate that it signed alone
			lock := t.vote(chain.Statement{Kind: chain.Prepare, Epoch: f.Epoch, View: vc.View - 1, Height: s.Height + 1, Digest: t.randomHash()})
			s.Lock = &message.LockClaim{View: lock.View, Digest: lock.Digest}
			vc.Proof.Lock = &chain.Certificate{Statement: lock.Statement, Signature: lock.Signature}
			vc.Proof.Lock.Signers.Add(s.Seat)
		default:
			s.Lock, vc.Proof.Lock = nil, nil
		}
		vc.Summary.Signature = t.vote(vc.Summary.Statement(f.Epoch, vc.View)).Signature
	},
}

var liesInNewView = &trick{
	name: "lies in NEW-VIEW, and proposes against it",
	send: func(t *traitor, f *frame) {
		if v, ok := f.engine.(*message.Vote); ok && f.body != nil && v.View > 0 {
			t.propose(f, otherThan(f.body))
		}
		nv, ok := f.engine.(*message.NewView)
		if !ok {
			return
		}
		switch t.IntN(6) {
		case 0:
			f.copies = 0
		case 1:
			nv.Proof.Lock = nil
		case 2:
			for i := range nv.Summaries {
				nv.Summaries[i].Lock, nv.Proof.Lock = nil, nil
			}
		case 3: // only summaries without a lock, repeated until they look like a quorum
			if i := slices.IndexFunc(nv.Summaries, func(s message.Summary) bool { return s.Lock == nil }); i >= 0 {
				nv.Summaries, nv.Proof.Lock = slices.Repeat(nv.Summaries[i:i+1], pick(t.dice, 1, len(nv.Summaries))), nil
			}
		}
		nv.Signature = t.vote(nv.Statement(f.Epoch)).Signature
	},
}

var proposesTooLow = &trick{
	name: "proposes at each peer's next height, with or without a NEW-VIEW",
	send: func(t *traitor, f *frame) {
		nv, ok := f.engine.(*message.NewView)
		if !ok || !f.to.running() {
			return
		}
		body := t.proposalFor(f.to)
		vote := t.vote(chain.Statement{Kind: chain.Prepare, Epoch: f.Epoch, View: nv.View, Height: body.Height, Digest: body.Digest()})
		t.say(f.to, f.Epoch, &replica.Consensus{To: everySeat, Data: message.Encode(&message.Vote{Vote: vote}), Body: body})
		if t.oneIn(3) {
			f.copies = 0
		}
	},
	hear: echo,
}

var replaysVotes = &trick{
	name: "replays others' votes, as its own and to their authors",
	hear: func(t *traitor, from *node, m *replica.Message) *replica.Message {
		v := heardVote(from, m)
		if v == nil || !t.oneIn(4) {
			return m
		}
		t.say(t.anyNode(), m.Epoch, engineMessage(v))
		if seat, seated := t.n.replica.Committee().SeatOf(*from.key); seated {
			t.after(t.between(T/1000, 2*T), func() { t.say(from, m.Epoch, engineMessage(&message.Witness{Seat: seat, Vote: v.Vote})) })
		}
		return m
	},
}

var complainsAlways = &trick{
	name: "complains of every view, and of views to come",
	send: func(t *traitor, f *frame) {
		s, ok := f.engine.(*message.Status)
		if !ok {
			return
		}
		vote := t.vote(chain.Statement{Kind: chain.Complaint, Epoch: f.Epoch, View: pick(t.dice, s.View, s.View+1, 1_000_000)})
		t.say(f.to, f.Epoch, engineMessage(&message.Vote{Vote: vote}))
		if t.oneIn(4) && t.n.engine != nil {
			cert := chain.Certificate{Statement: vote.Statement, Signature: vote.Signature}
			cert.Signers.Add(t.n.engine.seat)
			t.say(f.to, f.Epoch, engineMessage(&message.Timeout{Certificate: cert}))
		}
	},
}
