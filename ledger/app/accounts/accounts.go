// Package accounts is the built-in application: balances that issuers mint and
// burn, and versioned records that belong to their writers. It imports only
// crypto, ledger/chain and ledger/app.
package accounts

import (
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Name is the application's name in genesis.
const Name = "accounts"

// The ways in which a transaction can fail.
const (
	CodeMalformed chain.Code = chain.FirstApplicationCode + iota
	CodeTooLarge
	CodeInsufficientFunds
	CodeUnknownRecipient
	CodeVersionMismatch
	CodeNotIssuer
	CodeSupplyOverflow
)

var reasons = map[chain.Code]string{
	CodeMalformed:         "the payload is not a list of operations",
	CodeTooLarge:          "a record's key or value is over the chain's limit",
	CodeInsufficientFunds: "insufficient funds: the sender's balance is less than the amount",
	CodeUnknownRecipient:  "the recipient has no account: check the address, or have an issuer open it",
	CodeVersionMismatch:   "the record does not have the expected version",
	CodeNotIssuer:         "only an issuer can open accounts, mint or burn",
	CodeSupplyOverflow:    "minting would take the supply past 18446744073709551615",
}

// The paths that Query answers.
const (
	// QuerySupply takes no data, and gives the sum of all balances in eight bytes.
	QuerySupply = "supply"
	// QueryIssuer takes an address, and gives one byte: 1 for an issuer, or 0.
	QueryIssuer = "issuer"
)

// Application implements app.Application and app.Issuing.
type Application struct{}

// New returns the application.
func New() Application { return Application{} }

// Name implements app.Application.
func (Application) Name() string { return Name }

// Explain implements app.Application. It is empty for a code that is not this package's.
func (Application) Explain(code chain.Code) string { return reasons[code] }

// Check implements app.Application.
func (Application) Check(payload []byte, limits chain.Limits) error {
	return each(payload, func(op Op) error { return op.within(limits) })
}

// SetIssuer implements app.Issuing. A new issuer gets an account if it has none.
func (Application) SetIssuer(store app.Store, address chain.Address, issuer bool) {
	if !issuer {
		store.Delete(IssuerKey(address))
		return
	}
	store.Set(IssuerKey(address), []byte{1})
	open(store, address)
}

// Query implements app.Application.
func (Application) Query(state app.Reader, path string, data []byte) ([]byte, error) {
	switch path {
	case QuerySupply:
		if len(data) != 0 {
			return nil, errors.New("the supply query takes no data")
		}
		return codec.U64(nil, Supply(state)), nil
	case QueryIssuer:
		if len(data) != len(chain.Address{}) {
			return nil, fmt.Errorf("the issuer query takes a 32-byte address, not %d bytes", len(data))
		}
		return codec.Bool(nil, IsIssuer(state, chain.Address(data))), nil
	}
	return nil, fmt.Errorf("query path %.80q is neither %q nor %q", path, QuerySupply, QueryIssuer)
}
