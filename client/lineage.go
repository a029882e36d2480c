package client

import (
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

// lineage is a committee that checked handovers have led to from genesis.
type lineage struct {
	*chain.Committee
	charter crypto.Hash
	// anchored reports whether the way led through the members that the trusted
	// header names. Without a trusted header it always has.
	anchored bool
}

func (v *Verifier) seat(committee *chain.Committee, anchored bool) lineage {
	charter := committee.Charter.Hash()
	return lineage{committee, charter, anchored || v.trusted == nil || v.trusted.NextCharter == charter}
}

// follow checks one handover. Its result is remembered, so a verifier that stays
// in use pays for each membership change once.
func (v *Verifier) follow(from lineage, handover *chain.Handover) (lineage, error) {
	key := crypto.Sum(handover.Append(from.charter[:]))
	next, known := v.committees.Get(key)
	if !known {
		var err error
		if next, err = from.Next(&chain.Handover{Last: handover.Last, Next: *handover.Next.Clone()}); err != nil {
			return lineage{}, err
		}
		v.committees.Add(key, next)
	}
	return v.seat(next, from.anchored), nil
}

func (v *Verifier) followAll(handovers []chain.Handover) (at lineage, err error) {
	at = v.founders
	for i := 0; i < len(handovers) && err == nil; i++ {
		at, err = v.follow(at, &handovers[i])
	}
	return at, err
}

// checkSigned checks that a committee committed block, or that it is block 0.
func (v *Verifier) checkSigned(by lineage, block *chain.Certified) error {
	if block.Header.Height == 0 {
		return v.checkFirst(by, block)
	}
	if err := block.Header.Version.Known(); err != nil {
		return err
	}
	key := crypto.Sum(block.Append(by.charter[:]))
	if _, known := v.certified.Get(key); known {
		return nil
	}
	if err := by.VerifyCertified(block); err != nil {
		return err
	}
	v.certified.Add(key, struct{}{})
	return nil
}

// checkFirst checks block 0, which nobody signs: it follows from genesis alone.
func (v *Verifier) checkFirst(by lineage, block *chain.Certified) error {
	first, err := v.firstHeader()
	if err != nil {
		return err
	}
	if by.Epoch() != 0 || *block != (chain.Certified{Header: first}) {
		return errors.New("block 0 is not the one that this genesis gives")
	}
	return nil
}

// checkBlock is checkSigned, and also holds the block against the trusted header.
func (v *Verifier) checkBlock(by lineage, block *chain.Certified) error {
	if err := v.checkSigned(by, block); err != nil {
		return err
	}
	switch header := &block.Header; {
	case v.trusted == nil || header.Height == 0 || *header == *v.trusted:
		return nil
	case header.Height == v.trusted.Height:
		return errForked(header.Height)
	case by.anchored:
		return nil
	case header.Height > v.trusted.Height:
		return errors.New("the block does not descend from the members that the trusted header names")
	default:
		return fmt.Errorf("block %d was signed in epoch %d, before the members that the trusted header names: trust a header of that epoch, or audit the chain", header.Height, header.Epoch)
	}
}

func errForked(height chain.Height) error {
	return fmt.Errorf("block %d is not the trusted one of that height, yet a quorum signed it", height)
}

// loadGenesis returns the header of height 0, whose state root only the
// application can give.
func (v *Verifier) loadGenesis() (chain.Header, error) {
	if v.trusted != nil && v.trusted.Height == 0 {
		return *v.trusted, nil
	}
	if v.presenter.App == nil {
		return chain.Header{}, fmt.Errorf("nobody signs block 0, and rebuilding it needs the application %q: ask again after the first block", v.genesis.Application.Name)
	}
	scratch := memdisk.New()
	if err := ledger.Create(scratch, v.genesis, v.presenter.App); err != nil {
		return chain.Header{}, fmt.Errorf("rebuilding block 0: %w", err)
	}
	l, err := ledger.Open(scratch, v.genesis, v.presenter.App, ledger.Options{Scheme: v.scheme})
	if err != nil {
		return chain.Header{}, fmt.Errorf("rebuilding block 0: %w", err)
	}
	return l.Head().Header, nil
}
