package rpc

import (
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// fresh is the last parameter of every method that depends on the state.
type fresh struct {
	MinHeight chain.Height `json:"minHeight,omitzero" doc:"a height that the node must have reached, for which it waits up to 5 s"`
}

func (f *fresh) floor() chain.Height { return f.MinHeight }

func heightOf(view *ledger.View) chain.Height { return view.Head().Header.Height }

func (s *Server) height() chain.Height {
	view := s.backend.View()
	defer view.Release()
	return heightOf(view)
}

// awaitHeight returns once the node's view has that height. The calls of one
// message share one deadline, so a batch waits no longer than a single call.
func (s *Server) awaitHeight(c call, height chain.Height) error {
	if height == 0 || s.height() >= height {
		return nil
	}
	return s.awaitHeightUntil(c, height, c.started.Add(s.limits.HeightWait))
}

func (s *Server) awaitHeightUntil(c call, height chain.Height, deadline time.Time) error {
	if refusal := s.waiting.take(1); refusal != nil {
		return refusal
	}
	defer s.waiting.give(1)
	for late := time.After(time.Until(deadline)); ; {
		changed, reached := s.backend.Changed(), s.height()
		if reached >= height {
			return nil
		}
		select {
		case <-changed:
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-late:
			return client.ErrBusy.Errorf("the node is at height %d and has not reached %d: ask again, or ask another node", reached, height).
				With(client.Facts{Height: &reached})
		}
	}
}

// noSuchBlock turns the ledger's errors about a height into their refusal.
func noSuchBlock(view *ledger.View, err error) error {
	cure := "ask again once it is committed"
	if errors.Is(err, ledger.ErrPruned) {
		cure = "ask a node that keeps all history"
	} else if !errors.Is(err, ledger.ErrNoBlock) {
		return err
	}
	return client.ErrNoSuchBlock.Errorf("%v: %s", err, cure).With(client.Facts{Height: new(heightOf(view)), EarliestHeight: new(view.Earliest())})
}
