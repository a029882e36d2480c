package rpc

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/pool"
)

// outcomeBytes is about what a call holds for each transaction besides its bytes.
const outcomeBytes = 512

type waits struct {
	Wait *bool `json:"wait,omitzero" doc:"true (the default) to wait up to 30 s for a final receipt, or false"`
	fresh
}

type sendParams struct {
	Tx crypto.Hex `json:"tx" doc:"a signed transaction in hex"`
	waits
}

type sendManyParams struct {
	Txs rawTxs `json:"txs" doc:"an array of up to 10,000 signed transactions in hex"`
	waits
}

// rawTxs are transactions that have not been parsed. They share one allocation.
type rawTxs [][]byte

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (txs *rawTxs) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return fmt.Errorf("it starts with %v", dec.PeekKind())
	}
	size := len(dec.UnreadBuffer()) / 2
	slab := make([]byte, 0, size)
	*txs = make(rawTxs, 0, min(size/chain.MinTxBytes+1, client.MaxBatch))
	return each(dec, func() error {
		value, err := dec.ReadValue()
		switch start := len(slab); {
		case err != nil:
			return err
		case len(*txs) == client.MaxBatch:
			return fmt.Errorf("there are more than %d", client.MaxBatch)
		case value.Kind() != '"':
			return fmt.Errorf("entry %d is not a string", len(*txs))
		default:
			if slab, err = crypto.AppendFromHex(slab, unquote(value)); err != nil {
				return fmt.Errorf("entry %d is %w", len(*txs), err)
			}
			*txs = append(*txs, slab[start:])
			return nil
		}
	})
}

// outcomes is the result of tagma_sendTransactions.
type outcomes []client.Outcome

// AppendJSON implements jsonAppender.
func (list outcomes) AppendJSON(dst []byte) (_ []byte, err error) {
	dst = append(slices.Grow(dst, 144*len(list)), '[')
	for i := 0; i < len(list) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = list[i].AppendJSON(dst)
	}
	return append(dst, ']'), err
}

// receipt is the result of tagma_sendTransaction.
type receipt struct{ *client.Outcome }

func (s *Server) sendTransaction(c call, p *sendParams) (receipt, error) {
	out, err := s.submit(c, rawTxs{p.Tx}, &p.waits)
	if err != nil {
		return receipt{}, err
	}
	return receipt{&out[0]}, out[0].Err()
}

func (s *Server) sendTransactions(c call, p *sendManyParams) (outcomes, error) {
	return s.submit(c, p.Txs, &p.waits)
}

// submission is one call's transactions on their way.
type submission struct {
	*Server
	call
	limits chain.Limits
	out    outcomes
	// doubts are the refused transactions that may have committed earlier.
	doubts []doubt
}

type doubt struct {
	place int
	tx    chain.Tx
	// nonceUsed is the pool's word that the sender's nonce has passed the transaction's.
	nonceUsed bool
}

func (s *Server) submit(c call, raw rawTxs, w *waits) (outcomes, error) {
	ctx, wait := c.ctx, (w.Wait == nil || *w.Wait) && !c.notification
	if wait {
		if refusal := s.waiting.take(1); refusal != nil {
			return nil, refusal
		}
		defer s.waiting.give(1)
	}
	held := max(len(raw)*outcomeBytes-freeBytes, 0)
	if refusal := s.flight.take(held); refusal != nil {
		return nil, refusal
	}
	defer s.flight.give(held)
	ctx, cancel := context.WithTimeout(ctx, s.limits.ReceiptWait)
	defer cancel()
	s.metrics.transactions.Add(float64(len(raw)))

	view := s.backend.View()
	sub := submission{Server: s, call: c, limits: view.Charter().Limits, out: make(outcomes, len(raw))}
	view.Release()
	txs, places := sub.parse(raw)
	if len(txs) > 0 {
		verdicts, err := s.backend.Submit(ctx, txs, wait)
		if err != nil {
			return nil, client.ErrBusy.Errorf("the node could not take the transactions (%v): send the same bytes again, to any node", err)
		}
		for k := range verdicts {
			sub.note(places[k], txs[k], &verdicts[k])
		}
	}
	if err := sub.resolveDoubts(); err != nil {
		return nil, err
	}
	for i := range sub.out {
		if refusal := sub.out[i].Refusal; refusal != nil {
			s.metrics.refusals.WithLabelValues(label(refusal.Code)).Inc()
		}
	}
	return sub.out, nil
}

