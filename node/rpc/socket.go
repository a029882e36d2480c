package rpc

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/tagma-ledger/tagma/client"
)

// socket is one WebSocket. Its calls run side by side, and are answered as they finish.
type socket struct {
	server *Server
	ws     *websocket.Conn
	conn   *conn
	ctx    context.Context // ends when the socket is done for
	stop   context.CancelFunc
	tasks  sync.WaitGroup

	sending sync.Mutex

	mu            sync.Mutex
	subscriptions map[string]*subscription
	lastID        uint64
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if refusal := s.sockets.take(1); refusal != nil {
		s.refuse(w, http.StatusServiceUnavailable, refusal)
		return
	}
	defer s.sockets.give(1)
	// The guard has checked the origin already.
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has told the client why
	}
	ws.SetReadLimit(-1) // fill applies the limit, and can name it
	k := &socket{server: s, ws: ws, conn: connFor(r), subscriptions: map[string]*subscription{}}
	k.ctx, k.stop = context.WithCancel(s.ctx)
	k.tasks.Go(func() {
		<-k.ctx.Done()
		k.conn.Close() // which also ends a write that is stuck
		_ = ws.CloseNow()
	})
	k.readMessages()
	k.stop()
	k.tasks.Wait()
}

func (k *socket) readMessages() {
	working := make(chan struct{}, maxSocketCalls)
	for {
		message := k.server.newBuffer()
		if err := k.read(message); err != nil {
			message.release()
			k.refuse(err)
			return
		}
		if k.server.socketCalls.take(1) != nil {
			k.answer(message) // the sockets together have enough at work, so this one reads no further meanwhile
			continue
		}
		working <- struct{}{}
		k.tasks.Go(func() {
			defer func() { <-working }()
			defer k.server.socketCalls.give(1)
			k.answer(message)
		})
	}
}

// read waits for a message for as long as it takes, but not for the rest of one.
func (k *socket) read(message *buffer) error {
	_, reader, err := k.ws.Reader(context.Background())
	if err != nil {
		return err
	}
	defer time.AfterFunc(k.server.limits.ReadTimeout, k.stop).Stop()
	return message.fill(reader, k.server.limits.RequestBytes)
}

// refuse says why a message was not read, and closes the socket: without the
// message's id, the client cannot tell which of its calls is lost.
func (k *socket) refuse(err error) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok {
		return
	}
	status := websocket.StatusMessageTooBig
	if refusal.Code == client.ErrBusy {
		status = websocket.StatusTryAgainLater
	}
	k.send(k.server.appendError(nil, nil, refusal))
	_ = k.ws.Close(status, "")
}

func (k *socket) answer(message *buffer) {
	defer message.release()
	x, answer := &exchange{ctx: k.ctx, socket: k}, k.server.newBuffer()
	defer answer.release()
	if k.server.dispatch(x, message.bytes, answer); len(answer.bytes) > 0 {
		k.send(answer.bytes)
	}
	for _, sub := range x.opened {
		k.tasks.Go(sub.run)
	}
}

// send writes messages in order. A client that does not take them in time loses the socket.
func (k *socket) send(messages ...[]byte) {
	k.sending.Lock()
	defer k.sending.Unlock()
	defer time.AfterFunc(k.server.limits.WriteTimeout, k.stop).Stop()
	write := func() (err error) {
		for i := 0; i < len(messages) && err == nil; i++ {
			err = k.ws.Write(context.Background(), websocket.MessageText, messages[i])
		}
		return err
	}
	var err error
	if len(messages) > 1 {
		err = k.conn.gather(write)
	} else {
		err = write()
	}
	if err != nil {
		k.stop()
	}
}
