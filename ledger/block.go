package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

// Executed is a block with what its transactions gave.
type Executed struct {
	chain.Block
	// Results has one entry for each transaction of the proposal, skipped ones too.
	Results []chain.Result
}

// Append encodes e.
func (e *Executed) Append(dst []byte) []byte { return codec.AppendList(e.Block.Append(dst), e.Results) }

// Read decodes what Append wrote.
func (e *Executed) Read(r *codec.Reader) {
	e.Block.Read(r)
	if e.Results = codec.ReadList[chain.Result](r, chain.MinResultBytes); len(e.Results) != len(e.Proposal.Txs) {
		r.Fail(errors.New("the block does not have one result for each transaction"))
	}
}

// Receipts lists the block as clients see it, without skipped transactions.
func (e *Executed) Receipts() []Receipt {
	receipts := make([]Receipt, 0, e.Header.TxCount)
	for i, tx := range e.Proposal.Txs {
		if e.Results[i].Code != chain.CodeSkipped {
			receipts = append(receipts, Receipt{tx, Position{e.Header.Height, len(receipts)}, e.Header.Time, e.Results[i]})
		}
	}
	return receipts
}

// blockRecord is a certified header with the way to its pages.
type blockRecord struct {
	chain.Certified
	// shown says for each page how many of its transactions were not skipped.
	shown []byte
}

func (b *blockRecord) Append(dst []byte) []byte { return append(b.Certified.Append(dst), b.shown...) }

func (b *blockRecord) Read(r *codec.Reader) {
	b.Certified.Read(r)
	b.shown = r.Take(r.Len())
}

// writeHeader stores a header whose body and results are not held.
func writeHeader(batch *disk.Batch, head *chain.Certified) {
	batch.Set(headerSpace.at(head.Header.Height), (&blockRecord{Certified: *head}).Append(nil))
}

// writeOutcome stores all of a block but its body, and returns its scratch buffer.
func writeOutcome(batch *disk.Batch, block *Executed, scratch []byte) []byte {
	record := blockRecord{block.Certified, make([]byte, pageCount(len(block.Results)))}
	for page := range record.shown {
		scratch = scratch[:0]
		txs, results := pageOf(block.Proposal.Txs, page), pageOf(block.Results, page)
		for i := range results {
			if scratch = packResult(scratch, &results[i], txs[i].Bytes()); results[i].Code != chain.CodeSkipped {
				record.shown[page]++
			}
		}
		batch.Set(resultKey(block.Header.Height, page), scratch)
	}
	scratch = record.Append(scratch[:0])
	batch.Set(headerSpace.at(block.Header.Height), scratch)
	return scratch
}

// A stored result mostly takes two bytes. It is its code, then an offset for a
// lone party that the transaction itself spells out; anything else is in full.
const (
	packedInFull  = 0xff
	packedNoParty = 0xfe
)

func packResult(dst []byte, result *chain.Result, tx []byte) []byte {
	if result.Code == chain.CodeSkipped {
		return append(dst, packedNoParty, byte(chain.CodeSkipped))
	}
	if result.Code <= 0xff && len(result.Data) == 0 && len(result.Events) == 0 {
		switch len(result.Parties) {
		case 0:
			return append(dst, packedNoParty, byte(result.Code))
		case 1:
			if at := bytes.Index(tx[:min(len(tx), packedNoParty)], result.Parties[0][:]); at >= 0 {
				return append(dst, byte(at), byte(result.Code))
			}
		}
	}
	return result.Append(append(dst, packedInFull))
}

func unpackResult(r *codec.Reader, tx []byte) (result chain.Result) {
	form := int(r.U8())
	if form == packedInFull {
		result.Read(r)
		return result
	}
	result.Code = chain.Code(r.U8())
	switch {
	case form == packedNoParty:
	case form+len(chain.Address{}) <= len(tx):
		result.Parties = []chain.Address{chain.Address(tx[form:])}
	default:
		r.Fail(errors.New("a party lies outside its transaction"))
	}
	return result
}

func readRecord(r disk.Reader, height chain.Height) (*blockRecord, error) {
	return needDecoded[blockRecord](r, headerSpace.at(height))
}

func readBlock(r disk.Reader, height chain.Height) (*chain.Block, error) {
	record, err := readRecord(r, height)
	if err != nil {
		return nil, err
	}
	if height == 0 {
		return &chain.Block{Certified: record.Certified, Proposal: chain.NewProposal(0, 0, 0, nil)}, nil
	}
	p, err := readBody(r, height, record.Header.Proposal)
	if p == nil {
		return nil, cmp.Or(err, fmt.Errorf("%w: the body of block %d is missing", ErrDamaged, height))
	}
	return &chain.Block{Certified: record.Certified, Proposal: p}, nil
}

func readExecuted(r disk.Reader, height chain.Height) (*Executed, error) {
	block, err := readBlock(r, height)
	if err != nil {
		return nil, err
	}
	var packed []byte
	err = scanPrefix(r, resultSpace.at(height), func(_, value []byte) bool {
		packed = append(packed, value...)
		return true
	})
	if err != nil {
		return nil, err
	}
	in, results := codec.NewReader(packed), make([]chain.Result, len(block.Proposal.Txs))
	for i, tx := range block.Proposal.Txs {
		results[i] = unpackResult(in, tx.Bytes())
	}
	return &Executed{*block, results}, damage(in.Done())
}

// receiptReader reads single receipts, and remembers the last page.
type receiptReader struct {
	disk          disk.Reader
	record        *blockRecord
	page          int
	body, results []byte
}

func (rr *receiptReader) read(at Position) (_ Receipt, err error) {
	if rr.record == nil || rr.record.Header.Height != at.Height {
		if rr.record, err = readRecord(rr.disk, at.Height); err != nil {
			return Receipt{}, err
		}
		rr.body = nil
	}
	page, before := 0, at.Index // the shown transactions of its page that precede it
	for ; page < len(rr.record.shown) && before >= int(rr.record.shown[page]); page++ {
		before -= int(rr.record.shown[page])
	}
	if rr.body == nil || rr.page != page {
		rr.page = page
		if rr.results, err = need(rr.disk, resultKey(at.Height, page)); err != nil {
			return Receipt{}, err
		}
		if rr.body, err = need(rr.disk, bodyKey(at.Height, rr.record.Header.Proposal, page)); err != nil {
			return Receipt{}, err
		}
	}
	body, results := codec.NewReader(rr.body), codec.NewReader(rr.results)
	body.Take(8 + 8 + 4) // epoch, time and count
	for body.Err() == nil && results.Err() == nil {
		raw := body.Bytes()
		if result := unpackResult(results, raw); result.Code != chain.CodeSkipped {
			if before--; before < 0 {
				tx, err := chain.ParseTx(bytes.Clone(raw))
				return Receipt{tx, at, rr.record.Header.Time, result}, damage(cmp.Or(results.Err(), err))
			}
		}
	}
	return Receipt{}, damage(cmp.Or(body.Err(), results.Err()))
}
