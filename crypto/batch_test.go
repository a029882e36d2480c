package crypto

import (
	stded25519 "crypto/ed25519"
	"crypto/sha512"
	"slices"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/internal/seeded"
)

func signed(signer, message int) Signed {
	key, text := NewPrivateKey(Seed{byte(signer), byte(signer >> 8)}), []byte{byte(message), byte(message >> 8)}
	sig := key.Sign(text)
	return Signed{key.Public(), text, sig[:]}
}

func encodePoint(p *curve.EdwardsPoint) [32]byte {
	return *curve.NewCompressedEdwardsY().SetEdwardsPoint(p)
}

// withTorsion signs with a nonce point that has a small-order part. Only the
// cofactored equation accepts that.
func withTorsion(t *testing.T) Signed {
	secret, nonce, message := scalar.NewFromUint64(7), scalar.NewFromUint64(11), []byte("torsion")
	key := encodePoint(curve.NewEdwardsPoint().MulBasepoint(curve.ED25519_BASEPOINT_TABLE, secret))
	point := curve.NewEdwardsPoint().MulBasepoint(curve.ED25519_BASEPOINT_TABLE, nonce)
	r := encodePoint(point.Add(point, curve.EIGHT_TORSION[1]))
	wide := sha512.Sum512(slices.Concat(r[:], key[:], message))
	s, err := scalar.NewFromBytesModOrderWide(wide[:])
	require.NoError(t, err)
	sig := append(r[:], make([]byte, 32)...)
	require.NoError(t, s.Add(s.Mul(s, secret), nonce).ToBytes(sig[32:]))
	return Signed{key, message, sig}
}

// withOrderAdded returns the same signature with S+L in place of S.
func withOrderAdded(t *testing.T, s Signed) Signed {
	var order Hex
	require.NoError(t, order.UnmarshalText([]byte("edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010")))
	s.Signature = slices.Clone(s.Signature)
	for i, carry := 0, 0; i < 32; i++ {
		carry += int(s.Signature[32+i]) + int(order[i])
		s.Signature[32+i], carry = byte(carry), carry>>8
	}
	return s
}

func TestEveryPathAgreesOnOddSignatures(t *testing.T) {
	good, identity := signed(1, 1), [32]byte{1}
	for name, c := range map[string]struct {
		Signed
		want, standardLibrary bool
	}{
		"ordinary":          {good, true, true},
		"nonce has torsion": {withTorsion(t), true, false},
		"small-order key":   {Signed{identity, good.Message, append(identity[:], make([]byte, 32)...)}, false, true},
		"S is not reduced":  {withOrderAdded(t, good), false, false},
		"key off the curve": {Signed{PublicKey{2}, good.Message, good.Signature}, false, false},
		"short signature":   {Signed{good.Key, good.Message, good.Signature[:63]}, false, false},
		"no signature":      {Signed{good.Key, good.Message, nil}, false, false},
	} {
		require.Equal(t, c.standardLibrary, stded25519.Verify(c.Key[:], c.Message, c.Signature), name)
		if len(c.Signature) == SignatureSize {
			require.Equal(t, c.want, c.Key.Verify(c.Message, Signature(c.Signature)), name)
		}
		for _, n := range []int{1, 2, retryBatch + 2} {
			at := func(i int) Signed {
				if i == n-1 {
					return c.Signed
				}
				return signed(2, i)
			}
			// A key is expanded from its second appearance.
			v := NewBatchVerifier()
			for range 3 {
				require.Equal(t, c.want, v.allGood(0, n, at), name)
				require.Equal(t, c.want, len(v.Verify(n, at)) == 0, name)
			}
		}
	}
}

func TestBatchFindsExactlyTheBadSignatures(t *testing.T) {
	var good []Signed
	for i := range 2*retryBatch + 2 {
		good = append(good, signed(i%50, i))
	}
	v := NewBatchVerifier()
	seeded.Check(t, func(t *rapid.T) {
		batch := slices.Clone(good[:rapid.IntRange(1, len(good)).Draw(t, "size")])
		bad := rapid.SliceOfNDistinct(rapid.IntRange(0, len(batch)-1), 0, 3, rapid.ID).Draw(t, "bad")
		for _, i := range bad {
			all := slices.Concat(batch[i].Key[:], batch[i].Signature, batch[i].Message)
			bit := rapid.IntRange(0, 8*len(all)-1).Draw(t, "bit")
			all[bit/8] ^= 1 << (bit % 8)
			batch[i] = Signed{PublicKey(all), all[96:], all[32:96]}
		}
		var reused []byte
		require.ElementsMatch(t, bad, v.Verify(len(batch), func(i int) Signed {
			reused = append(append(reused[:0], batch[i].Signature...), batch[i].Message...)
			return Signed{batch[i].Key, reused[SignatureSize:], reused[:SignatureSize]}
		}))
	})
}

func TestAnEmptyBatchHasNoBadSignature(t *testing.T) {
	require.Empty(t, NewBatchVerifier().Verify(0, nil))
}

func BenchmarkBatchOf1024(b *testing.B) {
	var batch []Signed
	for i := range 1024 {
		batch = append(batch, signed(i, i))
	}
	v := NewBatchVerifier()
	for b.Loop() {
		v.Verify(len(batch), func(i int) Signed { return batch[i] })
	}
}
