package ledger

import (
	"encoding/binary"
	"math/bits"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// maxHotAccounts take 4 MiB.
const maxHotAccounts = 1 << 16

// hotAccounts holds recently written accounts as of the head, each in the one
// place that its address picks. A read then costs one miss of the processor's
// cache, where the tree costs a hash and a miss for each of its lower levels. Only
// the writer uses it, and only a commit changes it.
type hotAccounts []hotAccount

// hotAccount fills one cache line.
type hotAccount struct {
	address chain.Address
	size    uint8 // 0 if the place is empty, or the value does not fit
	value   [31]byte
}

func newHotAccount(address chain.Address, value []byte) hotAccount {
	a := hotAccount{address: address}
	if len(value) <= len(a.value) {
		a.size = uint8(copy(a.value[:], value))
	}
	return a
}

func (h hotAccounts) place(address *chain.Address) *hotAccount {
	return &h[binary.LittleEndian.Uint64(address[:])&uint64(len(h)-1)]
}

// get returns the account's value in the state, or nil if that is not held here.
func (h hotAccounts) get(address chain.Address) []byte {
	if len(h) == 0 {
		return nil
	}
	if a := h.place(&address); a.size > 0 && a.address == address {
		return a.value[:a.size:a.size]
	}
	return nil
}

// put takes all the accounts that a block wrote, and grows with the blocks.
func (h *hotAccounts) put(written []hotAccount) {
	if size := min(32<<bits.Len(uint(len(written))), maxHotAccounts); size > len(*h) {
		*h = make(hotAccounts, size)
	}
	for i := range written {
		*h.place(&written[i].address) = written[i]
	}
}
