package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// View is the ledger as of one synced block. It never changes, any number of
// goroutines may read it, and it never holds up the writer. What it returns must
// not be changed, and stays valid after Release. While it is held, the memory and
// disk of its state are not freed.
type View struct {
	tip      // whose backlog is exactly the held blocks above flushed
	ledger   *Ledger
	disk     disk.Snapshot
	flushed  chain.Height
	earliest chain.Height
	holders  atomic.Int32
}

// View returns the latest view, which the caller must Release once. Any
// goroutine may call it.
func (l *Ledger) View() *View {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view.holders.Add(1)
	return l.view
}

// publish replaces the view with one of the tip that next gives, under l.mu.
func (l *Ledger) publish(next func() tip) {
	l.mu.Lock()
	old, t := l.view, next()
	// A flush that is under way may be pruning blocks of the backlog itself.
	t.backlog = above(t.backlog, max(l.mark.flushed+1, l.mark.earliest)-1)
	l.view = &View{tip: t, ledger: l, disk: l.disk.Snapshot(), flushed: l.mark.flushed, earliest: l.mark.earliest}
	l.view.holders.Store(1)
	l.mu.Unlock()
	if old != nil {
		old.Release()
	}
}

// Hold returns v for one more user, who must Release it too.
func (v *View) Hold() *View {
	v.holders.Add(1)
	return v
}

// Release ends the caller's use of the view.
func (v *View) Release() {
	if v.holders.Add(-1) == 0 {
		v.disk.Release()
	}
}

// checked passes on the outcome of a read, unless it or an earlier one failed.
func checked[T any](v *View, value T, err error) (T, error) {
	if err := v.ledger.failure.record(err); err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

// Head is the view's last block.
func (v *View) Head() *chain.Certified { return v.head }

// Earliest is the lowest height from which every block is held. Right after a
// snapshot it is one above the head, of which only the header is known.
func (v *View) Earliest() chain.Height { return v.earliest }

// holds says why a block cannot be read, with ErrNoBlock or ErrPruned.
func (v *View) holds(height chain.Height) error {
	switch {
	case height > v.height():
		return fmt.Errorf("%w: height %d is above the last, which is %d", ErrNoBlock, height, v.height())
	case height < v.earliest:
		return fmt.Errorf("block %d is %w: this node holds those from %d on", height, ErrPruned, v.earliest)
	}
	return v.ledger.Err()
}

// Certified returns a header with its certificate, without reading the body.
func (v *View) Certified(height chain.Height) (*chain.Certified, error) {
	if height == v.height() {
		return checked(v, v.head, nil)
	}
	if err := v.holds(height); err != nil {
		return nil, err
	}
	record, err := readRecord(v.disk, height)
	if err != nil {
		return nil, v.ledger.failure.record(err)
	}
	return &record.Certified, nil
}

// Block returns a block with its body. That of height 0 is empty.
func (v *View) Block(height chain.Height) (*chain.Block, error) {
	if err := v.holds(height); err != nil {
		return nil, err
	}
	if v.last != nil && height == v.height() {
		return &v.last.Block, nil
	}
	block, err := readBlock(v.disk, height)
	return checked(v, block, err)
}

// Executed returns a block with its results, for little more than Block costs.
func (v *View) Executed(height chain.Height) (*Executed, error) {
	if err := v.holds(height); err != nil {
		return nil, err
	}
	if v.last != nil && height == v.height() {
		return v.last, nil
	}
	block, err := readExecuted(v.disk, height)
	return checked(v, block, err)
}

// Results returns one result for each transaction of a block's proposal.
func (v *View) Results(height chain.Height) ([]chain.Result, error) {
	block, err := v.Executed(height)
	if err != nil {
		return nil, err
	}
	return block.Results, nil
}

// Charter holds the rules for the height after the head.
func (v *View) Charter() *chain.Charter { return v.charter }

// CharterAt returns the rules under which a height is committed: any up to the
// one after the head, pruned or not.
func (v *View) CharterAt(height chain.Height) (*chain.Charter, error) {
	if height > v.height()+1 {
		return nil, v.holds(height)
	}
	return v.ledger.charterAt(v.handovers, height), nil
}

func (l *Ledger) charterAt(handovers []chain.Handover, height chain.Height) *chain.Charter {
	epoch, _ := slices.BinarySearchFunc(handovers, height, func(h chain.Handover, height chain.Height) int {
		return cmp.Compare(h.Last.Header.Height, height)
	})
	if epoch == 0 {
		return l.founding
	}
	return &handovers[epoch-1].Next
}

// Handovers returns those that end an epoch and all later ones, in order. They
// are never pruned.
func (v *View) Handovers(from chain.Epoch) []chain.Handover {
	return slices.Clip(v.handovers[min(from, chain.Epoch(len(v.handovers))):])
}

// Evidence returns all that is stored, oldest first.
func (v *View) Evidence() []chain.Evidence { return slices.Clip(v.evidence) }

// Get returns the value of a key of the state, which begins with its chain.Space.
func (v *View) Get(stateKey []byte) (value []byte, found bool, err error) {
	value, found, err = v.tree.Get(v.disk, stateKey)
	value, err = checked(v, value, err)
	return value, found && err == nil, err
}

// Account returns the nonce and the application's bytes of an account.
func (v *View) Account(address chain.Address) (account chain.AccountEntry, exists bool, err error) {
	account, exists, err = readAccount(v.tree, v.disk, address)
	account, err = checked(v, account, err)
	return account, exists && err == nil, err
}

// Prove shows, against the head's state root, what Get returns for a key.
func (v *View) Prove(stateKey []byte) (*proof.Proof, error) {
	p, err := v.tree.Prove(v.disk, stateKey)
	return checked(v, p, err)
}

// List returns, in order, up to limit keys of the state that begin with prefix and
// come after the key after, which may be nil. Fewer means that there are no more.
func (v *View) List(prefix, after []byte, limit int) ([]state.Item, error) {
	items, err := v.tree.List(v.disk, prefix, after, limit)
	return checked(v, items, err)
}

// Reader reads the accounts and the keys of one space as an application does. A
// read that fails finds nothing, so check Err afterwards.
func (v *View) Reader(space chain.Space) app.Reader { return spaceReader{v, space} }

// Err is the ledger's first failed read or write.
func (v *View) Err() error { return v.ledger.Err() }

// Query has the application answer from this view. Its panic becomes an error.
func (v *View) Query(path string, data []byte) (answer []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the application panicked: %v", cause)
		}
		if err = cmp.Or(v.Err(), err); err != nil {
			answer = nil
		}
	}()
	return v.ledger.app.Query(v.Reader(chain.ApplicationSpace), path, data)
}

type spaceReader struct {
	view  *View
	space chain.Space
}

func (r spaceReader) Account(address chain.Address) ([]byte, bool) {
	account, exists, _ := r.view.Account(address)
	return asRead(account.Data), exists
}

func (r spaceReader) Get(key []byte) ([]byte, bool) {
	value, found, _ := r.view.Get(r.space.Key(key))
	return asRead(value), found
}
