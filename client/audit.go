package client

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// auditPage is how many blocks an audit asks for at a time.
const auditPage = 256

// body is a decoded RawBlock whose parts fit its header.
type body struct {
	chain.Block
	// txs and results leave out the skipped transactions.
	txs     chain.Txs
	results []chain.Result
	// signers is the hash of the charter under which an audit checked it.
	signers crypto.Hash
}

func decodeBody(raw *RawBlock, bodies bool) (*body, error) {
	certified, err := codec.Decode[chain.Certified](raw.Certified)
	if err != nil {
		return nil, err
	}
	b, header := &body{Block: chain.Block{Certified: *certified}}, &certified.Header
	if !bodies || header.Height == 0 {
		return b, nil
	}
	if b.Proposal, err = codec.Decode[chain.Proposal](raw.Proposal); err != nil {
		return nil, err
	}
	r := codec.NewReader(raw.Results)
	results := codec.ReadList[chain.Result](r, chain.MinResultBytes)
	if r.Done() != nil || len(results) != len(b.Proposal.Txs) || b.Proposal.Digest() != header.Proposal {
		return nil, fmt.Errorf("the body of block %d is not the one that its header names", header.Height)
	}
	leaves := chain.ReceiptLeaves(b.Proposal.Txs, results)
	if len(leaves) != int(header.TxCount) || crypto.MerkleRoot(leaves) != header.TxRoot {
		return nil, fmt.Errorf("the results of block %d are not the ones that its header names", header.Height)
	}
	for i := range results {
		if results[i].Code != chain.CodeSkipped {
			b.txs, b.results = append(b.txs, b.Proposal.Txs[i]), append(b.results, results[i])
		}
	}
	return b, nil
}

// Audit is what an audit covered.
type Audit struct {
	// From is 1 unless the node has pruned its early blocks.
	From         chain.Height `json:"from"`
	To           chain.Height `json:"to"`
	Transactions uint64       `json:"transactions"`
	Epoch        chain.Epoch  `json:"epoch"`
	BlockHash    crypto.Hash  `json:"blockHash"` // at To
	StateRoot    crypto.Hash  `json:"stateRoot"` // at To
}

// Audit checks every block that the node holds now: its certificate, through every
// membership change, its link to its parent, its body and its results. It calls
// visit, unless that is nil, with each checked block in order, for instance to
// show progress or to execute it again.
func (c *Client) Audit(ctx context.Context, v *Verifier, visit func(*chain.Block) error) (*Audit, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	if status.GenesisHash != v.hash {
		return nil, unproved(fmt.Errorf("the node has genesis %s, not %s", status.GenesisHash, v.hash))
	}
	c.Observe(status.Height)
	a := auditor{client: c, verifier: v, report: Audit{From: max(status.EarliestHeight, 1), To: status.Height}}
	next := a.report.From
	if next == 1 {
		next = 0
	}
	for next <= status.Height {
		blocks, err := a.fetch(ctx, next, int(min(status.Height-next, auditPage-1)+1))
		if err != nil {
			return nil, err
		}
		for _, b := range blocks {
			if err := a.link(b, next); err != nil {
				return nil, unproved(err)
			}
			if visit != nil && next > 0 {
				if err := visit(&b.Block); err != nil {
					return nil, fmt.Errorf("block %d: %w", next, err)
				}
			}
			next++
		}
	}
	return a.finish(ctx)
}

type auditor struct {
	client   *Client
	verifier *Verifier
	epochs   epochs
	last     *body
	report   Audit
}

// fetch reads a page, and checks its blocks one by one on every core.
func (a *auditor) fetch(ctx context.Context, from chain.Height, limit int) ([]*body, error) {
	raw, err := a.client.RawBlocks(ctx, from, limit, true)
	if err != nil {
		return nil, err
	}
	blocks := make([]*body, min(len(raw), limit))
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for i := range blocks {
		checks.Go(func() (err error) {
			if blocks[i], err = a.check(ctx, &raw[i]); err != nil {
				return fmt.Errorf("block %d: %w", from+chain.Height(i), err)
			}
			return nil
		})
	}
	return blocks, checks.Wait()
}

func (a *auditor) check(ctx context.Context, raw *RawBlock) (*body, error) {
	b, err := decodeBody(raw, true)
	if err != nil {
		return nil, unproved(err)
	}
	if b.Header.Height == 0 && a.report.To > 0 {
		return b, nil // the certificate of block 1 vouches for its parent
	}
	by, err := a.epochs.committee(ctx, a.client, a.verifier, b.Header.Epoch)
	if err != nil {
		return nil, err
	}
	b.signers = by.charter
	return b, unproved(a.verifier.checkSigned(by, &b.Certified))
}

// link checks that b is the block of that height, after the last one.
func (a *auditor) link(b *body, height chain.Height) error {
	header, trusted := &b.Header, a.verifier.trusted
	switch {
	case header.Height != height:
		return fmt.Errorf("the node sent block %d for block %d", header.Height, height)
	case a.last != nil && (header.Parent != a.report.BlockHash || b.signers != a.last.Header.NextCharter):
		return fmt.Errorf("block %d does not follow block %d", height, height-1)
	case trusted != nil && trusted.Height == height && *trusted != *header:
		return errForked(height)
	}
	a.last, a.report.Transactions = b, a.report.Transactions+uint64(len(b.txs))
	a.report.Epoch, a.report.BlockHash, a.report.StateRoot = header.Epoch, header.Hash(), header.StateRoot
	return nil
}

// finish holds the newest block against the trusted header.
func (a *auditor) finish(ctx context.Context) (*Audit, error) {
	if trusted := a.verifier.trusted; a.last == nil || trusted != nil && trusted.Height > a.report.To {
		return nil, unproved(fmt.Errorf("the node's chain ends at height %d, before its own earliest block or the trusted header", a.report.To))
	}
	by, err := a.epochs.committee(ctx, a.client, a.verifier, a.report.Epoch)
	if err != nil {
		return nil, err
	}
	if err := a.verifier.checkBlock(by, &a.last.Certified); err != nil {
		return nil, unproved(err)
	}
	return &a.report, nil
}
