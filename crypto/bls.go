package crypto

import (
	"crypto/sha512"
	"errors"

	"github.com/herumi/bls-eth-go-binary/bls"
)

// Sizes of compressed BLS12-381 points in bytes.
const (
	BLSPublicKeySize = 48
	BLSSignatureSize = 96
)

// possessionTag starts the message of a proof of possession. herumi signs under
// the ordinary ciphersuite tag only, so this is not the IETF PopProve; no other
// message that Tagma signs starts with these bytes.
const possessionTag = "tagma/possession\x00"

func init() {
	if err := errors.Join(bls.Init(bls.BLS12_381), bls.SetETHmode(bls.EthModeDraft07)); err != nil {
		panic(err)
	}
	bls.VerifyPublicKeyOrder(true)
	// The subgroup check runs once on each aggregate, not on every share.
	bls.VerifySignatureOrder(false)
}

// BLSPublicKey is a compressed point of G1.
type BLSPublicKey [BLSPublicKeySize]byte

// BLSSignature is a compressed point of G2: one signer's share, or an aggregate.
type BLSSignature [BLSSignatureSize]byte

// BLSPrivateKey is a validator's voting key. Printing it shows only its public half.
type BLSPrivateKey struct {
	secret hidden[bls.SecretKey]
	public BLSPublicKey
}

// NewBLSPrivateKey derives the key of seed.
func NewBLSPrivateKey(seed Seed) BLSPrivateKey {
	secret := new(bls.SecretKey)
	for wide := sha512.Sum512(append([]byte("tagma/bls-key\x00"), seed[:]...)); secret.IsZero(); wide = sha512.Sum512(wide[:]) {
		if err := secret.SetLittleEndianMod(wide[:]); err != nil {
			panic(err) // only an input longer than 64 bytes fails
		}
	}
	return BLSPrivateKey{hide(secret), BLSPublicKey(secret.GetPublicKey().Serialize())}
}

// Public returns the public half.
func (k BLSPrivateKey) Public() BLSPublicKey { return k.public }

// Sign signs message, which must not be empty.
func (k BLSPrivateKey) Sign(message []byte) BLSSignature {
	return BLSSignature(k.sign(message).Serialize())
}

func (k BLSPrivateKey) sign(message []byte) *bls.Sign { return k.secret.get().SignByte(message) }

func (k BLSPrivateKey) String() string { return "private key of " + k.public.String() }

// ProvePossession shows that signer holds the secret of its key, which keeps a
// key made from other members' keys out of an aggregate.
func ProvePossession(signer Signer) BLSSignature {
	return signer.Sign(signer.Public().possessionMessage())
}

// VerifyPossession checks the result of ProvePossession.
func (p BLSPublicKey) VerifyPossession(scheme Scheme, proof BLSSignature) bool {
	return scheme.Verify([]BLSPublicKey{p}, p.possessionMessage(), proof)
}

func (p BLSPublicKey) possessionMessage() []byte { return append([]byte(possessionTag), p[:]...) }

func (p BLSPublicKey) String() string { return Hex(p[:]).String() }

// MarshalText implements encoding.TextMarshaler.
func (p BLSPublicKey) MarshalText() ([]byte, error) { return Hex(p[:]).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *BLSPublicKey) UnmarshalText(text []byte) error {
	return fillFromHex(p[:], text, "BLS public key")
}

func (s BLSSignature) String() string { return Hex(s[:]).String() }

// MarshalText implements encoding.TextMarshaler.
func (s BLSSignature) MarshalText() ([]byte, error) { return Hex(s[:]).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *BLSSignature) UnmarshalText(text []byte) error {
	return fillFromHex(s[:], text, "BLS signature")
}
