package chain

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// Code is the outcome of a transaction. The header covers it, never its wording.
type Code uint32

// The ledger's own codes. Governance uses codes from FirstGovernanceCode, and an
// application those from FirstApplicationCode.
const (
	CodeOK Code = iota
	CodeExpired
	CodePanicked
	// CodeSkipped marks a transaction of a proposal that had the wrong nonce or an
	// unknown sender. It is not part of the block that clients see.
	CodeSkipped

	FirstGovernanceCode  Code = 20
	FirstApplicationCode Code = 100
)

// Reason words the ledger's own failures, and is empty for any other code.
func (c Code) Reason() string {
	switch c {
	case CodeExpired:
		return "the block's time was past the transaction's validUntil"
	case CodePanicked:
		return "the application panicked"
	}
	return ""
}

// Event is a note that an application attaches to a result.
type Event struct {
	Name string     `json:"name"`
	Data crypto.Hex `json:"data"`
}

// Append encodes e.
func (e *Event) Append(dst []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(dst, e.Name), e.Data)
}

// Read decodes what Append wrote.
func (e *Event) Read(r *codec.Reader) { e.Name, e.Data = string(r.Bytes()), r.Bytes() }

// Result is what executing one transaction gave.
type Result struct {
	Code Code
	// Parties are the accounts besides the sender in whose history the transaction
	// appears, such as the recipients of a payment.
	Parties []Address
	Data    []byte
	Events  []Event
}

// MinResultBytes is the size of a Result that holds only a code.
const MinResultBytes = 16

// Append encodes res.
func (res *Result) Append(dst []byte) []byte {
	dst = codec.U32(codec.U32(dst, res.Code), len(res.Parties))
	for i := range res.Parties {
		dst = append(dst, res.Parties[i][:]...)
	}
	return codec.AppendList(codec.AppendBytes(dst, res.Data), res.Events)
}

// Read decodes what Append wrote.
func (res *Result) Read(r *codec.Reader) {
	*res = Result{Code: Code(r.U32())}
	for range r.Count(crypto.PublicKeySize) {
		var party Address
		r.Fill(party[:])
		res.Parties = append(res.Parties, party)
	}
	res.Data, res.Events = r.Bytes(), codec.ReadList[Event](r, 8)
}

// ReceiptLeaf is the leaf hash of a transaction in the tree under Header.TxRoot.
func ReceiptLeaf(tx crypto.Hash, res *Result) crypto.Hash {
	var scratch [127]byte
	return crypto.MerkleLeaf(res.Append(append(scratch[:0], tx[:]...)))
}

// ReceiptLeaves returns the leaves of a block. results has one entry for each of
// txs, and the skipped ones get no leaf; a receipt's index is that of its leaf.
func ReceiptLeaves(txs Txs, results []Result) []crypto.Hash {
	leaves := make([]crypto.Hash, 0, len(txs))
	for i := range txs {
		if results[i].Code != CodeSkipped {
			leaves = append(leaves, ReceiptLeaf(txs[i].hash, &results[i]))
		}
	}
	return leaves
}
