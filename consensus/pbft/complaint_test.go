package pbft_test

import (
	"testing"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const instant = time.Millisecond

// expectViewLasts checks that the view which has just begun ends after exactly d.
func (c *cluster) expectViewLasts(d time.Duration) {
	c.t.Helper()
	engine := c.node("D").engine
	view := engine.View()
	c.run(d - instant)
	c.expectEqual(view, engine.View())
	c.run(instant)
	c.expectEqual(view+1, engine.View())
}

func TestV1_ComplainsOfASilentPrimary(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		c.expectViewLasts(T)
		c.submit(1)
		c.expect("- v1h1 v1h1 v1h1")
	})
}

func TestV1_ComplainsAtOnceOfALostConnection(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		c.tell("BC", consensus.PeerLost{Seat: 0})
		c.expectNote("D", "complaint-joined")
		c.expect("- v1h0 v1h0 v1h0")
	})
}

func TestV1_ComplainsOfAPassedOverTransaction(t *testing.T) {
	for name, tc := range map[string]struct {
		full        bool
		oldestSince time.Duration
		want        string
	}{
		"blocks have room":                 {false, 0, "B"},
		"blocks have room, a new oldest":   {false, T, "B"},
		"blocks are full":                  {true, 0, "B"},
		"blocks are full, the queue moves": {true, T, ""},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, func(c *cluster) {
				c.stop("ACD")
				for height := range chain.Height(4) {
					c.expectNote("", "complaint-censored")
					c.inject("A", "B", &message.Status{Opened: true}, nil)
					c.tell("B", consensus.Committed{Block: &chain.Certified{Header: chain.Header{Height: height + 1}}, Full: tc.full})
					c.tell("B", consensus.Backlog{Executable: 1, OldestSince: min(tc.oldestSince, c.now.Mono)})
					c.run(T / 2)
				}
				c.expectNote(tc.want, "complaint-censored")
			})
		})
	}
}

func TestV1_AComplaintBindsNobody(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("C")
		c.tell("D", consensus.PeerLost{Seat: 0})
		c.expectVoters("D", chain.Complaint, 0, 0)
		c.submit(1)
		c.expect("v0h1 v0h1 - v0h1")
	})
}

func TestV1_TimersRestartOnEnteringAView(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "*", "*")
		c.drop("complaint", "*", "*")
		c.submit(1)
		c.run(10 * T) // every timer has long run out
		c.endView("*", 0)
		c.run(2*T - instant)
		c.expectVoters("", chain.Complaint, 1, 0)
	})
}

func TestV1_TimersRestartAtStartUp(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "*", "*")
		c.submit(1)
		c.stop("*")
		c.run(10 * T)
		c.start("*")
		c.expectViewLasts(T)
	})
}

func TestV1_TimersRunWhetherOrNotNewViewHasCome(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("view-change", "*", "B") // B sends its status, and never a NEW-VIEW
		c.endView("*", 0)
		c.submit(1)
		c.expectViewLasts(T)
		c.expect("v2h1 v2h1 v2h1 v2h1")
	})
}

func TestV2_ViewsAdvanceOnlyByCertificate(t *testing.T) {
	script(t, func(c *cluster) {
		complaint := chain.Statement{Kind: chain.Complaint, View: 1_000_000}
		c.vote("D", "ABC", complaint)
		c.inject("D", "A", &message.Timeout{Certificate: c.Certify(c.Committee, complaint, 2, 3)}, nil)
		c.inject("D", "B", &message.Timeout{Certificate: c.Certify(c.Committee, prepare(7, c.body(1)))}, nil)
		c.expect("v0h0 v0h0 v0h0 v0h0")
		c.expectNote("AB", "invalid-message")

		c.stop("CD")
		c.submit(1)
		c.run(200 * T)
		c.expect("v0h0 v0h0 - -")
		c.start("CD")
		c.run(T / 2)
		c.expect("v1h1 v1h1 v1h1 v1h1")
	})
}

func TestV2_TheTimeoutCertificateOutlivesCommits(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("D")
		c.endView("A", 0)
		c.submit(2)
		c.restart("ABC")
		c.expect("v1h2 v1h2 v1h2 -")
		c.stop("A")
		c.start("D") // only that certificate can bring it into the view
		c.catchUp("D", "B")
		c.submit(1)
		c.expect("- v1h3 v1h3 v1h3")
	})
}

func TestTimeout_DoublesWithEachFailedViewUpToACap(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "*", "*")
		c.submit(1)
		for _, timeout := range []time.Duration{T, 2 * T, 4 * T, 8 * T, 16 * T, 16 * T} {
			c.expectViewLasts(timeout)
		}
	})
}

func TestTimeout_HalvesOnlyWhenABlockCommitsWithinAQuarterOfIt(t *testing.T) {
	for commitAfter, timeout := range map[time.Duration]time.Duration{T: 2 * T, T + instant: 4 * T} {
		script(t, func(c *cluster) {
			c.drop("prepare", "*", "*")
			c.submit(1)
			c.run(3*T - instant)
			c.heal()
			c.hold("prepare", "*", "*")
			c.run(instant) // view 2 begins, with a timeout of 4 T
			c.run(commitAfter)
			c.heal()
			c.expect("v2h1 v2h1 v2h1 v2h1")

			c.drop("prepare", "*", "*")
			c.submit(1)
			c.expectViewLasts(timeout)
		})
	}
}

func TestTimeout_DoesNotDoubleForALostPrimaryOrAnIdleView(t *testing.T) {
	for _, busy := range []bool{true, false} {
		script(t, func(c *cluster) {
			c.stop("A")
			c.drop("prepare", "*", "*")
			if busy {
				c.submit(1)
				c.tell("BCD", consensus.PeerLost{Seat: 0})
			} else {
				c.run(T)
				c.submit(1)
			}
			c.expect("- v1h0 v1h0 v1h0")
			c.expectViewLasts(T)
		})
	}
}

func TestResend_Complaints(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		c.drop("complaint", "*", "*")
		c.run(2 * T)
		c.expectVoters("BCD", chain.Complaint, 0, 0)
		c.expect("- v0h0 v0h0 v0h0")
		c.heal()
		c.run(T / 4)
		c.expect("- v1h0 v1h0 v1h0")
	})
}
