package client

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// wholeBlockFrom is how many receipts in one block make it cheaper to check the
// block than to fetch a proof for each.
const wholeBlockFrom = 16

// epochs are the committees that a verifying client has reached, by epoch.
type epochs struct {
	mu    sync.Mutex
	known []lineage
}

// committee returns the signers of an epoch, and fetches the handovers that it lacks.
func (e *epochs) committee(ctx context.Context, c *Client, v *Verifier, epoch chain.Epoch) (lineage, error) {
	e.mu.Lock()
	known := slices.Clip(e.known)
	e.mu.Unlock()
	if len(known) == 0 {
		known = []lineage{v.founders}
	}
	for epoch >= chain.Epoch(len(known)) {
		handovers, err := c.Handovers(ctx, chain.Epoch(len(known)-1))
		if err != nil {
			return lineage{}, err
		}
		if len(handovers) == 0 {
			return lineage{}, unproved(fmt.Errorf("the node does not show how epoch %d ended", len(known)-1))
		}
		for i := range handovers {
			next, err := v.follow(known[len(known)-1], &handovers[i])
			if err != nil {
				return lineage{}, unproved(err)
			}
			known = append(known, next)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(known) > len(e.known) {
		e.known = known
	}
	return known[epoch], nil
}

// provedBody fetches one block, and checks it from genesis.
func (c *Client) provedBody(ctx context.Context, height chain.Height, bodies bool) (*body, lineage, error) {
	raw, err := c.RawBlocks(ctx, height, 1, bodies)
	if err != nil {
		return nil, lineage{}, err
	}
	b, err := decodeBody(&raw[0], bodies)
	if err != nil {
		return nil, lineage{}, unproved(err)
	}
	if b.Header.Height != height {
		return nil, lineage{}, errOtherAnswer
	}
	by, err := c.epochs.committee(ctx, c, c.options.Verifier, b.Header.Epoch)
	if err != nil {
		return nil, lineage{}, err
	}
	return b, by, unproved(c.options.Verifier.checkBlock(by, &b.Certified))
}

func (c *Client) provedBlock(ctx context.Context, height chain.Height) (*Block, error) {
	b, by, err := c.provedBody(ctx, height, true)
	if err != nil {
		return nil, err
	}
	block := &Block{Header: c.options.Verifier.presenter.Header(&b.Certified, by.Charter), Transactions: make([]crypto.Hash, len(b.txs))}
	for i := range b.txs {
		block.Transactions[i] = b.txs[i].Hash()
	}
	return block, nil
}

func (c *Client) proveMembers(ctx context.Context, members *Members, next bool) error {
	b, by, err := c.provedBody(ctx, members.Height, false)
	if err != nil {
		return err
	}
	want := by.charter
	if next {
		want = b.Header.NextCharter
	}
	if members.Hash() != want {
		return unproved(fmt.Errorf("these are not the members of block %d", members.Height))
	}
	return nil
}

// proveHeader checks a header in the form in which a node shows it.
func (c *Client) proveHeader(ctx context.Context, shown *Header) error {
	v := c.options.Verifier
	by, err := c.epochs.committee(ctx, c, v, shown.Epoch)
	if err != nil {
		return err
	}
	block := chain.Certified{Header: shown.Header}
	if cert := &block.Certificate; shown.Height > 0 {
		cert.Statement = chain.Statement{Kind: chain.Commit, Epoch: shown.Epoch, View: shown.Certificate.View, Height: shown.Height, Digest: shown.Hash}
		cert.Signature = shown.Certificate.Signature
		for seat := range by.Validators {
			if slices.Contains(shown.Certificate.Signers, by.Validators[seat].Name) {
				cert.Signers.Add(chain.Seat(seat))
			}
		}
	}
	if !reflect.DeepEqual(*shown, v.presenter.Header(&block, by.Charter)) {
		return unproved(errors.New("the block's hash or signers do not fit its header"))
	}
	return unproved(v.checkBlock(by, &block))
}

// proveOutcomes replaces each final receipt by a proved one.
func (c *Client) proveOutcomes(ctx context.Context, out []Outcome) error {
	byHeight := map[chain.Height][]*Receipt{}
	for i := range out {
		if r := &out[i].Receipt; r.Status.Final() {
			byHeight[r.Height] = append(byHeight[r.Height], r)
		} else {
			*r = Receipt{Hash: r.Hash, Status: r.Status}
		}
	}
	for height, receipts := range byHeight {
		prove := c.proveEach
		if len(receipts) >= wholeBlockFrom {
			prove = c.proveInBlock
		}
		if err := prove(ctx, height, receipts); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) proveEach(ctx context.Context, height chain.Height, receipts []*Receipt) error {
	for _, r := range receipts {
		proved, err := c.transaction(ctx, r.Hash, true, height)
		if err != nil {
			return err
		}
		if !proved.Status.Final() || proved.Position() != r.Position() {
			return errNotInBlock(r)
		}
		*r = *proved
	}
	return nil
}

func (c *Client) proveInBlock(ctx context.Context, height chain.Height, receipts []*Receipt) error {
	b, _, err := c.provedBody(ctx, height, true)
	if err != nil {
		return err
	}
	for _, r := range receipts {
		if int(r.Index) >= len(b.txs) || b.txs[r.Index].Hash() != r.Hash {
			return errNotInBlock(r)
		}
		*r = c.options.Verifier.presenter.Receipt(r.Hash, r.Position(), &b.results[r.Index])
	}
	return nil
}

func errNotInBlock(r *Receipt) error {
	return unproved(fmt.Errorf("transaction %s is not at index %d of block %d, as the node said", r.Hash, r.Index, r.Height))
}
