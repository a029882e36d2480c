package omledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

func TestOneBlock(t *testing.T) {
	s := newScript(t, 4)
	s.wait(10 * timeout)
	s.expect()
	s.step(consensus.Backlog{Executable: 1})
	s.expect("start h1 t0")
	s.at = place(1, 0)
	s.vote(chain.Start, s.at, "", 0, 1)
	s.command("a", nil)
	s.expect("0-3 a")
	s.relay("a")
	s.expect("prepare h1 t0 a")
	s.vote(chain.Prepare, s.at, "a", 0, 1)
	s.expect("commit h1 t0")
	s.vote(chain.Commit, s.at, "a", 0, 1)
	s.expect("decide h1 a")
	s.step(consensus.Backlog{Executable: 1})
	s.expect("start h2 t1")
	require.EqualValues(t, 1, s.engine.Primary())
}

func TestWhoseStartIsJoined(t *testing.T) {
	s := newScript(t, 4)
	s.vote(chain.Start, place(1, 0), "", 1, 1)
	s.vote(chain.Start, place(1, 0), "digest", 2)
	s.vote(chain.Start, place(2, 0), "", 2)
	s.vote(chain.Start, place(1, 1_000_000), "", 2)
	s.expect()
	s.vote(chain.Start, place(1, 0), "", 0)
	s.expect("start h1 t0")

	s = newScript(t, 4)
	s.vote(chain.Start, place(1, 0), "", 0)
	s.expect("start h1 t0") // the commander's alone, when no turn is running
	s.start(1, 0)
	s.vote(chain.Start, place(1, 1), "", 1)
	s.expect() // but it cannot cut a turn short
	s.vote(chain.Start, place(1, 1), "", 2)
	s.expect("enter t1", "start h1 t1")
}

func TestOnlyACertificateStartsATurn(t *testing.T) {
	s := newScript(t, 4)
	weak := s.Certify(s.Committee, s.statement(chain.Start, place(1, 5), ""), 0, 1)
	s.tell(0, omledger.Message{Started: &weak})
	s.tell(1, omledger.Message{Started: s.certificate(chain.Prepare, place(1, 5), "")})
	s.expect("note invalid-message")
	s.tell(2, omledger.Message{Started: s.certificate(chain.Start, place(1, 5), "")})
	s.tell(2, omledger.Message{Started: s.certificate(chain.Start, place(1, 4), "")})
	s.expect("enter t5")
}

func TestWhatComesBeforeItsTurnIsKept(t *testing.T) {
	s := newScript(t, 4)
	s.at = place(1, 1)
	s.relay("a")
	s.command("a", nil)
	s.vote(chain.Prepare, s.at, "a", 0, 1)
	s.expect()
	s.tell(0, omledger.Message{Started: s.certificate(chain.Start, s.at, "")})
	s.expect("enter t1", "1-3 a", "prepare h1 t1 a", "commit h1 t1")
}

func TestABadBodyMakesTheCommandersOrderTheDefault(t *testing.T) {
	for body, want := range map[string][]string{
		"invalid": {"0-3 retreat", "note order-invalid"},
		"old":     {"0-3 retreat", "note order-clock"},
		"missing": {"fetch missing", "0-3 retreat"},
		"retreat": {"0-3 retreat"},
	} {
		s := newScript(t, 4)
		s.start(1, 0)
		s.step(consensus.Backlog{Executable: 1})
		s.command(body, nil)
		s.wait(delta)
		s.expect(want...)
		s.relay("retreat")
		s.expect("note turn-default", "start h1 t1")
	}
}

func TestLaterRelaysPassValuesOnUnchanged(t *testing.T) {
	s := newScript(t, 7)
	s.start(1, 0)
	s.command("a", nil)
	s.forget()
	s.relay("invalid")
	s.expect("0-2-3 invalid", "0-4-3 invalid", "0-5-3 invalid", "0-6-3 invalid", "0-1-3 invalid")
}

func TestTheDecidedBodyIsFetchedAndChecked(t *testing.T) {
	for body, want := range map[string]string{
		"b": "prepare h1 t0 b", "missing": "fetch missing", "invalid": "note turn-invalid", "old": "note turn-clock",
	} {
		s := newScript(t, 4)
		s.start(1, 0)
		s.command("a", nil)
		s.relay(body)
		s.expect("0-3 a", want)
	}
}

