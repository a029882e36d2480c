package replica

import (
	"fmt"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// The payloads by which a node gets a snapshot, and the history behind it.
type (
	// WantSnapshot asks a peer to hold a state ready. The message's epoch says which
	// handovers the asker lacks.
	WantSnapshot struct{}

	// Snapshot answers WantSnapshot with the block whose state is held.
	Snapshot struct {
		Head      chain.Certified
		Handovers []chain.Handover
	}

	// WantChunk asks for the start of a span of the state at a height.
	WantChunk struct {
		Height chain.Height
		Span   state.Span
	}

	// Chunk answers WantChunk.
	Chunk struct {
		WantChunk
		Chunk *state.Chunk // nil if that state is not held
	}

	// WantHistory asks for blocks with their results, from Last down to First.
	WantHistory struct{ First, Last chain.Height }

	// History answers WantHistory, highest block first.
	History struct{ Blocks []ledger.Executed }
)

func (*WantSnapshot) kind() payloadKind { return wantSnapshotKind }
func (*Snapshot) kind() payloadKind     { return snapshotKind }
func (*WantChunk) kind() payloadKind    { return wantChunkKind }
func (*Chunk) kind() payloadKind        { return chunkKind }
func (*WantHistory) kind() payloadKind  { return wantHistoryKind }
func (*History) kind() payloadKind      { return historyKind }

// Append encodes nothing.
func (*WantSnapshot) Append(dst []byte) []byte { return dst }

// Read decodes nothing.
func (*WantSnapshot) Read(*codec.Reader) {}

// Append encodes s.
func (s *Snapshot) Append(dst []byte) []byte {
	return codec.AppendList(s.Head.Append(dst), s.Handovers)
}

// Read decodes what Append wrote.
func (s *Snapshot) Read(r *codec.Reader) {
	s.Head.Read(r)
	s.Handovers = codec.ReadList[chain.Handover](r, chain.MinCertifiedBytes)
}

// Append encodes w.
func (w *WantChunk) Append(dst []byte) []byte {
	return append(codec.U64(dst, w.Height), w.Span.Bytes()...)
}

// Read decodes what Append wrote.
func (w *WantChunk) Read(r *codec.Reader) {
	var err error
	w.Height = chain.Height(r.U64())
	w.Span, err = state.ParseSpan(r.Take(state.SpanBytes))
	r.Fail(err)
}

// Append encodes c.
func (c *Chunk) Append(dst []byte) []byte {
	if dst = c.WantChunk.Append(dst); c.Chunk == nil {
		return dst
	}
	return append(dst, c.Chunk.Bytes()...)
}

// Read decodes what Append wrote.
func (c *Chunk) Read(r *codec.Reader) {
	if c.WantChunk.Read(r); r.Len() > 0 {
		var err error
		c.Chunk, err = state.ParseChunk(r.Take(r.Len()))
		r.Fail(err)
	}
}

// Append encodes w.
func (w *WantHistory) Append(dst []byte) []byte { return codec.U64(dst, w.First, w.Last) }

// Read decodes what Append wrote.
func (w *WantHistory) Read(r *codec.Reader) {
	w.First, w.Last = chain.Height(r.U64()), chain.Height(r.U64())
}

// Append encodes h.
func (h *History) Append(dst []byte) []byte { return codec.AppendList(dst, h.Blocks) }

// Read decodes what Append wrote.
func (h *History) Read(r *codec.Reader) { h.Blocks = readBlocks[ledger.Executed](r) }

func readBlocks[T any, P codec.Readable[T]](r *codec.Reader) []T {
	blocks := codec.ReadList[T, P](r, chain.MinCertifiedBytes)
	if len(blocks) > maxServedBlocks {
		r.Fail(fmt.Errorf("a reply has %d blocks, and the most is %d", len(blocks), maxServedBlocks))
	}
	return blocks
}
