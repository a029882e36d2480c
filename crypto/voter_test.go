package crypto_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
)

func TestVoterCombinesExactlyAsBLSDoes(t *testing.T) {
	a, b, c := crypto.NewBLSPrivateKey(crypto.Seed{1}), crypto.NewBLSPrivateKey(crypto.Seed{2}), crypto.NewBLSPrivateKey(crypto.Seed{3})
	voter, signed, unsigned := crypto.NewBLSVoter(a), []byte("signed"), []byte("unsigned")
	require.Equal(t, a.Sign(signed), voter.Sign(signed))

	type keys = []crypto.BLSPublicKey
	type shares = []crypto.BLSSignature
	for _, m := range [][]byte{signed, unsigned} {
		for name, tc := range map[string]struct {
			keys   keys
			shares shares
			valid  bool
		}{
			"with its own share":    {keys{a.Public(), b.Public()}, shares{a.Sign(m), b.Sign(m)}, true},
			"without its own share": {keys{b.Public(), c.Public()}, shares{b.Sign(m), c.Sign(m)}, true},
			"another message":       {keys{a.Public(), b.Public()}, shares{a.Sign(m), b.Sign([]byte("other"))}, false},
			"another signer":        {keys{a.Public(), b.Public()}, shares{a.Sign(m), c.Sign(m)}, false},
			"its own share twice":   {keys{a.Public(), b.Public()}, shares{a.Sign(m), a.Sign(m)}, false},
			"a repeated key":        {keys{b.Public(), b.Public()}, shares{b.Sign(m), b.Sign(m)}, false},
			"infinity":              {keys{b.Public()}, shares{{0xc0}}, false},
			"nobody":                {nil, nil, false},
		} {
			want, _ := crypto.BLS{}.Combine(tc.keys, m, tc.shares)
			got, ok := voter.Combine(tc.keys, m, tc.shares)
			require.Equal(t, tc.valid, ok, name)
			require.Equal(t, want, got, name)
		}
	}
}
