package crypto

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/herumi/bls-eth-go-binary/bls"
)

// rememberedVotes is more than the votes that a validator has in flight.
const rememberedVotes = 64

// BLSVoter is a validator's Signer and Scheme in one. It accepts exactly what BLS
// accepts, but combines shares on a message that it has itself signed a quarter
// faster, because it need not hash that message to the curve again.
//
// With secret x, public key xG and own signature xH, the usual check
// e(G, S) = e(P, H), raised to the power x, is e(xG, S) = e(P, xH). The target
// group has prime order and x is not 0, so one holds exactly when the other does.
type BLSVoter struct {
	BLS
	key    BLSPrivateKey
	minus  bls.G1 // -xG
	signed *lru.Cache[string, *bls.Sign]
}

// NewBLSVoter returns the voter with that key. It is safe for concurrent use.
func NewBLSVoter(key BLSPrivateKey) *BLSVoter {
	v := &BLSVoter{key: key}
	v.signed, _ = lru.New[string, *bls.Sign](rememberedVotes) // fails only for a size below 1
	public, _ := key.public.point()                           // a derived key is a point
	bls.G1Neg(&v.minus, bls.CastFromPublicKey(public))
	return v
}

// Public implements Signer.
func (v *BLSVoter) Public() BLSPublicKey { return v.key.public }

// Sign implements Signer.
func (v *BLSVoter) Sign(message []byte) BLSSignature {
	own := v.key.sign(message)
	v.signed.Add(string(message), own)
	return BLSSignature(own.Serialize())
}

// Combine implements Scheme.
func (v *BLSVoter) Combine(keys []BLSPublicKey, message []byte, shares []BLSSignature) (BLSSignature, bool) {
	own, signed := v.signed.Peek(string(message))
	if !signed {
		return v.BLS.Combine(keys, message, shares)
	}
	sum, key, ok := sumPoints(keys, shares)
	if !ok {
		return BLSSignature{}, false
	}
	var product bls.GT
	bls.MillerLoopVec(&product, []bls.G1{v.minus, *bls.CastFromPublicKey(key)}, []bls.G2{*bls.CastFromSign(sum), *bls.CastFromSign(own)})
	if bls.FinalExp(&product, &product); !product.IsOne() {
		return BLSSignature{}, false
	}
	return BLSSignature(sum.Serialize()), true
}
