package rpc

import (
	"context"
	"strconv"
	"sync"
	"time"
	"weak"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// burstBytes of events go out in one write.
	burstBytes = 32 << 10
	// restPerSubscriber, times their number, is how long one that has caught up
	// rests. The more there are, the more blocks each takes at a time, so that
	// waking them all costs a bounded share of a processor.
	restPerSubscriber = 100 * time.Microsecond
	// searchFrom is how many blocks behind a subscriber to one address must be for
	// the address's history to be searched instead of every block.
	searchFrom = 64
)

type subscribeParams struct {
	Stream  client.Stream    `json:"stream" doc:"\"blocks\" or \"transactions\""`
	Address *chain.Address   `json:"address,omitzero" doc:"an address, 32 bytes in hex, whose sent and received transactions are wanted"`
	From    *client.Position `json:"from,omitzero" doc:"the first position to deliver, as {\"height\": H, \"index\": I} (the next block by default)"`
}

type unsubscribeParams struct {
	Subscription string `json:"subscription" doc:"the string that tagma_subscribe gave"`
}

var errNeedsSocket = client.ErrNoSuchMethod.Errorf("subscriptions need a WebSocket: connect to /ws")

// subscription walks the chain for one client, at that client's pace.
type subscription struct {
	*socket
	id      string
	stream  client.Stream
	address *chain.Address
	next    client.Position
	live    context.Context // ends with the subscription
	end     context.CancelFunc

	// flushing is held while events go out, so that none follows the answer to tagma_unsubscribe.
	flushing sync.Mutex
	burst    []byte // notifications that have not gone out
	ends     []int  // where each of them ends
}

func (s *Server) subscribe(c call, p *subscribeParams) (string, error) {
	switch {
	case c.socket == nil:
		return "", errNeedsSocket
	case p.Stream != client.Blocks && p.Stream != client.Transactions:
		return "", invalidParam("stream", "must be %q or %q", client.Blocks, client.Transactions)
	case p.Stream == client.Blocks && p.Address != nil:
		return "", invalidParam("address", "applies only to the stream %q", client.Transactions)
	}
	next, err := s.start(p.From)
	if err != nil {
		return "", err
	}
	if refusal := s.subscriptions.take(1); refusal != nil {
		return "", refusal
	}
	k := c.socket
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastID++
	sub := &subscription{socket: k, id: strconv.FormatUint(k.lastID, 10), stream: p.Stream, address: p.Address, next: next}
	sub.live, sub.end = context.WithCancel(k.ctx)
	k.subscriptions[sub.id], c.opened = sub, append(c.opened, sub)
	return sub.id, nil
}

// start refuses a position that is pruned. One that is still to come is waited for.
func (s *Server) start(from *client.Position) (client.Position, error) {
	view := s.backend.View()
	defer view.Release()
	if from == nil {
		return client.Position{Height: heightOf(view) + 1}, nil
	}
	return *from, noSuchBlock(view, holds(view, from.Height))
}

func holds(view *ledger.View, height chain.Height) error {
	if height >= view.Earliest() {
		return nil
	}
	_, err := view.Block(height)
	return err
}

func (s *Server) unsubscribe(c call, p *unsubscribeParams) (bool, error) {
	if c.socket == nil {
		return false, errNeedsSocket
	}
	sub := c.socket.forget(p.Subscription)
	if sub == nil {
		return false, nil
	}
	sub.end()
	sub.flushing.Lock()
	defer sub.flushing.Unlock()
	return true, nil
}

func (k *socket) forget(id string) *subscription {
	k.mu.Lock()
	defer k.mu.Unlock()
	sub := k.subscriptions[id]
	delete(k.subscriptions, id)
	return sub
}

