package crypto

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/herumi/bls-eth-go-binary/bls"
	"github.com/stretchr/testify/require"
)

// eachVector runs check on every public test vector file that pattern matches.
func eachVector[T any](t *testing.T, pattern string, check func(t *testing.T, vector T)) {
	root := filepath.Join("..", "..", "shared", "vectors")
	if _, err := os.Stat(root); err != nil {
		t.Skipf("the public test vectors are not in %s", root)
	}
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			var vector T
			require.NoError(t, json.Unmarshal(data, &vector))
			check(t, vector)
		})
	}
}

type blsVector[Out any] struct {
	Input struct {
		Privkey, Pubkey, Message, Signature Hex
		Pubkeys                             []BLSPublicKey
	}
	Output Out
}

func TestEd25519Vectors(t *testing.T) {
	type vector struct {
		Seed, Message, Signature Hex
		PublicKey                PublicKey `json:"public_key"`
	}
	eachVector(t, "ed25519-rfc8032/*.json", func(t *testing.T, vectors []vector) {
		require.NotEmpty(t, vectors)
		var batch []Signed
		for _, v := range vectors {
			key := NewPrivateKey(Seed(v.Seed))
			require.Equal(t, v.PublicKey, key.Public())
			require.Equal(t, Seed(v.Seed), key.Seed())
			require.Equal(t, Signature(v.Signature), key.Sign(v.Message))
			require.True(t, v.PublicKey.Verify(v.Message, Signature(v.Signature)))
			batch = append(batch, Signed{v.PublicKey, v.Message, v.Signature})
		}
		require.True(t, NewBatchVerifier().allGood(0, len(batch), func(i int) Signed { return batch[i] }))
	})
}

func TestBLSSignVectors(t *testing.T) {
	eachVector(t, "bls12-381-tests/sign/*", func(t *testing.T, v blsVector[*BLSSignature]) {
		secret := new(bls.SecretKey)
		require.NoError(t, secret.Deserialize(v.Input.Privkey))
		key := BLSPrivateKey{hide(secret), BLSPublicKey(secret.GetPublicKey().Serialize())}
		sig := key.Sign(v.Input.Message)
		// No seed gives the zero key, and nothing that it signs is accepted.
		require.Equal(t, v.Output != nil, BLS{}.Verify([]BLSPublicKey{key.Public()}, v.Input.Message, sig))
		if v.Output != nil {
			require.Equal(t, *v.Output, sig)
		}
	})
}

func TestBLSVerifyVectors(t *testing.T) {
	eachVector(t, "bls12-381-tests/verify/*", func(t *testing.T, v blsVector[bool]) {
		require.Equal(t, v.Output, BLS{}.Verify([]BLSPublicKey{BLSPublicKey(v.Input.Pubkey)}, v.Input.Message, BLSSignature(v.Input.Signature)))
	})
	eachVector(t, "bls12-381-tests/fast_aggregate_verify/*", func(t *testing.T, v blsVector[bool]) {
		require.Equal(t, v.Output, BLS{}.Verify(v.Input.Pubkeys, v.Input.Message, BLSSignature(v.Input.Signature)))
	})
}

var (
	infiniteKey       = BLSPublicKey{0xc0}
	infiniteSignature = BLSSignature{0xc0}
)

func TestBLSAggregateVectors(t *testing.T) {
	type vector struct {
		Input  []BLSSignature
		Output *BLSSignature
	}
	eachVector(t, "bls12-381-tests/aggregate/*", func(t *testing.T, v vector) {
		sum, _, ok := sumPoints([]BLSPublicKey{blsKey(0).Public()}, v.Input)
		require.Equal(t, v.Output != nil && *v.Output != infiniteSignature, ok)
		if ok {
			require.Equal(t, *v.Output, BLSSignature(sum.Serialize()))
		}
	})
}

// Tagma is stricter than these vectors in one thing: it refuses the point at infinity.
func TestBLSDecodingVectors(t *testing.T) {
	eachVector(t, "bls12-381-tests/deserialization_G?/*", func(t *testing.T, v blsVector[bool]) {
		key, share := blsKey(0).Public(), blsKey(0).Sign([]byte("any"))
		var err error
		if v.Input.Pubkey != nil {
			err = key.UnmarshalText([]byte(v.Input.Pubkey.String()))
		} else {
			err = share.UnmarshalText([]byte(v.Input.Signature.String()))
		}
		_, _, ok := sumPoints([]BLSPublicKey{key}, []BLSSignature{share})
		require.Equal(t, v.Output && !strings.Contains(t.Name(), "infinity"), err == nil && ok)
	})
}
