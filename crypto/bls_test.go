package crypto

import (
	"fmt"
	"testing"

	"github.com/herumi/bls-eth-go-binary/bls"
	"github.com/stretchr/testify/require"
)

func blsKey(i byte) BLSPrivateKey { return NewBLSPrivateKey(Seed{i}) }

func blsShares(n int, message []byte) (keys []BLSPublicKey, shares []BLSSignature) {
	for i := range byte(n) {
		keys, shares = append(keys, blsKey(i).Public()), append(shares, blsKey(i).Sign(message))
	}
	return keys, shares
}

// Bit 5 of a compressed point is the sign of y.
const negate = 0x20

func TestBLSRefusesWhatHerumiLetsThrough(t *testing.T) {
	message := []byte("message")
	keys, shares := blsShares(2, message)
	oppositeKey, oppositeShare := keys[0], shares[0]
	oppositeKey[0] ^= negate
	oppositeShare[0] ^= negate

	for name, c := range map[string]struct {
		keys   []BLSPublicKey
		shares []BLSSignature
		want   bool
	}{
		"honest":            {keys, shares, true},
		"negated":           {[]BLSPublicKey{oppositeKey}, []BLSSignature{oppositeShare}, true},
		"no signer":         {nil, nil, false},
		"no share":          {keys, nil, false},
		"missing share":     {keys, shares[:1], false},
		"only infinity":     {[]BLSPublicKey{infiniteKey}, []BLSSignature{infiniteSignature}, false},
		"an infinite key":   {[]BLSPublicKey{keys[0], infiniteKey}, shares[:1], false},
		"an infinite share": {keys[:1], []BLSSignature{shares[0], infiniteSignature}, false},
		"repeated signer":   {[]BLSPublicKey{keys[0], keys[0]}, []BLSSignature{shares[0], shares[0]}, false},
		"keys that cancel":  {[]BLSPublicKey{keys[0], oppositeKey}, []BLSSignature{shares[0], oppositeShare}, false},
		"zero bytes":        {[]BLSPublicKey{{}}, []BLSSignature{{}}, false},
	} {
		sum, ok := BLS{}.Combine(c.keys, message, c.shares)
		require.Equal(t, c.want, ok, name)
		require.Equal(t, c.want, BLS{}.Verify(c.keys, message, sum), name)
	}
	require.False(t, BLS{}.Verify(keys[:1], nil, shares[0]))
}

func TestBLSRefusesARepeatedSignersTrueAggregate(t *testing.T) {
	message := make([]byte, HashSize)
	keys, shares := blsShares(1, message)
	twice, _, ok := sumPoints(keys, []BLSSignature{shares[0], shares[0]})
	require.True(t, ok)
	point, _ := keys[0].point()
	require.True(t, twice.FastAggregateVerify([]bls.PublicKey{*point, *point}, message))
	require.False(t, BLS{}.Verify([]BLSPublicKey{keys[0], keys[0]}, message, BLSSignature(twice.Serialize())))
}

func TestPossessionHasItsOwnTag(t *testing.T) {
	key, public := blsKey(1), blsKey(1).Public()
	require.True(t, public.VerifyPossession(BLS{}, ProvePossession(key)))
	require.False(t, public.VerifyPossession(BLS{}, ProvePossession(blsKey(2))))
	require.False(t, public.VerifyPossession(BLS{}, BLSSignature(key.secret.get().GetPop().Serialize())))
	require.False(t, infiniteKey.VerifyPossession(BLS{}, infiniteSignature))
}

func TestPossessionKeepsOutARogueKey(t *testing.T) {
	message, victim, own := []byte("the victim never signed this"), blsKey(1).Public(), blsKey(2)
	opposite := victim
	opposite[0] ^= negate
	_, point, ok := sumPoints([]BLSPublicKey{own.Public(), opposite}, []BLSSignature{own.Sign(message)})
	require.True(t, ok)
	rogue := BLSPublicKey(point.Serialize())
	require.True(t, BLS{}.Verify([]BLSPublicKey{victim, rogue}, message, own.Sign(message)))
	require.False(t, rogue.VerifyPossession(BLS{}, own.Sign(rogue.possessionMessage())))
}

func TestTheZeroSeedGivesAWorkingKey(t *testing.T) {
	key := NewBLSPrivateKey(Seed{})
	require.True(t, key.Public().VerifyPossession(BLS{}, ProvePossession(key)))
}

func TestPrintingAKeyShowsNoSecret(t *testing.T) {
	seed := Seed(Sum([]byte("secret")))
	ed, voting := NewPrivateKey(seed), NewBLSPrivateKey(seed)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		text := fmt.Sprintf(verb, struct {
			Ed     PrivateKey
			Voting BLSPrivateKey
			hidden PrivateKey
		}{ed, voting, ed})
		for _, secret := range []string{Hex(seed[:]).String(), "43 184 13 83 123", "0x2b, 0xb8, 0xd", string(seed[:8]), voting.secret.get().SerializeToHexStr()} {
			require.NotContains(t, text, secret, verb)
		}
	}
}

func FuzzBLSPoints(f *testing.F) {
	message := []byte("message")
	keys, shares := blsShares(1, message)
	f.Add(keys[0][:], shares[0][:])
	f.Add(infiniteKey[:], infiniteSignature[:])
	f.Fuzz(func(t *testing.T, keyBytes, sigBytes []byte) {
		var key BLSPublicKey
		var sig BLSSignature
		copy(key[:], keyBytes)
		copy(sig[:], sigBytes)
		if sum, ok := (BLS{}).Combine([]BLSPublicKey{key}, message, []BLSSignature{sig}); ok {
			require.Equal(t, sig, sum, "a signature has one encoding")
		}
	})
}

func BenchmarkBLSCombine(b *testing.B) {
	message := []byte("message")
	keys, shares := blsShares(3, message)
	for b.Loop() {
		BLS{}.Combine(keys, message, shares)
	}
}
