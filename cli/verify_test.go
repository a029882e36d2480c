package cli

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/founding"
)

// No honest network yields evidence, so the scripts cannot fetch any.
func TestVerifyChecksEveryItemOfAPageOfEvidence(t *testing.T) {
	t.Chdir(t.TempDir())
	n := chaintest.New(chaintest.Options{Powers: chaintest.Equal(4), RealBLS: true})
	require.NoError(t, founding.Write("genesis.json", n.Genesis))
	var page client.Page[*client.Evidence]
	for seat := range chain.Seat(2) {
		vote := func(digest byte) chain.Vote {
			return n.Vote(n.Committee, seat, chain.Statement{Kind: chain.Commit, Height: 7, Digest: crypto.Hash{digest}})
		}
		evidence := chain.NewEvidence(n.Members[seat].BLSKey, vote(1), vote(2))
		shown := client.Presenter{}.Evidence(&evidence, n.Committee.Charter)
		proof, err := (&client.Proof{Kind: client.EvidenceProof, Evidence: evidence}).MarshalBinary()
		require.NoError(t, err)
		shown.Proof = proof
		page.Items = append(page.Items, shown)
	}
	verify := func() (string, error) {
		var text, out bytes.Buffer
		require.NoError(t, printJSON(&text, page))
		require.NoError(t, os.WriteFile("evidence.json", text.Bytes(), 0o600))
		root := (&program{app: accounts.New()}).root()
		root.SetArgs([]string{"verify", "--genesis", "genesis.json", "evidence.json"})
		root.SetOut(&out)
		err := root.Execute()
		return out.String(), err
	}
	out, err := verify()
	require.NoError(t, err)
	require.Contains(t, out, n.Members[1].Name+" signed two commit votes for height 7")

	page.Items[1].Member = n.Members[3].Name
	out, err = verify()
	require.ErrorIs(t, err, client.ErrUnproved)
	require.Empty(t, out)
}