// run delivers events until the subscription ends. If it cannot go on without a
// gap, its last notification holds an error.
func (sub *subscription) run() {
	s := sub.server
	if err := sub.follow(); sub.live.Err() == nil {
		text, _ := appendJSON(nil, s.refusalOf("tagma_subscribe", err))
		sub.notify("error", text)
		sub.flush()
	}
	sub.end()
	sub.forget(sub.id)
	if s.subscriptions.give(1); s.subscriptions.used.Load() == 0 {
		s.feed.recent.Purge()
	}
}

func (sub *subscription) follow() error {
	for s := sub.server; sub.live.Err() == nil; {
		changed, head := s.backend.Changed(), s.height()
		if sub.next.Height > head {
			select {
			case <-changed:
			case <-sub.live.Done():
			}
			continue
		}
		if err := sub.deliverUpTo(head); err != nil {
			return err
		}
		sub.flush()
		select {
		case <-time.After(time.Duration(s.subscriptions.used.Load()) * restPerSubscriber):
		case <-sub.live.Done():
		}
	}
	return nil
}

func (sub *subscription) deliverUpTo(head chain.Height) (err error) {
	for err == nil && sub.next.Height <= head {
		if sub.address != nil && head-sub.next.Height >= searchFrom {
			err = sub.server.heavyRead(sub.live, sub.search)
			sub.flush()
		} else {
			err = sub.deliverBlock()
		}
	}
	return err
}

// search fills a burst from the address's history.
func (sub *subscription) search(view *ledger.View) error {
	if err := holds(view, sub.next.Height); err != nil {
		return err
	}
	receipts, err := view.HistoryFrom(*sub.address, ledger.Position{Height: sub.next.Height, Index: int(sub.next.Index)}, readAhead)
	if err != nil {
		return err
	}
	for i := range receipts {
		if len(sub.burst) >= burstBytes {
			return nil
		}
		text, err := sub.server.fullReceipt(&receipts[i]).MarshalJSON()
		if err != nil {
			return err
		}
		sub.notify("result", text)
		sub.next = positionOf(&receipts[i])
		sub.next.Index++
	}
	if len(receipts) < readAhead {
		sub.next = client.Position{Height: heightOf(view) + 1}
	}
	return nil
}

// deliverBlock delivers the rest of the block at the next position. While it waits
// for the client it holds the block's events only weakly, so that clients that
// have stopped reading keep no more than a burst each in memory.
func (sub *subscription) deliverBlock() (err error) {
	feed := sub.server.feed
	for held := (weak.Pointer[events]{}); sub.live.Err() == nil; sub.flush() {
		e := held.Value()
		if e == nil {
			if e, err = feed.events(feedKey{sub.stream, sub.next.Height}); err != nil {
				return err
			}
		}
		for len(sub.burst) < burstBytes {
			index, found := e.next(sub.next.Index, sub.address)
			if !found {
				sub.next = client.Position{Height: sub.next.Height + 1}
				return nil
			}
			text, err := feed.text(e, index)
			if err != nil {
				return err
			}
			sub.notify("result", text)
			sub.next.Index = index + 1
		}
		held = weak.Make(e)
	}
	return sub.live.Err()
}

func (sub *subscription) notify(member string, text []byte) {
	b := append(append(sub.burst, `{"jsonrpc":"2.0","method":"tagma_subscription","params":{"subscription":"`...), sub.id...)
	sub.burst = append(append(append(append(append(b, `","`...), member...), `":`...), text...), "}}"...)
	sub.ends = append(sub.ends, len(sub.burst))
}

func (sub *subscription) flush() {
	if len(sub.ends) == 0 {
		return
	}
	messages, start := make([][]byte, len(sub.ends)), 0
	for i, end := range sub.ends {
		messages[i], start = sub.burst[start:end], end
	}
	sub.flushing.Lock()
	defer sub.flushing.Unlock()
	if sub.live.Err() == nil {
		sub.send(messages...)
		sub.server.metrics.events.Add(float64(len(messages)))
	}
	if sub.burst, sub.ends = sub.burst[:0], sub.ends[:0]; cap(sub.burst) > 2*burstBytes {
		sub.burst = nil
	}
}
