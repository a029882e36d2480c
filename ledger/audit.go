package ledger

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Auditor checks a chain by executing it again. It trusts only the genesis.
type Auditor struct {
	ledger   *Ledger
	verifier *crypto.BatchVerifier
}

// NewAuditor audits the blocks after the head of l, of which it becomes the
// writer. That is usually a new ledger on a scratch disk, with Retain 1.
func NewAuditor(l *Ledger) *Auditor { return &Auditor{l, crypto.NewBatchVerifier()} }

// Check verifies the next block's certificate, its limits and the signature of
// each transaction, executes it, and commits it if that gives its header.
func (a *Auditor) Check(block *chain.Block) error {
	l := a.ledger
	committee := l.committee(l.Charter())
	if err := committee.VerifyCertified(&block.Certified); err != nil {
		return fmt.Errorf("block %d: %w", block.Header.Height, err)
	}
	if err := committee.CheckProposal(block.Proposal); err != nil {
		return fmt.Errorf("block %d: %w", block.Header.Height, err)
	}
	if bad := block.Proposal.Txs.BadSignatures(a.verifier, l.genesis); len(bad) > 0 {
		return fmt.Errorf("block %d: transaction %s has a bad signature", block.Header.Height, block.Proposal.Txs[bad[0]].Hash())
	}
	x, err := l.executeAgain(block)
	if err != nil {
		return err
	}
	if err := l.Commit(x, block.Certificate); err != nil {
		return err
	}
	if _, mark := l.behindNow(); l.options.flushesDue(above(l.tip.backlog, mark.flushed)) == 0 {
		return nil
	}
	if err := l.Sync(); err != nil {
		return err
	}
	return l.Flush()
}

func (l *Ledger) committee(charter *chain.Charter) *chain.Committee {
	return chain.NewCommittee(l.options.Scheme, l.genesis, charter)
}

// executeAgain executes a certified block, and says how the outcome differs.
func (l *Ledger) executeAgain(block *chain.Block) (*Execution, error) {
	x, err := l.Execute(block.Proposal)
	if err != nil {
		return nil, err
	}
	ours, theirs := &x.Header, &block.Header
	var field string
	switch {
	case *ours == *theirs:
		return x, nil
	case ours.Parent != theirs.Parent:
		field = "parent"
	case ours.TxRoot != theirs.TxRoot:
		field = "root of results"
	case ours.StateRoot != theirs.StateRoot:
		field = "state root"
	case ours.NextCharter != theirs.NextCharter:
		field = "next member list"
	default:
		field = "header"
	}
	return nil, fmt.Errorf("%w: block %d has another %s; is this the chain's application?", ErrDiverged, theirs.Height, field)
}
