package pbft

import (
	"time"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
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
	muted := e.now.Mono < p.mutedUntil
	m, err := message.Decode(data)
	if err == nil {
		err = e.dispatch(from, m, muted)
	}
	if err != nil && !muted {
		p.mutedUntil = e.now.Mono + e.Timeout
		e.Alarm("invalid-message", "%s sent an invalid message: %v", e.Name(from), err)
	}
}

func (e *Engine) dispatch(from chain.Seat, m message.Message, muted bool) error {
	switch m := m.(type) {
	case *message.Vote:
		e.onVote(from, m.Vote)
	case *message.Status:
		e.onStatus(from, m)
	}
	if muted {
		return nil
	}
	switch m := m.(type) {
	case *message.Timeout:
		return e.onTimeout(&m.Certificate)
	case *message.ViewChange:
		return e.onViewChange(from, m)
	case *message.NewView:
		return e.onNewView(m)
	case *message.Witness:
		e.onWitness(from, m)
	}
	return nil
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
		e.Broadcast(message.Encode(&message.Status{View: e.view, Height: e.Height(), Opened: e.opening != nil}))
		e.statusAt = e.now.Mono + e.Timeout/statusesPerTimeout
		e.due(e.statusAt)
	}
}

// onStatus sends again what a peer may lack, when it has just reached this view
// or has stopped moving. Committed blocks reach it by the driver's catch-up.
func (e *Engine) onStatus(from chain.Seat, st *message.Status) {
	p := &e.peers[from]
	arrived := st.View == e.view && !p.greeted
	stuck := (st.Height == p.height || st.View < e.view || !st.Opened) && e.now.Mono >= p.resendAt
	p.height = st.Height
	if st.View > e.view || (!arrived && !stuck) {
		return
	}
	p.resendAt = e.now.Mono + e.Timeout/(2*statusesPerTimeout)
	if st.View < e.view {
		e.SendTo(from, message.Encode(&message.Timeout{Certificate: *e.timeoutCert}))
		return
	}
	p.greeted = true

	switch {
	case st.Opened || e.view == 0:
	case e.opening != nil:
		e.SendTo(from, e.opening.newView)
	case from == e.Primary():
		e.SendTo(from, message.Encode(e.ownViewChange()))
	}
	resend := func(vote chain.Vote, cast bool) {
		if cast {
			e.SendTo(from, message.Encode(&message.Vote{Vote: vote}))
		}
	}
	resend(e.complaints.Own())
	e.eachSlot(func(s *slot) {
		if s.Height <= st.Height {
			return
		}
		// Its own vote goes first, in case it has forgotten it.
		if theirs, voted := s.Prepares.VoteOf(from); voted {
			e.SendTo(from, message.Encode(&message.Witness{Seat: from, Vote: theirs}))
		}
		resend(s.Prepares.Own())
		resend(s.Commits.Own())
	})
}
