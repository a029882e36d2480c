package crypto

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/herumi/bls-eth-go-binary/bls"
)

// Signer makes a validator's votes.
type Signer interface {
	Public() BLSPublicKey
	Sign(message []byte) BLSSignature
}

// Scheme checks aggregated signatures on one message. Both methods refuse an
// empty list of keys and a key that is listed twice.
type Scheme interface {
	// Verify reports whether sig is the aggregate of every key's signature.
	Verify(keys []BLSPublicKey, message []byte, sig BLSSignature) bool
	// Combine aggregates shares, and reports whether Verify accepts the result.
	Combine(keys []BLSPublicKey, message []byte, shares []BLSSignature) (BLSSignature, bool)
}

// BLS is the Scheme of real chains: BLS12-381 with keys in G1, under the
// ciphersuite BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_.
type BLS struct{}

// Verify implements Scheme.
func (BLS) Verify(keys []BLSPublicKey, message []byte, sig BLSSignature) bool {
	point, key, ok := sumPoints(keys, []BLSSignature{sig})
	return ok && len(message) > 0 && point.VerifyByte(key, message)
}

// Combine implements Scheme.
func (BLS) Combine(keys []BLSPublicKey, message []byte, shares []BLSSignature) (BLSSignature, bool) {
	point, key, ok := sumPoints(keys, shares)
	if !ok || len(message) == 0 || !point.VerifyByte(key, message) {
		return BLSSignature{}, false
	}
	return BLSSignature(point.Serialize()), true
}

// sumPoints adds up shares and keys. It refuses what herumi lets through: the
// point at infinity, a sum outside the subgroup, no signer and a repeated one.
func sumPoints(keys []BLSPublicKey, shares []BLSSignature) (*bls.Sign, *bls.PublicKey, bool) {
	sig, key := new(bls.Sign), new(bls.PublicKey)
	seen := make(map[BLSPublicKey]bool, len(keys))
	for _, k := range keys {
		point, ok := k.point()
		if !ok || seen[k] {
			return nil, nil, false
		}
		seen[k] = true
		key.Add(point)
	}
	for i := range shares {
		var share bls.Sign
		if share.Deserialize(shares[i][:]) != nil || share.IsZero() {
			return nil, nil, false
		}
		sig.Add(&share)
	}
	return sig, key, !key.IsZero() && !sig.IsZero() && sig.IsValidOrder()
}

// parsedKeys spares each certificate the decompression of its signers' keys.
var parsedKeys, _ = lru.New[BLSPublicKey, *bls.PublicKey](1024)

func (p BLSPublicKey) point() (*bls.PublicKey, bool) {
	if point, ok := parsedKeys.Get(p); ok {
		return point, true
	}
	point := new(bls.PublicKey)
	if point.Deserialize(p[:]) != nil || point.IsZero() {
		return nil, false
	}
	parsedKeys.Add(p, point)
	return point, true
}
