package client

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// ErrorCode is the code of a JSON-RPC error. Test for one with errors.Is:
//
//	if errors.Is(err, client.ErrBusy) { … }
type ErrorCode int

// The codes of JSON-RPC 2.0.
const (
	ErrParse          ErrorCode = -32700
	ErrInvalidRequest ErrorCode = -32600
	ErrNoSuchMethod   ErrorCode = -32601
	ErrInvalidParams  ErrorCode = -32602
	ErrInternal       ErrorCode = -32603
)

// Tagma's refusals.
const (
	ErrMalformed     ErrorCode = -32001 // or too large
	ErrWrongChain    ErrorCode = -32002
	ErrBadSignature  ErrorCode = -32003
	ErrUnknownSender ErrorCode = -32004
	ErrNonceUsed     ErrorCode = -32005
	ErrBusy          ErrorCode = -32006 // or syncing: send the same bytes again
	ErrNoSuchBlock   ErrorCode = -32007 // or pruned
	ErrNonceHeld     ErrorCode = -32008
	ErrNonceTooFar   ErrorCode = -32009
	ErrForbidden     ErrorCode = -32010 // the token, Host or Origin is not allowed
	ErrQueryFailed   ErrorCode = -32011 // the application refused a tagma_query
	ErrNotFound      ErrorCode = -32012 // no such proposal
)

func (c ErrorCode) Error() string { return fmt.Sprintf("JSON-RPC error %d", int(c)) }

// Errorf makes an Error with this code.
func (c ErrorCode) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a node's refusal. Its message names the cause and the cure.
type Error struct {
	Code    ErrorCode `json:"code"`
	Message string    `json:"message"`
	Data    Facts     `json:"data,omitzero"`
}

// Facts are the values behind a refusal. Each is set only where it applies.
type Facts struct {
	Parameter      string        `json:"parameter,omitzero"`
	Hash           crypto.Hash   `json:"hash,omitzero"`
	Sender         chain.Address `json:"sender,omitzero"`
	Nonce          *uint64       `json:"nonce,omitzero"`
	NextNonce      *uint64       `json:"nextNonce,omitzero"`
	Holder         crypto.Hash   `json:"holder,omitzero"`
	GenesisHash    crypto.Hash   `json:"genesisHash,omitzero"`
	Size           int           `json:"size,omitzero"`
	Limit          int           `json:"limit,omitzero"`
	Height         *chain.Height `json:"height,omitzero"`
	EarliestHeight *chain.Height `json:"earliestHeight,omitzero"`
}

// With sets the facts, and returns e.
func (e *Error) With(facts Facts) *Error {
	e.Data = facts
	return e
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%d)", e.Message, e.Code) }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }
