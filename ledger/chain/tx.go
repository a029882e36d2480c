package chain

import (
	"encoding/binary"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

// TxKind says who executes a transaction's payload.
type TxKind uint8

// The kinds of transaction. A sender has one run of nonces for both.
const (
	ApplicationTx TxKind = 1
	GovernanceTx  TxKind = 2
)

const (
	txVersion = 1

	chainAt      = 1
	kindAt       = chainAt + len(ID{})
	senderAt     = kindAt + 1
	nonceAt      = senderAt + crypto.PublicKeySize
	validUntilAt = nonceAt + 8
	payloadAt    = validUntilAt + 8

	// MinTxBytes is the size of a transaction with an empty payload.
	MinTxBytes = payloadAt + crypto.SignatureSize
)

// ID is the start of a genesis hash, which every transaction carries.
type ID [4]byte

// IDOf returns the ID of the chain with that genesis hash.
func IDOf(genesis crypto.Hash) ID { return ID(genesis[:]) }

// Tx is a well-formed transaction whose signature may not have been checked. It
// is immutable, and shares the bytes that it was parsed from.
type Tx struct {
	raw  []byte
	hash crypto.Hash
}

// ParseTx checks the form of raw, which the caller must not change afterwards.
func ParseTx(raw []byte) (Tx, error) {
	switch {
	case len(raw) < MinTxBytes:
		return Tx{}, fmt.Errorf("a transaction has at least %d bytes, and this has %d", MinTxBytes, len(raw))
	case raw[0] != txVersion:
		return Tx{}, fmt.Errorf("transaction version is %d, not %d", raw[0], txVersion)
	case TxKind(raw[kindAt]) != ApplicationTx && TxKind(raw[kindAt]) != GovernanceTx:
		return Tx{}, fmt.Errorf("transaction kind is %d, not 1 (application) or 2 (governance)", raw[kindAt])
	}
	return Tx{raw[:len(raw):len(raw)], crypto.Sum(raw)}, nil
}

// Draft is a transaction before it is signed.
type Draft struct {
	Genesis    crypto.Hash
	Kind       TxKind
	Nonce      uint64
	ValidUntil Time // 0 for never
	Payload    []byte
}

// TxSigner is the key of a sender, as a rule a crypto.PrivateKey.
type TxSigner interface {
	Public() Address
	Sign(message []byte) crypto.Signature
}

// Sign makes the transaction that key sends.
func (d Draft) Sign(key TxSigner) Tx {
	sender, id := key.Public(), IDOf(d.Genesis)
	buf := make([]byte, 0, crypto.HashSize+MinTxBytes+len(d.Payload))
	buf = append(append(buf, d.Genesis[:]...), txVersion)
	buf = append(append(buf, id[:]...), byte(d.Kind))
	buf = codec.U64(append(buf, sender[:]...), d.Nonce, uint64(d.ValidUntil))
	buf = append(buf, d.Payload...)
	sig := key.Sign(buf)
	raw := append(buf, sig[:]...)[crypto.HashSize:]
	return Tx{raw, crypto.Sum(raw)}
}

// Bytes returns the whole transaction, which must not be changed.
func (t Tx) Bytes() []byte { return t.raw }

// Hash identifies the transaction.
func (t Tx) Hash() crypto.Hash { return t.hash }

// Chain names the chain that the transaction is meant for.
func (t Tx) Chain() ID { return ID(t.raw[chainAt:]) }

// Kind says who executes the payload.
func (t Tx) Kind() TxKind { return TxKind(t.raw[kindAt]) }

// Sender is the account that signed.
func (t Tx) Sender() Address { return Address(t.raw[senderAt:]) }

// Nonce is the transaction's place among its sender's.
func (t Tx) Nonce() uint64 { return binary.BigEndian.Uint64(t.raw[nonceAt:]) }

// ValidUntil is the last block time at which the transaction can succeed, or 0.
func (t Tx) ValidUntil() Time { return Time(binary.BigEndian.Uint64(t.raw[validUntilAt:])) }

// ExpiredAt reports whether the transaction fails in a block with that time.
func (t Tx) ExpiredAt(block Time) bool { return t.ValidUntil() != 0 && block > t.ValidUntil() }

// Payload is what the application or governance executes.
func (t Tx) Payload() []byte { return t.raw[payloadAt:t.signatureAt():t.signatureAt()] }

// Signature is the sender's.
func (t Tx) Signature() crypto.Signature { return crypto.Signature(t.raw[t.signatureAt():]) }

func (t Tx) signatureAt() int { return len(t.raw) - crypto.SignatureSize }

// Clone returns a transaction that does not keep the batch it came in alive.
func (t Tx) Clone() Tx { return Tx{append([]byte(nil), t.raw...), t.hash} }

// Append encodes t with its length.
func (t *Tx) Append(dst []byte) []byte { return codec.AppendBytes(dst, t.raw) }

// Read decodes what Append wrote.
func (t *Tx) Read(r *codec.Reader) {
	var err error
	*t, err = ParseTx(r.Bytes())
	r.Fail(err)
}

// Txs is a batch of transactions.
type Txs []Tx

// Size is the sum of the transactions' lengths.
func (b Txs) Size() (bytes int) {
	for i := range b {
		bytes += len(b[i].raw)
	}
	return bytes
}

// Append encodes b.
func (b Txs) Append(dst []byte) []byte {
	if need := 4 + 4*len(b) + b.Size(); cap(dst)-len(dst) < need {
		dst = append(make([]byte, 0, len(dst)+need+256), dst...)
	}
	return codec.AppendList(dst, []Tx(b))
}

// Read decodes what Append wrote.
func (b *Txs) Read(r *codec.Reader) { *b = codec.ReadList[Tx](r, 4+MinTxBytes) }

// BadSignatures returns the positions of the transactions that their senders did
// not sign for the chain with that genesis hash.
func (b Txs) BadSignatures(v *crypto.BatchVerifier, genesis crypto.Hash) []int {
	message := append(make([]byte, 0, 512), genesis[:]...)
	return v.Verify(len(b), func(i int) crypto.Signed {
		tx := b[i]
		message = append(message[:crypto.HashSize], tx.raw[:tx.signatureAt()]...)
		return crypto.Signed{Key: tx.Sender(), Message: message, Signature: tx.raw[tx.signatureAt():]}
	})
}
