package comet

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	abci "github.com/cometbft/cometbft/abci/types"

	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// A block's outcomes are one attribute of one event: for each transaction, the first
// eight bytes of its hash and its code.
const (
	outcomeEvent     = "block"
	outcomeAttribute = "outcomes"
	outcomeBytes     = 8 + 1
)

const (
	// fullPoolPause is the wait before transactions that found the pool full go again.
	fullPoolPause = 20 * time.Millisecond
	// silencePause is the wait before any others do: a pool that is nearly full can
	// drop a transaction that it has acknowledged.
	silencePause = 5 * time.Second
)

func shortHash(tx chain.Tx) uint64 {
	hash := tx.Hash()
	return binary.BigEndian.Uint64(hash[:])
}

// Client sends batches of broadcast_tx_async to one node. It learns the outcomes from
// one subscription to that node, whose events CometBFT fires after a block is synced.
type Client struct {
	url    string
	http   *http.Client
	events *websocket.Conn
	ended  chan struct{}
	err    error // why the subscription ended

	mu      sync.Mutex
	pending map[uint64]*request
}

type request struct {
	size  int
	tally load.Tally
	done  chan struct{}
}

func dial(ctx context.Context, address string) (*Client, error) {
	c := &Client{url: "http://" + address, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}},
		ended: make(chan struct{}), pending: map[uint64]*request{}}
	var err error
	if c.events, _, err = websocket.Dial(ctx, c.url+"/websocket", nil); err != nil { //nolint:bodyclose // Dial owns it.
		return nil, err
	}
	c.events.SetReadLimit(-1)
	const subscribe = `{"jsonrpc":"2.0","id":0,"method":"subscribe","params":{"query":"tm.event='NewBlockEvents'"}}`
	if err = c.events.Write(ctx, websocket.MessageText, []byte(subscribe)); err == nil {
		_, err = c.nextOutcomes(ctx) // The first answer confirms the subscription.
	}
	if err != nil {
		return nil, errors.Join(err, c.events.CloseNow())
	}
	go func() {
		defer close(c.ended)
		for c.err == nil {
			var outcomes []byte
			outcomes, c.err = c.nextOutcomes(context.Background())
			c.settle(outcomes)
		}
	}()
	return c, nil
}

func (c *Client) close() {
	_ = c.events.CloseNow() // It fails if the node went first.
	<-c.ended
	c.http.CloseIdleConnections()
}

type rpcError struct{ Message, Data string }

func (e *rpcError) Error() string { return e.Message + ": " + e.Data }

func (c *Client) nextOutcomes(ctx context.Context) ([]byte, error) {
	var message struct {
		Error  *rpcError
		Result struct {
			Data struct{ Value struct{ Events []abci.Event } }
		}
	}
	if err := wsjson.Read(ctx, c.events, &message); err != nil {
		return nil, err
	}
	if message.Error != nil {
		return nil, message.Error
	}
	for _, event := range message.Result.Data.Value.Events {
		return base64.StdEncoding.DecodeString(event.Attributes[0].Value)
	}
	return nil, nil
}

func (c *Client) settle(outcomes []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for outcome := range slices.Chunk(outcomes, outcomeBytes) {
		hash := binary.BigEndian.Uint64(outcome)
		r := c.pending[hash]
		if r == nil {
			continue
		}
		delete(c.pending, hash)
		if uint32(outcome[outcomeBytes-1]) == abci.CodeTypeOK {
			r.tally.Committed++
		} else {
			r.tally.Failed++
		}
		if r.tally.Final() == r.size {
			close(r.done)
		}
	}
}

// Submit implements load.Target.
func (c *Client) Submit(ctx context.Context, txs chain.Txs) (load.Tally, error) {
	r := &request{size: len(txs), done: make(chan struct{})}
	c.mu.Lock()
	for _, tx := range txs {
		c.pending[shortHash(tx)] = r
	}
	c.mu.Unlock()
	for all := txs; ; {
		full, err := c.broadcast(ctx, txs)
		if err != nil {
			return load.Tally{}, err
		}
		pause := silencePause
		if len(full) > 0 {
			txs, pause = full, fullPoolPause
		} else {
			txs = all
		}
		select {
		case <-time.After(pause):
			txs = c.unsettled(txs)
		case <-r.done:
			return r.tally, nil
		case <-c.ended:
			return load.Tally{}, fmt.Errorf("the subscription ended: %w", c.err)
		case <-ctx.Done():
			return load.Tally{}, ctx.Err()
		}
	}
}

func (c *Client) unsettled(txs chain.Txs) chain.Txs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(txs), func(tx chain.Tx) bool { return c.pending[shortHash(tx)] == nil })
}

// broadcast returns the transactions that found the pool full.
func (c *Client) broadcast(ctx context.Context, txs chain.Txs) (again chain.Txs, err error) {
	if len(txs) == 0 {
		return nil, nil
	}
	body := append(make([]byte, 0, 2*txs.Size()), '[')
	for i, tx := range txs {
		body = strconv.AppendInt(append(body, `{"jsonrpc":"2.0","method":"broadcast_tx_async","id":`...), int64(i), 10)
		body = append(base64.StdEncoding.AppendEncode(append(body, `,"params":["`...), tx.Bytes()), `"]},`...)
	}
	body[len(body)-1] = ']'
	reply, err := c.post(ctx, body)
	if err != nil || !bytes.Contains(reply, []byte(`"error"`)) {
		return nil, err
	}
	if reply[0] != '[' { // CometBFT answers a batch of one without the array.
		reply = slices.Concat([]byte("["), reply, []byte("]"))
	}
	var answers []struct {
		ID    int
		Error *rpcError
	}
	if err := json.Unmarshal(reply, &answers); err != nil {
		return nil, err
	}
	for _, answer := range answers {
		switch {
		case answer.Error == nil, strings.Contains(answer.Error.Data, "tx already"):
		case strings.Contains(answer.Error.Data, "mempool is full"), strings.Contains(answer.Error.Data, "still rechecking"):
			again = append(again, txs[answer.ID])
		default:
			return nil, answer.Error
		}
	}
	return again, nil
}

func (c *Client) post(ctx context.Context, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// call sends a request that has no parameters.
func call[T any](ctx context.Context, c *Client, method string) (T, error) {
	var answer struct {
		Error  *rpcError
		Result T
	}
	reply, err := c.post(ctx, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":0,"method":%q,"params":{}}`, method))
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	if answer.Error != nil {
		err = answer.Error
	}
	return answer.Result, err
}

func (c *Client) ready(ctx context.Context) error {
	status, err := call[struct {
		Sync struct {
			Height     int64 `json:"latest_block_height,string"`
			CatchingUp bool  `json:"catching_up"`
		} `json:"sync_info"`
	}](ctx, c, "status")
	if err == nil && (status.Sync.Height == 0 || status.Sync.CatchingUp) {
		return errors.New("the node has not joined consensus")
	}
	return err
}

// SignaturesChecked counts the transactions' signatures that the node's process has checked.
func (c *Client) SignaturesChecked(ctx context.Context) (int, error) {
	result, err := call[struct {
		Response struct {
			Index int `json:"index,string"`
		}
	}](ctx, c, "abci_query")
	return result.Response.Index, err
}