func TestALockYieldsOnlyToALaterCertificate(t *testing.T) {
	s := newScript(t, 4)
	s.lock(1, "a")
	s.restart()
	s.expect("start h1 t2 with a")
	forged := s.certificate(chain.Prepare, place(1, 2), "c")
	forged.Digest = digest("b")
	for i, cited := range []*chain.Certificate{
		nil,
		s.certificate(chain.Prepare, place(1, 0), "b"),
		s.certificate(chain.Prepare, place(2, 2), "b"),
		s.certificate(chain.Prepare, place(1, 2), "c"),
		forged,
	} {
		s.start(1, chain.View(4*i+4))
		s.command("b", cited)
		s.relay("b")
		s.wait(2 * timeout) // the longest round
		require.Contains(t, s.said, "note turn-locked")
		require.NotContains(t, s.said, fmt.Sprintf("prepare h1 t%d b", s.at.Turn))
		s.restart() // which a lock outlives
	}

	s.start(1, 24)
	s.command("a", nil)
	s.relay("a")
	s.expect("0-3 a", "prepare h1 t24 a")
	s.start(1, 28)
	s.command("b", s.certificate(chain.Prepare, place(1, 2), "b"))
	s.relay("b")
	s.expect("0-3 b", "prepare h1 t28 b")
}

func TestAPreparedBlockNeedsNoClockCheck(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 1)
	s.command("old", s.certificate(chain.Prepare, place(1, 0), "old"))
	s.relay("old")
	s.expect("1-3 old", "prepare h1 t1 old")
}

func TestTheCommanderProposesTheHighestLockAgain(t *testing.T) {
	s := newScript(t, 4)
	s.lock(0, "a")
	s.start(1, 3)
	started := s.certificate(chain.Start, s.at, "")
	s.tell(1, omledger.Message{Started: started})
	s.expect() // it has yet to hear from seat 2
	s.tell(2, omledger.Message{Started: started, Prepared: s.certificate(chain.Prepare, place(1, 2), "old")})
	s.expect("3 old", "prepare h1 t3 old", "note lock-carried")
}

func TestTheCommanderWaitsHalfARoundForLocks(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 3) // three failures make a round 4Δ
	s.wait(2*delta - 1)
	s.expect()
	s.wait(1)
	s.expect("3 new", "prepare h1 t3 new")
}

func TestALockIsWorkAndTravelsWithTheStart(t *testing.T) {
	s := newScript(t, 4)
	s.lock(0, "a")
	s.wait(2 * delta)
	s.expect("0-3 retreat", "note turn-default", "start h1 t1 with a")
}

func TestARestartedValidatorSitsOutTheTurn(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 0)
	s.command("a", nil)
	s.relay("a")
	s.expect("0-3 a", "prepare h1 t0 a")
	s.restart()
	s.tell(0, omledger.Message{Started: s.certificate(chain.Start, s.at, "")})
	s.command("b", nil)
	s.relay("b")
	s.wait(timeout)
	s.expect()
	s.start(1, 1)
	s.command("b", nil)
	s.expect("1-3 b")
}

func TestNoCommitVoteFollowsALaterTurnOfItsHeight(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 0)
	s.vote(chain.Prepare, s.at, "a", 0, 1)
	s.start(1, 1)
	s.vote(chain.Prepare, place(1, 0), "a", 0, 1, 2)
	s.expect()
}

func TestAValidatorOneBlockBehindFinishesItAndPlaysTheNext(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 0)
	s.command("a", nil)
	s.start(2, 1)
	s.command("b", nil)
	s.relay("b")
	s.vote(chain.Prepare, s.at, "b", 0, 1)
	s.expect("1-3 b", "prepare h2 t1 b")
	s.vote(chain.Prepare, place(1, 0), "a", 0, 1, 2)
	s.vote(chain.Commit, place(1, 0), "a", 0, 1)
	s.expect("commit h1 t0", "decide h1 a", "commit h2 t1")
}

// roundOf enters a turn whose commander is silent, and measures its round 0.
func (s *script) roundOf(height chain.Height, turn chain.View) time.Duration {
	s.start(height, turn)
	began := s.now.Mono
	for len(s.said) == 0 {
		s.wait(s.wake - s.now.Mono)
	}
	return s.now.Mono - began
}

