package pbft_test

import (
	"testing"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func TestV3_TheLockFromTheHighestViewIsProposedAgain(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "BCD", "BCD")
		c.submit(1)
		c.expectVoters("A", chain.Commit, 0, 1) // A locks a block in view 0

		c.heal()
		c.isolate("A")
		c.drop("commit", "*", "CD")
		c.endView("BCD", 0) // the others lock another in view 1, and B commits it
		c.expect("v0h0 v1h1 v1h0 v1h0")

		c.stop("B")
		c.heal()
		c.endView("ACD", 1)
		c.expect("v2h1 - v2h1 v2h1")
		c.expectEqual(c.prepared("B", 1, 1), c.committed("A", 1))
	})
}

func TestV3_ALockedBlockIsProposedAgainWithNoClockCheck(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "*")
		c.submit(1)
		c.stop("*")
		c.run(48 * time.Hour)
		c.start("BCD")
		c.endView("BCD", 0)
		c.heal()
		c.run(T / 2)
		c.expect("- v1h1 v1h1 v1h1")
		c.expectEqual(c.prepared("A", 0, 1), c.committed("B", 1))
	})
}

func TestV3_AnotherBlockThanTheLockedOneIsRefused(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "*")
		c.submit(1)
		c.drop("prepare", "B", "*")
		c.endView("*", 0)
		c.prePrepare("B", "A", 1, c.body(1))
		c.expectVoters("B", chain.Prepare, 1, 1)
		c.expectNote("A", "complaint-invalid")
	})
}

func TestV3_NobodyPreparesWithoutNewView(t *testing.T) {
	script(t, func(c *cluster) {
		c.hold("new-view", "*", "CD")
		c.endView("*", 0)
		c.submit(1)
		c.expectVoters("AB", chain.Prepare, 1, 1)
		c.heal()
		c.expect("v1h1 v1h1 v1h1 v1h1")
	})
}

func TestV3_NobodyPreparesWithoutNewViewAfterARestartEither(t *testing.T) {
	script(t, func(c *cluster) {
		c.endView("*", 0)
		c.drop("new-view", "*", "*")
		c.restart("CD")
		c.submit(1)
		c.expectVoters("AB", chain.Prepare, 1, 1)
		c.heal()
		c.run(T / 4)
		c.expect("v1h1 v1h1 v1h1 v1h1")
	})
}

func TestV3_NothingIsPreparedAtOrBelowTheFloor(t *testing.T) {
	script(t, func(c *cluster) {
		c.isolate("D")
		c.submit(2)
		c.heal()
		c.endView("*", 0)
		c.prePrepare("B", "D", 1, c.body(1))
		c.prePrepare("B", "D", 1, c.body(2))
		c.expectVoters("", chain.Prepare, 1, 1)
		c.expectVoters("", chain.Prepare, 1, 2)
	})
}

func TestV3_APrimaryBelowTheFloorCatchesUpFirst(t *testing.T) {
	script(t, func(c *cluster) {
		c.isolate("B")
		c.submit(3)
		c.stop("A")
		c.heal()
		c.endView("BCD", 0)
		c.expectNote("B", "floor-above-primary")
		c.expectVoters("", chain.Prepare, 1, 1)
		c.catchUp("B", "C")
		c.submit(1)
		c.expect("- v1h4 v1h4 v1h4")
	})
}

func TestV3_NewViewCommitsTheBlockAtItsFloor(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "ABD")
		c.submit(1)
		c.expect("v0h0 v0h0 v0h1 v0h0")
		c.stop("A")
		c.endView("BCD", 0)
		c.expect("- v1h1 v1h1 v1h1")
	})
}

func TestV3_ProposalsAboveTheLockAreNotCarriedOver(t *testing.T) {
	script(t, func(c *cluster) {
		c.pipeline()
		c.drop("commit", "*", "*")
		c.submit(3)
		c.heal()
		c.drop("status", "*", "*")
		c.endView("*", 0)
		c.expect("v1h3 v1h3 v1h3 v1h3")
		c.expectEqual(true, c.prepared("A", 0, 1) == c.committed("A", 1))
		c.expectEqual(false, c.prepared("A", 0, 2) == c.committed("A", 2))
	})
}

