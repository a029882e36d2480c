package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

var (
	// ErrUnwanted is Importer.Add's answer to a true chunk that lies in no missing span.
	ErrUnwanted = errors.New("the chunk is not missing")
	// ErrImportOver is an Importer's answer after Finish or Abandon, or once another has begun.
	ErrImportOver = errors.New("the import has ended")
)

// Chunk serves a piece of the head's state: the leftmost part of span that fits
// in about maxBytes, and one key at least. A span that this state does not have
// gives state.ErrNoSpan. To serve a whole snapshot, hold on to the view.
func (v *View) Chunk(span state.Span, maxBytes int) (*state.Chunk, error) {
	chunk, err := v.tree.Chunk(v.disk, span, maxBytes)
	if errors.Is(err, state.ErrNoSpan) {
		return nil, err
	}
	return checked(v, chunk, err)
}

// importTarget is the block whose state is being fetched.
type importTarget struct {
	head      chain.Certified
	handovers []chain.Handover // those that the ledger lacked when the import began
}

func (t *importTarget) Append(dst []byte) []byte {
	return codec.AppendList(t.head.Append(dst), t.handovers)
}

func (t *importTarget) Read(r *codec.Reader) {
	t.head.Read(r)
	t.handovers = codec.ReadList[chain.Handover](r, chain.MinCertifiedBytes)
}

// Importer fetches the state of a later block beside the ledger's own, which
// stays in use until Finish. Ask any peers that hold a view of Head's height for
// the Missing spans, Check each chunk against Head's state root, and Add it,
// until none is missing. Any goroutine may call all its methods but Finish.
type Importer struct {
	ledger *Ledger
	target importTarget
	area   state.Area

	mu      sync.Mutex
	missing []state.Span
	tree    *state.Tree // once assembled
	over    bool
}

// BeginImport starts to fetch the state of head, in place of any import under
// way. The handovers lead from the ledger's epoch to the one after head; earlier
// and later ones are ignored. It verifies them and head, so both may come from
// anyone.
func (l *Ledger) BeginImport(handovers []chain.Handover, head *chain.Certified) (*Importer, error) {
	target, err := l.verifyTarget(handovers, head)
	if err != nil {
		return nil, fmt.Errorf("the snapshot of height %d: %w", head.Header.Height, err)
	}
	if l.importer != nil {
		if err := l.importer.Abandon(); err != nil {
			return nil, err
		}
	}
	im := l.newImporter(target, []state.Span{{}})
	var batch disk.Batch
	im.clear(&batch, im.area)
	batch.Set(importSpace.key(), target.Append(nil))
	batch.Set(missingKey(state.Span{}), nil)
	return im, l.write(&batch, disk.Buffered)
}

func (l *Ledger) verifyTarget(handovers []chain.Handover, head *chain.Certified) (*importTarget, error) {
	if head.Header.Height <= l.tip.height() {
		return nil, fmt.Errorf("this node is at height %d already", l.tip.height())
	}
	target := &importTarget{head: *head}
	signers := l.committee(l.tip.charter)
	next := signers
	for i := range handovers {
		h := &handovers[i]
		if h.Next.Epoch <= next.Epoch() || h.Last.Header.Height > head.Header.Height {
			continue
		}
		var err error
		if next, err = next.Next(h); err != nil {
			return nil, err
		}
		if target.handovers = append(target.handovers, *h); next.Epoch() <= head.Header.Epoch {
			signers = next
		}
	}
	if err := signers.VerifyCertified(head); err != nil {
		return nil, err
	}
	if next.Charter.Hash() != head.Header.NextCharter {
		return nil, errors.New("the member list that follows it is missing")
	}
	return target, nil
}

func (l *Ledger) newImporter(target *importTarget, missing []state.Span) *Importer {
	_, mark := l.behindNow()
	l.importer = &Importer{ledger: l, target: *target, area: !mark.area, missing: missing}
	return l.importer
}

// ResumeImport returns the import that is under way, from before a restart too,
// or nil if there is none.
func (l *Ledger) ResumeImport() (*Importer, error) {
	targets, err := readAll[importTarget](l.disk, importSpace)
	if err := l.failure.record(err); err != nil || len(targets) == 0 {
		return nil, err
	}
	if l.importer != nil {
		return l.importer, nil
	}
	var missing []state.Span
	var parseErr error
	err = scanPrefix(l.disk, missingSpace.key(), func(key, _ []byte) bool {
		var span state.Span
		span, parseErr = state.ParseSpan(key[1:])
		missing = append(missing, span)
		return parseErr == nil
	})
	if err := l.failure.record(errors.Join(err, damage(parseErr))); err != nil {
		return nil, err
	}
	return l.newImporter(&targets[0], missing), nil
}

func missingKey(span state.Span) []byte { return append(missingSpace.key(), span.Bytes()...) }

