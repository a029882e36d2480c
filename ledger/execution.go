package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/ledger/state"
)

// Execution is a proposal executed in memory. To undo it, drop it.
type Execution struct {
	Header   chain.Header
	Proposal *chain.Proposal
	// Results has one entry for each transaction of the proposal, skipped ones too.
	Results []chain.Result
	// Charter holds the rules for the next height. If its epoch is not the
	// header's, this block ends the epoch.
	Charter *chain.Charter

	tree     *state.Tree
	accounts []hotAccount
}

func (x *Execution) executed(certificate chain.Certificate) *Executed {
	return &Executed{chain.Block{Certified: chain.Certified{Header: x.Header, Certificate: certificate}, Proposal: x.Proposal}, x.Results}
}

// Execute runs a proposal for the height after Head, and changes nothing. It
// checks no signature. No transaction can make it fail: an error means a
// proposal for another height or epoch, a protocol version that is not known
// here, or a failed read.
func (l *Ledger) Execute(p *chain.Proposal) (*Execution, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	parent, charter := &l.tip.head.Header, l.tip.charter
	if p.Height != parent.Height+1 || p.Epoch != charter.Epoch {
		return nil, fmt.Errorf("executing height %d of epoch %d: the next is height %d of epoch %d", p.Height, p.Epoch, parent.Height+1, charter.Epoch)
	}
	if len(p.Txs) > maxBlockTxs {
		return nil, fmt.Errorf("executing height %d: it has %d transactions, and the most is %d", p.Height, len(p.Txs), maxBlockTxs)
	}
	if err := charter.Version.Known(); err != nil {
		return nil, err
	}
	l.overlay.reset(l.tip.tree, l.hot, l.disk)
	e := &executor{
		overlay: &l.overlay,
		call:    app.Call{Height: p.Height, Time: max(p.Time, parent.Time), Limits: charter.Limits},
		env: gov.Env{Store: &store{&l.overlay, chain.GovernanceSpace}, App: l.app, AppStore: &store{&l.overlay, chain.ApplicationSpace},
			Charter: charter, Consensus: l.consensus, Scheme: l.options.Scheme},
	}
	x := &Execution{Proposal: p, Results: make([]chain.Result, len(p.Txs)), Charter: charter}
	for i := range p.Txs {
		x.Results[i] = e.execute(&p.Txs[i])
	}
	nextCharter := parent.NextCharter
	if e.amended {
		x.Charter = e.env.Charter.Clone()
		x.Charter.Epoch = charter.Epoch + 1
		l.overlay.openMembers(x.Charter)
		nextCharter = x.Charter.Hash()
	}
	var err error
	if x.tree, err = l.overlay.result(); err != nil {
		return nil, l.failure.record(fmt.Errorf("executing height %d: %w", p.Height, err))
	}
	x.accounts = l.overlay.writtenAccounts()
	leaves := chain.ReceiptLeaves(p.Txs, x.Results)
	x.Header = chain.Header{
		Version: charter.Version, Epoch: p.Epoch, Height: p.Height, Time: e.call.Time, Parent: parent.Hash(), Proposal: p.Digest(),
		TxCount: uint32(len(leaves)), TxRoot: crypto.MerkleRoot(leaves), StateRoot: x.tree.Root(), NextCharter: nextCharter,
	}
	return x, nil
}

// executor runs the transactions of one block.
type executor struct {
	overlay *overlay
	env     gov.Env
	call    app.Call // what all calls of the block share
	current app.Call // the copy that the application sees
	amended bool     // governance has changed env.Charter
}

func (e *executor) execute(tx *chain.Tx) chain.Result {
	o := e.overlay
	sender := o.accountSlot(tx.Sender())
	account, exists := o.account(sender)
	if !exists || account.Nonce != tx.Nonce() {
		return chain.Result{Code: chain.CodeSkipped}
	}
	account.Nonce++
	o.writeAccount(sender, account)
	o.settle()
	if tx.ExpiredAt(e.call.Time) {
		return chain.Result{Code: chain.CodeExpired}
	}
	result := e.invoke(tx)
	if result.Code != chain.CodeOK {
		o.rollback()
	}
	return result
}

// invoke calls the application or governance, and trusts neither.
func (e *executor) invoke(tx *chain.Tx) (result chain.Result) {
	defer func() {
		if recover() != nil {
			result = chain.Result{Code: chain.CodePanicked}
		}
	}()
	e.current = e.call
	e.current.Sender, e.current.Nonce, e.current.Payload = tx.Sender(), tx.Nonce(), tx.Payload()
	if tx.Kind() == chain.GovernanceTx {
		var changed *chain.Charter
		if result, changed = gov.Execute(e.env, &e.current); changed != nil && result.Code == chain.CodeOK {
			e.env.Charter, e.amended = changed, true
		}
	} else if result = e.env.App.Execute(e.env.AppStore, &e.current); result.Code != chain.CodeOK && result.Code < chain.FirstApplicationCode {
		// With one of the ledger's codes it could hide a transaction that used its nonce.
		return chain.Result{Code: chain.CodePanicked}
	}
	// These may be bytes of the overlay, which the next block overwrites.
	result.Data, result.Events = slices.Clone(result.Data), slices.Clone(result.Events)
	for i := range result.Events {
		// A name that JSON cannot carry unchanged would make the receipt unprovable.
		result.Events[i].Name = strings.ToValidUTF8(result.Events[i].Name, "\uFFFD")
		result.Events[i].Data = slices.Clone(result.Events[i].Data)
	}
	return result
}