func TestV3_ValidatorsCheckNewViewThemselves(t *testing.T) {
	for name, lie := range map[string]func(c *cluster, nv *message.NewView){
		"no lie":            nil,
		"too few summaries": func(_ *cluster, nv *message.NewView) { nv.Summaries = nv.Summaries[:2] },
		"a summary twice":   func(_ *cluster, nv *message.NewView) { nv.Summaries[2] = nv.Summaries[0] },
		"an unknown seat":   func(_ *cluster, nv *message.NewView) { nv.Summaries[2].Seat = 60_000 },
		"the lock left out": func(_ *cluster, nv *message.NewView) { nv.Proof.Lock = nil },
		"the head left out": func(_ *cluster, nv *message.NewView) { nv.Proof.Head = nil },
		"another head":      func(_ *cluster, nv *message.NewView) { nv.Proof.Head.Header.Time++ },
		"a lock of two voters": func(c *cluster, nv *message.NewView) {
			*nv.Proof.Lock = c.Certify(c.Committee, nv.Proof.Lock.Statement, 0, 1)
		},
		"another lock": func(c *cluster, nv *message.NewView) { *nv.Proof.Lock = c.Certify(c.Committee, prepare(0, c.body(2))) },
		"summaries changed": func(_ *cluster, nv *message.NewView) {
			for i := range nv.Summaries {
				nv.Summaries[i].Lock, nv.Proof.Lock = nil, nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(c *cluster) {
				c.submit(1)
				c.drop("commit new-view", "*", "*")
				c.submit(1)
				c.endView("*", 0)
				nv, voters, alarmed := c.lastSent("new-view", "B").(*message.NewView), "BD", ""
				if lie != nil {
					lie(c, nv)
					voters, alarmed = "B", "D"
				}
				nv.Signature = c.sign("B", nv.Statement(0)).Signature
				c.inject("B", "D", nv, nil)
				c.expectVoters(voters, chain.Prepare, 1, 2)
				c.expectNote(alarmed, "invalid-message")
			})
		})
	}
}

func TestV3_OnlyThePrimarySignsNewView(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("new-view", "*", "*")
		c.endView("*", 0)
		c.submit(1)
		nv := c.lastSent("new-view", "B").(*message.NewView)
		c.inject("A", "C", nv, nil) // anyone may pass it on
		nv.Signature = c.sign("A", nv.Statement(0)).Signature
		c.inject("A", "D", nv, nil)
		c.expectVoters("BC", chain.Prepare, 1, 1)
	})
}

func TestV3_AViewChangeThatLiesIsNotCounted(t *testing.T) {
	for name, lie := range map[string]func(c *cluster, s *message.Summary){
		"a height":     func(_ *cluster, s *message.Summary) { s.Height = 9 },
		"a lock":       func(c *cluster, s *message.Summary) { s.Lock = &message.LockClaim{Digest: c.body(1).Digest} },
		"another seat": func(_ *cluster, s *message.Summary) { s.Seat = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(c *cluster) {
				c.stop("A")
				c.hold("view-change", "D", "B")
				c.endView("BCD", 0)
				vc := &message.ViewChange{View: 1}
				lie(c, &vc.Summary)
				vc.Summary.Signature = c.sign("A", vc.Summary.Statement(0, 1)).Signature
				c.inject("A", "B", vc, nil)
				c.submit(1)
				c.expectNote("B", "invalid-message")
				c.expectVoters("", chain.Prepare, 1, 1)
				c.heal()
				c.expect("- v1h1 v1h1 v1h1")
			})
		})
	}
}

func TestV3_AViewOpensAgainAfterAllRestart(t *testing.T) {
	script(t, func(c *cluster) {
		c.endView("*", 0)
		c.drop("commit", "*", "*")
		c.submit(1)
		c.stop("*")
		c.heal()
		c.start("*")
		c.submit(1)
		c.expect("v1h2 v1h2 v1h2 v1h2")
	})
}

func TestResend_ViewChangeTimeoutCertificateAndNewView(t *testing.T) {
	for _, lost := range []string{"view-change", "timeout", "new-view"} {
		script(t, func(c *cluster) {
			c.stop("A")
			c.drop(lost, "*", "*")
			c.endView("B", 0)
			c.submit(1)
			c.expectVoters("", chain.Commit, 1, 1)
			c.heal()
			c.run(T / 2)
			c.expect("- v1h1 v1h1 v1h1")
		})
	}
}

func TestMuting_EndsAfterOneTimeoutAndSparesVotes(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("D")
		c.tell("A", consensus.Received{From: 1, Data: []byte("nonsense")})
		c.expectNote("A", "invalid-message")
		c.endView("A", 0) // it comes from B
		c.submit(1)
		c.expect("v0h1 v0h1 v0h1 -")
		c.run(T)
		c.endView("A", 0)
		c.expect("v1h1 v1h1 v1h1 -")
	})
}
