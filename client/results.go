package client

import (
	"encoding/json"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// MaxBatch is the most transactions that one tagma_sendTransactions may carry.
const MaxBatch = 10_000

// Status is the answer to tagma_status.
type Status struct {
	GenesisHash    crypto.Hash  `json:"genesisHash"`
	Consensus      chain.Engine `json:"consensus"`
	Name           string       `json:"name"` // the node's; empty if it is no member
	Height         chain.Height `json:"height"`
	BlockHash      crypto.Hash  `json:"blockHash"`
	StateRoot      crypto.Hash  `json:"stateRoot"`
	Epoch          chain.Epoch  `json:"epoch"`
	View           chain.View   `json:"view"`
	Primary        string       `json:"primary"`
	Syncing        bool         `json:"syncing"`
	Voting         bool         `json:"voting"`
	Peers          int          `json:"peers"`
	Pending        int          `json:"pending"`
	EarliestHeight chain.Height `json:"earliestHeight"`
	ChainName      string       `json:"chainName"`
	Application    string       `json:"application"`
	// SnapshotProgress is the part of a snapshot that has arrived, while one is being fetched.
	SnapshotProgress float64 `json:"snapshotProgress,omitzero"`
}

// Transaction is a transaction's bytes, and what they say.
type Transaction struct {
	Kind       string        `json:"kind"` // "application" or "governance"
	Sender     chain.Address `json:"sender"`
	Nonce      uint64        `json:"nonce"`
	ValidUntil chain.Time    `json:"validUntil"`
	// Operations are the built-in application's. Any other payload is shown as
	// bytes, and also as a governance action, or as its application describes it.
	Operations []accounts.Op   `json:"operations,omitempty"`
	Payload    crypto.Hex      `json:"payload,omitempty"`
	Governance *gov.Action     `json:"governance,omitzero"`
	Decoded    json.RawMessage `json:"decoded,omitzero"`
	Raw        crypto.Hex      `json:"raw"`
}

// Account is an account as it stood after the block with that height and time.
type Account struct {
	Address chain.Address `json:"address"`
	Exists  bool          `json:"exists"`
	Balance chain.Amount  `json:"balance"`
	Nonce   uint64        `json:"nonce"` // the next to commit
	// PendingNonce is the next that the node lacks. A proved result has none.
	PendingNonce *uint64 `json:"pendingNonce,omitzero"`
	// Data is a custom application's bytes in the account.
	Data   crypto.Hex   `json:"data,omitempty"`
	Height chain.Height `json:"height"`
	Time   chain.Time   `json:"time"`
	Proof  crypto.Hex   `json:"proof,omitempty"`
}

// NextNonce is the nonce for the account's next transaction.
func (a *Account) NextNonce() uint64 {
	if a.PendingNonce == nil {
		return a.Nonce
	}
	return *a.PendingNonce
}

// Record is a record as it stood after the block with that height and time.
type Record struct {
	Owner         chain.Address `json:"owner"`
	Key           crypto.Hex    `json:"key"`
	Value         *crypto.Hex   `json:"value"`   // nil if absent
	Version       uint64        `json:"version"` // 0 if absent
	WrittenHeight chain.Height  `json:"writtenHeight"`
	Height        chain.Height  `json:"height"`
	Time          chain.Time    `json:"time"`
	Proof         crypto.Hex    `json:"proof,omitempty"`
}

// Answer is what an application said to tagma_query at that height.
type Answer struct {
	Data   crypto.Hex   `json:"data"`
	Height chain.Height `json:"height"`
}

// Header is a block without its transactions.
type Header struct {
	Hash crypto.Hash `json:"hash"`
	chain.Header
	Certificate Certificate `json:"certificate"`
}

// Certificate is a block's commit certificate. At height 0 it has no signers.
type Certificate struct {
	View      chain.View          `json:"view"`
	Signers   []string            `json:"signers"` // members' names, in the order of their seats
	Signature crypto.BLSSignature `json:"signature"`
}

// Block is a header with the hashes of its transactions, without skipped ones.
type Block struct {
	Header
	Transactions []crypto.Hash `json:"transactions"`
}

// RawBlock is a block in its signed, binary form.
type RawBlock struct {
	Certified crypto.Hex `json:"certified"`          // a chain.Certified
	Proposal  crypto.Hex `json:"proposal,omitempty"` // a chain.Proposal
	Results   crypto.Hex `json:"results,omitempty"`  // a list of chain.Result, one for each transaction of the proposal
}

// Members are the rules under which the block at Height was made or, where no
// height was asked for, those for the block after it.
type Members struct {
	chain.Charter
	Height chain.Height `json:"height"`
}

// Evidence says that a member signed two votes that no honest one would.
type Evidence struct {
	Member string              `json:"member"`
	BLSKey crypto.BLSPublicKey `json:"blsKey"`
	Vote   string              `json:"vote"` // "prepare" or "commit"
	Epoch  chain.Epoch         `json:"epoch"`
	View   chain.View          `json:"view"`
	Height chain.Height        `json:"height"`
	First  crypto.Hash         `json:"firstDigest"`
	Second crypto.Hash         `json:"secondDigest"`
	Proof  crypto.Hex          `json:"proof,omitempty"`
}

// Proposal is a governance proposal, with its status by the node's clock.
type Proposal struct {
	gov.Proposal
	// ApprovedPower is what its approvers hold now, and Quorum what it needs.
	ApprovedPower chain.Power `json:"approvedPower"`
	Quorum        chain.Power `json:"quorum"`
	// Description says each change in plain words.
	Description []string `json:"description"`
}

// Page is a part of a list, read at that height.
type Page[T any] struct {
	Items []T `json:"items"`
	// Cursor asks for the next page, and is empty on the last one.
	Cursor string       `json:"cursor,omitempty"`
	Height chain.Height `json:"height"`
}

// Position is a place in the chain: a block, and a transaction's index in it.
type Position struct {
	Height chain.Height `json:"height"`
	Index  uint32       `json:"index,omitzero"`
}

// Before reports whether p comes earlier than q.
func (p Position) Before(q Position) bool {
	return p.Height < q.Height || p.Height == q.Height && p.Index < q.Index
}

// Diagnostics is what a node can say about its own health.
type Diagnostics struct {
	Status
	Time      chain.Time `json:"time"` // the node's clock
	BlockTime chain.Time `json:"blockTime"`
	NotVoting string     `json:"notVoting,omitempty"` // why, and what to do about it
	// StalledMs is how long work has been pending with nothing committed.
	StalledMs int64 `json:"stalledMs"`
	// Quorum reports whether the node and the validators that it hears hold a quorum.
	Quorum         bool    `json:"quorum"`
	Links          []Link  `json:"links"`
	DiskFreeBytes  uint64  `json:"diskFreeBytes"`
	DiskTotalBytes uint64  `json:"diskTotalBytes"`
	SyncMs         float64 `json:"syncMs"` // how long a recent synced write took
}

// Link is a node's connection to a peer, and what the peer last said of itself.
type Link struct {
	Key         crypto.PublicKey `json:"key"`
	Name        string           `json:"name"` // empty if the peer is no member
	Power       chain.Power      `json:"power"`
	Connected   bool             `json:"connected"`
	Address     string           `json:"address,omitempty"`
	RoundTripMs float64          `json:"roundTripMs"`
	LastError   string           `json:"lastError,omitempty"`
	// Heard reports whether the fields below are known.
	Heard  bool         `json:"heard"`
	Height chain.Height `json:"height"`
	Voting bool         `json:"voting"`
	SkewMs int64        `json:"skewMs"` // its clock less this node's
}
