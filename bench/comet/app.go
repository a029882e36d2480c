package comet

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	abci "github.com/cometbft/cometbft/abci/types"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Result codes of the application.
const (
	codeMalformed uint32 = iota + 1
	codeWrongNonce
	codeRejected
)

// The layout of a transfer's payload, with no reference.
const (
	transferOp    = 1
	amountAt      = 1 + len(chain.Address{})
	transferBytes = amountAt + 8 + 1
)

// heightKey is shorter than an address, so it is no account's key.
var heightKey = []byte("height")

type account struct{ nonce, balance uint64 }

// application is an ABCI ledger of transfers, written to be as cheap as ABCI allows.
// It keeps every account in memory, syncs the changed ones with each block, and
// computes no hash of its state. No block that it accepts holds a bad signature.
type application struct {
	abci.BaseApplication
	db         *pebble.DB
	signatures *checker
	// ownPool is set when the pool is the application's and not CometBFT's.
	ownPool, gossip bool

	mu       sync.Mutex
	height   int64
	accounts map[chain.Address]*account
	pool     chain.Txs // in order of arrival
	outbox   [][]byte  // from this node's clients, not yet gossiped
	block    *pebble.Batch
}

func (a *application) restore() error {
	it, err := a.db.NewIter(nil)
	if err != nil {
		return err
	}
	for it.First(); it.Valid(); it.Next() {
		if value := it.Value(); len(it.Key()) == len(heightKey) {
			a.height = int64(binary.BigEndian.Uint64(value))
		} else {
			a.accounts[chain.Address(it.Key())] = &account{binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])}
		}
	}
	return it.Close()
}

func (a *application) Info(context.Context, *abci.RequestInfo) (*abci.ResponseInfo, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &abci.ResponseInfo{LastBlockHeight: a.height}, nil
}

// Query answers with the number of signatures that this process has checked.
func (a *application) Query(context.Context, *abci.RequestQuery) (*abci.ResponseQuery, error) {
	return &abci.ResponseQuery{Index: a.signatures.count.Load()}, nil
}

func (a *application) CheckTx(_ context.Context, req *abci.RequestCheckTx) (*abci.ResponseCheckTx, error) {
	if req.Type == abci.CheckTxType_Recheck {
		return &abci.ResponseCheckTx{}, nil
	}
	return &abci.ResponseCheckTx{Code: a.admit(req.Tx, true)}, nil
}

func (a *application) InsertTx(_ context.Context, req *abci.RequestInsertTx) (*abci.ResponseInsertTx, error) {
	return &abci.ResponseInsertTx{Code: a.admit(req.Tx, false)}, nil
}

// admit leaves the signature for a batch: ABCI hands over one transaction at a time.
func (a *application) admit(raw []byte, fromClient bool) uint32 {
	tx, err := chain.ParseTx(raw)
	if err != nil {
		return codeMalformed
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.spent(tx) {
		return codeWrongNonce
	}
	if a.ownPool {
		a.pool = append(a.pool, tx)
		if fromClient && a.gossip {
			a.outbox = append(a.outbox, raw)
		}
	}
	a.signatures.expect(tx)
	return abci.CodeTypeOK
}

// spent reports whether tx can never execute.
func (a *application) spent(tx chain.Tx) bool {
	sender := a.accounts[tx.Sender()]
	return sender == nil || tx.Nonce() < sender.nonce
}

// ReapTxs relays nothing: in a full mesh each peer then gets exactly one copy.
func (a *application) ReapTxs(context.Context, *abci.RequestReapTxs) (*abci.ResponseReapTxs, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	txs := a.outbox
	a.outbox = nil
	return &abci.ResponseReapTxs{Txs: txs}, nil
}

func (a *application) PrepareProposal(_ context.Context, req *abci.RequestPrepareProposal) (*abci.ResponsePrepareProposal, error) {
	txs, err := parseAll(req.Txs)
	if err != nil {
		return nil, err
	}
	txs = a.executable(txs, req.MaxTxBytes)
	bad := a.signatures.check(txs)
	proposal := new(abci.ResponsePrepareProposal)
	for _, tx := range txs {
		if !bad[tx.Hash()] {
			proposal.Txs = append(proposal.Txs, tx.Bytes())
		}
	}
	if len(bad) > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pool = slices.DeleteFunc(a.pool, func(tx chain.Tx) bool { return bad[tx.Hash()] })
	}
	return proposal, nil
}

