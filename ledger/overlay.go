package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// overlay holds the keys that one block touches, above a tree, and can undo the
// writes of the current transaction. Its memory serves block after block.
type overlay struct {
	tree *state.Tree
	hot  hotAccounts // of that tree, or nil
	disk disk.Reader
	err  error // the first failed read

	accounts map[chain.Address]int // positions in slots
	others   map[string]int
	slots    []slot
	undo     []undo
	arena    []byte // the keys and values of slots
	changes  []state.Change
}

type slot struct {
	key []byte
	content
}

type content struct {
	value            []byte
	present, written bool
}

type undo struct {
	slot   int
	before content
}

// reset empties the overlay and puts it above tree.
func (o *overlay) reset(tree *state.Tree, hot hotAccounts, r disk.Reader) {
	// Clearing a map takes as long as it was ever large, so a large one must not
	// outlive a small block.
	const smallSlots, keptArenaBytes = 64, 4 << 20
	if o.accounts == nil || cap(o.slots) > 8*len(o.slots)+smallSlots || cap(o.arena) > keptArenaBytes {
		*o = overlay{accounts: map[chain.Address]int{}, others: map[string]int{}}
	}
	clear(o.accounts)
	clear(o.others)
	clear(o.slots)
	clear(o.changes)
	o.tree, o.hot, o.disk, o.err = tree, hot, r, nil
	o.slots, o.undo, o.arena, o.changes = o.slots[:0], o.undo[:0], o.arena[:0], o.changes[:0]
}

// keep copies the parts into the arena, as one slice.
func (o *overlay) keep(head, tail []byte) []byte {
	start := len(o.arena)
	o.arena = append(append(o.arena, head...), tail...)
	return slices.Clip(o.arena[start:])
}

func (o *overlay) load(key []byte) int {
	value, found, err := o.tree.Get(o.disk, key)
	o.err = cmp.Or(o.err, err)
	o.slots = append(o.slots, slot{key, content{value: value, present: found}})
	return len(o.slots) - 1
}

func (o *overlay) accountSlot(address chain.Address) int {
	i, ok := o.accounts[address]
	if !ok {
		key := o.keep([]byte{byte(chain.AccountSpace)}, address[:])
		if value := o.hot.get(address); value != nil {
			i, o.slots = len(o.slots), append(o.slots, slot{key, content{value: value, present: true}})
		} else {
			i = o.load(key)
		}
		o.accounts[address] = i
	}
	return i
}

func (o *overlay) otherSlot(space chain.Space, name []byte) int {
	key := o.keep([]byte{byte(space)}, name)
	i, ok := o.others[string(key)]
	if ok {
		o.arena = o.arena[:len(o.arena)-len(key)]
	} else {
		i = o.load(key)
		o.others[string(key)] = i
	}
	return i
}

func (o *overlay) write(i int, value []byte, present bool) {
	o.undo = append(o.undo, undo{i, o.slots[i].content})
	o.slots[i].content = content{value, present, true}
}

func (o *overlay) account(i int) (chain.AccountEntry, bool) {
	return chain.ParseAccountEntry(o.slots[i].value)
}

func (o *overlay) writeAccount(i int, account chain.AccountEntry) {
	var nonce [8]byte
	binary.BigEndian.PutUint64(nonce[:], account.Nonce)
	o.write(i, o.keep(nonce[:], account.Data), true)
}

// openMembers gives an account to each key with which a member sends transactions.
func (o *overlay) openMembers(charter *chain.Charter) {
	for _, member := range charter.Members {
		for _, key := range [...]chain.Address{member.NodeKey, member.AdminKey} {
			if i := o.accountSlot(key); !o.slots[i].present {
				o.write(i, codec.U64(nil, uint64(0)), true)
			}
		}
	}
}

// settle makes the writes so far proof against rollback.
func (o *overlay) settle() { o.undo = o.undo[:0] }

// rollback undoes the writes since settle.
func (o *overlay) rollback() {
	for _, u := range slices.Backward(o.undo) {
		o.slots[u.slot].content = u.before
	}
	o.settle()
}

// result is the tree with the overlay's writes.
func (o *overlay) result() (*state.Tree, error) {
	if o.err != nil {
		return nil, o.err
	}
	for i := range o.slots {
		if s := &o.slots[i]; s.written {
			o.changes = append(o.changes, state.Change{Key: s.key, Value: s.value, Delete: !s.present})
		}
	}
	return o.tree.Update(o.disk, o.changes)
}

// writtenAccounts copies the accounts that the overlay has changed.
func (o *overlay) writtenAccounts() []hotAccount {
	written := make([]hotAccount, 0, len(o.accounts))
	for i := range o.slots {
		if s := &o.slots[i]; s.written && chain.Space(s.key[0]) == chain.AccountSpace {
			written = append(written, newHotAccount(chain.Address(s.key[1:]), s.value))
		}
	}
	return written
}

// store is the app.Store of the accounts and one other space.
type store struct {
	*overlay
	space chain.Space
}

func (s *store) Account(address chain.Address) ([]byte, bool) {
	account, exists := s.account(s.accountSlot(address))
	return asRead(account.Data), exists
}

func (s *store) SetAccount(address chain.Address, data []byte) {
	i := s.accountSlot(address)
	account, _ := s.account(i)
	s.writeAccount(i, chain.AccountEntry{Nonce: account.Nonce, Data: data})
}

func (s *store) Get(key []byte) ([]byte, bool) {
	i := s.otherSlot(s.space, key)
	return asRead(s.slots[i].value), s.slots[i].present
}

func (s *store) Set(key, value []byte) { s.write(s.otherSlot(s.space, key), s.keep(value, nil), true) }

func (s *store) Delete(key []byte) { s.write(s.otherSlot(s.space, key), nil, false) }

// asRead hides from an application where a value came from: its capacity, and
// whether an empty one is nil, must be the same on every node.
func asRead(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return slices.Clip(value)
}
