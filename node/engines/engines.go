// Package engines maps the consensus named in a genesis to its engine.
package engines

import (
	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/consensus/generals/omledger"
	"github.com/tagma-ledger/tagma/consensus/pbft"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var factories = map[chain.Engine]consensus.Factory{
	chain.PBFT: pbft.New,
	chain.OM:   omledger.New,
}

// For returns the factory of an engine that Genesis.Validate accepts.
func For(engine chain.Engine) consensus.Factory { return factories[engine] }
