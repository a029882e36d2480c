package client

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// ErrUnproved is wrapped by every error that says that an answer is not proved.
var ErrUnproved = errors.New("not proved")

func unproved(err error) error {
	if err == nil || errors.Is(err, ErrUnproved) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnproved, err)
}

// VerifierOptions configure a Verifier. The zero value suits the built-in application.
type VerifierOptions struct {
	// App is the chain's application, if it is a custom one. Without it, that
	// application's wording is marked as unproved, and height 0 cannot be checked.
	App app.Application
	// Trusted is a recent header from a source that you trust. Only the members that
	// it names, and their successors, are then believed, so the leaked keys of
	// earlier ones can forge nothing.
	Trusted *chain.Header
	// Scheme defaults to crypto.BLS.
	Scheme crypto.Scheme
}

// Verifier checks proved results offline. It is safe for concurrent use.
type Verifier struct {
	genesis   *chain.Genesis
	hash      crypto.Hash
	scheme    crypto.Scheme
	presenter Presenter
	trusted   *chain.Header
	founders  lineage

	firstHeader func() (chain.Header, error)
	committees  *lru.Cache[crypto.Hash, *chain.Committee]
	certified   *lru.Cache[crypto.Hash, struct{}]
}

// NewVerifier checks results of the chain that genesis founds. It trusts genesis,
// which must not be changed afterwards.
func NewVerifier(genesis *chain.Genesis, options VerifierOptions) (*Verifier, error) {
	if options.App == nil && genesis.Application.Name == accounts.Name {
		options.App = accounts.New()
	}
	if options.App != nil && options.App.Name() != genesis.Application.Name {
		// A program built around one application can still check the rest of another's chain.
		options.App = nil
	}
	if options.Scheme == nil {
		options.Scheme = crypto.BLS{}
	}
	if err := genesis.Charter().Validate(); err != nil {
		return nil, fmt.Errorf("checking the genesis: %w", err)
	}
	v := &Verifier{genesis: genesis, hash: genesis.Hash(), scheme: options.Scheme, presenter: Presenter{options.App}, trusted: options.Trusted}
	v.founders = v.seat(chain.NewCommittee(v.scheme, v.hash, genesis.Charter()), false)
	v.firstHeader = sync.OnceValues(v.loadGenesis)
	// lru.New fails only for a size below 1.
	v.committees, _ = lru.New[crypto.Hash, *chain.Committee](4096)
	v.certified, _ = lru.New[crypto.Hash, struct{}](256)
	return v, nil
}

// GenesisHash identifies the verifier's chain.
func (v *Verifier) GenesisHash() crypto.Hash { return v.hash }

// Verified is a result that holds. One of the four results is set, as Kind says.
type Verified struct {
	Kind     ProofKind `json:"kind"`
	Receipt  *Receipt  `json:"receipt,omitzero"`
	Account  *Account  `json:"account,omitzero"`
	Record   *Record   `json:"record,omitzero"`
	Evidence *Evidence `json:"evidence,omitzero"`
	// Block is the header under which it holds; nil for evidence.
	Block *Header `json:"block,omitzero"`
	// Unproved names the fields of wording that could not be checked without the
	// chain's custom application.
	Unproved []string `json:"unproved,omitempty"`
}

// VerifyReceipt checks a receipt that was fetched with a proof.
func (v *Verifier) VerifyReceipt(r *Receipt) (*Verified, error) { return v.verifyValue(r) }

// VerifyAccount checks an account, present or absent, that was fetched with a proof.
func (v *Verifier) VerifyAccount(a *Account) (*Verified, error) { return v.verifyValue(a) }

// VerifyRecord checks a record, present or absent, that was fetched with a proof.
func (v *Verifier) VerifyRecord(r *Record) (*Verified, error) { return v.verifyValue(r) }

// VerifyEvidence checks that a member signed two conflicting votes.
func (v *Verifier) VerifyEvidence(e *Evidence) (*Verified, error) { return v.verifyValue(e) }

func (v *Verifier) verifyValue(result any) (*Verified, error) {
	text, err := json.Marshal(result)
	if err != nil {
		return nil, unproved(err)
	}
	return v.VerifyJSON(text)
}

// fields are the members of a JSON object.
type fields map[string]jsontext.Value

// VerifyJSON checks a result object of any kind, or a JSON-RPC response that holds
// one. It fails if any field was changed, added or taken away.
func (v *Verifier) VerifyJSON(text []byte) (*Verified, error) {
	verified, err := v.verifyJSON(text)
	return verified, unproved(err)
}

func (v *Verifier) verifyJSON(text []byte) (*Verified, error) {
	var envelope struct {
		Version string         `json:"jsonrpc"`
		Result  jsontext.Value `json:"result"`
	}
	if json.Unmarshal(text, &envelope) == nil && envelope.Version != "" && envelope.Result != nil {
		text = envelope.Result
	}
	var shown fields
	if err := json.Unmarshal(text, &shown); err != nil {
		return nil, fmt.Errorf("the result is not a JSON object: %w", err)
	}
	if shown["proof"] == nil {
		return nil, errors.New("the result has no proof: fetch it with prove set, and a transaction once it is final")
	}
	var encoded crypto.Hex
	if err := json.Unmarshal(shown["proof"], &encoded); err != nil {
		return nil, fmt.Errorf("reading the proof: %w", err)
	}
	var p Proof
	if err := p.UnmarshalBinary(encoded); err != nil {
		return nil, err
	}
	verified, proved, err := v.rebuild(&p, text)
	if err != nil {
		return nil, err
	}
	delete(shown, "proof")
	if err := shown.match(proved); err != nil {
		return nil, err
	}
	return verified, nil
}

