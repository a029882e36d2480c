package rpc

import (
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// resolveDoubts gives each refused transaction that has committed its receipt, so
// that the same bytes get the same answer whatever has changed since.
func (sub *submission) resolveDoubts() error {
	if len(sub.doubts) == 0 {
		return nil
	}
	// The pool may have judged by a block that is not on disk yet. If that takes too
	// long, resolve finds the nonce unused in the view, and says to try again.
	_ = sub.awaitCommitted(sub.call)
	view := sub.backend.View()
	defer view.Release()
	finder := receiptFinder{view: view}
	for _, d := range sub.doubts {
		if err := sub.resolve(&finder, d); err != nil {
			return err
		}
	}
	return nil
}

// awaitCommitted waits until the view holds every block that the replica has committed.
func (s *Server) awaitCommitted(c call) error {
	if height := s.backend.Status().Height; height > s.height() {
		return s.awaitHeightUntil(c, height, time.Now().Add(s.limits.HeightWait))
	}
	return nil
}

func (sub *submission) resolve(finder *receiptFinder, d doubt) error {
	o := &sub.out[d.place]
	account, _, err := finder.view.Account(d.tx.Sender())
	if err != nil {
		return err
	}
	if account.Nonce <= d.tx.Nonce() {
		if d.nonceUsed {
			o.Refusal = errSyncing
		}
		return nil
	}
	found, err := finder.find(d.tx.Hash())
	if earliest := finder.view.Earliest(); found != nil {
		*o = client.Outcome{Receipt: sub.presenter.Receipt(d.tx.Hash(), positionOf(found), &found.Result)}
	} else if d.nonceUsed && earliest > 1 {
		o.Refusal.Data.EarliestHeight = &earliest
		o.Refusal = client.ErrNonceUsed.Errorf("nonce %d is already used, and this very transaction may have used it: blocks before %d are pruned here, "+
			"so ask a node that keeps all history before you pay again", d.tx.Nonce(), earliest).With(o.Refusal.Data)
	}
	return err
}

func positionOf(r *ledger.Receipt) client.Position {
	return client.Position{Height: r.Height, Index: uint32(r.Index)}
}

// wholeBlockFrom is how many hits in one block make it worth reading the whole.
const wholeBlockFrom = 16

// receiptFinder looks up hashes. A batch that is sent again mostly lies in a few
// blocks, so after a run of hits in one it reads that block once for the rest.
type receiptFinder struct {
	view   *ledger.View
	height chain.Height
	run    int // hits in a row at height
	block  map[crypto.Hash]*ledger.Receipt
}

func (f *receiptFinder) find(hash crypto.Hash) (*ledger.Receipt, error) {
	if found := f.block[hash]; found != nil {
		return found, nil
	}
	found, err := f.view.Receipt(hash)
	if found == nil {
		return found, err
	}
	if found.Height != f.height {
		f.height, f.run = found.Height, 0
	}
	if f.run++; f.run == wholeBlockFrom {
		block, err := f.view.Executed(f.height)
		if err != nil {
			return nil, err
		}
		receipts := block.Receipts()
		f.block = make(map[crypto.Hash]*ledger.Receipt, len(receipts))
		for i := range receipts {
			f.block[receipts[i].Tx.Hash()] = &receipts[i]
		}
	}
	return found, nil
}
