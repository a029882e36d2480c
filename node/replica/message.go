package replica

import (
	"fmt"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Message is what replicas send one another. It is decoded at the edge, off the
// replica's thread, and is immutable from then on.
type Message struct {
	// Epoch and Height are the sender's current epoch and committed height.
	Epoch   chain.Epoch
	Height  chain.Height
	Payload Payload
}

// Payload is a pointer to one of the types below, or of those in transfer.go.
type Payload interface {
	codec.Appender
	Read(r *codec.Reader)
	kind() payloadKind
}

type payloadKind uint8

const (
	consensusKind payloadKind = iota + 1
	beaconKind
	transactionsKind
	wantBodyKind
	bodyKind
	wantBlocksKind
	blocksKind
	accusationKind
	wantSnapshotKind
	snapshotKind
	wantChunkKind
	chunkKind
	wantHistoryKind
	historyKind
)

// maxEngineBytes bounds an engine's message, apart from its body.
const maxEngineBytes = 4 << 20

type (
	// Consensus carries an engine's message.
	Consensus struct {
		// To names the recipients, for when the message goes by gossip.
		To   chain.Seats
		Data []byte
		Body *chain.Proposal // or nil
	}

	// Beacon goes to every peer twice in a timeout, so that an idle chain's height is known.
	Beacon struct {
		Clock  chain.Time
		Voting bool
		View   chain.View
		// Reaches are the validators that the sender is linked to, or hears by gossip.
		Reaches chain.Seats
		// Earliest is the lowest height whose block the sender can serve.
		Earliest chain.Height
		// Feed asks the receiver to gossip each block that it commits.
		Feed bool
	}

	// Transactions are a batch whose signatures the sender has checked.
	Transactions struct{ chain.Txs }

	// WantBody asks for a body that is not yet committed.
	WantBody struct{ consensus.Ref }

	// Body answers WantBody.
	Body struct{ *chain.Proposal }

	// WantBlocks asks for committed blocks.
	WantBlocks struct{ From chain.Height }

	// Blocks are consecutive committed blocks.
	Blocks struct{ Blocks []chain.Block }

	// Accusation passes on evidence.
	Accusation struct{ chain.Evidence }
)

func (*Consensus) kind() payloadKind    { return consensusKind }
func (*Beacon) kind() payloadKind       { return beaconKind }
func (*Transactions) kind() payloadKind { return transactionsKind }
func (*WantBody) kind() payloadKind     { return wantBodyKind }
func (*Body) kind() payloadKind         { return bodyKind }
func (*WantBlocks) kind() payloadKind   { return wantBlocksKind }
func (*Blocks) kind() payloadKind       { return blocksKind }
func (*Accusation) kind() payloadKind   { return accusationKind }

func newPayload(kind payloadKind) Payload {
	switch kind {
	case consensusKind:
		return new(Consensus)
	case beaconKind:
		return new(Beacon)
	case transactionsKind:
		return new(Transactions)
	case wantBodyKind:
		return new(WantBody)
	case bodyKind:
		return &Body{new(chain.Proposal)}
	case wantBlocksKind:
		return new(WantBlocks)
	case blocksKind:
		return new(Blocks)
	case accusationKind:
		return new(Accusation)
	case wantSnapshotKind:
		return new(WantSnapshot)
	case snapshotKind:
		return new(Snapshot)
	case wantChunkKind:
		return new(WantChunk)
	case chunkKind:
		return new(Chunk)
	case wantHistoryKind:
		return new(WantHistory)
	case historyKind:
		return new(History)
	}
	return nil
}

// Gossipable reports whether an honest node might gossip m.
func (m *Message) Gossipable() bool {
	switch payload := m.Payload.(type) {
	case *Consensus:
		return payload.Body == nil
	case *Transactions, *Blocks, *Accusation:
		return true
	}
	return false
}

// Append encodes m.
func (m *Message) Append(dst []byte) []byte {
	return m.Payload.Append(codec.U64(append(dst, byte(m.Payload.kind())), uint64(m.Epoch), uint64(m.Height)))
}

// Read decodes what Append wrote.
func (m *Message) Read(r *codec.Reader) {
	kind := payloadKind(r.U8())
	m.Epoch, m.Height, m.Payload = chain.Epoch(r.U64()), chain.Height(r.U64()), newPayload(kind)
	if m.Payload == nil {
		r.Fail(fmt.Errorf("there is no message of kind %d", kind))
		return
	}
	m.Payload.Read(r)
}

// Append encodes c.
func (c *Consensus) Append(dst []byte) []byte {
	return codec.AppendOptional(codec.AppendBytes(c.To.Append(dst), c.Data), c.Body)
}

// Read decodes what Append wrote.
func (c *Consensus) Read(r *codec.Reader) {
	c.To.Read(r)
	if c.Data = r.Bytes(); len(c.Data) > maxEngineBytes {
		r.Fail(fmt.Errorf("an engine message has %d bytes, and the most is %d", len(c.Data), maxEngineBytes))
	}
	c.Body = codec.ReadOptional[chain.Proposal](r)
}

// Append encodes b.
func (b *Beacon) Append(dst []byte) []byte {
	dst = b.Reaches.Append(codec.U64(dst, uint64(b.Clock), uint64(b.View), uint64(b.Earliest)))
	return codec.Bool(codec.Bool(dst, b.Voting), b.Feed)
}

// Read decodes what Append wrote.
func (b *Beacon) Read(r *codec.Reader) {
	b.Clock, b.View, b.Earliest = chain.Time(r.U64()), chain.View(r.U64()), chain.Height(r.U64())
	b.Reaches.Read(r)
	b.Voting, b.Feed = r.Bool(), r.Bool()
}

// Read refuses a batch that is empty, or that an honest node would have cut.
func (t *Transactions) Read(r *codec.Reader) {
	if t.Txs.Read(r); len(t.Txs) == 0 || batchLength(t.Txs) < len(t.Txs) {
		r.Fail(fmt.Errorf("a batch has %d transactions and %d bytes, outside the limits", len(t.Txs), t.Size()))
	}
}

// Append encodes w.
func (w *WantBody) Append(dst []byte) []byte { return append(codec.U64(dst, w.Height), w.Digest[:]...) }

// Read decodes what Append wrote.
func (w *WantBody) Read(r *codec.Reader) {
	w.Height = chain.Height(r.U64())
	r.Fill(w.Digest[:])
}

// Append encodes w.
func (w *WantBlocks) Append(dst []byte) []byte { return codec.U64(dst, w.From) }

// Read decodes what Append wrote.
func (w *WantBlocks) Read(r *codec.Reader) { w.From = chain.Height(r.U64()) }

// Append encodes b.
func (b *Blocks) Append(dst []byte) []byte { return codec.AppendList(dst, b.Blocks) }

// Read decodes what Append wrote.
func (b *Blocks) Read(r *codec.Reader) { b.Blocks = readBlocks[chain.Block](r) }
