package pbft_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

var fuzzNetwork = chaintest.New(chaintest.Options{})

// midViewChange has a block committed and the next locked. B has opened view 1,
// and the others wait for its NEW-VIEW.
func midViewChange(t testing.TB) *cluster {
	c := newCluster(t, fuzzNetwork)
	c.submit(1)
	c.drop("commit new-view", "*", "*")
	c.submit(1)
	c.endView("*", 0)
	return c
}

// FuzzMessage checks that a message has one encoding, and that no bytes from one
// validator keep the others from committing.
func FuzzMessage(f *testing.F) {
	seen := map[string]bool{}
	for _, p := range midViewChange(f).sent {
		if kind := p.kind + p.from.name; !seen[kind] {
			seen[kind] = true
			f.Add(p.send.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := message.Decode(data); err == nil {
			require.Equal(t, data, message.Encode(m))
		}
		c := midViewChange(t)
		c.stop("A")
		c.tell("BCD", consensus.Received{From: 0, Data: data})
		c.heal()
		c.run(T)
		c.expect("- v1h2 v1h2 v1h2")
	})
}

// FuzzRecord checks that a damaged record is refused or run, and never panics.
func FuzzRecord(f *testing.F) {
	for _, n := range midViewChange(f).nodes {
		f.Add(n.record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		c := midViewChange(t)
		cfg := c.node("B").config()
		cfg.Record = record
		engine, err := pbft.New(cfg, c.now)
		if err != nil {
			require.ErrorContains(t, err, "the vote record is damaged")
			return
		}
		for _, p := range c.sent {
			if p.to.name == "B" {
				require.GreaterOrEqual(t, engine.Step(c.now, consensus.Received{From: p.from.seat, Data: p.send.Data}).Wake, c.now.Mono)
			}
		}
	})
}
