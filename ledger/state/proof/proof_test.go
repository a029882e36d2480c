package proof_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

func FuzzProof(f *testing.F) {
	neighbor := &proof.Neighbor{Key: []byte("key"), Siblings: proof.Siblings{{1}, {}, {2}}}
	for _, p := range []proof.Proof{{Present: true, Siblings: neighbor.Siblings}, {Left: neighbor}, {Left: neighbor, Right: neighbor}} {
		data, err := p.MarshalBinary()
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p, fromText proof.Proof
		if p.UnmarshalBinary(data) != nil {
			return
		}
		text, err := p.MarshalText()
		require.NoError(t, err)
		require.NoError(t, fromText.UnmarshalText(text))
		again, err := fromText.MarshalBinary()
		require.NoError(t, err)
		require.Equal(t, data, again)
		require.Error(t, p.Verify(crypto.Hash{1}, []byte("other"), nil, p.Present))
	})
}
