// Package gov executes governance transactions.
package gov

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Env is what a governance transaction acts on.
type Env struct {
	// Store holds the keys of chain.GovernanceSpace.
	Store    app.Store
	App      app.Application
	AppStore app.Store
	// Charter is the epoch's, with the changes of this block so far. It is never written.
	Charter   *chain.Charter
	Consensus chain.Engine
	Scheme    crypto.Scheme
}

// Execute applies one governance transaction. No action is defined yet, so all fail.
func Execute(Env, *app.Call) (result chain.Result, changed *chain.Charter) {
	return chain.Result{Code: chain.FirstGovernanceCode}, nil
}
