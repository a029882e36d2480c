package client

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// Presenter turns what a ledger holds into the results that clients see. A node
// answers with it, and a Verifier rebuilds the answer with it from what is proved,
// so that no field can be shown and go unchecked.
type Presenter struct {
	// App is the chain's application, or nil for a custom one that is not at hand.
	App app.Application
}

func (p Presenter) builtIn() bool { return p.App != nil && p.App.Name() == accounts.Name }

// Reason words a failure's code.
func (p Presenter) Reason(code chain.Code) (reason string) {
	switch {
	case code < chain.FirstGovernanceCode:
		reason = code.Reason()
	case code < chain.FirstApplicationCode:
		reason = gov.Explain(code)
	case p.App != nil:
		reason = p.App.Explain(code)
	}
	if reason == "" {
		return "failed with a code that has no description"
	}
	return reason
}

// Receipt is the short receipt that the sender of a transaction gets.
func (p Presenter) Receipt(hash crypto.Hash, at Position, result *chain.Result) Receipt {
	r := Receipt{Hash: hash, Status: Committed, Height: at.Height, Index: at.Index, Code: result.Code, Data: result.Data, Events: result.Events}
	if result.Code != chain.CodeOK {
		r.Status, r.Reason = Failed, p.Reason(result.Code)
	}
	return r
}

// FullReceipt adds the block's time, the parties and the decoded transaction.
func (p Presenter) FullReceipt(tx chain.Tx, at Position, time chain.Time, result *chain.Result) Receipt {
	r := p.Receipt(tx.Hash(), at, result)
	r.Time, r.Parties, r.Transaction = time, result.Parties, p.Transaction(tx)
	return r
}

// Transaction decodes tx as far as it can.
func (p Presenter) Transaction(tx chain.Tx) *Transaction {
	t := &Transaction{Kind: "application", Sender: tx.Sender(), Nonce: tx.Nonce(), ValidUntil: tx.ValidUntil(), Payload: tx.Payload(), Raw: tx.Bytes()}
	if tx.Kind() == chain.GovernanceTx {
		t.Kind = "governance"
		if action, err := gov.Decode(tx.Payload()); err == nil {
			t.Governance = &action
		}
	} else if p.builtIn() {
		if ops, err := accounts.Decode(tx.Payload()); err == nil {
			t.Operations, t.Payload = ops, nil
		}
	} else if describing, ok := p.App.(app.Describing); ok {
		if decoded, err := describing.DescribePayload(tx.Payload()); err == nil {
			t.Decoded = decoded
		}
	}
	return t
}

// Account shows the state's value for an address, which is empty if there is none.
func (p Presenter) Account(address chain.Address, value []byte, at *chain.Header) *Account {
	entry, exists := chain.ParseAccountEntry(value)
	a := &Account{Address: address, Exists: exists, Balance: accounts.Balance(entry.Data), Nonce: entry.Nonce, Height: at.Height, Time: at.Time}
	if !p.builtIn() {
		a.Data = entry.Data
	}
	return a
}

// RecordStateKey is the key of a record in the authenticated state.
func RecordStateKey(owner chain.Address, key []byte) []byte {
	return chain.ApplicationSpace.Key(accounts.RecordKey(owner, key))
}

// Record shows the state's value for a record, which is empty if there is none.
func (Presenter) Record(owner chain.Address, key, value []byte, at *chain.Header) *Record {
	r := &Record{Owner: owner, Key: key, Height: at.Height, Time: at.Time}
	if stored, found := accounts.ParseRecord(value); found {
		r.Value, r.Version, r.WrittenHeight = (*crypto.Hex)(&stored.Value), stored.Version, stored.WrittenHeight
	}
	return r
}

// Header shows a block's header, given the charter of its epoch.
func (Presenter) Header(block *chain.Certified, charter *chain.Charter) Header {
	cert := Certificate{View: block.Certificate.View, Signers: []string{}, Signature: block.Certificate.Signature}
	var seat chain.Seat
	for i := range charter.Members {
		if m := &charter.Members[i]; m.Power > 0 {
			if block.Certificate.Signers.Has(seat) {
				cert.Signers = append(cert.Signers, m.Name)
			}
			seat++
		}
	}
	return Header{Hash: block.Header.Hash(), Header: block.Header, Certificate: cert}
}

// Evidence shows two conflicting votes, given the charter of their epoch.
func (Presenter) Evidence(e *chain.Evidence, charter *chain.Charter) *Evidence {
	shown := &Evidence{BLSKey: e.Signer, Vote: e.First.Kind.String(), Epoch: e.First.Epoch, View: e.First.View,
		Height: e.First.Height, First: e.First.Digest, Second: e.Second.Digest}
	if m := charter.Member(func(m *chain.Member) bool { return m.BLSKey == e.Signer }); m != nil {
		shown.Member = m.Name
	}
	return shown
}
