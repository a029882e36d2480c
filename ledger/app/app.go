// Package app says what an application is: a deterministic function from a
// transaction and a key-value view to a result. The ledger supplies storage,
// nonces, rollback, proofs, snapshots and membership. It imports only ledger/chain.
package app

import (
	"encoding/json"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Application is the state machine that a chain runs. It keeps no state of its
// own, reads no clock, file or random source, and is safe for concurrent use.
type Application interface {
	// Name must match the name in genesis.
	Name() string
	// Load writes the starting state. The lists of opening are sorted.
	Load(store Store, opening *chain.Opening) error
	// Check refuses a payload that could never succeed, so that its sender hears of
	// it at once and keeps its nonce. Execute cannot assume that Check has passed.
	Check(payload []byte, limits chain.Limits) error
	// Execute applies one transaction. If the code is not chain.CodeOK, or it
	// panics, the ledger undoes its writes. Failures use codes from
	// chain.FirstApplicationCode up.
	Execute(store Store, call *Call) chain.Result
	// Explain words one of the application's failure codes.
	Explain(code chain.Code) string
	// Query answers tagma_query from committed state.
	Query(state Reader, path string, data []byte) ([]byte, error)
}

// Issuing is an Application whose issuers governance can change.
type Issuing interface {
	SetIssuer(store Store, address chain.Address, issuer bool)
}

// Describing is an Application whose payloads the RPC can show decoded.
type Describing interface {
	DescribePayload(payload []byte) (json.RawMessage, error)
}

// Call is one transaction in its block. It is valid only during Execute.
type Call struct {
	Sender  chain.Address
	Nonce   uint64
	Payload []byte
	Height  chain.Height
	Time    chain.Time
	Limits  chain.Limits
}

// Reader reads the state. The bytes that it returns must not be changed, and are
// valid only until the next write. A failed read stops the node, so none is reported.
type Reader interface {
	// Account returns the application's bytes in an account. They are empty in an
	// account that the ledger opened for a member's key.
	Account(address chain.Address) (data []byte, exists bool)
	// Get returns the value of one of the application's keys.
	Get(key []byte) (value []byte, found bool)
}

// Store reads and writes the state. It copies what it is given. It cannot iterate.
type Store interface {
	Reader
	// SetAccount replaces the application's bytes in an account, opening it if need be.
	SetAccount(address chain.Address, data []byte)
	Set(key, value []byte)
	Delete(key []byte)
}
