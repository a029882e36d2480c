package ledger

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// Create writes height 0 of a chain to a disk, durably, and stamps it with the
// format version and the genesis hash. The caller has validated the genesis. If
// it fails or is interrupted the disk still counts as empty. It stores no vote
// record.
func Create(d disk.Disk, genesis *chain.Genesis, application app.Application) error {
	if err := checkApplication(genesis, application); err != nil {
		return err
	}
	if _, found, err := d.Get(stampSpace.key()); err != nil || found {
		return cmp.Or(err, ErrExists)
	}
	f := &founder{disk: d}
	f.store = store{new(overlay), chain.ApplicationSpace}
	f.reset(state.New(false, Options{}.withDefaults().StateMemoryBytes), nil, d)
	state.Area(false).Clear(&f.batch)
	if err := f.load(genesis, application); err != nil {
		return err
	}
	if f.spill(); f.err != nil {
		return fmt.Errorf("storing the starting state: %w", f.err)
	}
	head := &chain.Certified{Header: genesis.Header(f.tree.Root())}
	writeHeader(&f.batch, head)
	f.batch.Set(markSpace.key(), new(mark).Append(nil))
	f.batch.Set(stampSpace.key(), append(codec.U32(nil, FormatVersion), head.Header.Parent[:]...))
	if err := d.Write(&f.batch, disk.Synced); err != nil {
		return fmt.Errorf("storing the starting state: %w", err)
	}
	return nil
}

func checkApplication(genesis *chain.Genesis, application app.Application) error {
	if want := genesis.Application.Name; want != application.Name() {
		return fmt.Errorf("the genesis is for the application %.80q, and this program runs %q", want, application.Name())
	}
	return nil
}

// founder is the app.Store of a starting state, which it writes out as it grows.
type founder struct {
	store
	disk  disk.Disk
	batch disk.Batch
}

func (f *founder) load(genesis *chain.Genesis, application app.Application) error {
	opening := genesis.Application.Sorted()
	for i, entry := range opening.State {
		if i > 0 && bytes.Equal(entry.Key, opening.State[i-1].Key) {
			return fmt.Errorf("the genesis state has key %.80s twice", entry.Key)
		}
		if !f.restore(entry) {
			return fmt.Errorf("key %.80s of the genesis state is neither an account nor the application's", entry.Key)
		}
	}
	if err := application.Load(f, opening); err != nil {
		return fmt.Errorf("loading the application's part of the genesis: %w", cmp.Or(f.err, err))
	}
	f.openMembers(genesis.Charter())
	return nil
}

func (f *founder) restore(entry chain.StateEntry) bool {
	account, isAccount := chain.ParseAccountEntry(entry.Value)
	switch {
	case len(entry.Key) == 0:
		return false
	case chain.Space(entry.Key[0]) == chain.ApplicationSpace:
		f.Set(entry.Key[1:], entry.Value)
	case chain.Space(entry.Key[0]) == chain.AccountSpace && len(entry.Key) == 1+len(chain.Address{}) && isAccount:
		f.writeAccount(f.accountSlot(chain.Address(entry.Key[1:])), account)
		f.makeRoom()
	default:
		return false
	}
	return true
}

func (f *founder) SetAccount(address chain.Address, data []byte) {
	f.store.SetAccount(address, data)
	f.makeRoom()
}

func (f *founder) Set(key, value []byte) {
	f.store.Set(key, value)
	f.makeRoom()
}

func (f *founder) makeRoom() {
	const maxSlots, maxArenaBytes = 1 << 18, 32 << 20
	if f.settle(); f.err == nil && (len(f.slots) >= maxSlots || len(f.arena) >= maxArenaBytes) {
		f.spill()
	}
}

// spill moves the overlay into the tree, and that to disk.
func (f *founder) spill() {
	tree, err := f.result()
	if err == nil {
		err = tree.Save(f.disk, f.tree, &f.batch)
	}
	if err == nil {
		err = f.disk.Write(&f.batch, disk.Buffered)
	}
	if f.err = err; err == nil {
		f.batch.Reset()
		f.reset(tree.Trim(tree), nil, f.disk)
	}
}

// Export returns the accounts, with their nonces, and the application's keys, as
// the application's part of a new genesis. Governance proposals stay behind.
func (v *View) Export() (*chain.Opening, error) {
	opening := &chain.Opening{Name: v.ledger.app.Name()}
	err := v.tree.Each(v.disk, func(key, value []byte) error {
		if chain.Space(key[0]) != chain.GovernanceSpace {
			opening.State = append(opening.State, chain.StateEntry{Key: key, Value: value})
		}
		return nil
	})
	if err := v.ledger.failure.record(err); err != nil {
		return nil, err
	}
	return opening.Sorted(), nil
}
