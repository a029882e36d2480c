package main

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Escrow adds deals to the built-in application, which keeps the balances.
type Escrow struct{ accounts.Application }

// Deal is a locked payment. It stays in the state once it is settled.
type Deal struct {
	Buyer    chain.Address `json:"buyer"`
	Seller   chain.Address `json:"seller"`
	Arbiter  chain.Address `json:"arbiter"`
	Amount   chain.Amount  `json:"amount"`
	Deadline chain.Time    `json:"deadline"`
	Status   string        `json:"status"` // locked, released or refunded
}

// vault holds all locked money. Its address is a hash, so nobody has its key.
var vault = chain.Address(crypto.Sum([]byte("escrow vault")))

// These codes leave room for those of package accounts.
const (
	codeNameTaken chain.Code = 200 + iota
	codeUnknownParty
	codeNotLocked
	codeNotAllowed
)

var reasons = map[chain.Code]string{
	codeNameTaken:    "a deal with that name exists",
	codeUnknownParty: "the seller or the arbiter has no account",
	codeNotLocked:    "no locked deal has that name",
	codeNotAllowed:   "the buyer or the arbiter can release; the seller or the arbiter can refund, and so can the buyer after the deadline",
}

// Name implements app.Application.
func (Escrow) Name() string { return "escrow" }

// Load implements app.Application.
func (e Escrow) Load(store app.Store, opening *chain.Opening) error {
	if _, exists := store.Account(vault); !exists {
		store.SetAccount(vault, nil)
	}
	return e.Application.Load(store, opening)
}

// Check implements app.Application.
func (e Escrow) Check(payload []byte, limits chain.Limits) error {
	if builtIn(payload) {
		return e.Application.Check(payload, limits)
	}
	_, err := parse(payload)
	return err
}

// Execute implements app.Application. A failure needs no clean-up: the ledger undoes its writes.
func (e Escrow) Execute(store app.Store, call *app.Call) chain.Result {
	if builtIn(call.Payload) {
		return e.Application.Execute(store, call)
	}
	c, err := parse(call.Payload)
	if err != nil {
		return chain.Result{Code: accounts.CodeMalformed}
	}
	step := e.settle
	if c.verb == "lock" {
		step = e.lock
	}
	deal, code := step(store, call, c)
	if code != chain.CodeOK {
		return chain.Result{Code: code}
	}
	stored, _ := json.Marshal(deal)
	store.Set(dealKey(c.name), stored)
	return chain.Result{Parties: []chain.Address{deal.Buyer, deal.Seller, deal.Arbiter}, Events: []chain.Event{{Name: deal.Status, Data: []byte(c.name)}}}
}

func (e Escrow) lock(store app.Store, call *app.Call, c command) (Deal, chain.Code) {
	if _, taken := store.Get(dealKey(c.name)); taken {
		return Deal{}, codeNameTaken
	}
	for _, party := range []chain.Address{c.seller, c.arbiter} {
		if _, exists := store.Account(party); !exists {
			return Deal{}, codeUnknownParty
		}
	}
	deal := Deal{call.Sender, c.seller, c.arbiter, c.amount, call.Time + chain.Time(1000*c.seconds), "locked"}
	return deal, e.move(store, deal.Buyer, vault, deal.Amount)
}

func (e Escrow) settle(store app.Store, call *app.Call, c command) (deal Deal, code chain.Code) {
	if stored, _ := store.Get(dealKey(c.name)); json.Unmarshal(stored, &deal) != nil || deal.Status != "locked" {
		return deal, codeNotLocked
	}
	switch by := call.Sender; {
	case c.verb == "release" && (by == deal.Buyer || by == deal.Arbiter):
		deal.Status = "released"
		return deal, e.move(store, vault, deal.Seller, deal.Amount)
	case c.verb == "refund" && (by == deal.Seller || by == deal.Arbiter || by == deal.Buyer && call.Time > deal.Deadline):
		deal.Status = "refunded"
		return deal, e.move(store, vault, deal.Buyer, deal.Amount)
	}
	return deal, codeNotAllowed
}

// move has the built-in application make a transfer, so that its rules hold.
func (e Escrow) move(store app.Store, from, to chain.Address, amount chain.Amount) chain.Code {
	payload, _ := accounts.Encode(accounts.Transfer(to, amount, nil))
	return e.Application.Execute(store, &app.Call{Sender: from, Payload: payload}).Code
}

// Explain implements app.Application.
func (e Escrow) Explain(code chain.Code) string {
	return cmp.Or(reasons[code], e.Application.Explain(code))
}

// Query implements app.Application. The path "deal" takes a name, and gives a Deal as JSON.
func (e Escrow) Query(state app.Reader, path string, data []byte) ([]byte, error) {
	if path != "deal" {
		return e.Application.Query(state, path, data)
	}
	if stored, found := state.Get(dealKey(string(data))); found {
		return stored, nil
	}
	return nil, fmt.Errorf("no deal is named %.64q", data)
}

// dealKey starts with a letter that the keys of package accounts do not.
func dealKey(name string) []byte { return []byte("deal/" + name) }
