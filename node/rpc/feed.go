package rpc

import (
	"context"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// feedBlocks is how many blocks' events are kept for the subscribers that follow.
const feedBlocks = 32

// feed reads and encodes each block once for all subscribers. It pushes nothing:
// each subscriber takes what comes next when it is ready, so a slow one has no queue.
type feed struct {
	server *Server
	recent *lru.Cache[feedKey, *events]
}

type feedKey struct {
	stream client.Stream
	height chain.Height
}

func newFeed(s *Server) *feed {
	recent, _ := lru.New[feedKey, *events](feedBlocks) // it fails only for a size below 1
	return &feed{s, recent}
}

// events are what one block gives on one stream.
type events struct {
	load sync.Once
	err  error

	receipts []ledger.Receipt
	// mentions lists, for each address, the rising indexes of its transactions.
	mentions func() map[chain.Address][]uint32

	mu      sync.Mutex
	encoded [][]byte // by index; nil until a subscriber wants it
}

func (f *feed) events(key feedKey) (*events, error) {
	e, ok := f.recent.Get(key)
	if !ok {
		e = new(events)
		if earlier, found, _ := f.recent.PeekOrAdd(key, e); found {
			e = earlier
		}
	}
	e.load.Do(func() {
		if e.err = f.server.heavyRead(f.server.ctx, func(view *ledger.View) error { return f.fill(e, view, key) }); e.err != nil {
			f.recent.Remove(key)
		}
	})
	return e, e.err
}

// heavyRead runs read in its turn among the heavy reads.
func (s *Server) heavyRead(ctx context.Context, read func(*ledger.View) error) error {
	if err := s.readers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.readers.Release(1)
	view := s.backend.View()
	defer view.Release()
	return noSuchBlock(view, read(view))
}

func (f *feed) fill(e *events, view *ledger.View, key feedKey) error {
	if key.stream == client.Blocks {
		header, err := f.server.header(view, key.height)
		if err != nil {
			return err
		}
		e.encoded = make([][]byte, 1)
		e.encoded[0], err = appendJSON(nil, &header)
		return err
	}
	block, err := view.Executed(key.height)
	if err != nil {
		return err
	}
	e.receipts = block.Receipts()
	e.encoded, e.mentions = make([][]byte, len(e.receipts)), sync.OnceValue(e.index)
	return nil
}

func (e *events) index() map[chain.Address][]uint32 {
	mentions := make(map[chain.Address][]uint32, len(e.receipts))
	for i := range e.receipts {
		mention := func(address chain.Address) { mentions[address] = append(mentions[address], uint32(i)) }
		mention(e.receipts[i].Tx.Sender())
		for _, party := range e.receipts[i].Result.Parties {
			mention(party)
		}
	}
	return mentions
}

// next finds the first event from an index on that concerns address, or anyone if that is nil.
func (e *events) next(from uint32, address *chain.Address) (index uint32, found bool) {
	if address == nil {
		return from, int(from) < len(e.encoded)
	}
	indexes := e.mentions()[*address]
	if i, _ := slices.BinarySearch(indexes, from); i < len(indexes) {
		return indexes[i], true
	}
	return 0, false
}

// text is the JSON of one event, which the caller must not change.
func (f *feed) text(e *events, index uint32) (_ []byte, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.encoded[index] == nil {
		e.encoded[index], err = f.server.fullReceipt(&e.receipts[index]).MarshalJSON()
	}
	return e.encoded[index], err
}
