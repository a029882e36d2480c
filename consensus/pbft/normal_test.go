package pbft_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

// pipeline makes primaries propose without waiting for the block in flight.
func (c *cluster) pipeline() { c.each("*", func(n *node) { n.backlog.Bytes = 1 << 20 }) }

func TestC1_NoEmptyBlocks(t *testing.T) {
	script(t, func(c *cluster) {
		c.run(10 * T)
		c.expect("v0h0 v0h0 v0h0 v0h0")
		c.submit(3)
		c.expect("v0h3 v0h3 v0h3 v0h3")
		c.run(10 * T)
		c.expect("v0h3 v0h3 v0h3 v0h3")
	})
}

func TestC1_HoldsASmallBlockUnlessTheNetworkIsLong(t *testing.T) {
	script(t, func(c *cluster) {
		c.hold("commit", "*", "*")
		c.submit(2)
		c.run(100 * time.Millisecond)
		c.expectVoters("ABCD", chain.Prepare, 0, 1)
		c.expectVoters("", chain.Prepare, 0, 2)
		c.tell("A", consensus.Latency{RoundTrip: 100 * time.Millisecond})
		c.expectVoters("ABCD", chain.Prepare, 0, 2)
	})
}

func TestC1_StaysInsideTheWindow(t *testing.T) {
	script(t, func(c *cluster) {
		c.pipeline()
		c.hold("commit", "*", "*")
		c.submit(6)
		c.expectVoters("ABCD", chain.Prepare, 0, 4)
		c.expectVoters("", chain.Prepare, 0, 5)
		c.heal()
		c.expect("v0h6 v0h6 v0h6 v0h6")
	})
}

func TestC2_StoresItsVote(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		first, second := c.body(1), c.body(1)
		c.prePrepare("A", "B", 0, first)
		c.restart("B")
		c.prePrepare("A", "BC", 0, second)
		c.run(T / 2)
		c.expectEqual(first.Digest, c.prepared("B", 0, 1))
		c.expectEqual(second.Digest, c.prepared("C", 0, 1))
	})
}

func TestC2_StoresTheBody(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "BCD", "*")
		c.submit(1)
		c.stop("*")
		c.heal()
		c.start("BCD") // without A, the only copies of the body are those on disk
		c.expect("- v0h1 v0h1 v0h1")
		c.expectEqual(c.prepared("A", 0, 1), c.committed("B", 1))
	})
}

func TestC2_KeepsEveryBodyItVotedForAcrossViews(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "BCD", "BCD")
		c.submit(1)
		c.expectVoters("A", chain.Commit, 0, 1) // only A is locked

		c.heal()
		c.isolate("A")
		c.drop("prepare", "CD", "*")
		c.endView("BCD", 0) // B proposes another block, and they vote for that too
		c.expectVoters("BCD", chain.Prepare, 1, 1)
		c.restart("BCD")

		c.heal()
		c.drop("body", "A", "*")
		c.drop("view-change", "D", "*")
		c.endView("*", 1) // A's lock is carried, and A will not give out the body
		c.expect("v2h1 v2h1 v2h1 v2h1")
		c.expectEqual(c.prepared("A", 0, 1), c.committed("C", 1))
	})
}

func TestC2_PreparesOnlyInsideItsWindow(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		c.prePrepare("A", "BCD", 0, c.body(5))
		c.expectVoters("", chain.Prepare, 0, 5)
		c.prePrepare("A", "BCD", 0, c.body(1))
		c.expect("- v0h1 v0h1 v0h1")
		c.expectVoters("BCD", chain.Prepare, 0, 5)
	})
}

func TestC2_OnlyThePrimaryProposes(t *testing.T) {
	script(t, func(c *cluster) {
		c.prePrepare("D", "ABC", 0, c.body(1))
		c.expectVoters("", chain.Prepare, 0, 1)
	})
}

