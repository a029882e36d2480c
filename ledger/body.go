package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

const (
	// pageTxs is how many transactions, or results, lie under one key. A receipt
	// then costs a page to read and not a block.
	pageTxs = 128
	// maxResidentBodies is how many kept bodies stay in memory too.
	maxResidentBodies = 32
)

func pageCount(txs int) int { return max(1, (txs+pageTxs-1)/pageTxs) }

func pageOf[T any](items []T, page int) []T {
	return items[page*pageTxs : min((page+1)*pageTxs, len(items))]
}

// keptBody is a body on disk that no committed block refers to yet.
type keptBody struct {
	height   chain.Height
	digest   crypto.Hash
	pages    int
	proposal *chain.Proposal // nil if it is only on disk
}

// KeepBody stages a body that this node votes for. If it commits it is not
// written again; otherwise it goes when its height commits or the epoch ends.
func (l *Ledger) KeepBody(p *chain.Proposal) {
	if p.Height <= l.tip.height() || l.keptBody(p.Height, p.Digest()) != nil {
		return
	}
	l.kept = append(l.kept, keptBody{p.Height, p.Digest(), pageCount(len(p.Txs)), p})
	l.scratch = writeBody(&l.staged, p, l.scratch)
}

func (l *Ledger) keptBody(height chain.Height, digest crypto.Hash) *keptBody {
	for i := range l.kept {
		if k := &l.kept[i]; k.height == height && k.digest == digest {
			return k
		}
	}
	return nil
}

// Body returns a kept body, or that of a committed block which is still held.
func (l *Ledger) Body(height chain.Height, digest crypto.Hash) (*chain.Proposal, bool) {
	if l.Err() != nil {
		return nil, false
	}
	k := l.keptBody(height, digest)
	switch last := l.tip.last; {
	case k != nil && k.proposal != nil:
		return k.proposal, true
	case last != nil && last.Header.Height == height && last.Header.Proposal == digest:
		return last.Proposal, true
	case k == nil && height > l.tip.height():
		return nil, false
	}
	p, err := readBody(l.disk, height, digest)
	return p, l.failure.record(err) == nil && p != nil
}

// dropBodies stages the removal of the kept bodies at or below the head, or of all.
func (l *Ledger) dropBodies(all bool) {
	l.kept = slices.DeleteFunc(l.kept, func(k keptBody) bool {
		if !all && k.height > l.tip.height() {
			return false
		}
		for page := range k.pages {
			l.staged.Delete(bodyKey(k.height, k.digest, page))
		}
		return true
	})
}

// shedBodies leaves the oldest of many kept bodies to the disk. All must be synced.
func (l *Ledger) shedBodies() {
	for i := range len(l.kept) - maxResidentBodies {
		l.kept[i].proposal = nil
	}
}

// findKept lists the bodies on disk above the head.
func (l *Ledger) findKept() error {
	return l.disk.Scan(bodySpace.at(l.tip.height()+1), (bodySpace + 1).key(), disk.Ascending, func(key, _ []byte) bool {
		height, digest := chain.Height(binary.BigEndian.Uint64(key[1:])), crypto.Hash(key[1+8:])
		if n := len(l.kept); n == 0 || l.kept[n-1].digest != digest {
			l.kept = append(l.kept, keptBody{height: height, digest: digest})
		}
		l.kept[len(l.kept)-1].pages++
		return true
	})
}

// writeBody returns its scratch buffer for the next use.
func writeBody(batch *disk.Batch, p *chain.Proposal, scratch []byte) []byte {
	for page := range pageCount(len(p.Txs)) {
		scratch = codec.U64(scratch[:0], uint64(p.Epoch), uint64(p.Time))
		scratch = chain.Txs(pageOf(p.Txs, page)).Append(scratch)
		batch.Set(bodyKey(p.Height, p.Digest(), page), scratch)
	}
	return scratch
}

// readBody returns nil if the disk has no such body.
func readBody(r disk.Reader, height chain.Height, digest crypto.Hash) (*chain.Proposal, error) {
	var pages [][]byte
	err := scanPrefix(r, bodyPrefix(height, digest), func(_, value []byte) bool {
		pages = append(pages, slices.Clone(value))
		return true
	})
	if err != nil || pages == nil {
		return nil, err
	}
	var epoch, time uint64
	all := make(chain.Txs, 0, (len(pages)-1)*pageTxs)
	for _, page := range pages {
		var txs chain.Txs
		in := codec.NewReader(page)
		epoch, time = in.U64(), in.U64()
		txs.Read(in)
		all = append(all, txs...)
	}
	p := chain.NewProposal(chain.Epoch(epoch), height, chain.Time(time), all)
	if p.Digest() != digest {
		return nil, fmt.Errorf("%w: a body at height %d does not match its digest", ErrDamaged, height)
	}
	return p, nil
}
