package omledger_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

const (
	timeout = 2 * time.Second
	delta   = timeout / 8
	// self is the seat under test. Among four it commands turns 3, 7, 11, …
	self chain.Seat = 3
)

// script plays the driver and all the other validators against one engine. Bodies
// have names: "new" is what the pool gives, "invalid" fails its check, "old" is a
// day old, and "missing" never arrives.
type script struct {
	*chaintest.Network
	t      testing.TB
	cfg    consensus.Config
	engine consensus.Engine
	now    consensus.Now
	wake   time.Duration
	// at is the turn that the others are in.
	at omledger.Place

	// said lists what the engine has done since the last expect, without repeats.
	said []string
	seen map[string]bool
	// held are the bodies that the driver has, and kept those that are on disk.
	held, kept []consensus.Ref
}

func newScript(t testing.TB, n int) *script {
	s := &script{Network: chaintest.New(chaintest.Options{Powers: chaintest.Equal(n)}), t: t, now: consensus.Now{Wall: 1 << 40}}
	s.cfg = consensus.Config{Committee: s.Committee, Seat: self, Signer: s.Members[self].Signer, Timeout: timeout, Head: &chain.Certified{}}
	s.restart()
	return s
}

func (s *script) restart() {
	var err error
	s.engine, err = omledger.New(s.cfg, s.now)
	require.NoError(s.t, err)
	s.seen, s.held = map[string]bool{}, nil
	s.step(consensus.Tick{})
}

func digest(body string) (d crypto.Hash) { copy(d[:], body); return d }

func name(value []byte) string { return strings.TrimRight(string(value), "\x00") }

func value(body string) generals.Value {
	if d := digest(body); body != "retreat" {
		return generals.Value(d[:])
	}
	return generals.Retreat
}

func header(height chain.Height, body string) chain.Header {
	return chain.Header{Height: height, Proposal: digest(body)}
}

func (s *script) say(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(s.said, line) {
		s.said = append(s.said, line)
	}
}

func (s *script) expect(want ...string) {
	s.t.Helper()
	require.Equal(s.t, want, s.said)
	s.said = nil
}

func (s *script) forget() { s.said = nil }

func (s *script) step(first consensus.Event) {
	for events := []consensus.Event{first}; len(events) > 0; events = events[1:] {
		turn := s.engine.View()
		out := s.engine.Step(s.now, events[0])
		if out.Unrecorded != nil {
			s.say("unrecorded %s", out.Unrecorded.Kind)
			return
		}
		if s.engine.View() != turn {
			s.held = nil
			s.say("enter t%d", s.engine.View())
		}
		s.observe(&out)
		events = append(events, s.answer(&out)...)
		if s.wake = out.Wake; len(events) == 1 && s.wake <= s.now.Mono {
			events = append(events, consensus.Tick{})
		}
	}
}

func (s *script) mustHold(ref *consensus.Ref) {
	if ref != nil {
		require.Contains(s.t, slices.Concat(s.held, s.kept), *ref, "the driver has forgotten this body")
	}
}

func (s *script) observe(out *consensus.Output) {
	if out.Record != nil {
		s.cfg.Record = out.Record
	}
	for _, ref := range out.Keep {
		s.mustHold(&ref)
		s.kept = append(s.kept, ref)
	}
	for _, send := range out.Sends {
		s.mustHold(send.Body)
		msg, err := codec.Decode[omledger.Message](send.Data)
		require.NoError(s.t, err)
		if vote := msg.Vote; vote != nil && !s.seen[vote.String()] {
			s.seen[vote.String()] = true
			line := fmt.Sprintf("%s h%d t%d", vote.Kind, vote.Height, vote.View)
			switch {
			case vote.Kind == chain.Prepare:
				line += " " + name(vote.Digest[:])
			case msg.Prepared != nil:
				line += " with " + name(msg.Prepared.Digest[:])
			}
			s.say("%s", line)
		}
		if msg.Orders != nil {
			round, err := codec.Decode[generals.Message](msg.Orders.Data)
			require.NoError(s.t, err)
			for _, order := range round.Orders {
				s.say("%s %s", order.Path, name([]byte(order.Value)))
			}
		}
	}
	for _, note := range out.Notes {
		s.say("note %s", note.Name)
	}
	for range out.Evidence {
		s.say("evidence")
	}
}

