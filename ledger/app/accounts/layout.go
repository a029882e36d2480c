package accounts

import (
	"encoding/binary"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// The first bytes of the application's keys. In the authenticated state each of
// these keys follows chain.ApplicationSpace.
const (
	issuerTag = 'i' // address → 01
	recordTag = 'r' // owner, key → Record
	supplyTag = 's' // → the sum of all balances
)

const amountBytes = 8

// Balance reads the application's bytes in an account. Empty ones hold 0.
func Balance(data []byte) chain.Amount {
	if len(data) != amountBytes {
		return 0
	}
	return chain.Amount(binary.BigEndian.Uint64(data))
}

// BalanceOf returns the balance of address, and whether it has an account.
func BalanceOf(state app.Reader, address chain.Address) (chain.Amount, bool) {
	data, exists := state.Account(address)
	return Balance(data), exists
}

// SupplyKey is the key of the sum of all balances.
func SupplyKey() []byte { return []byte{supplyTag} }

// Supply is the sum of all balances.
func Supply(state app.Reader) chain.Amount {
	value, _ := state.Get(SupplyKey())
	return Balance(value)
}

// IssuerKey is the key that is present while address is an issuer.
func IssuerKey(address chain.Address) []byte { return append([]byte{issuerTag}, address[:]...) }

// IsIssuer reports whether address may open accounts, mint and burn.
func IsIssuer(state app.Reader, address chain.Address) bool {
	_, found := state.Get(IssuerKey(address))
	return found
}

// RecordKeyAt is where a record's own key starts in the result of RecordKey.
const RecordKeyAt = 1 + len(chain.Address{})

// RecordKey is the application's key of one of owner's records. It keeps order and
// prefixes, so RecordKey(owner, prefix) starts the keys of exactly those records
// of owner whose own keys start with prefix.
func RecordKey(owner chain.Address, key []byte) []byte {
	return append(append(append(make([]byte, 0, RecordKeyAt+len(key)), recordTag), owner[:]...), key...)
}

// Record is a value with the facts of its last write. The zero Record is an absent one.
type Record struct {
	Version       uint64 // 1 + the nonce of the transaction that wrote it
	WrittenHeight chain.Height
	Value         []byte
}

const recordValueAt = 16

// Append encodes r as the state holds it.
func (r Record) Append(dst []byte) []byte {
	return append(codec.U64(dst, r.Version, uint64(r.WrittenHeight)), r.Value...)
}

// ParseRecord decodes what Append wrote. Value points into stored, and is not nil.
func ParseRecord(stored []byte) (Record, bool) {
	if len(stored) < recordValueAt {
		return Record{}, false
	}
	return Record{binary.BigEndian.Uint64(stored), chain.Height(binary.BigEndian.Uint64(stored[8:])), stored[recordValueAt:]}, true
}

// RecordOf returns one of owner's records, and whether it is there.
func RecordOf(state app.Reader, owner chain.Address, key []byte) (Record, bool) {
	stored, _ := state.Get(RecordKey(owner, key))
	return ParseRecord(stored)
}
