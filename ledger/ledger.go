package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// Options are one node's own choices. The zero value is right for a node.
type Options struct {
	// Retain is how many of the latest blocks to keep. 0 keeps all.
	Retain uint64
	// StateMemoryBytes is how much of the state's entries stays in memory; the
	// rest is read from disk. 0 is 640 MiB, which holds 12 million accounts.
	StateMemoryBytes int
	// FlushBlocks is the most blocks that wait for a Flush, which a restart
	// executes again. Large blocks make it due sooner. 0 is 1,024.
	FlushBlocks int
	// Scheme checks BLS signatures. Nil is crypto.BLS.
	Scheme crypto.Scheme
}

func (o Options) withDefaults() Options {
	o.StateMemoryBytes = cmp.Or(o.StateMemoryBytes, 640<<20)
	o.FlushBlocks = cmp.Or(o.FlushBlocks, 1024)
	if o.Scheme == nil {
		o.Scheme = crypto.BLS{}
	}
	return o
}

// Ledger is a chain on a disk. Its methods are for the one writer, unless they
// say that any goroutine may call them.
type Ledger struct {
	disk      disk.Disk
	app       app.Application
	options   Options
	genesis   crypto.Hash
	consensus chain.Engine
	founding  *chain.Charter
	failure   failure

	// The writer's.
	tip       tip
	staged    disk.Batch
	tipStaged bool // the published view lacks something in tip
	vote      *voteRecord
	kept      []keptBody
	overlay   overlay
	hot       hotAccounts
	scratch   []byte
	importer  *Importer

	behind      sync.Mutex // held while writing behind: the mark, the state and the indexes
	behindBatch disk.Batch

	mu    sync.Mutex
	view  *View
	saved *state.Tree // what the disk holds
	mark  mark
}

// tip is the chain as of one block. Copies share its slices, so those are only
// ever appended to, or replaced.
type tip struct {
	head      *chain.Certified
	last      *Executed // the head's block, if it is in memory
	charter   *chain.Charter
	tree      *state.Tree
	handovers []chain.Handover // entry e ends epoch e
	evidence  []chain.Evidence
	backlog   []*blockIndex // of the blocks above the mark, and perhaps some below
}

func (t *tip) height() chain.Height { return t.head.Header.Height }

// Err is the first failed read or write, after which every call fails. Calls
// that return no error then give zero values, and the next Sync reports it. Any
// goroutine may call it.
func (l *Ledger) Err() error { return l.failure.err() }

// GenesisHash identifies the chain. Any goroutine may call it.
func (l *Ledger) GenesisHash() crypto.Hash { return l.genesis }

// Head is the last block that was committed, synced or not.
func (l *Ledger) Head() *chain.Certified { return l.tip.head }

// Charter holds the rules for the height after Head.
func (l *Ledger) Charter() *chain.Charter { return l.tip.charter }

// Nonce is the next nonce of sender as of Head.
func (l *Ledger) Nonce(sender chain.Address) (next uint64, exists bool) {
	if account, held := chain.ParseAccountEntry(l.hot.get(sender)); held {
		return account.Nonce, l.Err() == nil
	}
	account, exists, err := readAccount(l.tip.tree, l.disk, sender)
	return account.Nonce, l.failure.record(err) == nil && exists
}

func readAccount(tree *state.Tree, r disk.Reader, address chain.Address) (chain.AccountEntry, bool, error) {
	key := [1 + len(address)]byte{byte(chain.AccountSpace)}
	copy(key[1:], address[:])
	value, _, err := tree.Get(r, key[:])
	account, exists := chain.ParseAccountEntry(value)
	return account, exists, err
}

// Commit stages x, which must have been executed on Head, as the next block. The
// caller has verified the certificate; if it is for another header the error is
// ErrDiverged, and nothing changes.
func (l *Ledger) Commit(x *Execution, certificate chain.Certificate) error {
	if err := l.Err(); err != nil {
		return err
	}
	header := &x.Header
	if header.Parent != l.tip.head.Header.Hash() {
		return fmt.Errorf("committing height %d: it was not executed on the head, which is at height %d", header.Height, l.tip.height())
	}
	if hash := header.Hash(); certificate.Digest != hash {
		return fmt.Errorf("%w: height %d has hash %s here and %s in its certificate", ErrDiverged, header.Height, hash, certificate.Digest)
	}
	block := x.executed(certificate)
	l.KeepBody(x.Proposal)
	l.kept = slices.DeleteFunc(l.kept, func(k keptBody) bool { return k.digest == header.Proposal })
	l.scratch = writeOutcome(&l.staged, block, l.scratch)
	endsEpoch := x.Charter.Epoch != header.Epoch
	if endsEpoch {
		handover := chain.Handover{Last: block.Certified, Next: *x.Charter}
		l.staged.Set(handoverSpace.key(uint64(header.Epoch)), handover.Append(nil))
		l.tip.handovers = append(l.tip.handovers, handover)
	}
	l.advance(x, block)
	l.dropBodies(endsEpoch)
	return nil
}