func TestRoundsGrowToACapAndShrinkAgain(t *testing.T) {
	s := newScript(t, 4)
	var rounds []time.Duration
	for _, turn := range []chain.View{0, 1, 2, 4, 5, 6, 100} {
		rounds = append(rounds, s.roundOf(1, turn)/delta)
	}
	for height := chain.Height(2); height < 8; height++ {
		s.vote(chain.Prepare, s.at, "a", 0, 1, 2)
		s.vote(chain.Commit, s.at, "a", 0, 1, 2)
		if next := s.at.Turn + 1; s.Committee.Primary(next) == self {
			s.start(height, next)
		} else {
			rounds = append(rounds, s.roundOf(height, next)/delta)
		}
	}
	require.Equal(t, []time.Duration{1, 1, 2, 8, 16, 16, 16, 8, 4, 1, 1, 1}, rounds)
}

func TestFailingTurnsDoNotSpin(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 4)
	s.step(consensus.Backlog{Executable: 1})
	s.command("retreat", nil)
	s.relay("retreat")
	s.expect("0-3 retreat")
	s.wait(5 * 8 * delta)
	s.expect("note turn-timeout", "start h1 t5")
}

func TestEverythingButOrdersIsSentAgain(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 0)
	s.command("a", nil)
	s.relay("a")
	s.vote(chain.Prepare, s.at, "a", 0, 1)
	s.wait(timeout)
	s.forget()
	clear(s.seen)
	s.wait(timeout / 4)
	s.expect("start h1 t1 with a", "prepare h1 t0 a", "commit h1 t0")
}

func TestTwoPreparesAreEvidence(t *testing.T) {
	s := newScript(t, 4)
	s.start(1, 0)
	s.vote(chain.Prepare, s.at, "a", 1)
	s.vote(chain.Prepare, s.at, "b", 1)
	s.expect("evidence")
}

func TestAVoteThatTheDiskHasLostIsNoticed(t *testing.T) {
	s := newScript(t, 4)
	s.lock(1, "a")
	observe := func(kind chain.VoteKind, at omledger.Place) {
		cert := s.Certify(s.Committee, s.statement(kind, at, ""), 0, 1, self)
		s.step(consensus.Observed{Certificate: &cert})
	}
	observe(chain.Start, place(1, 2))
	observe(chain.Prepare, place(1, 1))
	observe(chain.Commit, place(1, 1))
	s.expect()
	observe(chain.Start, place(1, 3))
	observe(chain.Prepare, place(1, 2))
	observe(chain.Commit, place(2, 1))
	s.expect("unrecorded start", "unrecorded prepare", "unrecorded commit")
}

func TestRefusals(t *testing.T) {
	for want, cfg := range map[string]consensus.Config{
		"108,384":      {Committee: chaintest.New(chaintest.Options{Powers: chaintest.Equal(11)}).Committee},
		"equal powers": {Committee: chaintest.New(chaintest.Options{Powers: []chain.Power{1, 1, 1, 2}}).Committee},
		"damaged":      {Committee: chaintest.New(chaintest.Options{}).Committee, Record: []byte{1}},
	} {
		_, err := omledger.New(cfg, consensus.Now{})
		require.ErrorContains(t, err, want)
	}
}

// One validator's bytes, whatever they are, never get a block prepared or decided.
func FuzzReceive(f *testing.F) {
	seed := newScript(f, 4)
	seed.at = place(1, 0)
	vote := seed.Vote(seed.Committee, 0, seed.statement(chain.Prepare, seed.at, "a"))
	for _, msg := range []omledger.Message{
		{Vote: &vote, Orders: seed.orders("a")},
		{Orders: seed.orders("a", 1)},
		{Started: seed.certificate(chain.Start, place(1, 1), ""), Prepared: seed.certificate(chain.Prepare, seed.at, "a")},
	} {
		f.Add(uint8(0), msg.Append(nil))
		f.Add(uint8(1), msg.Append(nil))
	}
	f.Fuzz(func(t *testing.T, from uint8, data []byte) {
		s := newScript(t, 4)
		s.start(1, 0)
		s.step(consensus.Received{From: chain.Seat(from % 3), Data: data})
		s.wait(timeout)
		require.Empty(t, s.kept)
	})
}
