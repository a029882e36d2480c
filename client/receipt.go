package client

import (
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// TxStatus says how far a transaction has come.
type TxStatus string

// The statuses of a receipt.
const (
	Pending   TxStatus = "pending"
	Committed TxStatus = "committed"
	Failed    TxStatus = "failed"  // final: it used its nonce and changed nothing else
	Unknown   TxStatus = "unknown" // not on this node, which never means unpaid
)

// Final reports whether the transaction is in a block.
func (s TxStatus) Final() bool { return s == Committed || s == Failed }

// Receipt says what became of a transaction.
type Receipt struct {
	Hash   crypto.Hash `json:"hash"`
	Status TxStatus    `json:"status"`

	// These are set once the status is final.
	Height chain.Height  `json:"height"`
	Index  uint32        `json:"index"`
	Code   chain.Code    `json:"code"`
	Reason string        `json:"reason,omitempty"`
	Data   crypto.Hex    `json:"data,omitempty"`
	Events []chain.Event `json:"events,omitempty"`

	// These are set in the answer to a look-up, a list or a subscription.
	Time        chain.Time      `json:"time,omitzero"`
	Parties     []chain.Address `json:"parties,omitempty"`
	Transaction *Transaction    `json:"transaction,omitzero"`
	Proof       crypto.Hex      `json:"proof,omitempty"`
}

// Position returns the place of a final receipt.
func (r *Receipt) Position() Position { return Position{r.Height, r.Index} }

// Involves reports whether address sent the transaction of a full receipt, or is one of its parties.
func (r *Receipt) Involves(address chain.Address) bool {
	return r.Transaction != nil && r.Transaction.Sender == address || slices.Contains(r.Parties, address)
}

// MarshalJSON leaves out the height, index and code until they are known.
func (r Receipt) MarshalJSON() ([]byte, error) {
	type allFields Receipt
	if r.Status.Final() {
		return json.Marshal(allFields(r), lenientText)
	}
	return json.Marshal(struct {
		Hash        crypto.Hash  `json:"hash"`
		Status      TxStatus     `json:"status"`
		Transaction *Transaction `json:"transaction,omitzero"`
	}{r.Hash, r.Status, r.Transaction}, lenientText)
}

// lenientText replaces invalid UTF-8 in an application's words instead of failing.
var lenientText = jsontext.AllowInvalidUTF8(true)

// Outcome is one entry of the answer to a batch: a receipt, or a refusal.
type Outcome struct {
	Receipt
	Refusal *Error `json:"error,omitzero"`
}

// Err returns the refusal, if there is one.
func (o *Outcome) Err() error {
	if o.Refusal == nil {
		return nil
	}
	return o.Refusal
}

// settled reports whether sending the transaction again would change nothing.
func (o *Outcome) settled() bool {
	return o.Status.Final() || o.Refusal != nil && o.Refusal.Code != ErrBusy
}

// MarshalJSON writes the refusal alone, or else the receipt.
func (o Outcome) MarshalJSON() ([]byte, error) { return o.AppendJSON(nil) }

// AppendJSON is MarshalJSON into a buffer. It allocates nothing for the usual receipts.
func (o *Outcome) AppendJSON(dst []byte) ([]byte, error) {
	if o.Refusal != nil {
		text, err := json.Marshal(o.Refusal, lenientText)
		return append(append(append(dst, `{"error":`...), text...), '}'), err
	}
	if len(o.Data)+len(o.Events)+len(o.Parties)+len(o.Proof) > 0 || o.Time != 0 || o.Transaction != nil {
		text, err := o.Receipt.MarshalJSON()
		return append(dst, text...), err
	}
	// AppendQuote fails only to say that it replaced invalid UTF-8.
	dst = hex.AppendEncode(append(dst, `{"hash":"`...), o.Hash[:])
	dst, _ = jsontext.AppendQuote(append(dst, `","status":`...), o.Status)
	if o.Status.Final() {
		dst = strconv.AppendUint(append(dst, `,"height":`...), uint64(o.Height), 10)
		dst = strconv.AppendUint(append(dst, `,"index":`...), uint64(o.Index), 10)
		dst = strconv.AppendUint(append(dst, `,"code":`...), uint64(o.Code), 10)
		if o.Reason != "" {
			dst, _ = jsontext.AppendQuote(append(dst, `,"reason":`...), o.Reason)
		}
	}
	return append(dst, '}'), nil
}