// rebuild checks the proof for the subject that text names, and returns the result
// that an honest node would have shown.
func (v *Verifier) rebuild(p *Proof, text []byte) (verified *Verified, result any, err error) {
	by, err := v.followAll(p.Handovers)
	if err != nil {
		return nil, nil, fmt.Errorf("following the membership changes from this genesis: %w", err)
	}
	verified = &Verified{Kind: p.Kind}
	if p.Kind == EvidenceProof {
		verified.Evidence, err = v.rebuildEvidence(&p.Evidence, by)
		return verified, verified.Evidence, err
	}
	if err := v.checkBlock(by, &p.Block); err != nil {
		return nil, nil, fmt.Errorf("checking the block against this genesis: %w", err)
	}
	verified.Block = new(v.presenter.Header(&p.Block, by.Charter))
	switch p.Kind {
	case ReceiptProof:
		verified.Receipt, verified.Unproved, err = v.rebuildReceipt(p, text)
		return verified, verified.Receipt, err
	case AccountProof:
		verified.Account, err = v.rebuildAccount(p, text)
		return verified, verified.Account, err
	default:
		verified.Record, err = v.rebuildRecord(p, text)
		return verified, verified.Record, err
	}
}

func (v *Verifier) rebuildReceipt(p *Proof, text []byte) (_ *Receipt, unchecked []string, err error) {
	var shown Receipt
	if err := json.Unmarshal(text, &shown); err != nil {
		return nil, nil, fmt.Errorf("reading the receipt: %w", err)
	}
	if shown.Transaction == nil {
		return nil, nil, errors.New("the receipt lacks its transaction")
	}
	tx, err := chain.ParseTx(shown.Transaction.Raw)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the receipt's transaction: %w", err)
	}
	header := &p.Block.Header
	result := &chain.Result{Code: shown.Code, Parties: shown.Parties, Data: shown.Data, Events: shown.Events}
	root, ok := crypto.MerkleRootFromPath(chain.ReceiptLeaf(tx.Hash(), result), int(shown.Index), int(header.TxCount), p.Path)
	if !ok || root != header.TxRoot {
		return nil, nil, fmt.Errorf("block %d does not hold this transaction with this result at index %d", header.Height, shown.Index)
	}
	proved := v.presenter.FullReceipt(tx, Position{header.Height, shown.Index}, header.Time, result)
	if v.presenter.App == nil && shown.Code >= chain.FirstApplicationCode {
		proved.Reason, unchecked = shown.Reason, append(unchecked, "reason")
	}
	if v.presenter.App == nil && tx.Kind() == chain.ApplicationTx && shown.Transaction.Decoded != nil {
		proved.Transaction.Decoded, unchecked = shown.Transaction.Decoded, append(unchecked, "transaction.decoded")
	}
	return &proved, unchecked, nil
}

func (v *Verifier) rebuildAccount(p *Proof, text []byte) (*Account, error) {
	var shown Account
	if err := json.Unmarshal(text, &shown); err != nil {
		return nil, fmt.Errorf("reading the account: %w", err)
	}
	err := p.State.Verify(p.Block.Header.StateRoot, chain.AccountKey(shown.Address), p.Entry, len(p.Entry) > 0)
	return v.presenter.Account(shown.Address, p.Entry, &p.Block.Header), err
}

func (v *Verifier) rebuildRecord(p *Proof, text []byte) (*Record, error) {
	var shown Record
	if err := json.Unmarshal(text, &shown); err != nil {
		return nil, fmt.Errorf("reading the record: %w", err)
	}
	var value []byte
	if shown.Value != nil {
		value = accounts.Record{Version: shown.Version, WrittenHeight: shown.WrittenHeight, Value: *shown.Value}.Append(nil)
	}
	err := p.State.Verify(p.Block.Header.StateRoot, RecordStateKey(shown.Owner, shown.Key), value, value != nil)
	return v.presenter.Record(shown.Owner, shown.Key, value, &p.Block.Header), err
}

func (v *Verifier) rebuildEvidence(e *chain.Evidence, by lineage) (*Evidence, error) {
	proved := v.presenter.Evidence(e, by.Charter)
	switch {
	case proved.Epoch != by.Epoch() || proved.Member == "":
		return nil, fmt.Errorf("the accused key is not that of a member of epoch %d", proved.Epoch)
	case !by.anchored:
		return nil, errors.New("the accused's member list is not the trusted header's, or a successor of it")
	}
	return proved, e.Verify(v.scheme, v.hash)
}

// match names the first field in which f differs from the JSON form of proved.
func (f fields) match(proved any) error {
	var want fields
	text, err := json.Marshal(proved, lenientText)
	if err == nil {
		err = json.Unmarshal(text, &want)
	}
	if err != nil {
		return fmt.Errorf("rebuilding the result: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		shown, ok := f[name]
		if !ok {
			return fmt.Errorf("the result lacks its field %q", name)
		}
		if !bytes.Equal(normal(shown), normal(want[name])) {
			return fmt.Errorf("field %q is %.200q, and the proof gives %.200q", name, normal(shown), normal(want[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if want[name] == nil {
			return fmt.Errorf("field %.80q is not covered by the proof", name)
		}
	}
	return nil
}

// normal undoes what reformatting a file may do to a valid value: spaces, escapes
// and the order of members. Numbers keep their digits.
func normal(value jsontext.Value) []byte {
	out, _ := jsontext.AppendFormat(nil, value, jsontext.ReorderRawObjects(true))
	return out
}
