package rpc

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tagma-ledger/tagma/client"
)

// exchange is one message and its answer.
type exchange struct {
	ctx     context.Context
	started time.Time
	socket  *socket // nil over HTTP
	// opened are the message's new subscriptions, which start once its answer is out.
	opened []*subscription
}

// call is one request of an exchange, as its handler sees it.
type call struct {
	*exchange
	notification bool
}

// route is a method on one server.
type route struct {
	*method
	duration prometheus.Observer
}

// dispatch writes the answer to a message, or nothing if it holds only notifications.
func (s *Server) dispatch(x *exchange, message []byte, answer *buffer) {
	x.started = time.Now()
	requests, batch, refusal := parseMessage(make([]request, 0, 1), message, s.limits.BatchCalls)
	switch {
	case refusal != nil:
		answer.bytes = s.appendError(answer.bytes, nil, refusal)
	case batch:
		s.answerBatch(x, requests, answer)
	default:
		s.answerCounted(x, &requests[0], answer)
	}
}

// answerBatch answers in order. Its sends run side by side, since each may wait
// for a block, or for a nonce that comes later in the batch.
func (s *Server) answerBatch(x *exchange, requests []request, answer *buffer) {
	var sends sync.WaitGroup
	parts, size := make([]*buffer, len(requests)), 0
	for i := range requests {
		r, part := &requests[i], s.newBuffer()
		defer part.release()
		parts[i] = part
		var refusal *client.Error
		switch route := s.methods[string(r.method)]; {
		case route != nil && route.sends:
			// A batch has its uncounted bytes once, not once for each call.
			if refusal = answer.count(size + freeBytes); refusal == nil {
				size += freeBytes
				sends.Go(func() { s.answerCounted(x, r, part) })
			}
		case size > s.limits.AnswerBytes:
			refusal = client.ErrMalformed.Errorf("the answers to this batch passed %d bytes: send this call again in a smaller one", s.limits.AnswerBytes).
				With(client.Facts{Limit: s.limits.AnswerBytes})
		default:
			part.bytes = s.answer(part.bytes, x, r)
			if refusal = answer.count(size + len(part.bytes)); refusal == nil {
				size += len(part.bytes)
			}
		}
		if refusal != nil && r.id != nil {
			part.bytes = s.appendError(nil, r.id, refusal)
		}
	}
	sends.Wait()
	separator := byte('[')
	for _, part := range parts {
		if len(part.bytes) > 0 {
			answer.bytes, separator = append(append(answer.bytes, separator), part.bytes...), ','
		}
	}
	if separator == '[' {
		return
	}
	for _, part := range parts {
		answer.counted, part.counted = answer.counted+part.counted, 0
	}
	answer.bytes = append(answer.bytes, ']')
}

// answerCounted refuses the call if its answer does not fit among the bytes in flight.
func (s *Server) answerCounted(x *exchange, r *request, answer *buffer) {
	answer.bytes = s.answer(answer.bytes, x, r)
	if refusal := answer.count(len(answer.bytes)); refusal != nil {
		answer.bytes = s.appendError(nil, r.id, refusal)
	}
}

// answer appends the response to r, or nothing for a notification.
func (s *Server) answer(dst []byte, x *exchange, r *request) []byte {
	if r.invalid != "" {
		return s.appendError(dst, r.id, client.ErrInvalidRequest.Errorf("%s", r.invalid))
	}
	out, err := s.run(append(append(append(dst, `{"jsonrpc":"2.0","id":`...), r.id...), `,"result":`...), call{x, r.id == nil}, r)
	switch {
	case r.id == nil:
		return dst
	case err != nil:
		return s.appendError(dst, r.id, s.refusalOf(string(r.method), err))
	}
	return append(out, '}')
}

// run appends the result. A panic, such as an application's, fails only this call.
func (s *Server) run(dst []byte, c call, r *request) (_ []byte, err error) {
	route := s.methods[string(r.method)]
	if route == nil {
		return nil, client.ErrNoSuchMethod.Errorf("there is no method %.80q: rpc.discover lists them", r.method)
	}
	defer func(start time.Time) {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		route.duration.Observe(time.Since(start).Seconds())
	}(time.Now())
	return route.run(s, c, r.params, dst)
}

// refusalOf keeps the words of an unexpected error for the log.
func (s *Server) refusalOf(method string, err error) *client.Error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal
	}
	if errors.Is(err, context.Canceled) || s.ctx.Err() != nil {
		return errStopping
	}
	s.config.Logger.Error("a call failed", "method", method, "error", err)
	return client.ErrInternal.Errorf("the node could not answer, and its log says why: try another node")
}

// appendError appends an error response. A nil id is null.
func (s *Server) appendError(dst, id []byte, refusal *client.Error) []byte {
	s.metrics.errors.WithLabelValues(label(refusal.Code)).Inc()
	if id == nil {
		id = []byte("null")
	}
	text, _ := json.Marshal(refusal, lenientText) // numbers, hashes and text always encode
	return append(append(append(append(append(dst, `{"jsonrpc":"2.0","id":`...), id...), `,"error":`...), text...), '}')
}
