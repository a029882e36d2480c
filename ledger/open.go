package ledger

import (
	"cmp"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// Open reads the ledger that Create wrote for this genesis. It rebuilds the
// state tree, executes the blocks since the last Flush again, and checks every
// root. The caller closes the disk when it is done; a last Flush before that
// only makes the next Open quicker.
func Open(d disk.Disk, genesis *chain.Genesis, application app.Application, options Options) (*Ledger, error) {
	l := &Ledger{disk: d, app: application, options: options.withDefaults(),
		genesis: genesis.Hash(), consensus: genesis.Consensus, founding: genesis.Charter()}
	if err := checkApplication(genesis, application); err != nil {
		return nil, err
	}
	for _, step := range []func() error{l.checkStamp, l.loadFlushed, l.replay, l.findKept, l.loadVotes} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("opening the ledger: %w", err)
		}
	}
	l.tipStaged = false
	l.publish(func() tip { return l.tip })
	return l, nil
}

func (l *Ledger) checkStamp() error {
	stamp, found, err := l.disk.Get(stampSpace.key())
	if !found {
		return cmp.Or(err, ErrEmpty)
	}
	r := codec.NewReader(stamp)
	if version := r.U32(); version != FormatVersion {
		return fmt.Errorf("the store has format version %d, and this program reads version %d", version, FormatVersion)
	}
	var stored crypto.Hash
	if r.Fill(stored[:]); stored != l.genesis {
		return fmt.Errorf("the store belongs to the chain with genesis hash %s, and the genesis file has hash %s", stored, l.genesis)
	}
	return nil
}

// loadFlushed puts the tip at the block whose state is on disk.
func (l *Ledger) loadFlushed() error {
	stored, err := needDecoded[mark](l.disk, markSpace.key())
	if err != nil {
		return err
	}
	l.mark = *stored
	record, err := readRecord(l.disk, l.mark.flushed)
	if err != nil {
		return err
	}
	if l.saved, err = l.loadState(l.mark.area, &record.Header); err != nil {
		return err
	}
	l.tip = tip{head: &record.Certified, tree: l.saved}
	if l.tip.handovers, err = readAll[chain.Handover](l.disk, handoverSpace); err != nil {
		return err
	}
	if l.tip.charter = l.charterAt(l.tip.handovers, l.mark.flushed+1); l.tip.charter.Hash() != record.Header.NextCharter {
		return fmt.Errorf("%w: the member list is not the one that block %d names", ErrDamaged, l.mark.flushed)
	}
	return nil
}

func (l *Ledger) loadState(area state.Area, header *chain.Header) (*state.Tree, error) {
	tree, err := state.Load(l.disk, area, l.options.StateMemoryBytes)
	if err == nil && tree.Root() != header.StateRoot {
		err = fmt.Errorf("%w: the state has root %s, and block %d has %s", ErrDamaged, tree.Root(), header.Height, header.StateRoot)
	}
	return tree, err
}

// replay moves the tip on to the last block on disk.
func (l *Ledger) replay() error {
	var last chain.Height
	err := l.disk.Scan(headerSpace.key(), (headerSpace + 1).key(), disk.Descending, func(key, _ []byte) bool {
		last = chain.Height(codec.NewReader(key[1:]).U64())
		return false
	})
	if err != nil {
		return err
	}
	for l.tip.height() < last {
		block, err := readBlock(l.disk, l.tip.height()+1)
		if err != nil {
			return err
		}
		x, err := l.executeAgain(block)
		if err != nil {
			return err
		}
		l.advance(x, x.executed(block.Certificate))
	}
	return nil
}

func (l *Ledger) loadVotes() error {
	votes, err := readAll[voteRecord](l.disk, voteSpace)
	if err != nil {
		return err
	}
	if len(votes) > 0 {
		l.vote = &votes[0]
	}
	l.tip.evidence, err = readAll[chain.Evidence](l.disk, evidenceSpace)
	return err
}
