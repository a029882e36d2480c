package crypto

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

const (
	// expandedKeys bounds the cache of returning signers; each takes 1.5 kB.
	expandedKeys = 16384
	// retryBatch is the size of the pieces in which a failed batch is checked again.
	retryBatch = 64
)

// Signed is one Ed25519 signature to check.
type Signed struct {
	Key       PublicKey
	Message   []byte
	Signature []byte
}

// BatchVerifier checks many Ed25519 signatures at once, and keeps the expanded
// keys of signers that return. It is safe for concurrent use.
type BatchVerifier struct {
	keys *lru.Cache[PublicKey, *ed25519.ExpandedPublicKey] // nil for a key seen once
}

// NewBatchVerifier returns a verifier with an empty cache.
func NewBatchVerifier() *BatchVerifier {
	keys, _ := lru.New[PublicKey, *ed25519.ExpandedPublicKey](expandedKeys) // fails only for a size below 1
	return &BatchVerifier{keys}
}

// Verify checks signatures 0 to n-1 and returns the positions of the bad ones, in
// order. It keeps nothing that at returns, so at may reuse one buffer.
func (v *BatchVerifier) Verify(n int, at func(i int) Signed) (bad []int) {
	if n > retryBatch && v.allGood(0, n, at) {
		return nil
	}
	for from := 0; from < n; from += retryBatch {
		to := min(from+retryBatch, n)
		if to-from > 1 && v.allGood(from, to, at) {
			continue
		}
		for i := from; i < to; i++ {
			if s := at(i); !ed25519.Verify(s.Key[:], s.Message, s.Signature) {
				bad = append(bad, i)
			}
		}
	}
	return bad
}

func (v *BatchVerifier) allGood(from, to int, at func(i int) Signed) bool {
	batch := ed25519.NewBatchVerifierWithCapacity(to - from).ForceNoPublicKeyExpansion()
	for i := from; i < to; i++ {
		s := at(i)
		if key := v.expanded(s.Key); key != nil {
			batch.AddExpanded(key, s.Message, s.Signature)
		} else {
			key := s.Key
			batch.Add(key[:], s.Message, s.Signature)
		}
	}
	return batch.VerifyBatchOnly(nil)
}

// expanded returns nil for a key that is new, or is not a point.
func (v *BatchVerifier) expanded(key PublicKey) *ed25519.ExpandedPublicKey {
	expanded, seen := v.keys.Get(key)
	if expanded != nil {
		return expanded
	}
	if seen {
		bytes := key
		expanded, _ = ed25519.NewExpandedPublicKey(bytes[:])
	}
	v.keys.Add(key, expanded)
	return expanded
}
