package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// specimens makes true payloads of every kind from a short chain, around any numbers.
type specimens struct {
	donor  *rig
	blocks []chain.Block
}

func newSpecimens(t testing.TB) *specimens {
	s := &specimens{donor: newRig(t, 2, pool.DefaultLimits())}
	for nonce := range uint64(12) {
		s.blocks = append(s.blocks, s.donor.commit(transfers(0, nonce, 1)...))
	}
	return s
}

func (s *specimens) all(a, b uint64, data []byte) []Payload {
	view := s.donor.cfg.Ledger.View()
	defer view.Release()
	some, digest, seats := s.blocks[:a%4], crypto.Sum(data), chain.Seats{byte(a), byte(b)}
	body, txs := s.blocks[a%12].Proposal, append(transfers(1, a, int(b%3)), network.Sign(network.Accounts[2], chain.ApplicationTx, b, data))
	vote := func(digest crypto.Hash) chain.Vote {
		return network.Vote(network.Committee, 0, chain.Statement{Kind: chain.Commit, View: chain.View(a), Height: chain.Height(b), Digest: digest})
	}
	chunk, history := &WantChunk{Height: 12}, &WantHistory{chain.Height(a % 13), chain.Height(b % 13)}
	return []Payload{
		prePrepare(chain.Height(b), txs),
		&Consensus{To: seats, Data: message.Encode(&message.Status{View: chain.View(a), Height: chain.Height(b)})},
		&Beacon{chain.Time(a), a%2 == 0, chain.View(b), seats, chain.Height(a ^ b), b%2 == 0},
		&Transactions{txs},
		&WantBody{consensus.Ref{Height: chain.Height(b), Digest: digest}},
		&Body{body},
		&WantBlocks{chain.Height(b)},
		&Blocks{append([]chain.Block(nil), some...)},
		&Accusation{chain.NewEvidence(network.Members[0].BLSKey, vote(digest), vote(crypto.Hash{}))},
		&WantSnapshot{},
		&Snapshot{*view.Head(), append([]chain.Handover(nil), slices.Repeat([]chain.Handover{{Last: *view.Head(), Next: *view.Charter()}}, int(a%2))...)},
		chunk, chunk.answer(view, new(pins)), &Chunk{WantChunk: WantChunk{Height: chain.Height(a)}},
		history, history.answer(view),
	}
}

func TestEveryPayloadSurvivesItsEncodingAndNoPartOfIt(t *testing.T) {
	s, kinds := newSpecimens(t), map[payloadKind]bool{}
	seeded.Check(t, func(t *rapid.T) {
		a, b := rapid.Uint64().Draw(t, "a"), rapid.Uint64().Draw(t, "b")
		for _, payload := range s.all(a, b, rapid.SliceOf(rapid.Byte()).Draw(t, "data")) {
			m := &Message{chain.Epoch(b), chain.Height(a), payload}
			data := m.Append(nil)
			require.Equal(t, data, overTheWire(t, m).Append(nil))
			kinds[payload.kind()] = true
			switch payload.(type) {
			case *Chunk: // it ends with its message, and only its proof shows that it is whole
				continue
			case *History: // an empty list in a result may come back as nil
			default:
				require.Equal(t, m, overTheWire(t, m))
			}
			_, err := codec.Decode[Message](data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
			require.Error(t, err)
			_, err = codec.Decode[Message](append(data, 0))
			require.Error(t, err)
		}
	})
	for kind := range payloadKind(255) {
		require.Equal(t, newPayload(kind) != nil, kinds[kind], "kind %d", kind)
	}
}

func TestPayloadsPastTheirLimitsAreRefused(t *testing.T) {
	small, large := transfers(0, 0, 1), chain.Txs{network.Tx(network.Accounts[0], 0, accounts.Put([]byte("k"), make([]byte, maxBatchBytes/2)))}
	block := newSpecimens(t).blocks[:1]
	for name, build := range map[string]func(extra int) Payload{
		"no transaction":     func(extra int) Payload { return &Transactions{small[extra:]} },
		"many transactions":  func(extra int) Payload { return &Transactions{slices.Repeat(small, maxBatchTxs+extra)} },
		"large transactions": func(extra int) Payload { return &Transactions{slices.Repeat(large, 2+extra)} },
		"blocks":             func(extra int) Payload { return &Blocks{slices.Repeat(block, maxServedBlocks+extra)} },
		"an engine message":  func(extra int) Payload { return &Consensus{Data: make([]byte, maxEngineBytes+extra)} },
	} {
		overTheWire(t, &Message{Payload: build(0)})
		_, err := codec.Decode[Message]((&Message{Payload: build(1)}).Append(nil))
		require.Error(t, err, name)
	}
}

func FuzzMessage(f *testing.F) {
	for _, payload := range newSpecimens(f).all(3, 5, []byte("data")) {
		f.Add((&Message{1, 2, payload}).Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := codec.Decode[Message](data); err == nil {
			require.Equal(t, data, m.Append(nil), "a message has one encoding")
		}
	})
}

// FuzzReplica lets the first primary send anything, at any pace. The script's bytes
// choose, in turn, a true payload, the message being fuzzed, a pause or a lost link.
// The replica must neither panic nor stop, and must then take the true chain.
func FuzzReplica(f *testing.F) {
	s := newSpecimens(f)
	payloads := s.all(2, 1, nil)
	const fuzzed, pause, flap, choices = 16, 17, 18, 19
	require.Len(f, payloads, fuzzed)
	for i, payload := range payloads {
		f.Add((&Message{0, 12, payload}).Append(nil), []byte{0, fuzzed, 2, pause, byte(i), 10, pause, fuzzed, 12, flap, 7, pause, 15, fuzzed})
	}
	f.Add((&Message{0, 12, &Beacon{Earliest: 13}}).Append(nil), []byte{fuzzed, 10, pause, 12, pause, 2, 15})
	f.Fuzz(func(t *testing.T, data, script []byte) {
		m, err := codec.Decode[Message](data)
		if err != nil {
			return
		}
		r := newRig(t, 1, pool.DefaultLimits())
		for _, step := range script[:min(len(script), 64)] {
			switch step %= choices; step {
			case fuzzed:
				r.take(0, m)
			case pause:
				r.pass(timeout/2 + time.Millisecond)
			case flap:
				r.Linked(r.clock, keyOf(0), !r.peers.linked(keyOf(0)))
			default:
				r.take(0, &Message{0, m.Height, payloads[step]})
			}
			out := r.flush()
			for _, send := range out.Sends {
				overTheWire(t, send.Message)
			}
			r.verify(out.Jobs...)
			r.Status()
		}
		r.hear(2, &Blocks{s.blocks})
		r.flush()
		require.Equal(t, s.blocks[11].Header, r.cfg.Ledger.Head().Header)
	})
}