func TestC2_RefusesABadProposal(t *testing.T) {
	for name, bad := range map[string]struct {
		skew time.Duration
		err  error
		note string
	}{
		"invalid": {0, errors.New("a bad signature"), "complaint-invalid"},
		"early":   {61 * time.Second, nil, "complaint-clock"},
		"late":    {-61 * time.Second, nil, "complaint-clock"},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(c *cluster) {
				c.stop("A")
				c.prePrepare("A", "BC", 0, c.newBody(1, chain.TimeOf(c.now.Wall.Std().Add(bad.skew)), bad.err))
				c.expectVoters("", chain.Prepare, 0, 1)
				c.expectNote("BC", bad.note)
				c.expect("- v1h0 v1h0 v1h0")
			})
		})
	}
}

func TestC3_CommitsOnlyOnACommittedParent(t *testing.T) {
	script(t, func(c *cluster) {
		c.pipeline()
		c.hold("commit", "*", "BCD")
		c.submit(2)
		c.expect("v0h1 v0h0 v0h0 v0h0")
		c.expectVoters("ABCD", chain.Prepare, 0, 2)
		c.expectVoters("A", chain.Commit, 0, 2)
		c.heal()
		c.expect("v0h2 v0h2 v0h2 v0h2")
	})
}

func TestC3_StoresItsLock(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "BCD")
		c.submit(1)
		c.expect("v0h1 v0h0 v0h0 v0h0")
		c.stop("*")
		c.heal()
		c.drop("prepare commit", "*", "*")
		c.start("BCD")
		c.endView("BCD", 0)
		c.expectNote("BCD", "lock-carried")
		c.heal()
		c.run(T / 2)
		c.expect("- v1h1 v1h1 v1h1")
		c.expectEqual(c.committed("A", 1), c.committed("B", 1))
	})
}

func TestC4_APrepareIsNoCommit(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "CD", "*")
		c.submit(1)
		for _, name := range []string{"C", "D"} {
			commit := c.lastSent("commit", name).(*message.Vote)
			asPrepare := commit.Statement
			asPrepare.Kind = chain.Prepare
			commit.Signature = c.sign(name, asPrepare).Signature
			c.inject(name, "AB", commit, nil)
		}
		c.expect("v0h0 v0h0 v0h1 v0h1")
		c.expectNote("AB", "bad-share")
	})
}

func TestC4_CommitsThatDifferRaiseAnAlarm(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("D")
		c.vote("D", "A", chain.Statement{Kind: chain.Commit, Height: 1, Digest: c.body(1).Digest})
		c.submit(1)
		c.expect("v0h1 v0h1 v0h1 -")
		c.expectNote("A", "commits-differ")
	})
}

func TestQuorum_IsMoreThanTwoThirdsOfThePower(t *testing.T) {
	for _, tc := range []struct {
		powers     []chain.Power
		down, want string
	}{
		{chaintest.Equal(1), "", "v0h1"},
		{chaintest.Equal(3), "C", "v0h0 v0h0 -"},
		{chaintest.Equal(5), "E", "v0h1 v0h1 v0h1 v0h1 -"},
		{chaintest.Equal(5), "DE", "v0h0 v0h0 v0h0 - -"},
		{chaintest.Equal(6), "EF", "v0h0 v0h0 v0h0 v0h0 - -"},
		{[]chain.Power{7, 1, 1, 1}, "BCD", "v0h1 - - -"},
		{[]chain.Power{2, 2, 2, 3}, "D", "v0h0 v0h0 v0h0 -"},
	} {
		scriptWith(t, tc.powers, func(c *cluster) {
			c.stop(tc.down)
			c.submit(1)
			c.expect(tc.want)
		})
	}
}

func TestResend_ProposalsAndVotes(t *testing.T) {
	for _, lost := range []string{"prepare", "commit"} {
		script(t, func(c *cluster) {
			c.drop(lost, "*", "*")
			c.submit(1)
			c.expect("v0h0 v0h0 v0h0 v0h0")
			c.heal()
			c.run(T / 2)
			c.expect("v0h1 v0h1 v0h1 v0h1")
		})
	}
}
