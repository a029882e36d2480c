package client

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// patience is how long Deliver waits for receipts before it asks how things
	// stand, of the next node if there is one.
	patience = 3 * time.Second
	// deliveryBytes keeps one request of Deliver well under a node's size limit.
	deliveryBytes = 4 << 20
)

// SendTransaction calls tagma_sendTransaction once. With wait, the receipt is
// final unless 30 s went by. Sending the same transaction again is always safe.
func (c *Client) SendTransaction(ctx context.Context, tx chain.Tx, wait bool) (*Receipt, error) {
	body := appendTx(openSend("tagma_sendTransaction", chain.Txs{tx}), tx)
	out := make([]Outcome, 1)
	if err := c.exchange(ctx, c.closeSend(body, wait), c.sendTimeout(wait), &out[0].Receipt); err != nil {
		return nil, err
	}
	if err := c.accept(ctx, chain.Txs{tx}, out); err != nil {
		return nil, err
	}
	return &out[0].Receipt, nil
}

// SendTransactions calls tagma_sendTransactions once, with up to MaxBatch
// transactions, and returns an outcome for each.
func (c *Client) SendTransactions(ctx context.Context, txs chain.Txs, wait bool) ([]Outcome, error) {
	out := make(outcomes, len(txs))
	if err := c.exchange(ctx, c.batchRequest(txs, wait), c.sendTimeout(wait), &out); err != nil {
		return nil, err
	}
	if err := c.accept(ctx, txs, out); err != nil {
		return nil, err
	}
	return out, nil
}

func (c *Client) sendTimeout(wait bool) time.Duration {
	if wait {
		return nodeWait + c.options.Timeout
	}
	return c.options.Timeout
}

func (c *Client) batchRequest(txs chain.Txs, wait bool) []byte {
	body := append(openSend("tagma_sendTransactions", txs), '[')
	for i := range txs {
		if i > 0 {
			body = append(body, ',')
		}
		body = appendTx(body, txs[i])
	}
	return c.closeSend(append(body, ']'), wait)
}

func openSend(method string, txs chain.Txs) []byte {
	body := make([]byte, 0, 128+3*len(txs)+2*txs.Size())
	return append(append(append(body, `{"jsonrpc":"2.0","id":1,"method":"`...), method...), `","params":[`...)
}

func appendTx(body []byte, tx chain.Tx) []byte {
	return append(hex.AppendEncode(append(body, '"'), tx.Bytes()), '"')
}

func (c *Client) closeSend(body []byte, wait bool) []byte {
	body = strconv.AppendBool(append(body, ','), wait)
	return append(strconv.AppendUint(append(body, ','), c.seen.Load(), 10), "]}"...)
}

// accept checks that out answers txs, and notes the heights of its receipts.
func (c *Client) accept(ctx context.Context, txs chain.Txs, out []Outcome) error {
	var newest chain.Height
	for i := range out {
		if out[i].Refusal != nil {
			out[i].Receipt = Receipt{Hash: txs[i].Hash(), Status: Unknown}
		} else if out[i].Hash != txs[i].Hash() {
			return fmt.Errorf("the node answered transaction %s with a receipt for %s", txs[i].Hash(), out[i].Hash)
		}
		if out[i].Status.Final() {
			newest = max(newest, out[i].Height)
		}
	}
	if c.options.Verifier != nil {
		if err := c.proveOutcomes(ctx, out); err != nil {
			return err
		}
	}
	c.Observe(newest)
	return nil
}

