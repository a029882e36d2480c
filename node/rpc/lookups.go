package rpc

import (
	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

type provable struct {
	Prove bool `json:"prove,omitzero" doc:"true to add a proof that needs only the genesis file, or false"`
	fresh
}

type transactionParams struct {
	Hash crypto.Hash `json:"hash" doc:"a transaction's hash, 32 bytes in hex"`
	provable
}

// getTransaction looks in the ledger, in the pool, and in the ledger again: a
// transaction that commits meanwhile has left the pool, and must not seem unknown.
func (s *Server) getTransaction(c call, p *transactionParams) (*client.Receipt, error) {
	if found, err := s.finalReceipt(c, p); found != nil || err != nil {
		return found, err
	}
	if tx, ok := s.backend.PendingTx(c.ctx, p.Hash); ok {
		return &client.Receipt{Hash: p.Hash, Status: client.Pending, Transaction: s.presenter.Transaction(tx)}, nil
	}
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.awaitCommitted(c); err != nil {
		return nil, err
	}
	if found, err := s.finalReceipt(c, p); found != nil || err != nil {
		return found, err
	}
	return &client.Receipt{Hash: p.Hash, Status: client.Unknown}, nil
}

func (s *Server) finalReceipt(c call, p *transactionParams) (*client.Receipt, error) {
	view := s.backend.View()
	defer view.Release()
	found, err := view.Receipt(p.Hash)
	if found == nil {
		return nil, err
	}
	shown := s.fullReceipt(found)
	if !p.Prove {
		return &shown, nil
	}
	if err := s.readers.Acquire(c.ctx, 1); err != nil {
		return nil, err
	}
	defer s.readers.Release(1)
	block, err := view.Certified(found.Height)
	if err != nil {
		return nil, err
	}
	proof := newProof(view, client.ReceiptProof, block)
	if proof.Path, err = view.ProveReceipt(found.Height, found.Index); err != nil {
		return nil, err
	}
	shown.Proof, err = proof.MarshalBinary()
	return &shown, err
}

func (s *Server) fullReceipt(r *ledger.Receipt) client.Receipt {
	return s.presenter.FullReceipt(r.Tx, positionOf(r), r.Time, &r.Result)
}

func newProof(view *ledger.View, kind client.ProofKind, block *chain.Certified) *client.Proof {
	return &client.Proof{Kind: kind, Handovers: view.Handovers(0)[:block.Header.Epoch], Block: *block}
}

// proveState encodes the proof of a key whose value the view holds.
func proveState(view *ledger.View, kind client.ProofKind, key, value []byte) (_ crypto.Hex, err error) {
	proof := newProof(view, kind, view.Head())
	if proof.State, err = view.Prove(key); err != nil {
		return nil, err
	}
	proof.Entry = value
	return proof.MarshalBinary()
}

type accountParams struct {
	Address chain.Address `json:"address" doc:"an address, 32 bytes in hex"`
	provable
}

func (s *Server) getAccount(c call, p *accountParams) (*client.Account, error) {
	view, key := s.backend.View(), chain.AccountKey(p.Address)
	defer view.Release()
	value, _, err := view.Get(key)
	if err != nil {
		return nil, err
	}
	account := s.presenter.Account(p.Address, value, &view.Head().Header)
	if p.Prove {
		account.Proof, err = proveState(view, client.AccountProof, key, value)
		return account, err
	}
	account.PendingNonce = new(max(account.Nonce, s.backend.PendingNonce(c.ctx, p.Address)))
	return account, c.ctx.Err()
}

type recordParams struct {
	Owner chain.Address `json:"owner" doc:"an address, 32 bytes in hex"`
	Key   crypto.Hex    `json:"key" doc:"a record's key in hex"`
	provable
}

func (s *Server) getRecord(view *ledger.View, p *recordParams) (*client.Record, error) {
	key := client.RecordStateKey(p.Owner, p.Key)
	value, _, err := view.Get(key)
	if err != nil {
		return nil, err
	}
	record := s.presenter.Record(p.Owner, p.Key, value, &view.Head().Header)
	if p.Prove {
		record.Proof, err = proveState(view, client.RecordProof, key, value)
	}
	return record, err
}

type queryParams struct {
	Path string     `json:"path" doc:"a string that names one of the application's queries"`
	Data crypto.Hex `json:"data,omitzero" doc:"the query's argument in hex"`
	fresh
}

func (s *Server) query(view *ledger.View, p *queryParams) (*client.Answer, error) {
	data, err := view.Query(p.Path, p.Data)
	if err != nil && view.Err() == nil {
		err = client.ErrQueryFailed.Errorf("the application refused the query: %.1000v", err)
	}
	return &client.Answer{Data: data, Height: heightOf(view)}, err
}
