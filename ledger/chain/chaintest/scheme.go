package chaintest

import (
	"encoding/binary"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
)

// Scheme stands in for crypto.BLS at the cost of one hash. A signature is a
// 128-bit function of key and message, and an aggregate is their sum. It catches
// every mistake that BLS would (a wrong key, message or signer set, a changed bit),
// but it keeps no secret: never use it on a real chain.
type Scheme struct{}

// Verify implements crypto.Scheme.
func (Scheme) Verify(keys []crypto.BLSPublicKey, message []byte, sig crypto.BLSSignature) bool {
	if len(keys) == 0 || len(message) == 0 {
		return false
	}
	for i, key := range keys {
		if key != keyOf(crypto.Hash(key[:])) || slices.Contains(keys[:i], key) {
			return false
		}
	}
	return sig == sign(keys, message)
}

// Combine implements crypto.Scheme.
func (s Scheme) Combine(keys []crypto.BLSPublicKey, message []byte, shares []crypto.BLSSignature) (crypto.BLSSignature, bool) {
	var sum crypto.BLSSignature
	for i := range shares {
		for at := 0; at < len(sum); at += 8 {
			addAt(&sum, at, binary.BigEndian.Uint64(shares[i][at:]))
		}
	}
	if slices.Contains(shares, crypto.BLSSignature{}) || !s.Verify(keys, message, sum) {
		return crypto.BLSSignature{}, false
	}
	return sum, true
}

// Signer is a crypto.Signer whose signatures Scheme accepts.
type Signer struct{ public crypto.BLSPublicKey }

// NewSigner derives the stand-in key of seed.
func NewSigner(seed crypto.Seed) Signer { return Signer{keyOf(crypto.Sum(seed[:]))} }

// Public implements crypto.Signer.
func (s Signer) Public() crypto.BLSPublicKey { return s.public }

// Sign implements crypto.Signer.
func (s Signer) Sign(message []byte) crypto.BLSSignature {
	return sign([]crypto.BLSPublicKey{s.public}, message)
}

func keyOf(id crypto.Hash) (key crypto.BLSPublicKey) {
	copy(key[copy(key[:], id[:]):], "a stand-in key..")
	return key
}

func sign(keys []crypto.BLSPublicKey, message []byte) (sig crypto.BLSSignature) {
	digest := crypto.Sum(message)
	for i := range keys {
		for at := 0; at < 16; at += 8 {
			low := binary.BigEndian.Uint64(keys[i][at:]) ^ binary.BigEndian.Uint64(digest[at:])
			addAt(&sig, at, mix(mix(low)^binary.BigEndian.Uint64(keys[i][16+at:])))
		}
	}
	return sig
}

func addAt(sig *crypto.BLSSignature, at int, v uint64) {
	binary.BigEndian.PutUint64(sig[at:], binary.BigEndian.Uint64(sig[at:])+v)
}

// mix is the finaliser of SplitMix64: a bijection that is far from linear.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