// clear deletes the records of the import, and the state in one area.
func (*Importer) clear(batch *disk.Batch, area state.Area) {
	batch.Delete(importSpace.key())
	batch.DeleteRange(missingSpace.key(), (missingSpace + 1).key())
	area.Clear(batch)
}

// Head is the block whose state is being fetched.
func (im *Importer) Head() *chain.Certified { return &im.target.head }

// Missing returns the spans that are known to be missing, from left to right. At
// first that is the whole state; each chunk then splits what remains of its span.
func (im *Importer) Missing() []state.Span {
	im.mu.Lock()
	defer im.mu.Unlock()
	return slices.Clone(im.missing)
}

// Progress is about the fraction of the state that has arrived.
func (im *Importer) Progress() float64 {
	done := 1.0
	for _, span := range im.Missing() {
		done -= span.Share()
	}
	return done
}

// Add stores a chunk that was checked against Head's state root. A crash may
// lose the last few, which are then missing again.
func (im *Importer) Add(chunk *state.Checked) error {
	im.mu.Lock()
	defer im.mu.Unlock()
	i := slices.IndexFunc(im.missing, func(span state.Span) bool { return span.Contains(chunk.Span()) })
	switch {
	case im.over:
		return ErrImportOver
	case chunk.Root() != im.target.head.Header.StateRoot:
		return state.ErrBadChunk
	case i < 0:
		return ErrUnwanted
	}
	var batch disk.Batch
	chunk.Save(im.area, &batch)
	batch.Delete(missingKey(im.missing[i]))
	rest := chunk.Rest(im.missing[i])
	for _, span := range rest {
		batch.Set(missingKey(span), nil)
	}
	if err := im.ledger.write(&batch, disk.Buffered); err != nil {
		return err
	}
	im.missing = slices.Replace(im.missing, i, i+1, rest...)
	return nil
}

// Assemble builds the tree once nothing is missing, which for a large state takes
// seconds. Finish does so if need be; calling it first spares the writer the wait.
func (im *Importer) Assemble() (err error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	switch {
	case im.over:
		return ErrImportOver
	case len(im.missing) > 0:
		return fmt.Errorf("%d spans of the snapshot are still missing", len(im.missing))
	case im.tree == nil:
		im.tree, err = im.ledger.loadState(im.area, &im.target.head.Header)
	}
	return im.ledger.failure.record(err)
}

// end reports whether the import was still going.
func (im *Importer) end() bool {
	im.mu.Lock()
	defer im.mu.Unlock()
	going := !im.over
	im.over = true
	return going
}

// Abandon deletes what has been fetched. It does nothing if the import has ended.
func (im *Importer) Abandon() error {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.over {
		return nil
	}
	im.over, im.tree = true, nil
	var batch disk.Batch
	im.clear(&batch, im.area)
	return im.ledger.write(&batch, disk.Buffered)
}

// Finish makes Head the ledger's head, durably and in one step, with all that is
// staged. Only the writer may call it. The vote record and the evidence stay, and
// so do the blocks from before, which Backfill joins up again. If the ledger has
// reached that height by itself, the import is abandoned with ErrImportOver.
func (im *Importer) Finish() error {
	l, head := im.ledger, &im.target.head
	if l.tip.height() >= head.Header.Height {
		return errors.Join(im.Abandon(), ErrImportOver)
	}
	if err := im.Assemble(); err != nil {
		return err
	}
	if err := l.Sync(); err != nil {
		return err
	}
	l.behind.Lock()
	defer l.behind.Unlock()
	if err := l.flush(); err != nil {
		return err
	}
	if !im.end() {
		return ErrImportOver
	}
	_, next := l.behindNow()
	im.clear(&l.staged, next.area)
	if next.earliest <= next.flushed {
		next.islands = append(slices.Clip(next.islands), island{next.earliest, next.flushed})
	}
	next.flushed, next.earliest, next.below, next.area = head.Header.Height, head.Header.Height+1, head.Header.Hash(), im.area
	l.staged.Set(markSpace.key(), next.Append(nil))
	writeHeader(&l.staged, head)

	t, epoch := &l.tip, l.tip.charter.Epoch
	for _, h := range im.target.handovers {
		if h.Next.Epoch > epoch {
			l.staged.Set(handoverSpace.key(uint64(h.Last.Header.Epoch)), h.Append(nil))
			t.handovers = append(t.handovers, h)
		}
	}
	t.head, t.last, t.tree, t.backlog, l.hot = head, nil, im.tree, nil, nil
	t.charter = l.charterAt(t.handovers, t.height()+1)
	l.dropBodies(t.charter.Epoch != epoch)
	if err := l.write(&l.staged, disk.Synced); err != nil {
		return err
	}
	l.publish(func() tip {
		l.mark, l.saved = next, t.tree
		return *t
	})
	im.tree, l.importer = nil, nil
	return nil
}
