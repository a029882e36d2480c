package client

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// Latest stands for the newest height.
const Latest = ^chain.Height(0)

var errOtherAnswer = fmt.Errorf("%w: the node answered another question, or from an older state than it was asked for", ErrUnproved)

// optional makes a parameter of a height that may be Latest.
func optional(height chain.Height) *chain.Height {
	if height == Latest {
		return nil
	}
	return &height
}

// List asks for one page of a list.
type List struct {
	Cursor string // from the previous page; empty for the first
	Limit  int    // 0 for the node's default
}

// Status calls tagma_status.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return call[Status](ctx, c, "tagma_status")
}

// Diagnostics calls tagma_getDiagnostics.
func (c *Client) Diagnostics(ctx context.Context) (*Diagnostics, error) {
	return call[Diagnostics](ctx, c, "tagma_getDiagnostics")
}

// Genesis calls tagma_getGenesis. Compare its hash with one that you trust.
func (c *Client) Genesis(ctx context.Context) (*chain.Genesis, error) {
	return call[chain.Genesis](ctx, c, "tagma_getGenesis")
}

// GenesisHash returns the hash that transactions are signed for. It asks once.
func (c *Client) GenesisHash(ctx context.Context) (crypto.Hash, error) {
	if c.genesis.Load() == nil {
		status, err := c.Status(ctx)
		if err != nil {
			return crypto.Hash{}, err
		}
		c.genesis.CompareAndSwap(nil, &status.GenesisHash)
	}
	return *c.genesis.Load(), nil
}

// Transaction calls tagma_getTransaction. Only a final receipt has a proof.
func (c *Client) Transaction(ctx context.Context, hash crypto.Hash, prove bool) (*Receipt, error) {
	return c.transaction(ctx, hash, prove, c.Seen())
}

func (c *Client) transaction(ctx context.Context, hash crypto.Hash, prove bool, floor chain.Height) (*Receipt, error) {
	v := c.options.Verifier
	receipt, err := call[Receipt](ctx, c, "tagma_getTransaction", hash, prove || v != nil, floor)
	switch {
	case err != nil:
		return nil, err
	case !receipt.Status.Final() && v != nil:
		return &Receipt{Hash: hash, Status: receipt.Status}, nil
	case !receipt.Status.Final():
		return receipt, nil
	}
	return checked(c, receipt, receipt.Hash == hash, receipt.Height, (*Verifier).VerifyReceipt)
}

// Account calls tagma_getAccount.
func (c *Client) Account(ctx context.Context, address chain.Address, prove bool) (*Account, error) {
	floor := c.Seen()
	account, err := call[Account](ctx, c, "tagma_getAccount", address, prove || c.options.Verifier != nil, floor)
	if err != nil {
		return nil, err
	}
	return checked(c, account, account.Address == address && account.Height >= floor, account.Height, (*Verifier).VerifyAccount)
}

// Record calls tagma_getRecord.
func (c *Client) Record(ctx context.Context, owner chain.Address, key []byte, prove bool) (*Record, error) {
	floor := c.Seen()
	record, err := call[Record](ctx, c, "tagma_getRecord", owner, crypto.Hex(key), prove || c.options.Verifier != nil, floor)
	if err != nil {
		return nil, err
	}
	asked := record.Owner == owner && bytes.Equal(record.Key, key) && record.Height >= floor
	return checked(c, record, asked, record.Height, (*Verifier).VerifyRecord)
}

// checked returns a result if it is the one that was asked for and, with a
// Verifier, if it is proved.
func checked[T any](c *Client, result *T, asked bool, height chain.Height, verify func(*Verifier, *T) (*Verified, error)) (*T, error) {
	if !asked {
		return nil, errOtherAnswer
	}
	if v := c.options.Verifier; v != nil {
		if _, err := verify(v, result); err != nil {
			return nil, err
		}
	}
	c.Observe(height)
	return result, nil
}

// Query calls tagma_query.
func (c *Client) Query(ctx context.Context, path string, data []byte) (*Answer, error) {
	return call[Answer](ctx, c, "tagma_query", path, crypto.Hex(data), c.Seen())
}

