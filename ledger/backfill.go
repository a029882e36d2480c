package ledger

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

// Gap returns the heights, from first to last, of the blocks that a snapshot
// jumped over and that Backfill wants next. It wants none beyond
// Options.Retain, and none once the node has pruned. Any goroutine may call it.
func (l *Ledger) Gap() (first, last chain.Height, wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.gap(&l.mark, l.view.height())
}

func (l *Ledger) gap(m *mark, head chain.Height) (first, last chain.Height, wanted bool) {
	if m.pruned || len(m.islands) == 0 {
		return 0, 0, false
	}
	first, last = max(m.islands[len(m.islands)-1].last+1, l.retainedFrom(head)), m.earliest-1
	return first, last, first <= last
}

// Backfill stores older blocks, given from the last height of the Gap downwards;
// those outside it are ignored. They may come from anyone: each is checked against
// the parent hash of the one above, its certificate against its epoch's members,
// and its body and results against its header. If one is false, none is stored.
// Long lists make the smallest indexes. Any goroutine may call it.
func (l *Ledger) Backfill(blocks []*Executed) error {
	view := l.View()
	defer view.Release()
	// The slow checks come first, so that they hold up no Flush.
	for _, block := range blocks {
		if err := view.verifyExecuted(block); err != nil {
			return fmt.Errorf("older block %d: %w", block.Header.Height, err)
		}
	}
	l.behind.Lock()
	defer l.behind.Unlock()
	saved, next := l.behindNow()
	first, last, wanted := l.gap(&next, view.height())
	var batch disk.Batch
	var scratch []byte
	var indexes []*blockIndex
	for _, block := range blocks {
		height := block.Header.Height
		if !wanted || height < first || height > last {
			continue
		}
		if height != next.earliest-1 || block.Header.Hash() != next.below {
			return fmt.Errorf("older block %d is not the parent of block %d", height, next.earliest)
		}
		scratch = writeOutcome(&batch, block, writeBody(&batch, block.Proposal, scratch))
		indexes = append(indexes, indexBlock(block))
		next.earliest, next.below = height, block.Header.Parent
	}
	if len(indexes) == 0 {
		return l.Err()
	}
	slices.Reverse(indexes)
	if err := l.failure.record(errors.Join(writeIndexes(l.disk, &batch, &next, indexes), l.joinIsland(&next))); err != nil {
		return err
	}
	return l.moveMark(&batch, next, saved)
}

// joinIsland takes in the blocks from before a snapshot, if the gap has closed.
func (l *Ledger) joinIsland(m *mark) error {
	top := m.islands[len(m.islands)-1]
	if m.earliest != top.last+1 {
		return nil
	}
	record, err := readRecord(l.disk, top.first)
	if err == nil {
		m.earliest, m.below, m.islands = top.first, record.Header.Parent, m.islands[:len(m.islands)-1]
	}
	return err
}

func (v *View) verifyExecuted(block *Executed) error {
	header := &block.Header
	if block.Proposal.Digest() != header.Proposal || len(block.Results) != len(block.Proposal.Txs) {
		return errors.New("the body is not the one that the header names")
	}
	if crypto.MerkleRoot(chain.ReceiptLeaves(block.Proposal.Txs, block.Results)) != header.TxRoot {
		return errors.New("the results are not the ones that the header names")
	}
	return v.ledger.committee(v.ledger.charterAt(v.handovers, header.Height)).VerifyCertified(&block.Certified)
}
