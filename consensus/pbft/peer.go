package pbft

import (
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// statusesPerTimeout is how often a status is sent within one base timeout.
const statusesPerTimeout = 4

// peer is what is known of another validator.
type peer struct {
	// lost says that its connection dropped, and nothing has come from it since.
	lost bool
	// greeted says that it has been sent this view's messages once.
	greeted  bool
	height   chain.Height // in its last status
	resendAt time.Duration
	// Until mutedUntil its messages that are costly to check are dropped unread,
	// because one of them was invalid. Until doubtedUntil its witnesses are.
	mutedUntil, doubtedUntil time.Duration
}

func (e *Engine) receive(from chain.Seat, data []byte) {
	p := &e.peers[from]
	p.lost = false
	if from == e.Primary() {
		e.heardAt = e.now.Mono
	}
	if len(data) == 0 {
		return
	}
	kind, payload := messageKind(data[0]), data[1:]
	muted := e.now.Mono < p.mutedUntil
	if muted && kind != voteMessage && kind != statusMessage {
		return
	}
	if err := e.dispatch(from, kind, payload); err != nil && !muted {
		p.mutedUntil = e.now.Mono + e.Timeout
		e.Alarm("invalid-message", "%s sent an invalid message of kind %d: %v", e.Name(from), kind, err)
	}
}

func (e *Engine) dispatch(from chain.Seat, kind messageKind, payload []byte) error {
	switch kind {
	case voteMessage:
		return handle(payload, func(v *chain.Vote) error { e.onVote(from, *v); return nil })
	case statusMessage:
		return handle(payload, func(s *status) error { e.onStatus(from, s); return nil })
	case timeoutMessage:
		return handle(payload, e.onTimeout)
	case viewChangeMessage:
		return handle(payload, func(vc *viewChange) error { return e.onViewChange(from, vc) })
	case newViewMessage:
		return handle(payload, e.onNewView)
	case witnessMessage:
		return handle(payload, func(w *witness) error { e.onWitness(from, w); return nil })
	}
	return errors.New("there is no such kind")
}

func handle[T any, P codec.Readable[T]](payload []byte, on func(*T) error) error {
	message, err := codec.Decode[T, P](payload)
	if err != nil {
		return err
	}
	return on(message)
}

// onVote drops votes of other views: a peer in a later one passes on its timeout
// certificate, and sends its votes again on seeing this validator's status.
func (e *Engine) onVote(from chain.Seat, vote chain.Vote) {
	if vote.View != e.view {
		return
	}
	if vote.Kind == chain.Complaint {
		if vote.Digest == (crypto.Hash{}) {
			e.complaints.Add(from, vote)
		}
		return
	}
	switch s := e.slotAt(vote.Height); {
	case s == nil:
	case vote.Kind == chain.Prepare:
		e.onPrepare(from, s, vote)
	case vote.Kind == chain.Commit:
		s.Commits.Add(from, vote)
	}
}

func (e *Engine) sendStatus() {
	if e.due(e.statusAt) {
		e.Broadcast(encode(statusMessage, &status{e.view, e.Height(), e.opening != nil}))
		e.statusAt = e.now.Mono + e.Timeout/statusesPerTimeout
		e.due(e.statusAt)
	}
}

// onStatus sends again what a peer may lack, when it has just reached this view
// or has stopped moving. Committed blocks reach it by the driver's catch-up.
func (e *Engine) onStatus(from chain.Seat, st *status) {
	p := &e.peers[from]
	arrived := st.View == e.view && !p.greeted
	stuck := (st.Height == p.height || st.View < e.view || !st.Opened) && e.now.Mono >= p.resendAt
	p.height = st.Height
	if st.View > e.view || (!arrived && !stuck) {
		return
	}
	p.resendAt = e.now.Mono + e.Timeout/(2*statusesPerTimeout)
	if st.View < e.view {
		e.SendTo(from, encode(timeoutMessage, e.timeoutCert))
		return
	}
	p.greeted = true

	switch {
	case st.Opened || e.view == 0:
	case e.opening != nil:
		e.SendTo(from, e.opening.message)
	case from == e.Primary():
		e.SendTo(from, encode(viewChangeMessage, e.ownViewChange()))
	}
	resend := func(vote chain.Vote, cast bool) {
		if cast {
			e.SendTo(from, encode(voteMessage, &vote))
		}
	}
	resend(e.complaints.Own())
	e.eachSlot(func(s *slot) {
		if s.Height <= st.Height {
			return
		}
		// Its own vote goes first, in case it has forgotten it.
		if theirs, voted := s.Prepares.VoteOf(from); voted {
			e.SendTo(from, encode(witnessMessage, &witness{from, theirs}))
		}
		resend(s.Prepares.Own())
		resend(s.Commits.Own())
	})
}
