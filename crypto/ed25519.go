package crypto

import (
	"crypto/rand"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// Sizes of Ed25519 values in bytes.
const (
	SeedSize      = ed25519.SeedSize
	PublicKeySize = ed25519.PublicKeySize
	SignatureSize = ed25519.SignatureSize
)

// Seed is the secret from which an Ed25519 or a BLS key is derived.
type Seed [SeedSize]byte

// NewSeed draws a seed from the operating system.
func NewSeed() Seed {
	var s Seed
	rand.Read(s[:])
	return s
}

// PublicKey is an Ed25519 public key: an account's address, an admin key, or the
// identity of a node on the network.
type PublicKey [PublicKeySize]byte

// Signature is an Ed25519 signature.
type Signature [SignatureSize]byte

// PrivateKey is an Ed25519 signing key. Printing it shows only its public half.
type PrivateKey struct{ key hidden[ed25519.PrivateKey] }

// hidden holds a secret two pointers away. Where fmt cannot call String, as in an
// unexported field, it follows one pointer and no more.
type hidden[T any] struct{ secret **T }

func hide[T any](secret *T) hidden[T] { return hidden[T]{&secret} }

func (h hidden[T]) get() *T { return *h.secret }

// NewPrivateKey derives the key of seed, as RFC 8032 does.
func NewPrivateKey(seed Seed) PrivateKey {
	key := ed25519.NewKeyFromSeed(seed[:])
	return PrivateKey{hide(&key)}
}

// Public returns the public half.
func (k PrivateKey) Public() PublicKey { return PublicKey((*k.key.get())[SeedSize:]) }

// Seed returns the secret.
func (k PrivateKey) Seed() Seed { return Seed((*k.key.get())[:SeedSize]) }

// Sign signs message.
func (k PrivateKey) Sign(message []byte) Signature {
	return Signature(ed25519.Sign(*k.key.get(), message))
}

func (k PrivateKey) String() string { return "private key of " + k.Public().String() }

// Verify checks one signature, by exactly the rules that a BatchVerifier applies.
func (p PublicKey) Verify(message []byte, sig Signature) bool {
	return ed25519.Verify(p[:], message, sig[:])
}

func (p PublicKey) String() string { return Hex(p[:]).String() }

// MarshalText implements encoding.TextMarshaler.
func (p PublicKey) MarshalText() ([]byte, error) { return Hex(p[:]).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *PublicKey) UnmarshalText(text []byte) error {
	return fillFromHex(p[:], text, "address or public key")
}
