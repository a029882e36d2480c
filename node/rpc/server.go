package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const (
	// closeGrace is how long Close lets answers that are under way reach their clients.
	closeGrace = time.Second
	// metricsConnections bounds the listener for metrics.
	metricsConnections = 64
)

// Server serves one node.
type Server struct {
	config    Config
	limits    Limits
	backend   Backend
	presenter client.Presenter
	guard     *guard
	metrics   *metrics
	scrape    http.Handler
	methods   map[string]*route
	document  func() (jsontext.Value, error)
	feed      *feed

	connections, sockets, socketCalls, flight, waiting, subscriptions *quota
	// readers bounds the heavy reads that are under way, and so the memory and the
	// share of the processors that they can take from consensus.
	readers *semaphore.Weighted

	ctx               context.Context // ends when Close is called
	stop              context.CancelFunc
	addr, metricsAddr net.Addr
	servers           []*http.Server
	// running counts the listeners and the requests, so that Close can wait for them.
	running sync.WaitGroup
	closing sync.RWMutex
}

// New makes a server that does not listen yet.
func New(config Config, backend Backend) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Registry = cmp.Or(config.Registry, prometheus.NewRegistry())
	limits, m := config.Limits.withDefaults(), newMetrics(config.Registry)
	s := &Server{
		config: config, limits: limits, backend: backend, presenter: client.Presenter{App: config.App},
		guard: newGuard(&config), metrics: m, methods: map[string]*route{},
		scrape:        promhttp.HandlerFor(config.Registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		connections:   m.quota("connections", "open connections", limits.Connections),
		sockets:       m.quota("websockets", "open WebSockets", max(limits.Connections/2, 1)),
		socketCalls:   m.quota("websocket_calls", "WebSocket messages at work", limits.WaitingCalls),
		flight:        m.quota("bytes_in_flight", "bytes of large requests and answers in flight", limits.BytesInFlight),
		waiting:       m.quota("waiting_calls", "waiting calls", limits.WaitingCalls),
		subscriptions: m.quota("subscriptions", "subscriptions", limits.Subscriptions),
		readers:       semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
	}
	s.feed = newFeed(s)
	s.ctx, s.stop = context.WithCancel(context.Background())
	list := methods()
	s.document = newDocument(list)
	for _, method := range list {
		s.methods[method.name] = &route{method, m.duration.WithLabelValues(method.name)}
	}
	return s
}

// Start listens, and serves until Close. After an error nothing is left open.
func (s *Server) Start() error {
	secure, err := s.config.loadTLS()
	if err != nil {
		return err
	}
	main, err := listen("RPC", s.config.Listen, s.connections, s.config.Public || secure != nil && len(s.config.Tokens) > 0)
	if err != nil {
		return err
	}
	if address := s.config.MetricsListen; address != nil {
		own, err := listen("metrics", *address, s.metrics.quota("metrics_connections", "connections for metrics", metricsConnections), true)
		if err != nil {
			main.Close()
			return err
		}
		s.metricsAddr = own.Addr()
		s.serve(own, s.serveMonitoring)
	}
	if s.addr = main.Addr(); secure != nil {
		s.serve(tls.NewListener(main, secure), s.serveMain)
	} else {
		s.serve(main, s.serveMain)
	}
	return nil
}

func (c *Config) loadTLS() (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("rpc.tls_cert and rpc.tls_key must be set together")
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("loading the RPC certificate %s and its key %s: %w", c.TLSCert, c.TLSKey, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

func listen(what string, address endpoint.Address, open *quota, beyondLoopback bool) (*listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("listening for %s: %w", what, err)
	}
	if !loopback(resolved) && !beyondLoopback {
		return nil, fmt.Errorf("%s would listen on %s, beyond loopback: set rpc.tls_cert, rpc.tls_key and rpc.tokens, or set rpc.public to serve everyone", what, address)
	}
	l, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("listening for %s on %s: %w: stop the program that has port %d, or choose another", what, address, syscall.EADDRINUSE, address.Port)
	} else if err != nil {
		return nil, fmt.Errorf("listening for %s: %w", what, err)
	}
	return &listener{TCPListener: l, open: open}, nil
}

func loopback(addr net.Addr) bool { return addr.(*net.TCPAddr).IP.IsLoopback() }

func (s *Server) serve(l net.Listener, handle http.HandlerFunc) {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !s.enter() {
				s.refuse(w, http.StatusServiceUnavailable, errStopping)
				return
			}
			defer s.running.Done()
			handle(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, connOf(c))
		},
		ConnState:   noteState,
		ReadTimeout: s.limits.ReadTimeout, WriteTimeout: s.limits.WriteTimeout, IdleTimeout: s.limits.IdleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelDebug),
	}
	s.servers = append(s.servers, server)
	s.running.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.config.Logger.Error("stopped serving clients", "address", l.Addr(), "error", err)
		}
	})
}

var errStopping = client.ErrBusy.Errorf("the node is stopping: send the same request to another node, or again later")

// enter counts a request as running, unless Close has begun.
func (s *Server) enter() bool {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

// Addr is where the server listens, once Start has succeeded.
func (s *Server) Addr() net.Addr { return s.addr }

// MetricsAddr is where the listener for metrics is, or nil.
func (s *Server) MetricsAddr() net.Addr { return s.metricsAddr }

// URL is Addr with its scheme.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.addr.String()
	}
	return "http://" + s.addr.String()
}

// Close answers the waiting calls as things stand, and closes every connection.
// Once it returns, the server no longer uses its Backend or any View.
func (s *Server) Close() {
	s.closing.Lock()
	s.stop()
	s.closing.Unlock()
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(grace) != nil {
			server.Close()
		}
	}
	s.running.Wait()
}
