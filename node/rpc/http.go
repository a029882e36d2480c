package rpc

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tagma-ledger/tagma/client"
)

func (s *Server) serveMain(w http.ResponseWriter, r *http.Request) {
	refusal := s.guard.checkHost(r)
	if refusal == nil {
		refusal = s.guard.checkOrigin(w, r)
	}
	if refusal != nil {
		s.refuse(w, http.StatusForbidden, refusal)
		return
	}
	if r.Method == http.MethodOptions {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if s.serveHealth(w, r) {
		return
	}
	if refusal := s.guard.checkToken(w, r); refusal != nil {
		s.refuse(w, http.StatusUnauthorized, refusal)
		return
	}
	switch get := r.Method == http.MethodGet || r.Method == http.MethodHead; {
	case r.Method == http.MethodPost && r.URL.Path == "/":
		s.servePost(w, r)
	case get && r.URL.Path == "/ws":
		s.serveSocket(w, r)
	case get && r.URL.Path == "/metrics":
		s.scrape.ServeHTTP(w, r)
	case get && s.config.Explorer != nil:
		s.config.Explorer.ServeHTTP(w, r)
	case r.URL.Path == "/":
		w.Header().Set("Allow", "POST")
		s.refuse(w, http.StatusMethodNotAllowed, errNoRoute)
	default:
		s.refuse(w, http.StatusNotFound, errNoRoute)
	}
}

var errNoRoute = client.ErrInvalidRequest.Errorf("send JSON-RPC with POST to /, or over a WebSocket at /ws")

// serveMonitoring is the handler of the listener for metrics.
func (s *Server) serveMonitoring(w http.ResponseWriter, r *http.Request) {
	if refusal := s.guard.checkHost(r); refusal != nil && loopback(s.metricsAddr) {
		s.refuse(w, http.StatusForbidden, refusal)
	} else if r.URL.Path == "/metrics" {
		s.scrape.ServeHTTP(w, r)
	} else if !s.serveHealth(w, r) {
		http.Error(w, "this port serves /metrics, /healthz and /readyz", http.StatusNotFound)
	}
}

func (s *Server) servePost(w http.ResponseWriter, r *http.Request) {
	if refusal := checkContentType(r); refusal != nil {
		s.refuse(w, http.StatusUnsupportedMediaType, refusal)
		return
	}
	request, answer := s.newBuffer(), s.newBuffer()
	defer request.release()
	defer answer.release()
	var err error
	if r.ContentLength > int64(s.limits.RequestBytes) {
		err = tooLarge(s.limits.RequestBytes)
	} else {
		err = request.fill(r.Body, s.limits.RequestBytes)
	}
	if err != nil {
		s.refuseBody(w, err)
		return
	}
	connFor(r).setIdle(false)
	// The server's timeouts run from the request's start, and a call may wait for longer.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	s.dispatch(&exchange{ctx: r.Context()}, request.bytes, answer)
	_ = control.SetWriteDeadline(time.Now().Add(s.limits.WriteTimeout))
	if len(answer.bytes) == 0 {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer.bytes = append(answer.bytes, '\n')
	writeJSON(w, http.StatusOK, answer.bytes)
}

func (s *Server) refuseBody(w http.ResponseWriter, err error) {
	w.Header().Set("Connection", "close")
	switch refusal, _ := errors.AsType[*client.Error](err); {
	case refusal == nil:
		s.refuse(w, http.StatusRequestTimeout, client.ErrBusy.Errorf("the request did not arrive whole within %v: send it again", s.limits.ReadTimeout))
	case refusal.Code == client.ErrBusy:
		s.refuse(w, http.StatusServiceUnavailable, refusal)
	default:
		s.refuse(w, http.StatusRequestEntityTooLarge, refusal)
	}
}

// refuse answers a request whose calls were not read.
func (s *Server) refuse(w http.ResponseWriter, status int, refusal *client.Error) {
	writeJSON(w, status, append(s.appendError(nil, nil, refusal), '\n'))
}

var jsonType, noSniff = []string{"application/json"}, []string{"nosniff"}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header["Content-Type"], header["X-Content-Type-Options"] = jsonType, noSniff
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone is owed nothing
}
