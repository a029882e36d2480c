package replica

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// One reply holds at most maxServedBlocks, and ends once it has maxServedBytes.
	maxServedBlocks = 256
	maxServedBytes  = 2 << 20
	chunkBytes      = 1 << 20
)

// Serve does the part of a message's work that needs committed data only, and
// returns the reply, if there is one. Unlike the other methods it may run on any
// goroutine, so that serving never holds up a commit. A driver gives each message
// from a stream to Serve, and then to Receive.
func (r *Replica) Serve(from crypto.PublicKey, m *Message) *Message {
	var answer func(*ledger.View) Payload
	switch want := m.Payload.(type) {
	case *WantBlocks:
		answer = want.answer
	case *WantHistory:
		answer = want.answer
	case *WantChunk:
		answer = func(latest *ledger.View) Payload { return want.answer(latest, &r.pins) }
	case *History:
		r.backfill(from, want)
		return nil
	default:
		return nil
	}
	view := r.cfg.Ledger.View()
	defer view.Release()
	return &Message{view.Charter().Epoch, view.Head().Header.Height, answer(view)}
}

// answer is empty if the first block is not held.
func (want *WantBlocks) answer(view *ledger.View) Payload {
	reply := new(Blocks)
	for height, bytes := max(want.From, 1), 0; roomFor(len(reply.Blocks), bytes); height++ {
		block, err := view.Block(height)
		if err != nil {
			break
		}
		reply.Blocks, bytes = append(reply.Blocks, *block), bytes+block.Proposal.Txs.Size()
	}
	return reply
}

func (want *WantHistory) answer(view *ledger.View) Payload {
	reply := new(History)
	for height, bytes := want.Last, 0; height >= max(want.First, chain.Height(1)) && roomFor(len(reply.Blocks), bytes); height-- {
		block, err := view.Executed(height)
		if err != nil {
			break
		}
		reply.Blocks, bytes = append(reply.Blocks, *block), bytes+block.Proposal.Txs.Size()
	}
	return reply
}

func roomFor(blocks, bytes int) bool { return blocks < maxServedBlocks && bytes < maxServedBytes }

func (want *WantChunk) answer(view *ledger.View, pins *pins) Payload {
	if pinned := pins.hold(want.Height); pinned != nil {
		defer pinned.Release()
		view = pinned
	}
	reply := &Chunk{WantChunk: *want}
	if view.Head().Header.Height == want.Height {
		reply.Chunk, _ = view.Chunk(want.Span, chunkBytes) // a failed read stops the node by itself
	}
	return reply
}