// advance moves the tip to an executed block, and lets go of what Flush has written.
func (l *Ledger) advance(x *Execution, block *Executed) {
	saved, mark := l.behindNow()
	head := block.Certified // a copy, so that holding the head does not hold the body
	l.hot.put(x.accounts)
	t := &l.tip
	t.head, t.last, t.charter, t.tree = &head, block, x.Charter, x.tree.Trim(saved)
	if waiting := above(t.backlog, mark.flushed); len(waiting) < len(t.backlog) {
		t.backlog = slices.Clone(waiting)
	}
	t.backlog = append(t.backlog, indexBlock(block))
	l.tipStaged = true
}

func (l *Ledger) behindNow() (*state.Tree, mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.saved, l.mark
}

// Sync makes all that is staged durable, together, and then publishes the View.
// It is free if nothing is staged. If flushes have fallen far behind, it makes one.
func (l *Ledger) Sync() error {
	if err := l.Err(); err != nil || l.staged.Size() == 0 {
		return err
	}
	if err := l.write(&l.staged, disk.Synced); err != nil {
		return err
	}
	if l.shedBodies(); !l.tipStaged {
		return nil
	}
	l.tipStaged = false
	l.publish(func() tip { return l.tip })
	if l.flushesDue() >= maxFlushesDue {
		return l.Flush()
	}
	return nil
}

// write applies and empties a batch.
func (l *Ledger) write(batch *disk.Batch, durability disk.Durability) error {
	defer batch.Reset()
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.disk.Write(batch, durability); err != nil {
		return l.failure.record(fmt.Errorf("writing to the store: %w", err))
	}
	return l.Err()
}

// voteRecord is the engine's own bytes, and the epoch that they belong to.
type voteRecord struct {
	epoch  chain.Epoch
	record []byte
}

func (v *voteRecord) Read(r *codec.Reader) { v.epoch, v.record = chain.Epoch(r.U64()), r.Take(r.Len()) }

// VoteRecord returns what SetVoteRecord last stored. Create stores none, and the
// end of an epoch leaves it as it is.
func (l *Ledger) VoteRecord() (epoch chain.Epoch, record []byte, found bool) {
	if l.vote == nil || l.Err() != nil {
		return 0, nil, false
	}
	return l.vote.epoch, l.vote.record, true
}

// SetVoteRecord stages a copy of record in place of the last one.
func (l *Ledger) SetVoteRecord(epoch chain.Epoch, record []byte) {
	l.vote = &voteRecord{epoch, slices.Clone(record)}
	l.scratch = append(codec.U64(l.scratch[:0], epoch), record...)
	l.staged.Set(voteSpace.key(), l.scratch)
}

// DeleteVoteRecord stages the record's removal.
func (l *Ledger) DeleteVoteRecord() {
	l.vote = nil
	l.staged.Delete(voteSpace.key())
}

// MaxEvidencePerMember bounds what is stored against one key.
const MaxEvidencePerMember = 8

// AddEvidence stages evidence, which the caller has verified and found to be
// against a member. It reports false, and stores nothing, if that offence is
// known or there is enough against that key.
func (l *Ledger) AddEvidence(e chain.Evidence) (isNew bool) {
	against := 0
	for _, known := range l.tip.evidence {
		if known.Signer != e.Signer {
			continue
		}
		same := known.First.Statement == e.First.Statement || known.First.Conflicts(e.First.Statement)
		if against++; same || against == MaxEvidencePerMember {
			return false
		}
	}
	l.staged.Set(evidenceSpace.key(uint64(len(l.tip.evidence))), e.Append(nil))
	l.tip.evidence, l.tipStaged = append(l.tip.evidence, e), true
	return l.Err() == nil
}