// parse refuses what could never succeed, and returns the rest with their places.
func (sub *submission) parse(raw rawTxs) (txs chain.Txs, places []int) {
	txs, places = make(chain.Txs, 0, len(raw)), make([]int, 0, len(raw))
	for i := range raw {
		tx, err := chain.ParseTx(raw[i])
		if err != nil {
			sub.out[i].Refusal = client.ErrMalformed.Errorf("the transaction is malformed: %v", err).With(client.Facts{Hash: crypto.Sum(raw[i]), Size: len(raw[i])})
		} else if refusal := sub.check(tx); refusal != nil {
			sub.out[i].Refusal, sub.doubts = refusal, append(sub.doubts, doubt{place: i, tx: tx})
		} else {
			txs, places = append(txs, tx), append(places, i)
		}
	}
	// A few transactions in the pool must not keep a large request's memory alive.
	if len(txs) > 0 && txs.Size() < cap(raw[0])/4 {
		for i := range txs {
			txs[i] = txs[i].Clone()
		}
	}
	return txs, places
}

func (sub *submission) check(tx chain.Tx) *client.Error {
	var err error
	switch {
	case tx.Chain() != chain.IDOf(sub.config.GenesisHash):
		// This comes first, since another chain's payloads need not make sense here.
		return sub.refusal(tx, &pool.Outcome{Verdict: pool.WrongChain})
	case tx.Kind() == chain.GovernanceTx:
		err = gov.Check(tx.Payload())
	default:
		err = sub.config.App.Check(tx.Payload(), sub.limits)
	}
	if err != nil {
		return client.ErrMalformed.Errorf("the payload is malformed or too large, and its nonce stays free: %v", err).With(factsOf(tx))
	}
	return nil
}

func (sub *submission) note(place int, tx chain.Tx, verdict *pool.Outcome) {
	switch o := &sub.out[place]; verdict.Verdict {
	case pool.Final:
		o.Receipt = sub.presenter.Receipt(tx.Hash(), client.Position{Height: verdict.Height, Index: verdict.Index}, verdict.Result)
	case pool.Pending:
		o.Hash, o.Status = tx.Hash(), client.Pending
	case pool.NonceUsed, pool.UnknownSender, pool.TooLarge:
		sub.doubts = append(sub.doubts, doubt{place, tx, verdict.Verdict == pool.NonceUsed})
		fallthrough
	default:
		o.Refusal = sub.refusal(tx, verdict)
	}
}

func factsOf(tx chain.Tx) client.Facts {
	return client.Facts{Hash: tx.Hash(), Sender: tx.Sender(), Nonce: new(tx.Nonce())}
}

// refusal words a verdict.
func (sub *submission) refusal(tx chain.Tx, verdict *pool.Outcome) *client.Error {
	var refusal *client.Error
	facts, genesis := factsOf(tx), sub.config.GenesisHash
	switch verdict.Verdict {
	case pool.TooLarge:
		facts.Size, facts.Limit = len(tx.Bytes()), int(sub.limits.TxBytes)
		refusal = client.ErrMalformed.Errorf("the transaction is too large: it has %d bytes and the limit is %d, so split it", facts.Size, facts.Limit)
	case pool.WrongChain:
		facts.GenesisHash = genesis
		refusal = client.ErrWrongChain.Errorf("wrong chain: the transaction is for chain %x, and this is %x: sign it for this genesis hash, or send it to its own chain", tx.Chain(), chain.IDOf(genesis))
	case pool.BadSignature:
		facts.GenesisHash = genesis
		refusal = client.ErrBadSignature.Errorf("bad signature: sign the 32-byte genesis hash, followed by the transaction's fields, with the sender's key")
	case pool.UnknownSender:
		refusal = client.ErrUnknownSender.Errorf("unknown sender: %s has no account, so have an issuer open one", tx.Sender())
	case pool.NonceUsed:
		facts.NextNonce = new(verdict.NextNonce)
		refusal = client.ErrNonceUsed.Errorf("nonce %d is already used by another transaction: the sender's next is %d", tx.Nonce(), verdict.NextNonce)
	case pool.NonceHeld:
		facts.Holder = verdict.Holder
		refusal = client.ErrNonceHeld.Errorf("nonce %d is held by the pending transaction %s: wait for that one, or use the account's pendingNonce", tx.Nonce(), verdict.Holder)
	case pool.NonceTooFar:
		facts.NextNonce, facts.Limit = new(verdict.NextNonce), pool.MaxNonceGap
		refusal = client.ErrNonceTooFar.Errorf("nonce %d is too far ahead of the sender's next, which is %d: send the earlier ones first", tx.Nonce(), verdict.NextNonce)
	case pool.Syncing:
		return errSyncing
	default:
		return errPoolFull
	}
	return refusal.With(facts)
}

// These carry no facts, so that refusing under overload costs little.
var (
	errSyncing  = client.ErrBusy.Errorf("the node is syncing: send the same bytes again later, or to another node")
	errPoolFull = client.ErrBusy.Errorf("the node is busy, with a full pool: send the same bytes again shortly")
)