// executable picks, from offered and the pool, those whose nonces come next.
func (a *application) executable(offered chain.Txs, room int64) (txs chain.Txs) {
	const framingBytes = 4
	a.mu.Lock()
	defer a.mu.Unlock()
	taken := make(map[*account]uint64, len(offered)+len(a.pool))
	for _, tx := range append(offered, a.pool...) {
		sender := a.accounts[tx.Sender()]
		if tx.Nonce() != sender.nonce+taken[sender] {
			continue
		}
		if room -= int64(len(tx.Bytes())) + framingBytes; room < 0 {
			break
		}
		taken[sender]++
		txs = append(txs, tx)
	}
	return txs
}

func (a *application) ProcessProposal(_ context.Context, req *abci.RequestProcessProposal) (*abci.ResponseProcessProposal, error) {
	status := abci.ResponseProcessProposal_REJECT
	if txs, err := parseAll(req.Txs); err == nil && len(a.signatures.check(txs)) == 0 {
		status = abci.ResponseProcessProposal_ACCEPT
	}
	return &abci.ResponseProcessProposal{Status: status}, nil
}

// FinalizeBlock names every outcome in one event, which is the cheapest way for a
// client to learn of them.
func (a *application) FinalizeBlock(_ context.Context, req *abci.RequestFinalizeBlock) (*abci.ResponseFinalizeBlock, error) {
	txs, err := parseAll(req.Txs)
	if err != nil {
		return nil, err
	}
	// This finds work only in a block whose proposal the node did not see in time.
	if bad := a.signatures.check(txs); len(bad) > 0 {
		return nil, fmt.Errorf("block %d has %d bad signatures", req.Height, len(bad))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	results, response := make([]abci.ExecTxResult, len(txs)), new(abci.ResponseFinalizeBlock)
	changed, outcomes := make(map[chain.Address]*account, 2*len(txs)), make([]byte, 0, outcomeBytes*len(txs))
	for i, tx := range txs {
		results[i].Code = a.execute(tx, changed)
		response.TxResults = append(response.TxResults, &results[i])
		outcomes = append(binary.BigEndian.AppendUint64(outcomes, shortHash(tx)), byte(results[i].Code))
	}
	if len(txs) > 0 {
		response.Events = []abci.Event{{Type: outcomeEvent, Attributes: []abci.EventAttribute{
			{Key: outcomeAttribute, Value: base64.StdEncoding.EncodeToString(outcomes)}}}}
	}
	a.pool = slices.DeleteFunc(a.pool, a.spent)
	a.signatures.forget(txs)
	a.height, a.block = req.Height, a.db.NewBatch()
	value := binary.BigEndian.AppendUint64(nil, uint64(a.height))
	if err := a.block.Set(heightKey, value, nil); err != nil {
		return nil, err
	}
	for address, acc := range changed {
		value = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(value[:0], acc.nonce), acc.balance)
		if err := a.block.Set(address[:], value, nil); err != nil {
			return nil, err
		}
	}
	return response, nil
}

func (a *application) execute(tx chain.Tx, changed map[chain.Address]*account) uint32 {
	sender := a.accounts[tx.Sender()]
	if sender == nil || sender.nonce != tx.Nonce() {
		return codeWrongNonce
	}
	sender.nonce++
	changed[tx.Sender()] = sender
	payload := tx.Payload()
	if len(payload) != transferBytes || payload[0] != transferOp {
		return codeMalformed
	}
	to, amount := chain.Address(payload[1:]), binary.BigEndian.Uint64(payload[amountAt:])
	recipient := a.accounts[to]
	if recipient == nil || sender.balance < amount {
		return codeRejected
	}
	sender.balance -= amount
	recipient.balance += amount
	changed[to] = recipient
	return abci.CodeTypeOK
}

func (a *application) Commit(context.Context, *abci.RequestCommit) (*abci.ResponseCommit, error) {
	defer a.block.Close()
	return &abci.ResponseCommit{}, a.block.Commit(pebble.Sync)
}

func parseAll(raw [][]byte) (txs chain.Txs, err error) {
	txs = make(chain.Txs, len(raw))
	for i := range raw {
		if txs[i], err = chain.ParseTx(raw[i]); err != nil {
			return nil, err
		}
	}
	return txs, nil
}
