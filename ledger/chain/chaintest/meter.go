package chaintest

import "github.com/tagma-ledger/tagma/crypto"

// Meter is a crypto.Scheme that counts the calls to another. It is not safe for
// concurrent use.
type Meter struct {
	Scheme             crypto.Scheme
	Verified, Combined int
}

// Verify implements crypto.Scheme.
func (m *Meter) Verify(keys []crypto.BLSPublicKey, message []byte, sig crypto.BLSSignature) bool {
	m.Verified++
	return m.Scheme.Verify(keys, message, sig)
}

// Combine implements crypto.Scheme.
func (m *Meter) Combine(keys []crypto.BLSPublicKey, message []byte, shares []crypto.BLSSignature) (crypto.BLSSignature, bool) {
	m.Combined++
	return m.Scheme.Combine(keys, message, shares)
}
