package ledger

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

const (
	// flushBytes of transactions make a flush due: some 52,000 transfers.
	flushBytes = 8 << 20
	// maxFlushesDue bounds the memory, and the work at a restart, that slow flushes can cause.
	maxFlushesDue = 4
)

// mark says how far the state and the indexes on disk have come. It is written
// together with them.
type mark struct {
	flushed chain.Height // whose state lies in area
	area    state.Area
	// earliest is the lowest height from which all blocks are held and indexed.
	// After a snapshot it is at first one above the head.
	earliest chain.Height
	below    crypto.Hash // of the header at earliest-1, if older blocks are wanted
	islands  []island    // rising
	pruned   bool        // blocks were deleted, so the indexes have entries to sweep
	indexed  uint64      // transactions so far
	sweep    []byte      // the index key at which the sweep goes on
}

// island is a run of blocks from before a snapshot, held and indexed but cut
// off from the head until the gap is filled.
type island struct{ first, last chain.Height }

func (i *island) Append(dst []byte) []byte { return codec.U64(dst, i.first, i.last) }

func (i *island) Read(r *codec.Reader) {
	i.first, i.last = chain.Height(r.U64()), chain.Height(r.U64())
}

func (m *mark) Append(dst []byte) []byte {
	dst = codec.Bool(codec.Bool(codec.U64(dst, m.flushed, m.earliest), bool(m.area)), m.pruned)
	dst = codec.AppendList(append(dst, m.below[:]...), m.islands)
	return codec.AppendBytes(codec.U64(dst, m.indexed), m.sweep)
}

func (m *mark) Read(r *codec.Reader) {
	m.flushed, m.earliest, m.area, m.pruned = chain.Height(r.U64()), chain.Height(r.U64()), state.Area(r.Bool()), r.Bool()
	r.Fill(m.below[:])
	m.islands = codec.ReadList[island](r, 16)
	m.indexed, m.sweep = r.U64(), r.Bytes()
}

// FlushDue reports whether enough synced blocks wait for a Flush. It stays true
// until that has ended. Any goroutine may call it.
func (l *Ledger) FlushDue() bool { return l.flushesDue() > 0 }

func (l *Ledger) flushesDue() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.options.flushesDue(l.view.backlog)
}

func (o Options) flushesDue(backlog []*blockIndex) int {
	bytes := 0
	for _, block := range backlog {
		bytes += block.bodyBytes
	}
	return max(bytes/flushBytes, len(backlog)/o.FlushBlocks)
}

// Flush writes the state and the indexes as of the last synced block, and
// prunes, in one write that is not synced. Any goroutine may call it, at any
// time, and the writer goes on meanwhile.
func (l *Ledger) Flush() error {
	l.behind.Lock()
	defer l.behind.Unlock()
	return l.flush()
}

func (l *Ledger) flush() error {
	l.mu.Lock()
	synced, saved, next := l.view.tip, l.saved, l.mark
	l.mu.Unlock()
	if err := l.Err(); err != nil || len(synced.backlog) == 0 && l.retainedFrom(synced.height()) <= next.earliest {
		return err
	}
	batch := &l.behindBatch
	next.flushed = synced.height()
	l.prune(batch, &next)
	err := writeIndexes(l.disk, batch, &next, synced.backlog)
	if err == nil {
		err = synced.tree.Save(l.disk, saved, batch)
	}
	if err != nil {
		return l.failure.record(fmt.Errorf("flushing the state and the indexes: %w", err))
	}
	return l.moveMark(batch, next, synced.tree)
}

// moveMark writes the batch with the mark that it leads to, and renews the view.
// The caller holds l.behind.
func (l *Ledger) moveMark(batch *disk.Batch, next mark, saved *state.Tree) error {
	// A view made during the write must not promise the blocks that it deletes.
	l.mu.Lock()
	l.mark.earliest = max(l.mark.earliest, next.earliest)
	l.mu.Unlock()
	batch.Set(markSpace.key(), next.Append(nil))
	if err := l.write(batch, disk.Buffered); err != nil {
		return err
	}
	l.publish(func() tip {
		l.mark, l.saved = next, saved
		return l.view.tip
	})
	return nil
}

// retainedFrom is the lowest height that Options.Retain keeps at a head.
func (l *Ledger) retainedFrom(head chain.Height) chain.Height {
	if retain := chain.Height(l.options.Retain); retain > 0 && head > retain {
		return head - retain + 1
	}
	return 0
}

// prune deletes the blocks that are no longer retained. Handovers stay.
func (l *Ledger) prune(batch *disk.Batch, m *mark) {
	keep := l.retainedFrom(m.flushed)
	if keep <= m.earliest {
		return
	}
	from := m.earliest
	if len(m.islands) > 0 {
		from = 0
	}
	for _, s := range [...]space{bodySpace, headerSpace, resultSpace} {
		batch.DeleteRange(s.at(from), s.at(keep))
	}
	m.earliest, m.islands, m.pruned = keep, nil, true
}
