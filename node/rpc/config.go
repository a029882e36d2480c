package rpc

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Backend is the node behind a Server. Any goroutine may call it.
type Backend interface {
	Status() replica.Status
	Links() []Link
	Health() Health
	// View returns the newest view whose blocks are on disk. The caller releases it.
	View() *ledger.View
	// Changed returns a channel that is closed when a newer View is published.
	Changed() <-chan struct{}
	// Submit returns an outcome for each of txs, which are well-formed. With wait
	// it returns when all are settled or ctx ends, and the rest are then Pending.
	Submit(ctx context.Context, txs chain.Txs, wait bool) ([]pool.Outcome, error)
	// PendingTx looks in the pool. A transaction that commits must be in View by
	// the time that this stops finding it.
	PendingTx(ctx context.Context, hash crypto.Hash) (chain.Tx, bool)
	// PendingNonce is the first nonce of address that the node has neither
	// committed nor holds in its pool.
	PendingNonce(ctx context.Context, address chain.Address) uint64
}

// Link is the node's connection to a peer that it has or should have.
type Link struct {
	Key       crypto.PublicKey
	Connected bool
	RoundTrip time.Duration
	Address   string
	LastError string
}

// Health is the state of the node's disk.
type Health struct {
	DiskFreeBytes, DiskTotalBytes uint64
	// SyncTime is how long a recent synced write took.
	SyncTime time.Duration
}

// Config configures a Server.
type Config struct {
	// Listen is where to serve. Port 0 picks a free one.
	Listen endpoint.Address
	// MetricsListen, unless nil, also serves /metrics, /healthz and /readyz, without TLS or tokens.
	MetricsListen *endpoint.Address
	// TLSCert and TLSKey name PEM files; both or neither.
	TLSCert, TLSKey string
	// Tokens, if there are any, are what a client must show one of.
	Tokens []string
	// Public allows listening beyond loopback without TLS and tokens.
	Public bool
	// Hosts are further DNS names under which clients reach the node, or "*".
	Hosts []string
	// Origins are the web sites whose pages may call the node, or "*".
	Origins []string
	Limits  Limits

	Genesis     *chain.Genesis
	GenesisHash crypto.Hash
	// GenesisOmitted counts entries left out of Genesis, where it has more than MaxGenesisEntries.
	GenesisOmitted int
	App            app.Application
	// Explorer, unless nil, gets every other GET.
	Explorer http.Handler
	// Registry gains the tagma_rpc_* metrics, and is what /metrics shows. It may be nil.
	Registry *prometheus.Registry
	// Logger may be nil.
	Logger *slog.Logger
}

// Limits bound what clients can ask of a node. A zero field takes its default.
type Limits struct {
	RequestBytes  int // one HTTP body or WebSocket message
	AnswerBytes   int // a batch's answers, past which its remaining calls are refused
	BytesInFlight int // all large requests and answers together
	BatchCalls    int
	Connections   int // of which half may be WebSockets
	WaitingCalls  int // for receipts or for minHeight
	Subscriptions int

	ReceiptWait  time.Duration
	HeightWait   time.Duration
	ReadTimeout  time.Duration // to send a whole request
	WriteTimeout time.Duration // to take an answer
	IdleTimeout  time.Duration // between two HTTP requests
}

// Limits that are not settings.
const (
	maxNesting     = 32
	maxHeaderBytes = 16 << 10
	// maxSocketCalls is how many messages of one WebSocket are worked on at once.
	maxSocketCalls = 256
	// stalledAfter is how long work may wait before the health checks fail.
	stalledAfter = 10 * time.Second
)

func (l Limits) withDefaults() Limits {
	return Limits{
		RequestBytes:  cmp.Or(l.RequestBytes, 16<<20),
		AnswerBytes:   cmp.Or(l.AnswerBytes, 32<<20),
		BytesInFlight: cmp.Or(l.BytesInFlight, 128<<20),
		BatchCalls:    cmp.Or(l.BatchCalls, 1000),
		Connections:   cmp.Or(l.Connections, 4096),
		WaitingCalls:  cmp.Or(l.WaitingCalls, 8192),
		Subscriptions: cmp.Or(l.Subscriptions, 4096),
		ReceiptWait:   cmp.Or(l.ReceiptWait, 30*time.Second),
		HeightWait:    cmp.Or(l.HeightWait, 5*time.Second),
		ReadTimeout:   cmp.Or(l.ReadTimeout, 20*time.Second),
		WriteTimeout:  cmp.Or(l.WriteTimeout, 30*time.Second),
		IdleTimeout:   cmp.Or(l.IdleTimeout, 2*time.Minute),
	}
}
