package sim

import (
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/pool"
)

// CostTransfers is the size of the blocks whose cost is measured.
const CostTransfers = 100

// Cost is what a healthy network spends, over all its validators.
type Cost struct {
	Validators int `json:"validators"`
	// For one block. A message to several peers counts once for each.
	Messages int `json:"messages"`
	Bytes    int `json:"bytes"`
	// BLS operations for one block: shares signed, aggregates made and verified, and
	// other verifications.
	Signed     int `json:"signed"`
	Aggregated int `json:"aggregated"`
	Verified   int `json:"verified"`
	// TransactionChecks are the Ed25519 signatures checked for one block.
	TransactionChecks int `json:"transactionChecks"`
	// For one second without transactions: statuses and beacons.
	IdleMessages int `json:"idleMessages"`
	IdleBytes    int `json:"idleBytes"`
}

// healthy is a network of n equal validators on default settings.
func healthy(n int) setting {
	return setting{chain: chaintest.Options{Powers: chaintest.Equal(n), Limits: chain.DefaultLimits()}, pool: pool.DefaultLimits(),
		latency: time.Millisecond, syncTime: 200 * time.Microsecond, wire: true}
}

// MeasureCost counts what 1 to chain.MaxMembers equal validators spend on blocks of
// CostTransfers transfers that follow one another, each sent to the next node.
func MeasureCost(validators int, engine chain.Engine) (Cost, error) {
	const blocks, idleSeconds = 8, 2
	s := healthy(validators)
	s.chain.Consensus = engine
	if err := engine.Admits(chaintest.New(s.chain).Committee.Charter); err != nil {
		return Cost{}, err
	}
	w := newWorld(newDice(1), s, nil)
	cost := Cost{Validators: validators}
	if v := w.try(func() {
		w.startAll()
		w.run(T / 16)
		w.usage = usage{}
		w.run(idleSeconds * time.Second)
		cost.IdleMessages, cost.IdleBytes = w.usage.Messages/idleSeconds, w.usage.Bytes/idleSeconds

		w.usage, w.meter.Combined, w.meter.Verified = usage{}, 0, 0
		for i := range blocks {
			w.submit(w.nodes[i%validators], w.payMany(w.senders[0], CostTransfers)...)
			w.run(w.latency)
			w.awaitRest()
		}
	}); v != nil {
		return Cost{}, v
	}
	u, made := w.usage, int(w.top())
	cost.Messages, cost.Bytes, cost.TransactionChecks = u.Messages/made, u.Bytes/made, u.TransactionChecks/made
	cost.Signed, cost.Aggregated, cost.Verified = u.Signatures/made, w.meter.Combined/made, w.meter.Verified/made
	return cost, nil
}
