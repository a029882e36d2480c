package client

import (
	"context"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Latest stands for the newest height.
const Latest = ^chain.Height(0)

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

// Transaction calls tagma_getTransaction.
func (c *Client) Transaction(ctx context.Context, hash crypto.Hash, prove bool) (*Receipt, error) {
	receipt, err := call[Receipt](ctx, c, "tagma_getTransaction", hash, prove, c.Seen())
	if err == nil {
		c.Observe(receipt.Height)
	}
	return receipt, err
}

// Account calls tagma_getAccount.
func (c *Client) Account(ctx context.Context, address chain.Address, prove bool) (*Account, error) {
	account, err := call[Account](ctx, c, "tagma_getAccount", address, prove, c.Seen())
	if err == nil {
		c.Observe(account.Height)
	}
	return account, err
}

// Record calls tagma_getRecord.
func (c *Client) Record(ctx context.Context, owner chain.Address, key []byte, prove bool) (*Record, error) {
	record, err := call[Record](ctx, c, "tagma_getRecord", owner, crypto.Hex(key), prove, c.Seen())
	if err == nil {
		c.Observe(record.Height)
	}
	return record, err
}

// Query calls tagma_query.
func (c *Client) Query(ctx context.Context, path string, data []byte) (*Answer, error) {
	return call[Answer](ctx, c, "tagma_query", path, crypto.Hex(data), c.Seen())
}

// Block calls tagma_getBlock for a height, or for Latest.
func (c *Client) Block(ctx context.Context, height chain.Height) (*Block, error) {
	return call[Block](ctx, c, "tagma_getBlock", optional(height), c.Seen())
}

// Members calls tagma_getMembers for a height, or for Latest.
func (c *Client) Members(ctx context.Context, height chain.Height) (*Members, error) {
	return call[Members](ctx, c, "tagma_getMembers", optional(height), c.Seen())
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

// ListEvidence calls tagma_listEvidence.
func (c *Client) ListEvidence(ctx context.Context, list List) (*Page[Evidence], error) {
	return call[Page[Evidence]](ctx, c, "tagma_listEvidence", list.Cursor, list.Limit)
}
