// Package disk says what the ledger needs from an ordered key-value store.
// Package pebbledisk is the store of a node and package memdisk that of the
// simulator. It imports no other Tagma package.
package disk

import "bytes"

// Order is the direction of a scan.
type Order bool

// The two orders of keys, which compare as bytes.
const (
	Ascending  Order = false
	Descending Order = true
)

// Reader reads keys. It is safe for concurrent use.
type Reader interface {
	// Get returns the value of key, which the caller may keep but not change.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan visits the keys in [from, to) until visit returns false. A nil to is
	// the end of the store. The slices are valid only during the visit,
	// which must not call the store.
	Scan(from, to []byte, order Order, visit func(key, value []byte) bool) error
}

// Snapshot reads the store as it was at one moment, until it is released.
type Snapshot interface {
	Reader
	Release()
}

// Durability says when a write must reach stable storage.
type Durability bool

// A crash keeps every Synced write and all writes before it. Of the Buffered
// writes after the last Synced one, it keeps the first few, perhaps none.
const (
	Buffered Durability = false
	Synced   Durability = true
)

// Disk is a store. It is safe for concurrent use. After one failed write, all
// later ones fail. A key must begin with a byte other than 0.
type Disk interface {
	Reader
	// Write applies all of a batch or, after a crash, none. It does not keep the batch.
	Write(*Batch, Durability) error
	Snapshot() Snapshot
}

// PrefixEnd is the first key after all those that start with prefix, or nil if
// there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			end := bytes.Clone(prefix[:i+1])
			end[i]++
			return end
		}
	}
	return nil
}