// Deliver sends any number of signed transactions, and sends the same bytes again,
// to any of the client's nodes, until each is final or refused for good. One that
// waits for the nonce of a refused one cannot become final, and is left as it
// stands. The outcomes are valid even with an error: what is neither final nor
// refused may still commit.
func (c *Client) Deliver(ctx context.Context, txs chain.Txs) ([]Outcome, error) {
	d := delivery{txs: txs, out: make([]Outcome, len(txs)), gaps: map[chain.Address]uint64{}}
	for i := range txs {
		d.out[i].Receipt = Receipt{Hash: txs[i].Hash(), Status: Unknown}
	}
	var pause backoff
	for wait := true; ; {
		batch, places := d.next()
		if len(batch) == 0 {
			return d.out, nil
		}
		node := c.current.Load()
		out, err := c.attempt(ctx, batch, wait)
		if err != nil && !transient(err) {
			return d.out, err
		}
		progress, cause := d.record(places, out)
		switch {
		case progress:
			wait, pause = true, 0
			continue
		case err != nil:
			cause = err
		}
		// A wait that ran out hides any refusals, so the next attempt does not wait.
		if wait || cause != nil {
			c.leave(node)
		}
		if wait = err == nil; !pause.sleep(ctx) {
			return d.out, giveUp(ctx, cause)
		}
	}
}

func (c *Client) attempt(ctx context.Context, txs chain.Txs, wait bool) ([]Outcome, error) {
	timeout := c.options.Timeout
	if wait {
		timeout = min(timeout, patience)
	}
	out := make(outcomes, len(txs))
	if err := c.post(ctx, c.URL(), c.batchRequest(txs, wait), timeout, &out); err != nil {
		return nil, err
	}
	if err := c.accept(ctx, txs, out); err != nil {
		return nil, err
	}
	return out, nil
}

func giveUp(ctx context.Context, cause error) error {
	if cause == nil {
		return fmt.Errorf("not final yet, and may still commit: %w", ctx.Err())
	}
	return fmt.Errorf("not final yet, and may still commit: %w; the last attempt: %w", ctx.Err(), cause)
}

// delivery is the state of one Deliver.
type delivery struct {
	txs  chain.Txs
	out  []Outcome
	done int // all before it need no more sending
	// gaps holds each sender's lowest nonce that a refusal left unused.
	gaps map[chain.Address]uint64
}

// next returns the first transactions that are worth sending, with their places.
func (d *delivery) next() (batch chain.Txs, places []int) {
	for i, size := d.done, 0; i < len(d.txs) && len(batch) < MaxBatch && size < deliveryBytes; i++ {
		tx := d.txs[i]
		if gap, ok := d.gaps[tx.Sender()]; !d.out[i].settled() && (!ok || tx.Nonce() <= gap) {
			batch, places, size = append(batch, tx), append(places, i), size+len(tx.Bytes())
		} else if len(batch) == 0 {
			d.done = i + 1
		}
	}
	return batch, places
}

// record notes an answer. It reports whether that settled anything, and why the
// node was busy if it was.
func (d *delivery) record(places []int, out []Outcome) (progress bool, busy error) {
	for k, o := range out {
		i := places[k]
		if o.Refusal != nil && !o.settled() {
			busy = o.Refusal
			continue
		}
		d.out[i], progress = o, progress || o.settled()
		if gap, ok := d.gaps[d.txs[i].Sender()]; o.leavesGap() && (!ok || d.txs[i].Nonce() < gap) {
			d.gaps[d.txs[i].Sender()] = d.txs[i].Nonce()
		}
	}
	return progress, busy
}

// leavesGap reports whether the transaction was refused with its nonce still free.
func (o *Outcome) leavesGap() bool {
	return o.Refusal != nil && o.Refusal.Code != ErrNonceUsed && o.Refusal.Code != ErrNonceHeld
}

// backoff spaces attempts out, from 10 ms to 1 s.
type backoff time.Duration

// sleep reports false if ctx ends first.
func (b *backoff) sleep(ctx context.Context) bool {
	limit := min(max(2*time.Duration(*b), 10*time.Millisecond), time.Second)
	*b = backoff(limit)
	select {
	case <-time.After(limit/2 + rand.N(limit/2)):
		return true
	case <-ctx.Done():
		return false
	}
}
