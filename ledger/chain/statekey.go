package chain

import (
	"encoding/binary"

	"github.com/tagma-ledger/tagma/internal/codec"
)

// Space is the first byte of a key in the authenticated state.
type Space byte

// The spaces of the state.
const (
	// AccountSpace maps an address to its AccountEntry. Each member's node key and
	// admin key has an account, so that it can send governance transactions.
	AccountSpace Space = 'a'
	// ApplicationSpace holds the application's own keys.
	ApplicationSpace Space = 'k'
	// GovernanceSpace holds proposals for changes.
	GovernanceSpace Space = 'g'
)

// Key returns the state key of name in s.
func (s Space) Key(name []byte) []byte {
	return append(append(make([]byte, 0, 1+len(name)), byte(s)), name...)
}

// AccountKey returns the state key of an account.
func AccountKey(address Address) []byte { return AccountSpace.Key(address[:]) }

// AccountEntry is the value of an account in the state.
type AccountEntry struct {
	Nonce uint64 // the next to commit
	Data  []byte // the application's; empty in an account that the ledger opened
}

// Append encodes e.
func (e AccountEntry) Append(dst []byte) []byte { return append(codec.U64(dst, e.Nonce), e.Data...) }

// ParseAccountEntry decodes what Append wrote. Data points into value.
func ParseAccountEntry(value []byte) (AccountEntry, bool) {
	if len(value) < 8 {
		return AccountEntry{}, false
	}
	return AccountEntry{binary.BigEndian.Uint64(value), value[8:]}, true
}
