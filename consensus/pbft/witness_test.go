package pbft_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func (c *cluster) expectEvidence(holders, against string) {
	c.t.Helper()
	c.expectWho(holders, "who holds evidence", func(n *node) bool {
		for _, e := range n.evidence {
			require.NoError(c.t, e.Verify(c.Scheme, c.Hash))
			c.expectEqual(c.Members[c.node(against).seat].BLSKey, e.Signer)
		}
		return len(n.evidence) > 0
	})
}

func TestWitness_BringsTheTwoPrePreparesOfAnEquivocatorTogether(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("A")
		c.prePrepare("A", "BC", 0, c.body(1))
		c.expectEvidence("", "A")
		c.prePrepare("A", "D", 0, c.body(1))
		c.expectEvidence("BCD", "A")
	})
}

func TestWitness_ShowsAPrePrepareThatLost(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("prepare", "*", "D")
		c.drop("prepare", "D", "*")
		c.prePrepare("A", "D", 0, c.body(1))
		c.submit(1)
		c.expectEvidence("", "A")
		c.catchUp("D", "B")
		c.expectEvidence("BC", "A")
	})
}

func TestWitness_AForgedVoteAccusesNobody(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "*")
		c.submit(1)
		c.inject("D", "ABC", &message.Witness{Seat: 0, Vote: c.sign("D", prepare(0, c.body(1)))}, nil)
		c.expectEvidence("", "A")
		c.expect("v0h0 v0h0 v0h0 v0h0")
	})
}

func TestUnrecorded_AForgottenPrepareStopsTheValidator(t *testing.T) {
	script(t, func(c *cluster) {
		c.drop("commit", "*", "*")
		c.submit(1)
		c.stop("D")
		c.node("D").record = nil
		c.start("D")
		c.run(T / 4)
		c.expect("v0h0 v0h0 v0h0 -")
		c.expectEqual(chain.Prepare, c.node("D").unrecorded.Kind)
	})
}

func TestUnrecorded_AForgottenCommitStopsTheValidator(t *testing.T) {
	script(t, func(c *cluster) {
		c.stop("C")
		c.submit(1)
		c.stop("D")
		d := c.node("D")
		d.record, d.blocks = nil, d.blocks[:1]
		c.start("D")
		c.catchUp("D", "A")
		c.expect("v0h1 v0h1 - -")
		c.expectEqual(chain.Commit, d.unrecorded.Kind)
	})
}

func TestUnrecorded_ReplayedVotesDoNotSilenceTheValidator(t *testing.T) {
	script(t, func(c *cluster) {
		c.submit(1)
		c.drop("commit", "*", "*")
		c.submit(1)
		c.endView("*", 0)
		c.restart("D")
		require.Len(t, c.node("D").votes, 6)
		for _, vote := range c.node("D").votes {
			c.inject("A", "D", &message.Witness{Seat: 3, Vote: vote}, nil)
		}
		c.expect("v1h1 v1h1 v1h1 v1h1")
	})
}
