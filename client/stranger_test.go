package client_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/cloudflare/circl/ecc/bls12381"
	ics23 "github.com/cosmos/ics23/go"
	"github.com/stretchr/testify/require"
	merkleproof "github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/state/icsproof"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

var update = flag.Bool("update", false, "write testdata/proofs.json anew")

// vectors are what docs/proofs.md offers to the authors of other verifiers.
type vectors struct {
	Genesis *chain.Genesis             `json:"genesis"`
	Results map[string]json.RawMessage `json:"results"`
}

func loadVectors(t *testing.T) (v vectors) {
	if *update {
		f := start(t, rpctest.Options{Options: chaintest.Options{RealBLS: true}})
		v = vectors{f.Genesis, map[string]json.RawMessage{}}
		for name, text := range f.proved() {
			v.Results[name] = text
		}
		require.NoError(t, os.WriteFile("testdata/proofs.json", append(must(json.MarshalIndent(v, "", "  ")), '\n'), 0o644))
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/proofs.json")), &v))
	return v
}

// A proof that a user has saved must verify for ever, wording included.
func TestSavedProofsStillVerify(t *testing.T) {
	saved := loadVectors(t)
	v := must(client.NewVerifier(saved.Genesis, client.VerifierOptions{}))
	for name, text := range saved.Results {
		_, err := v.VerifyJSON(text)
		require.NoError(t, err, name)
	}
}

// stranger reads a proof as the docs describe it, with none of Tagma's decoders,
// and checks it with other people's libraries.
type stranger struct {
	t       *testing.T
	rest    []byte
	genesis []byte
	keys    [][]byte
	powers  []uint64
}

func (s *stranger) take(n int) (part []byte) { part, s.rest = s.rest[:n], s.rest[n:]; return part }
func (s *stranger) count() int               { return int(binary.BigEndian.Uint32(s.take(4))) }

func sum(parts ...[]byte) []byte { hash := sha256.Sum256(slices.Concat(parts...)); return hash[:] }

// certified checks a header's certificate with circl, and returns the header.
func (s *stranger) certified() (header []byte) {
	header, statement := s.take(192), s.take(57)
	bitmap, signature := s.take(int(s.take(1)[0])), s.take(96)
	require.Equal(s.t, slices.Concat([]byte{2}, header[4:12], statement[9:17], header[12:20], sum([]byte("tagma/header\x00"), header)), statement)

	var key, share bls12381.G1
	var signed, total uint64
	key.SetIdentity()
	for seat, power := range s.powers {
		if total += power; seat/8 < len(bitmap) && bitmap[seat/8]>>(seat%8)&1 == 1 {
			require.NoError(s.t, share.SetBytes(s.keys[seat]))
			key.Add(&key, &share)
			signed += power
		}
	}
	require.Greater(s.t, 3*signed, 2*total)
	var point, hashed bls12381.G2
	require.NoError(s.t, point.SetBytes(signature))
	for tag, want := range map[string]bool{"tagma/commit\x00": true, "tagma/prepare\x00": false} {
		hashed.Hash(slices.Concat([]byte(tag), s.genesis, statement[1:]), []byte("BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_"))
		require.Equal(s.t, want, bls12381.Pair(&key, &hashed).IsEqual(bls12381.Pair(bls12381.G1Generator(), &point)))
	}
	return header
}

// charter reads a member list, seats its validators, and returns its hash.
func (s *stranger) charter() []byte {
	start := s.rest
	s.take(8 + 4 + 24)
	s.keys, s.powers = nil, nil
	for range s.count() {
		s.take(s.count() + 32)
		key := s.take(48)
		if power := binary.BigEndian.Uint64(s.take(96 + 32 + 8)[128:]); power > 0 {
			s.keys, s.powers = append(s.keys, key), append(s.powers, power)
		}
	}
	return sum([]byte("tagma/charter\x00"), start[:len(start)-len(s.rest)])
}

func follow(t *testing.T, genesis *chain.Genesis, kind byte, proof []byte) (_ *stranger, header []byte) {
	hash := genesis.Hash()
	s := &stranger{t: t, rest: genesis.Charter().Append(nil), genesis: hash[:]}
	s.charter()
	s.rest = proof
	require.Equal(t, kind, s.take(1)[0])
	for range s.count() {
		last := s.certified()
		require.Equal(t, last[160:], s.charter())
	}
	return s, s.certified()
}

func TestAStrangerChecksReceipts(t *testing.T) {
	saved := loadVectors(t)
	for _, name := range []string{"first epoch", "failed", "governance"} {
		var r client.Receipt
		require.NoError(t, json.Unmarshal(saved.Results[name], &r))
		s, header := follow(t, saved.Genesis, 1, r.Proof)
		var path [][]byte
		for range s.count() {
			path = append(path, s.take(32))
		}
		require.Empty(t, s.rest)

		u32 := binary.BigEndian.AppendUint32
		leaf := u32(u32(sum(r.Transaction.Raw), uint32(r.Code)), uint32(len(r.Parties)))
		for _, party := range r.Parties {
			leaf = append(leaf, party[:]...)
		}
		leaf = u32(append(u32(leaf, uint32(len(r.Data))), r.Data...), 0)
		included := func() error {
			hasher := rfc6962.DefaultHasher
			return merkleproof.VerifyInclusion(hasher, uint64(r.Index), uint64(binary.BigEndian.Uint32(header[92:])), hasher.HashLeaf(leaf), path, header[96:128])
		}
		require.NoError(t, included())
		leaf[35] ^= 1
		require.Error(t, included())
	}
}

func TestAStrangerChecksState(t *testing.T) {
	saved := loadVectors(t)
	for _, name := range []string{"account", "no account", "record", "no record"} {
		var account client.Account
		var record client.Record
		require.NoError(t, json.Unmarshal(saved.Results[name], &account))
		require.NoError(t, json.Unmarshal(saved.Results[name], &record))
		var key, value []byte
		s, header := follow(t, saved.Genesis, map[bool]byte{true: 2, false: 3}[record.Key == nil], record.Proof)
		if record.Key == nil {
			key, value = append([]byte("a"), account.Address[:]...), s.take(s.count())
		} else if key = slices.Concat([]byte("kr"), record.Owner[:], record.Key); record.Value != nil {
			value = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, record.Version), uint64(record.WrittenHeight)), *record.Value...)
		}
		var state proof.Proof
		require.NoError(t, state.UnmarshalBinary(s.rest))
		converted, root := icsproof.Convert(&state, key, value), header[128:160]
		require.Equal(t, len(value) > 0, ics23.VerifyMembership(ics23.SmtSpec, root, converted, key, sum(value)), name)
		require.Equal(t, len(value) == 0, ics23.VerifyNonMembership(ics23.SmtSpec, root, converted, key), name)
	}
}
