package rpc

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	defaultPageItems, maxPageItems = 100, 1000
	// pageBytes of transactions or values end a page early.
	pageBytes = 1 << 20
	// readAhead is how many items of unknown size are read at a time.
	readAhead = 64
)

type pageLimit uint32

func (l pageLimit) items() int {
	if l == 0 {
		return defaultPageItems
	}
	return int(min(l, maxPageItems))
}

// paged are the parameters of every list. A cursor names the last item of a page
// by something that never changes, so it stays right while blocks commit, and on
// every node.
type paged struct {
	Cursor string    `json:"cursor,omitzero" doc:"the cursor of the page before, as it was given"`
	Limit  pageLimit `json:"limit,omitzero" doc:"the most items to return, from 1 to 1,000 (100 by default)"`
}

type listParams struct {
	paged
	fresh
}

var errCursor = invalidParam("cursor", "is not one that this list gave")

// after reads a cursor that is a number. The first page has none.
func (p *paged) after() (number uint64, given bool, err error) {
	if p.Cursor == "" {
		return 0, false, nil
	}
	if number, err = strconv.ParseUint(p.Cursor, 10, 64); err != nil {
		return 0, false, errCursor
	}
	return number, true, nil
}

// pager fills one page.
type pager[T any] struct {
	client.Page[T]
	limit, bytes int
	last         string
}

func newPager[T any](view *ledger.View, p *paged) *pager[T] {
	return &pager[T]{Page: client.Page[T]{Height: heightOf(view)}, limit: p.Limit.items()}
}

// full is asked when there is another item. If it has no room, the page gets its cursor.
func (p *pager[T]) full() bool {
	if len(p.Items) == p.limit || p.bytes >= pageBytes {
		p.Cursor = p.last
	}
	return p.Cursor != ""
}

func (p *pager[T]) add(item T, cursor string, bytes int) {
	p.Items, p.last, p.bytes = append(p.Items, item), cursor, p.bytes+bytes
}

// wanted is how many items to read next: with one more than fits, to learn if the list goes on.
func (p *pager[T]) wanted() int { return min(p.limit-len(p.Items)+1, readAhead) }

type historyParams struct {
	Address chain.Address `json:"address" doc:"an address, 32 bytes in hex"`
	paged
	NewestFirst bool `json:"newestFirst,omitzero" doc:"true to start from the newest transaction, or false"`
	fresh
}

func (s *Server) listTransactions(view *ledger.View, p *historyParams) (*client.Page[client.Receipt], error) {
	var last ledger.Position
	if p.Cursor != "" {
		if _, err := fmt.Sscanf(p.Cursor, "%d-%d", &last.Height, &last.Index); err != nil || last.Height == 0 || last.Index < 0 || historyCursor(last) != p.Cursor {
			return nil, errCursor
		}
	}
	for page := newPager[client.Receipt](view, &p.paged); ; {
		wanted := page.wanted()
		history, at := view.HistoryFrom, ledger.Position{Height: last.Height, Index: last.Index + 1}
		if p.NewestFirst {
			history, at = view.History, last
		}
		receipts, err := history(p.Address, at, wanted)
		for i := 0; i < len(receipts) && !page.full(); i++ {
			last = receipts[i].Position
			page.add(s.fullReceipt(&receipts[i]), historyCursor(last), len(receipts[i].Tx.Bytes()))
		}
		if len(receipts) < wanted || page.Cursor != "" {
			return &page.Page, err
		}
	}
}

func historyCursor(at ledger.Position) string { return fmt.Sprintf("%d-%d", at.Height, at.Index) }

type recordsParams struct {
	Owner  chain.Address `json:"owner" doc:"an address, 32 bytes in hex"`
	Prefix crypto.Hex    `json:"prefix,omitzero" doc:"the start of the keys to list, in hex"`
	paged
	fresh
}

func (s *Server) listRecords(view *ledger.View, p *recordsParams) (*client.Page[client.Record], error) {
	var after []byte
	if p.Cursor != "" {
		// The letter keeps the cursor of the empty key from being empty.
		digits, ok := strings.CutPrefix(p.Cursor, "k")
		key, err := hex.DecodeString(digits)
		if !ok || err != nil {
			return nil, errCursor
		}
		after = client.RecordStateKey(p.Owner, key)
	}
	prefix, keyAt := client.RecordStateKey(p.Owner, p.Prefix), len(client.RecordStateKey(p.Owner, nil))
	for page := newPager[client.Record](view, &p.paged); ; {
		wanted := page.wanted()
		items, err := view.List(prefix, after, wanted)
		for i := 0; i < len(items) && !page.full(); i++ {
			after = items[i].Key
			record := s.presenter.Record(p.Owner, after[keyAt:], items[i].Value, &view.Head().Header)
			page.add(*record, "k"+record.Key.String(), len(after)+len(items[i].Value))
		}
		if len(items) < wanted || page.Cursor != "" {
			return &page.Page, err
		}
	}
}

func (s *Server) listBlocks(view *ledger.View, p *listParams) (*client.Page[client.Header], error) {
	above := heightOf(view) + 1
	if after, given, err := p.after(); err != nil {
		return nil, err
	} else if given {
		above = min(above, chain.Height(after))
	}
	page := newPager[client.Header](view, &p.paged)
	for ; above > min(view.Earliest(), heightOf(view)) && !page.full(); above-- {
		header, err := s.header(view, above-1)
		if err != nil {
			return nil, err
		}
		page.add(header, fmt.Sprint(header.Height), 0)
	}
	return &page.Page, nil
}
