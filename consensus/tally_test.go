package consensus_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

var (
	statement = chain.Statement{Kind: chain.Prepare, View: 3, Height: 7, Digest: crypto.Hash{1}}
	rival     = chain.Statement{Kind: chain.Prepare, View: 3, Height: 7, Digest: crypto.Hash{2}}
)

// count is seat 0's tally for the place of statement.
type count struct {
	*consensus.Tally
	*chaintest.Meter
	network *chaintest.Network
	voter   consensus.Voter
}

func newCount(network *chaintest.Network) *count {
	c := &count{network: network, Meter: &chaintest.Meter{Scheme: network.Scheme}}
	committee := chain.NewCommittee(c.Meter, network.Hash, network.Committee.Charter)
	c.voter = consensus.NewVoter(consensus.Config{Committee: committee, Signer: network.SignerAt(committee, 0)})
	c.Tally = c.voter.NewTally(statement.Kind, statement.View, statement.Height)
	return c
}

func (c *count) vote(seat chain.Seat, s chain.Statement) chain.Vote {
	return c.network.Vote(c.network.Committee, seat, s)
}

func (c *count) add(s chain.Statement, seats ...chain.Seat) {
	for _, seat := range seats {
		c.Add(seat, c.vote(seat, s))
	}
}

func eachScheme(t *testing.T, test func(t *testing.T, c *count)) {
	for name, realBLS := range map[string]bool{"stand-in": false, "BLS": true} {
		t.Run(name, func(t *testing.T) { test(t, newCount(chaintest.New(chaintest.Options{RealBLS: realBLS}))) })
	}
}

func TestAQuorumIsVerifiedOnce(t *testing.T) {
	eachScheme(t, func(t *testing.T, c *count) {
		c.Cast(statement.Digest)
		c.add(statement, 1)
		require.Nil(t, c.Certificate())
		c.add(statement, 2)
		require.NoError(t, c.network.Committee.Verify(c.Certificate(), chain.Prepare))
		c.add(statement, 3)
		require.Equal(t, statement, c.Certificate().Statement)
		require.Equal(t, []int{1, 0}, []int{c.Combined, c.Verified})
	})
}

func TestARepeatedVoteCountsOnce(t *testing.T) {
	eachScheme(t, func(t *testing.T, c *count) {
		c.add(statement, 1, 2, 2, 1, 2)
		require.False(t, c.Add(1, c.vote(1, statement)))
		require.Nil(t, c.Certificate())
		require.Empty(t, c.voter.Out.Evidence)
	})
}

func TestAVoteCountsForExactlyWhatWasSigned(t *testing.T) {
	for field, shift := range map[string]func(*chain.Statement){
		"kind":   func(s *chain.Statement) { s.Kind++ },
		"epoch":  func(s *chain.Statement) { s.Epoch++ },
		"view":   func(s *chain.Statement) { s.View++ },
		"height": func(s *chain.Statement) { s.Height-- },
		"digest": func(s *chain.Statement) { s.Digest[0]++ },
	} {
		shifted := statement
		shift(&shifted)
		for how, claimed := range map[string]chain.Statement{"openly": shifted, "in the signature only": statement} {
			t.Run(field+" shifted "+how, func(t *testing.T) {
				eachScheme(t, func(t *testing.T, c *count) {
					c.add(statement, 0, 1)
					c.Add(2, chain.Vote{Statement: claimed, Signature: c.vote(2, shifted).Signature})
					require.Nil(t, c.Certificate())
					c.add(statement, 3)
					require.False(t, c.Certificate().Signers.Has(2))
				})
			})
		}
	}
}

func TestABadShareIsDroppedAndItsAuthorNoLongerTrusted(t *testing.T) {
	for name, share := range map[string]func(c *count) crypto.BLSSignature{
		"zero":           func(*count) crypto.BLSSignature { return crypto.BLSSignature{} },
		"infinity":       func(*count) crypto.BLSSignature { return crypto.BLSSignature{0xc0} },
		"another seat's": func(c *count) crypto.BLSSignature { return c.vote(1, statement).Signature },
		"another chain's": func(c *count) crypto.BLSSignature {
			return c.network.Members[3].Signer.Sign(statement.Message(crypto.Hash{9}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachScheme(t, func(t *testing.T, c *count) {
				for _, combines := range []int{2, 1} { // the second time, no aggregate is wasted
					c.Tally, c.Combined = c.voter.NewTally(statement.Kind, statement.View, statement.Height), 0
					c.Add(3, chain.Vote{Statement: statement, Signature: share(c)})
					c.add(statement, 0, 1, 3)
					require.Nil(t, c.Certificate())
					c.add(statement, 2)
					require.NoError(t, c.network.Committee.Verify(c.Certificate(), chain.Prepare))
					require.Equal(t, combines, c.Combined)
				}
				require.Equal(t, []consensus.Note{{Name: "bad-share", Detail: "node3 sent a vote with a bad signature", Alarm: true}}, c.voter.Out.Notes)
			})
		})
	}
}

func TestConflictingVotesBecomeEvidenceOnce(t *testing.T) {
	eachScheme(t, func(t *testing.T, c *count) {
		c.add(statement, 1)
		c.add(rival, 1, 1, 1)
		require.Len(t, c.voter.Out.Evidence, 1)
		require.NoError(t, c.voter.Out.Evidence[0].Verify(c.network.Scheme, c.network.Hash))
		require.False(t, c.Voters(rival.Digest).Has(1), "the first vote stands")
	})
}

func TestAForgedSecondVoteIsNoEvidenceAndIsCheckedOnce(t *testing.T) {
	eachScheme(t, func(t *testing.T, c *count) {
		c.add(statement, 1)
		for range 10 {
			c.Add(1, c.vote(2, rival))
		}
		require.Empty(t, c.voter.Out.Evidence)
		require.LessOrEqual(t, c.Verified, 2)
	})
}

func TestTallyAgreesWithAPlainCount(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		powers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) chain.Power { return chain.Power(rapid.IntRange(1, 4).Draw(t, "power")) }), 1, 7).Draw(t, "powers")
		c := newCount(chaintest.New(chaintest.Options{Powers: powers}))
		voted, sums := map[chain.Seat]bool{}, map[chain.Statement]chain.Power{}
		for range 3 * len(powers) {
			seat := chain.Seat(rapid.IntRange(0, len(powers)-1).Draw(t, "seat"))
			vote := c.vote(seat, rapid.SampledFrom([]chain.Statement{statement, statement, rival}).Draw(t, "statement"))
			if rapid.IntRange(0, 5).Draw(t, "forged") == 5 {
				vote.Signature[0]++
			} else if !voted[seat] {
				sums[vote.Statement] += powers[seat]
			}
			require.Equal(t, !voted[seat], c.Add(seat, vote))
			voted[seat] = true

			cert, total := c.Certificate(), c.network.Committee.Charter.TotalPower()
			require.Equal(t, 3*max(sums[statement], sums[rival]) > 2*total, cert != nil)
			if cert != nil {
				require.NoError(t, c.network.Committee.Verify(cert, chain.Prepare))
			}
		}
	})
}
