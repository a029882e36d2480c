package crypto

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
)

func TestMerkleTreeIsThatOfRFC6962(t *testing.T) {
	reference := testonly.New(rfc6962.DefaultHasher)
	require.Equal(t, Hash(reference.Hash()), MerkleRoot(nil))
	var leaves []Hash
	for size := 1; size <= 70; size++ {
		data := bytes.Repeat([]byte{byte(size)}, 3*(size-1))
		reference.AppendData(data)
		leaves = append(leaves, MerkleLeaf(data))
		root := MerkleRoot(leaves)
		require.Equal(t, Hash(reference.Hash()), root)
		for i, leaf := range leaves {
			path := MerklePath(leaves, i)
			var siblings [][]byte
			for j := range path {
				siblings = append(siblings, path[j][:])
			}
			require.NoError(t, proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(i), uint64(size), leaf[:], siblings, root[:]))

			leadsToRoot := func(index int, path []Hash) bool {
				climbed, ok := MerkleRootFromPath(leaf, index, size, path)
				return ok && climbed == root
			}
			require.True(t, leadsToRoot(i, path))
			require.False(t, leadsToRoot(i+1, path) || leadsToRoot(i-1, path) || leadsToRoot(i, append(path, root)))
			require.False(t, size > 1 && leadsToRoot(i, path[1:]))
		}
	}
}

func TestHexTakesEitherCaseAndAPrefix(t *testing.T) {
	want := Sum(nil)
	for _, text := range []string{want.String(), "0x" + want.String(), strings.ToUpper("0x" + want.String())} {
		var got Hash
		require.NoError(t, got.UnmarshalText([]byte(text)))
		require.Equal(t, want, got)
	}
}

func TestBadHexChangesNothingAndIsNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "hash has 0 hex digits, not 64",
		"abc":                      "odd length",
		strings.Repeat("zz", 32):   "hash is not hex",
		strings.Repeat("ab", 1000): "hash has 2000 hex digits, not 64",
	} {
		got := Hash{1}
		err := got.UnmarshalText([]byte(text))
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 100)
		require.Equal(t, Hash{1}, got)
	}
}

func FuzzHex(f *testing.F) {
	f.Add("0xAb01")
	f.Fuzz(func(t *testing.T, text string) {
		var h Hex
		if h.UnmarshalText([]byte(text)) == nil {
			require.Equal(t, strings.TrimPrefix(strings.ToLower(text), "0x"), h.String())
		}
		var sig BLSSignature
		require.Equal(t, len(h) == BLSSignatureSize, sig.UnmarshalText([]byte(text)) == nil)
	})
}
