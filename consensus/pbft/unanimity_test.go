package pbft_test

import (
	"testing"
	"time"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func TestUnanimity_ALockWithABadShareIsProvedAfterARestart(t *testing.T) {
	script(t, func(c *cluster) {
		c.submit(1)
		c.stop("A")
		c.drop("commit", "*", "*")
		body := c.body(2)
		vote := c.sign("A", prepare(0, body))
		vote.Signature = c.sign("B", prepare(0, body)).Signature
		c.inject("A", "BCD", &message.Vote{Vote: vote}, &body)
		c.expectVoters("BCD", chain.Commit, 0, 2)
		c.expectNote("", "bad-share") // nothing has been verified

		c.drop("*", "*", "*")
		c.restart("BCD")
		c.endView("BCD", 0)
		c.expectNote("CD", "bad-share") // B, the new primary, proves its lock for NEW-VIEW
		c.heal()
		c.run(T / 2)
		c.expect("- v1h2 v1h2 v1h2")
		c.expectEqual(body.Digest, c.committed("B", 2))
	})
}

func TestUnanimity_IsAwaitedBrieflyAndOnlyWhileItComes(t *testing.T) {
	script(t, func(c *cluster) {
		c.submit(1)
		c.stop("D")
		c.submit(1)
		c.expect("v0h1 v0h1 v0h1 -")
		c.run(2 * time.Millisecond)
		c.expect("v0h2 v0h2 v0h2 -")
		c.submit(1)
		c.expect("v0h3 v0h3 v0h3 -")
	})
}
