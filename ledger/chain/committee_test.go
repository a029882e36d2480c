package chain_test

import (
	"math"
	"slices"
	"testing"

	"github.com/cloudflare/circl/ecc/bls12381"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

// underBothSchemes shows that the stand-in refuses whatever BLS refuses.
func underBothSchemes(t *testing.T, test func(*testing.T, *chaintest.Network)) {
	for name, genuine := range map[string]bool{"bls": true, "stand-in": false} {
		t.Run(name, func(t *testing.T) {
			test(t, chaintest.New(chaintest.Options{Powers: []chain.Power{1, 0, 1, 1, 1}, RealBLS: genuine}))
		})
	}
}

var prepare = chain.Statement{Kind: chain.Prepare, View: 2, Height: 3, Digest: crypto.Hash{4}}

func TestQuorumsAgainstEverySubset(t *testing.T) {
	power := rapid.OneOf(rapid.Uint64Range(1, 4), rapid.Uint64Range(1, uint64(chain.MaxPower)))
	seeded.Check(t, func(t *rapid.T) {
		charter := new(chain.Charter)
		for _, p := range rapid.SliceOfN(power, 1, 7).Draw(t, "powers") {
			charter.Members = append(charter.Members, chain.Member{Power: chain.Power(p)})
		}
		c, total := chain.NewCommittee(nil, crypto.Hash{}, charter), charter.TotalPower()
		everyone, fewestToStall := byte(1<<c.Size()-1), c.Size()
		for a := range everyone + 1 {
			set := chain.Seats{a}
			require.Equal(t, 3*c.Power(set) > 2*total, c.Quorum(set))
			require.Equal(t, 3*c.Power(set) >= total, c.WeakQuorum(set))
			require.NotEqual(t, c.WeakQuorum(set), c.Quorum(chain.Seats{everyone &^ a}))
			if c.WeakQuorum(set) {
				fewestToStall = min(fewestToStall, len(slices.Collect(set.All())))
			}
			for b := range a {
				if c.Quorum(set) && c.Quorum(chain.Seats{b}) && !c.WeakQuorum(chain.Seats{a & b}) {
					t.Fatalf("quorums %b and %b may share no honest validator", a, b)
				}
			}
		}
		require.Equal(t, fewestToStall-1, charter.Tolerance())
	})
}

func TestQuorumsOfEqualValidators(t *testing.T) {
	for n, want := range map[int]chain.Power{1: 1, 2: 2, 3: 3, 4: 3, 5: 4, 6: 5, 7: 5, 100: 67} {
		charter := chaintest.New(chaintest.Options{Powers: chaintest.Equal(n)}).Committee.Charter
		require.Equal(t, want, charter.Quorum())
		require.Equal(t, (n-1)/3, charter.Tolerance())
	}
}

func TestFollowersHaveNoSeatAndThePrimaryRotates(t *testing.T) {
	n := chaintest.New(chaintest.Options{Powers: []chain.Power{1, 0, 5, 1}})
	_, seated := n.Committee.SeatOf(n.Members[1].NodeKey)
	require.False(t, seated)
	seat, _ := n.Committee.SeatOf(n.Members[2].NodeKey)
	require.Equal(t, chain.Seat(1), seat)

	charter := n.Genesis.Charter()
	charter.Epoch = 2
	c := chain.NewCommittee(n.Scheme, n.Hash, charter)
	require.Equal(t, []chain.Seat{2, 0, 2}, []chain.Seat{c.Primary(0), c.Primary(1), c.Primary(math.MaxUint64)})
}

func TestACertificateHoldsForOneStatementAndOneQuorum(t *testing.T) {
	underBothSchemes(t, func(t *testing.T, n *chaintest.Network) {
		c := n.Committee
		genuine := n.Certify(c, prepare)
		require.NoError(t, c.Verify(&genuine, chain.Prepare))
		require.Error(t, c.Verify(&genuine, chain.Commit))
		require.Error(t, chain.NewCommittee(n.Scheme, crypto.Hash{1}, c.Charter).Verify(&genuine, chain.Prepare))
		for name, change := range map[string]func(*chain.Certificate){
			"kind":           func(c *chain.Certificate) { c.Kind = chain.Commit },
			"epoch":          func(c *chain.Certificate) { c.Epoch++ },
			"view":           func(c *chain.Certificate) { c.View++ },
			"height":         func(c *chain.Certificate) { c.Height++ },
			"digest":         func(c *chain.Certificate) { c.Digest[31]++ },
			"signature":      func(c *chain.Certificate) { c.Signature[95]++ },
			"added signer":   func(c *chain.Certificate) { c.Signers.Add(3) },
			"swapped signer": func(c *chain.Certificate) { c.Signers.Add(3); c.Signers.Remove(0) },
			"unknown seat":   func(c *chain.Certificate) { c.Signers.Add(255) },
			"no signer":      func(c *chain.Certificate) { c.Signers = chain.Seats{} },
			"no quorum":      func(cert *chain.Certificate) { *cert = n.Certify(c, prepare, 0, 1) },
		} {
			cert := genuine
			change(&cert)
			require.Error(t, c.Verify(&cert, cert.Kind), name)
		}
	})
}

func TestEachShareMustBeItsSigners(t *testing.T) {
	underBothSchemes(t, func(t *testing.T, n *chaintest.Network) {
		c := n.Committee
		vote := n.Vote(c, 0, prepare)
		require.True(t, c.VerifyVote(0, vote))
		require.False(t, c.VerifyVote(1, vote) || c.VerifyVote(-1, vote) || c.VerifyVote(4, vote))
		require.False(t, c.VerifyVote(0, n.Vote(c, 0, chain.Statement{Kind: chain.Prepare, Epoch: 1})))

		_, ok := c.Combine(prepare, chain.Seats{0b111}, func(chain.Seat) crypto.BLSSignature { return vote.Signature })
		require.False(t, ok)
		key, message := n.Members[0].BLSKey, prepare.Message(n.Hash)
		_, ok = n.Scheme.Combine([]crypto.BLSPublicKey{key, key}, message, []crypto.BLSSignature{vote.Signature, vote.Signature})
		require.False(t, ok)
		_, ok = n.Scheme.Combine(nil, message, nil)
		require.False(t, ok)
	})
}

// verifiedByCircl checks an aggregate with a BLS library that shares no code with ours.
func verifiedByCircl(t *testing.T, keys []crypto.BLSPublicKey, message []byte, sig crypto.BLSSignature) bool {
	var sum, key bls12381.G1
	sum.SetIdentity()
	for _, k := range keys {
		require.NoError(t, key.SetBytes(k[:]))
		sum.Add(&sum, &key)
	}
	var hashed, aggregate bls12381.G2
	require.NoError(t, aggregate.SetBytes(sig[:]))
	hashed.Hash(message, []byte("BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_"))
	return bls12381.Pair(&sum, &hashed).IsEqual(bls12381.Pair(bls12381.G1Generator(), &aggregate))
}

func TestASecondLibraryAcceptsACertificate(t *testing.T) {
	n := chaintest.New(chaintest.Options{RealBLS: true})
	cert := n.Commit(n.Committee, chain.Header{Height: 7}, 0, 2, 3).Certificate
	keys := []crypto.BLSPublicKey{n.Members[0].BLSKey, n.Members[2].BLSKey, n.Members[3].BLSKey}
	require.True(t, verifiedByCircl(t, keys, cert.Message(n.Hash), cert.Signature))
	require.False(t, verifiedByCircl(t, keys[1:], cert.Message(n.Hash), cert.Signature))
	require.False(t, verifiedByCircl(t, keys, cert.Message(crypto.Hash{}), cert.Signature))
}

func TestAHandoverSeatsOnlyTheCharterThatWasCommitted(t *testing.T) {
	n := chaintest.New(chaintest.Options{})
	handover := func(epoch chain.Epoch, members int, seats ...chain.Seat) *chain.Handover {
		next := n.Genesis.Charter()
		next.Epoch, next.Members = epoch, next.Members[:members]
		return &chain.Handover{Last: n.Commit(n.Committee, chain.Header{Height: 5, NextCharter: next.Hash()}, seats...), Next: *next}
	}
	next, err := n.Committee.Next(handover(1, 3))
	require.NoError(t, err)
	require.Equal(t, 3, next.Size())
	_, err = next.Next(handover(2, 2))
	require.ErrorContains(t, err, "not for a commit of epoch 1")

	swapped, moved := handover(1, 3), handover(1, 3)
	swapped.Next.Members[0].Power++
	moved.Last.Header.Time++
	for _, h := range []*chain.Handover{swapped, moved, handover(2, 3), handover(1, 0), handover(1, 3, 0, 1)} {
		_, err = n.Committee.Next(h)
		require.Error(t, err)
	}
}

func TestAProposalMustKeepTheLimits(t *testing.T) {
	limits := chain.Limits{KeyBytes: 1, ValueBytes: 1, TxBytes: 4096, BlockTxs: 3, BlockBytes: 8192, Window: 1}
	n := chaintest.New(chaintest.Options{Accounts: 1, Limits: limits})
	sized := func(bytes int) chain.Tx {
		return n.Sign(n.Accounts[0], chain.ApplicationTx, 0, make([]byte, bytes-chain.MinTxBytes))
	}
	small, large, foreign := sized(200), sized(4096), chain.Draft{Kind: chain.ApplicationTx}.Sign(n.Accounts[0])
	for _, txs := range []chain.Txs{{large, large}, {small, small, small}} {
		require.NoError(t, n.Committee.CheckProposal(chain.NewProposal(0, 1, 0, txs)))
		require.Error(t, n.Committee.CheckProposal(chain.NewProposal(1, 1, 0, txs)))
	}
	for _, txs := range []chain.Txs{nil, {large, large, small}, {small, small, small, small}, {sized(4097)}, {foreign}} {
		require.Error(t, n.Committee.CheckProposal(chain.NewProposal(0, 1, 0, txs)))
	}
}

func TestOnlyConflictingVotesAreEvidence(t *testing.T) {
	underBothSchemes(t, func(t *testing.T, n *chaintest.Network) {
		accuse := func(accused int, a, b chain.Statement) error {
			e := chain.NewEvidence(n.Members[accused].BLSKey, n.Vote(n.Committee, 0, a), n.Vote(n.Committee, 0, b))
			return e.Verify(n.Scheme, n.Hash)
		}
		other := prepare
		other.Digest[0]--
		require.NoError(t, accuse(0, prepare, other))
		require.NoError(t, accuse(0, other, prepare))
		require.Error(t, accuse(2, prepare, other))
		require.Error(t, accuse(0, prepare, prepare))
		for _, change := range []func(a, b *chain.Statement){
			func(_, b *chain.Statement) { b.Epoch++ },
			func(_, b *chain.Statement) { b.View++ },
			func(_, b *chain.Statement) { b.Height++ },
			func(_, b *chain.Statement) { b.Kind = chain.Commit },
			func(a, b *chain.Statement) { a.Kind, b.Kind = chain.ViewChange, chain.ViewChange },
		} {
			a, b := prepare, other
			change(&a, &b)
			require.Error(t, accuse(0, a, b))
		}
	})
}