func (s *script) answer(out *consensus.Output) (answers []consensus.Event) {
	for _, ref := range out.Checks {
		checked := consensus.Checked{Ref: ref, Time: s.now.Wall}
		switch name(ref.Digest[:]) {
		case "missing":
			s.say("fetch missing")
			continue
		case "invalid":
			checked.Err = errors.New("a bad signature")
		case "old":
			checked.Time -= chain.Time(24 * time.Hour / time.Millisecond)
		}
		s.held, answers = append(s.held, ref), append(answers, checked)
	}
	if out.Build != nil {
		ref := consensus.Ref{Height: out.Build.Height, Digest: digest("new")}
		s.held, answers = append(s.held, ref), append(answers, consensus.Built{Ref: ref})
	}
	if s.mustHold(out.Execute); out.Execute != nil {
		answers = append(answers, consensus.Executed{Header: header(out.Execute.Height, name(out.Execute.Digest[:]))})
	}
	for _, block := range out.Commits {
		require.NoError(s.t, s.Committee.VerifyCertified(block))
		s.say("decide h%d %s", block.Header.Height, name(block.Header.Proposal[:]))
		s.cfg.Head, answers = block, append(answers, consensus.Committed{Block: block})
	}
	return answers
}

func (s *script) wait(d time.Duration) {
	for end := s.now.Mono + d; s.now.Mono < end; s.step(consensus.Tick{}) {
		next := min(end, s.wake)
		s.now = consensus.Now{Mono: next, Wall: s.now.Wall + chain.Time((next - s.now.Mono).Milliseconds())}
	}
}

func (s *script) tell(from chain.Seat, msg omledger.Message) {
	s.step(consensus.Received{From: from, Data: msg.Append(nil)})
}

func (s *script) statement(kind chain.VoteKind, at omledger.Place, body string) chain.Statement {
	st := chain.Statement{Kind: kind, View: at.Turn, Height: at.Height, Digest: digest(body)}
	if h := header(at.Height, body); kind == chain.Commit {
		st.Digest = h.Hash()
	}
	return st
}

func place(height chain.Height, turn chain.View) omledger.Place {
	return omledger.Place{Height: height, Turn: turn}
}

// certificate is signed by all the others.
func (s *script) certificate(kind chain.VoteKind, at omledger.Place, body string) *chain.Certificate {
	voter := consensus.NewVoter(s.cfg)
	cert := s.Certify(s.Committee, s.statement(kind, at, body), slices.Collect(voter.Others.All())...)
	return &cert
}

func (s *script) vote(kind chain.VoteKind, at omledger.Place, body string, seats ...chain.Seat) {
	for _, seat := range seats {
		vote := s.Vote(s.Committee, seat, s.statement(kind, at, body))
		s.tell(seat, omledger.Message{Vote: &vote})
	}
}

// start has seat 0 pass on the START certificate of a turn.
func (s *script) start(height chain.Height, turn chain.View) {
	s.at = place(height, turn)
	s.tell(0, omledger.Message{Started: s.certificate(chain.Start, s.at, "")})
	s.forget()
}

func (s *script) orders(body string, relays ...generals.ID) *omledger.Orders {
	run := omledger.RunOf(s.Committee, s.at.Turn, delta)
	order := generals.Order{Path: generals.NewPath(run.Commander) + generals.NewPath(relays...), Value: value(body)}
	msg := generals.Message{Serial: run.Serial, Commander: run.Commander, Round: uint8(len(relays)), Orders: []generals.Order{order}}
	return &omledger.Orders{Place: s.at, Data: msg.Append(nil)}
}

// command sends the commander's order, with the certificate that it cites.
func (s *script) command(body string, cited *chain.Certificate) {
	s.tell(s.Committee.Primary(s.at.Turn), omledger.Message{Prepared: cited, Orders: s.orders(body)})
}

// relay sends round 1 from all the other lieutenants.
func (s *script) relay(body string) {
	for _, id := range omledger.RunOf(s.Committee, s.at.Turn, delta).Lieutenants(generals.ID(self)) {
		s.tell(chain.Seat(id), omledger.Message{Orders: s.orders(body, id)})
	}
}

// lock leaves the engine locked on body in a new turn at height 1.
func (s *script) lock(turn chain.View, body string) {
	s.start(1, turn)
	s.vote(chain.Prepare, s.at, body, 0, 1, 2)
	s.expect(fmt.Sprintf("commit h1 t%d", turn))
}