// Block calls tagma_getBlock for a height, or for Latest.
func (c *Client) Block(ctx context.Context, height chain.Height) (*Block, error) {
	floor := c.Seen()
	block, err := call[Block](ctx, c, "tagma_getBlock", optional(height), floor)
	switch {
	case err != nil:
		return nil, err
	case !answers(height, floor, block.Height):
		return nil, errOtherAnswer
	case c.options.Verifier != nil:
		return c.provedBlock(ctx, block.Height)
	}
	return block, nil
}

// answers reports whether a result at height got is one for the height asked.
func answers(asked, floor, got chain.Height) bool {
	return got == asked || asked == Latest && got >= floor
}

// Members calls tagma_getMembers for a height, or for Latest.
func (c *Client) Members(ctx context.Context, height chain.Height) (*Members, error) {
	floor := c.Seen()
	members, err := call[Members](ctx, c, "tagma_getMembers", optional(height), floor)
	switch {
	case err != nil:
		return nil, err
	case !answers(height, floor, members.Height):
		return nil, errOtherAnswer
	case c.options.Verifier != nil:
		if err := c.proveMembers(ctx, members, height == Latest); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// ListTransactions calls tagma_listTransactions: what address sent or received,
// oldest first unless newestFirst is set.
func (c *Client) ListTransactions(ctx context.Context, address chain.Address, list List, newestFirst bool) (*Page[Receipt], error) {
	return call[Page[Receipt]](ctx, c, "tagma_listTransactions", address, list.Cursor, list.Limit, newestFirst, c.Seen())
}

// ListRecords calls tagma_listRecords: owner's records under prefix, in key order.
func (c *Client) ListRecords(ctx context.Context, owner chain.Address, prefix []byte, list List) (*Page[Record], error) {
	return call[Page[Record]](ctx, c, "tagma_listRecords", owner, crypto.Hex(prefix), list.Cursor, list.Limit, c.Seen())
}

// ListBlocks calls tagma_listBlocks: headers, newest first.
func (c *Client) ListBlocks(ctx context.Context, list List) (*Page[Header], error) {
	return call[Page[Header]](ctx, c, "tagma_listBlocks", list.Cursor, list.Limit, c.Seen())
}

// ListProposals calls tagma_listProposals: every open proposal and the last
// hundred, newest first.
func (c *Client) ListProposals(ctx context.Context, list List) (*Page[Proposal], error) {
	return call[Page[Proposal]](ctx, c, "tagma_listProposals", list.Cursor, list.Limit, c.Seen())
}

// Proposal calls tagma_getProposal. An id that no proposal has gets ErrNotFound.
func (c *Client) Proposal(ctx context.Context, id gov.ID) (*Proposal, error) {
	return call[Proposal](ctx, c, "tagma_getProposal", id, c.Seen())
}

// ListEvidence calls tagma_listEvidence.
func (c *Client) ListEvidence(ctx context.Context, list List) (*Page[Evidence], error) {
	page, err := call[Page[Evidence]](ctx, c, "tagma_listEvidence", list.Cursor, list.Limit)
	if v := c.options.Verifier; err == nil && v != nil {
		for i := range page.Items {
			if _, err := v.VerifyEvidence(&page.Items[i]); err != nil {
				return nil, err
			}
		}
	}
	return page, err
}

// RawBlocks calls tagma_getRawBlocks: up to limit blocks from a height upwards,
// and at least one. Audit reads and checks them all.
func (c *Client) RawBlocks(ctx context.Context, from chain.Height, limit int, bodies bool) ([]RawBlock, error) {
	var blocks []RawBlock
	if err := c.Call(ctx, "tagma_getRawBlocks", &blocks, from, limit, bodies, from); err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, errOtherAnswer
	}
	return blocks, nil
}

// Handovers calls tagma_getHandovers: how an epoch ended, and some of those after it.
func (c *Client) Handovers(ctx context.Context, from chain.Epoch) ([]chain.Handover, error) {
	var encoded []crypto.Hex
	if err := c.Call(ctx, "tagma_getHandovers", &encoded, from, c.Seen()); err != nil {
		return nil, err
	}
	handovers := make([]chain.Handover, len(encoded))
	for i := range encoded {
		handover, err := codec.Decode[chain.Handover](encoded[i])
		if err != nil {
			return nil, fmt.Errorf("reading a handover: %w", err)
		}
		handovers[i] = *handover
	}
	return handovers, nil
}
