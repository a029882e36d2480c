package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Stream names what a subscription delivers.
type Stream string

// The streams.
const (
	Blocks       Stream = "blocks"       // a Header for each block
	Transactions Stream = "transactions" // a Receipt for each final transaction
)

// FollowBlocks yields the header of every block from a height on, or from the next
// block if that is Latest. When a node fails it resumes, on another if there is
// one, with no gap and no repeat. It ends with one error: that of ctx, that no node
// answers at the start, or a refusal such as ErrNoSuchBlock where none keeps the position.
func (c *Client) FollowBlocks(ctx context.Context, from chain.Height) iter.Seq2[*Header, error] {
	return follow(ctx, c, Blocks, nil, Position{Height: from}, func(header *Header, next Position) (Position, error) {
		if header.Height != next.Height {
			return next, errOutOfOrder
		}
		if c.options.Verifier != nil {
			if err := c.proveHeader(ctx, header); err != nil {
				return next, err
			}
		}
		c.Observe(header.Height)
		return Position{Height: header.Height + 1}, nil
	})
}

// FollowTransactions is FollowBlocks for the final transactions that address sent
// or received, or for all if address is nil. To carry on after a receipt, start
// from its position with Index + 1.
func (c *Client) FollowTransactions(ctx context.Context, address *chain.Address, from Position) iter.Seq2[*Receipt, error] {
	return follow(ctx, c, Transactions, address, from, func(r *Receipt, next Position) (Position, error) {
		if r.Position().Before(next) || !r.Status.Final() {
			return next, errOutOfOrder
		}
		if c.options.Verifier != nil {
			if err := c.proveEach(ctx, r.Height, []*Receipt{r}); err != nil {
				return next, err
			}
			if address != nil && !r.Involves(*address) {
				return next, errOtherAnswer
			}
		}
		c.Observe(r.Height)
		return Position{r.Height, r.Index + 1}, nil
	})
}

var errOutOfOrder = fmt.Errorf("%w: the node sent an event out of order", ErrUnproved)

// follow reconnects for as long as it takes. advance checks an event, and returns
// the position after it.
func follow[T any](ctx context.Context, c *Client, stream Stream, address *chain.Address, from Position,
	advance func(event *T, next Position) (Position, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		status, err := c.Status(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		next := from
		if next.Height == Latest {
			next = Position{Height: status.Height + 1}
		}
		var pause backoff
		for refusals := 0; ; {
			node := c.current.Load()
			err := subscribe(ctx, c, c.urls[node], []any{stream, address, next}, func(event *T) (more bool, err error) {
				if next, err = advance(event, next); err != nil {
					return false, err
				}
				pause, refusals = 0, 0
				return yield(event, nil), nil
			})
			if err == nil {
				return
			}
			if !transient(err) || errors.Is(err, ErrUnproved) {
				refusals++
			}
			if refusals >= len(c.urls) {
				yield(nil, err)
				return
			}
			if ctx.Err() == nil {
				c.leave(node)
			}
			if !pause.sleep(ctx) {
				yield(nil, ctx.Err())
				return
			}
		}
	}
}

// subscribe reads one connection until it fails, or handle wants no more.
func subscribe[T any](ctx context.Context, c *Client, node string, params []any, handle func(*T) (more bool, err error)) error {
	request, err := encodeRequest("tagma_subscribe", params...)
	if err != nil {
		return err
	}
	conn, err := c.dial(ctx, node)
	if err != nil {
		return err
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() { defer cancel(); c.watch(ctx, conn) })

	for err = conn.Write(ctx, websocket.MessageText, request); err == nil; {
		var message struct {
			Error  *Error `json:"error"`
			Params struct {
				Result *T     `json:"result"`
				Error  *Error `json:"error"`
			} `json:"params"`
		}
		var text []byte
		if _, text, err = conn.Read(ctx); err != nil {
			break
		}
		switch err = json.Unmarshal(text, &message); {
		case message.Error != nil:
			return message.Error
		case message.Params.Error != nil:
			return message.Params.Error
		case err == nil && message.Params.Result != nil:
			if more, err := handle(message.Params.Result); !more {
				return err
			}
		}
	}
	return fmt.Errorf("following %s: %w", node, err)
}

func (c *Client) dial(ctx context.Context, node string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, node+"/ws", &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: c.header()})
	if err == nil {
		conn.SetReadLimit(maxAnswerBytes)
		return conn, nil
	}
	if response != nil && response.Body != nil && response.StatusCode != http.StatusSwitchingProtocols {
		defer response.Body.Close()
		if refusal, ok := errors.AsType[*Error](readAnswer(node, response, new(struct{}))); ok {
			return nil, refusal
		}
	}
	return nil, fmt.Errorf("connecting to %s: %w", node, err)
}

// watch returns when the node stops answering pings, as a frozen one does. A
// reader that pauses that long misses the answer too, and just reconnects.
func (c *Client) watch(ctx context.Context, conn *websocket.Conn) {
	for ctx.Err() == nil {
		select {
		case <-time.After(c.options.Timeout / 2):
		case <-ctx.Done():
		}
		ping, cancel := context.WithTimeout(ctx, c.options.Timeout)
		err := conn.Ping(ping)
		if cancel(); err != nil {
			return
		}
	}
}
