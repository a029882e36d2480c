package payments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// batchRows is how many payments are signed, journalled and delivered together.
const batchRows = 2000

// Status is what became of a row.
type Status string

// The statuses of a row.
const (
	Paid        Status = "paid"
	PaidEarlier Status = "paid earlier"
	Unpaid      Status = "unpaid"    // the next run tries again
	Unsettled   Status = "unsettled" // it may yet commit; the next run finds out
)

// Result is what became of one payment.
type Result struct {
	Payment
	Status Status       `json:"status"`
	Hash   crypto.Hash  `json:"hash,omitzero"`
	Height chain.Height `json:"height,omitzero"`
	Reason string       `json:"reason,omitempty"`

	attempt *attempt // nil unless it is paid or may yet be
}

// Payer pays files from one account.
type Payer struct {
	Client *client.Client
	Key    crypto.PrivateKey
	// Journal is the path of the file that remembers what was signed and paid.
	Journal string
	// Patience bounds the wait for one batch.
	Patience time.Duration
	// Progress, if set, hears after each batch how many rows are paid.
	Progress func(paid int)
}

// Pay pays the rows that the journal does not show as paid. A row is known by its
// recipient, amount and reference, so the file may be saved again, sorted or added
// to between runs. A row gets a new transaction only once its last one can never
// commit. With an error the results are valid, or nil if nothing was sent.
func (p *Payer) Pay(ctx context.Context, file *File) (results []Result, err error) {
	status, err := p.Client.Status(ctx)
	if err != nil {
		return nil, err
	}
	j, err := openJournal(p.Journal)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.close()) }()
	r := run{Payer: p, journal: j, genesis: status.GenesisHash, earliest: status.EarliestHeight}
	if err := r.match(file); err != nil {
		return nil, err
	}
	open := r.having(Unsettled)
	slices.SortFunc(open, func(a, b *Result) int { return cmp.Compare(a.attempt.tx.Nonce(), b.attempt.tx.Nonce()) })
	for batch := range slices.Chunk(open, batchRows) {
		if err := r.deliver(ctx, batch); err != nil {
			return r.results, err
		}
	}
	return r.results, r.payAnew(ctx, r.having(Unpaid))
}

// run is the state of one Pay.
type run struct {
	*Payer
	journal  *journal
	genesis  crypto.Hash
	earliest chain.Height // of the node's blocks, at the start
	results  []Result
	paid     int
}

// match gives each row the attempt that paid it or may yet. One that is left over
// means that its row was changed, and paying the changed row could pay it twice.
func (r *run) match(file *File) error {
	live := map[string][]*attempt{}
	for _, a := range r.journal.attempts {
		if a.tx.Chain() != chain.IDOf(r.genesis) || a.tx.Sender() != r.Key.Public() {
			return fmt.Errorf("journal %s is of another chain or another key (%s)", r.Journal, a.tx.Sender())
		}
		if !a.void {
			live[string(a.tx.Payload())] = append(live[string(a.tx.Payload())], a)
		}
	}
	r.results = make([]Result, len(file.Payments))
	for i, payment := range file.Payments {
		result := &r.results[i]
		*result = Result{Payment: payment, Status: Unpaid}
		if found := live[string(payment.payload)]; len(found) > 0 {
			live[string(payment.payload)] = found[1:]
			if result.start(found[0]); found[0].paid {
				result.Status, result.Height = PaidEarlier, found[0].height
				r.paid++
			}
		}
	}
	for _, a := range r.journal.attempts {
		if len(live[string(a.tx.Payload())]) == 0 {
			continue
		}
		ops, err := accounts.Decode(a.tx.Payload())
		if err != nil {
			return fmt.Errorf("journal %s: %w", r.Journal, err)
		}
		return fmt.Errorf("an earlier run sent %d to %s with reference %q, and the file no longer has that row: put it back, or if these are all new payments, move %s away",
			ops[0].Amount, ops[0].Address, ops[0].Ref, r.Journal)
	}
	return nil
}

func (r *Result) start(a *attempt) {
	r.attempt, r.Status, r.Hash, r.Reason = a, Unsettled, a.tx.Hash(), ""
}

func (r *run) having(status Status) (rows []*Result) {
	for i := range r.results {
		if r.results[i].Status == status {
			rows = append(rows, &r.results[i])
		}
	}
	return rows
}

func (r *run) payAnew(ctx context.Context, rows []*Result) error {
	var due chain.Amount
	for _, row := range rows {
		due += row.Amount
	}
	for batch := range slices.Chunk(rows, batchRows) {
		account, err := r.Client.Account(ctx, r.Key.Public(), false)
		switch {
		case err != nil:
			return err
		case !account.Exists:
			return fmt.Errorf("the payer %s has no account", account.Address)
		case account.Balance < due:
			return fmt.Errorf("the unpaid rows add up to %d, and the payer's balance is %d", due, account.Balance)
		}
		entries := make([]entry, len(batch))
		for i, row := range batch {
			draft := chain.Draft{Genesis: r.genesis, Kind: chain.ApplicationTx, Nonce: account.NextNonce() + uint64(i), Payload: row.payload}
			entries[i], due = entry{Signed: draft.Sign(r.Key).Bytes(), Height: account.Height}, due-row.Amount
		}
		if err := r.journal.append(entries); err != nil {
			return err
		}
		for i, a := range r.journal.attempts[len(r.journal.attempts)-len(batch):] {
			batch[i].start(a)
		}
		if err := r.deliver(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// deliver sends the rows' attempts and journals their ends. It fails if one is left unsettled.
func (r *run) deliver(ctx context.Context, rows []*Result) error {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	txs := make(chain.Txs, len(rows))
	for i, row := range rows {
		txs[i] = row.attempt.tx
	}
	outcomes, err := r.Client.Deliver(ctx, txs)
	var entries []entry
	for i, o := range outcomes {
		switch row := rows[i]; {
		case o.Status == client.Committed:
			row.Status, row.Height, r.paid = Paid, o.Height, r.paid+1
			entries = append(entries, entry{Paid: o.Hash, Height: o.Height})
		case o.Status == client.Failed:
			row.Status, row.Reason = Unpaid, o.Reason
			entries = append(entries, entry{Void: o.Hash, Height: o.Height})
		case r.displaced(o.Refusal, row.attempt):
			row.Status, row.Reason = Unpaid, "another transaction took its nonce"
			entries = append(entries, entry{Void: o.Hash})
		case o.Refusal != nil:
			row.Reason = o.Refusal.Message
			err = cmp.Or(err, fmt.Errorf("line %d: %w", row.Line, o.Refusal))
		}
	}
	if r.Progress != nil {
		r.Progress(r.paid)
	}
	return errors.Join(err, r.journal.append(entries))
}

// displaced reports whether another transaction is known to have used a's nonce.
// A node that lacks a block made since the signing cannot know that it was not a.
func (r *run) displaced(refusal *client.Error, a *attempt) bool {
	return refusal != nil && refusal.Code == client.ErrNonceUsed && r.earliest <= a.height+1 &&
		(refusal.Data.EarliestHeight == nil || *refusal.Data.EarliestHeight <= a.height+1)
}
