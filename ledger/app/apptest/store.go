// Package apptest runs an application in memory, without a ledger, for its unit
// tests. It imports only ledger/chain and ledger/app.
package apptest

import (
	"maps"

	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Store is an app.Store in two maps.
type Store struct {
	Accounts map[chain.Address][]byte
	Values   map[string][]byte
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{Accounts: map[chain.Address][]byte{}, Values: map[string][]byte{}}
}

// Account implements app.Reader.
func (s *Store) Account(address chain.Address) ([]byte, bool) {
	data, exists := s.Accounts[address]
	return data, exists
}

// Get implements app.Reader.
func (s *Store) Get(key []byte) ([]byte, bool) {
	value, found := s.Values[string(key)]
	return value, found
}

// SetAccount implements app.Store.
func (s *Store) SetAccount(address chain.Address, data []byte) {
	s.Accounts[address] = append([]byte{}, data...)
}

// Set implements app.Store.
func (s *Store) Set(key, value []byte) { s.Values[string(key)] = append([]byte{}, value...) }

// Delete implements app.Store.
func (s *Store) Delete(key []byte) { delete(s.Values, string(key)) }

// Clone returns a store that later writes to s do not change.
func (s *Store) Clone() *Store { return &Store{maps.Clone(s.Accounts), maps.Clone(s.Values)} }

// Execute runs one transaction and, as the ledger does, undoes its writes if it
// fails. Zero limits stand for the default ones.
func (s *Store) Execute(application app.Application, call app.Call) chain.Result {
	if call.Limits == (chain.Limits{}) {
		call.Limits = chain.DefaultLimits()
	}
	before := s.Clone()
	result := application.Execute(s, &call)
	if result.Code != chain.CodeOK {
		*s = *before
	}
	return result
}
