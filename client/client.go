package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// nodeWait is how long a node holds a call that waits for receipts.
	nodeWait       = 30 * time.Second
	defaultTimeout = 10 * time.Second
	maxAnswerBytes = 256 << 20
	maxIdleConns   = 1024
)

// Options configure a Client. The zero value suits a node on the same machine.
type Options struct {
	// Fallbacks are other nodes of the same chain. The client stays with one node
	// until it fails or is busy, and then moves to the next.
	Fallbacks []string
	// Token is sent as a bearer token to every node.
	Token string
	// TLS is for https URLs; nil trusts the system's roots.
	TLS *tls.Config
	// Timeout bounds one request to one node, beyond the time for which the node is
	// asked to wait. The default is 10 s.
	Timeout time.Duration
	// Verifier makes the client prove every final receipt, account, record, block,
	// member list and piece of evidence before it returns it, so that the nodes need
	// not be trusted. Lists, queries, refusals and freshness cannot be proved.
	Verifier *Verifier
}

// Client calls the nodes of one chain. Its reads never go back in time: each asks
// for a state at least as new as every receipt and state that it has returned. It
// is safe for concurrent use.
type Client struct {
	urls    []string
	options Options
	http    *http.Client

	current atomic.Uint32 // indexes urls
	seen    atomic.Uint64
	genesis atomic.Pointer[crypto.Hash]
	epochs  epochs
}

// New makes a client for the node at rawURL, such as http://127.0.0.1:7101, and
// does not contact it yet. A URL without a scheme is taken as http.
func New(rawURL string, options Options) (*Client, error) {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	c := &Client{options: options, http: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: options.TLS, DisableCompression: true,
			MaxIdleConnsPerHost: maxIdleConns, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, raw := range append([]string{rawURL}, options.Fallbacks...) {
		full := strings.TrimSpace(raw)
		if !strings.Contains(full, "://") {
			full = "http://" + full
		}
		u, err := url.Parse(full)
		if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, fmt.Errorf("%.200q is not a node's URL, such as http://127.0.0.1:7101", raw)
		}
		c.urls = append(c.urls, strings.TrimSuffix(u.String(), "/"))
	}
	if v := options.Verifier; v != nil {
		c.genesis.Store(&v.hash)
	}
	return c, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// URL names the node that the next call goes to.
func (c *Client) URL() string { return c.urls[c.current.Load()] }

// Seen is the height below which the client will not read.
func (c *Client) Seen() chain.Height { return chain.Height(c.seen.Load()) }

// Observe raises Seen, for instance to the height of another client's receipt.
func (c *Client) Observe(height chain.Height) {
	for {
		seen := c.seen.Load()
		if seen >= uint64(height) || c.seen.CompareAndSwap(seen, uint64(height)) {
			return
		}
	}
}

// Call makes any call, with parameters by position, and decodes its result into result.
func (c *Client) Call(ctx context.Context, method string, result any, params ...any) error {
	body, err := encodeRequest(method, params...)
	if err != nil {
		return err
	}
	return c.exchange(ctx, body, c.options.Timeout, result)
}

func call[T any](ctx context.Context, c *Client, method string, params ...any) (*T, error) {
	result := new(T)
	if err := c.Call(ctx, method, result, params...); err != nil {
		return nil, err
	}
	return result, nil
}

func encodeRequest(method string, params ...any) ([]byte, error) {
	body, err := json.Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  []any  `json:"params"`
	}{"2.0", 1, method, params})
	if err != nil {
		return nil, ErrInvalidParams.Errorf("encoding the parameters of %s: %v", method, err)
	}
	return body, nil
}

// exchange tries each node at most once, until one gives a result or a refusal
// that another node would give too.
func (c *Client) exchange(ctx context.Context, body []byte, timeout time.Duration, result any) (err error) {
	first := c.current.Load()
	for i := range uint32(len(c.urls)) {
		node := (first + i) % uint32(len(c.urls))
		if err = c.post(ctx, c.urls[node], body, timeout, result); !transient(err) || ctx.Err() != nil {
			break
		}
		c.leave(node)
	}
	return err
}

// leave moves on from node, unless another call has done so.
func (c *Client) leave(node uint32) { c.current.CompareAndSwap(node, (node+1)%uint32(len(c.urls))) }

// transient reports whether the same request may succeed later or elsewhere.
func transient(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code == ErrBusy || refusal.Code == ErrInternal
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted
}

func (c *Client) header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	if c.options.Token != "" {
		header.Set("Authorization", "Bearer "+c.options.Token)
	}
	return header
}

var answerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (c *Client) post(ctx context.Context, node string, body []byte, timeout time.Duration, result any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, node+"/", bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("calling %s: %w", node, err)
	}
	request.Header = c.header()
	// Every call is safe to repeat, so net/http may do so when a kept connection has died.
	request.Header["Idempotency-Key"] = nil
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", node, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	return readAnswer(node, response, result)
}

func readAnswer(node string, response *http.Response, result any) error {
	buf := answerBuffers.Get().(*bytes.Buffer)
	defer answerBuffers.Put(buf)
	buf.Reset()
	if _, err := buf.ReadFrom(io.LimitReader(response.Body, maxAnswerBytes)); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", node, err)
	}
	refusal, err := decodeResponse(buf.Bytes(), result)
	if err != nil {
		return fmt.Errorf("%s answered %s with %.80q, which is not a Tagma node's answer: %w", node, response.Status, buf.Bytes(), err)
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

// resultSlot decodes a result in place, and notes that there was one.
type resultSlot struct {
	target any
	filled bool
}

func (s *resultSlot) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	s.filled = dec.PeekKind() != 'n'
	return json.UnmarshalDecode(dec, s.target)
}

func decodeResponse(text []byte, result any) (*Error, error) {
	response := struct {
		Result resultSlot `json:"result"`
		Error  *Error     `json:"error"`
	}{Result: resultSlot{target: result}}
	err := json.Unmarshal(text, &response, jsontext.AllowDuplicateNames(true))
	if err == nil && response.Error == nil && !response.Result.filled {
		err = errors.New("it has neither a result nor an error")
	}
	return response.Error, err
}
