package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

// Receipt is a final transaction.
type Receipt struct {
	Tx chain.Tx
	Position
	Time   chain.Time // of its block
	Result chain.Result
}

// Receipt finds a transaction by its hash. It returns nil if no block that this
// node holds has executed it.
func (v *View) Receipt(hash crypto.Hash) (*Receipt, error) {
	reader, want := receiptReader{disk: v.disk}, fingerprint(hash[:])
	for _, search := range [...]func(fingerprint) ([]place, error){v.searchBacklog, v.searchRecent, v.searchOlder} {
		candidates, err := search(want)
		if err := v.ledger.failure.record(err); err != nil {
			return nil, err
		}
		for _, at := range candidates {
			if receipt, err := reader.read(at.position()); err != nil || receipt.Tx.Hash() == hash {
				return checked(v, &receipt, err)
			}
		}
	}
	return nil, nil
}

func (v *View) searchBacklog(want fingerprint) (found []place, _ error) {
	for _, block := range v.backlog {
		for i := range block.hashes {
			if block.hashes[i] == want {
				found = append(found, Position{block.height, i}.place())
			}
		}
	}
	return found, nil
}

func (v *View) searchRecent(want fingerprint) ([]place, error) {
	return v.searchTier([]byte{byte(recentSpace), want[0]}, want)
}

func (v *View) searchOlder(want fingerprint) ([]place, error) {
	return v.searchTier([]byte{byte(olderSpace), want[0], want[1]}, want)
}

func (v *View) searchTier(prefix []byte, want fingerprint) (found []place, err error) {
	err = scanPrefix(v.disk, prefix, func(key, value []byte) bool {
		for tag, at := range segment(key, value) {
			if [tagBytes]byte(tag) == [tagBytes]byte(want[1:]) && v.indexedOnDisk(at) {
				found = append(found, at)
			}
		}
		return true
	})
	return found, err
}

// indexedOnDisk tells the entries on disk that count from those of pruned blocks,
// and from those of a flush that ended while the view was being made.
func (v *View) indexedOnDisk(at place) bool {
	height := at.position().Height
	return v.earliest <= height && height <= v.flushed
}

// History returns, newest first, up to limit transactions that address sent or
// was a party to, from the blocks that are held. They lie before a position: the
// last one of the page before, or the zero Position for the first page. Fewer
// than limit means that there are no more.
func (v *View) History(address chain.Address, before Position, limit int) ([]Receipt, error) {
	end := Position{Height: v.height() + 1}.place()
	if before != (Position{}) && before.Height <= v.height() {
		end = Position{before.Height, min(max(before.Index, 0), maxBlockTxs)}.place()
	}
	var places []place
	add := func(at place) {
		if at < end && len(places) < limit {
			places, end = append(places, at), at
		}
	}
	for _, block := range slices.Backward(v.backlog) {
		for i := len(block.mentions) - 1; i >= 0 && len(places) < limit; i-- {
			if m := &block.mentions[i]; m.address == address {
				add(Position{block.height, int(m.index)}.place())
			}
		}
	}
	prefix := historyPrefix(address)
	var inSegment []place
	err := v.disk.Scan(prefix[:], binary.BigEndian.AppendUint64(prefix[:], uint64(end)), disk.Descending, func(key, value []byte) bool {
		inSegment = inSegment[:0]
		for _, at := range segment(key, value) {
			inSegment = append(inSegment, at)
		}
		for _, at := range slices.Backward(inSegment) {
			if v.indexedOnDisk(at) {
				add(at)
			}
		}
		return len(places) < limit && inSegment[0].position().Height >= v.earliest
	})
	return v.receiptsAt(places, err)
}

// HistoryFrom is History in the other direction: oldest first, from a position on.
func (v *View) HistoryFrom(address chain.Address, from Position, limit int) ([]Receipt, error) {
	start := Position{min(from.Height, v.height()+1), min(max(from.Index, 0), maxBlockTxs)}.place()
	start = max(start, Position{Height: v.earliest}.place())
	var places []place
	add := func(at place) {
		if at >= start && len(places) < limit {
			places, start = append(places, at), at+1
		}
	}
	addSegment := func(key, value []byte) bool {
		for _, at := range segment(key, value) {
			if v.indexedOnDisk(at) {
				add(at)
			}
		}
		return len(places) < limit
	}
	// The segment that holds start may begin before it.
	prefix := historyPrefix(address)
	startKey := binary.BigEndian.AppendUint64(prefix[:], uint64(start))
	err := v.disk.Scan(prefix[:], startKey, disk.Descending, func(key, value []byte) bool { addSegment(key, value); return false })
	if err == nil {
		err = v.disk.Scan(startKey, disk.PrefixEnd(prefix[:]), disk.Ascending, addSegment)
	}
	for _, block := range v.backlog {
		for i := 0; i < len(block.mentions) && len(places) < limit && block.height >= start.position().Height; i++ {
			if m := &block.mentions[i]; m.address == address {
				add(Position{block.height, int(m.index)}.place())
			}
		}
	}
	return v.receiptsAt(places, err)
}

// receiptsAt reads the places that a search found, unless that ended with err.
func (v *View) receiptsAt(places []place, err error) ([]Receipt, error) {
	reader, receipts := receiptReader{disk: v.disk}, make([]Receipt, len(places))
	for i := 0; err == nil && i < len(places); i++ {
		receipts[i], err = reader.read(places[i].position())
	}
	return checked(v, receipts, err)
}

// ProveReceipt returns the RFC 6962 audit path, lowest sibling first, from a
// receipt's chain.ReceiptLeaf to the TxRoot of its block's header.
func (v *View) ProveReceipt(height chain.Height, index int) ([]crypto.Hash, error) {
	block, err := v.Executed(height)
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= int(block.Header.TxCount) {
		return nil, fmt.Errorf("block %d has %d transactions, and none with index %d", height, block.Header.TxCount, index)
	}
	return crypto.MerklePath(chain.ReceiptLeaves(block.Proposal.Txs, block.Results), index), nil
}
