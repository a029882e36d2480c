package founding_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func file(t testing.TB, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func newGenesis() *chain.Genesis {
	return chaintest.New(chaintest.Options{Powers: []chain.Power{1, 1}, Accounts: 2, RealBLS: true}).Genesis
}

func TestAGenesisKeepsItsHashHoweverItIsSaved(t *testing.T) {
	genesis := newGenesis()
	text, err := founding.Encode(genesis)
	require.NoError(t, err)
	for _, saved := range [][]byte{
		text,
		append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...),
		bytes.Replace(text, []byte(`"consensus": "pbft"`), []byte(`"Consensus": "PBFT"`), 1),
	} {
		read, err := founding.ReadGenesis(file(t, saved))
		require.NoError(t, err)
		require.Equal(t, genesis.Hash(), read.Hash())
	}
	_, err = founding.ReadGenesis(file(t, bytes.Replace(text, []byte(`"balances"`), []byte(`"balance"`), 1)))
	require.Regexp(t, `line \d+: unknown field "balance"`, err)
}

func TestCheckRefusesAGenesisOnWhichNoNodeStarts(t *testing.T) {
	require.NoError(t, founding.Check(newGenesis(), accounts.New()))
	place := []endpoint.Address{{Host: "a.example", Port: 1}}
	for want, spoil := range map[string]func(*chain.Genesis){
		"this program runs":      func(g *chain.Genesis) { g.Application.Name = "other" },
		"given a balance twice":  func(g *chain.Genesis) { g.Application.Balances[1] = g.Application.Balances[0] },
		"proofOfPossession":      func(g *chain.Genesis) { g.Members[0].Possession = g.Members[1].Possession },
		"a.example:1 is used tw": func(g *chain.Genesis) { g.Members[0].Addresses, g.Members[1].Addresses = place, place },
		"no peer can dial":       func(g *chain.Genesis) { g.Members[0].Addresses = []endpoint.Address{{Host: "::", Port: 1}} },
		"has no key":             func(g *chain.Genesis) { g.Application.State = []chain.StateEntry{{}} },
	} {
		genesis := newGenesis()
		spoil(genesis)
		require.ErrorContains(t, founding.Check(genesis, accounts.New()), want)
	}
}

func TestAMemberFileMustStateItsPower(t *testing.T) {
	member := &newGenesis().Members[0]
	text, err := founding.Encode(member)
	require.NoError(t, err)
	read, err := founding.ReadMember(file(t, text))
	require.NoError(t, err)
	require.Equal(t, member, read)
	_, err = founding.ReadMember(file(t, bytes.Replace(text, []byte(`"power": 1`), []byte(`"power": null`), 1)))
	require.ErrorContains(t, err, "power is missing")
}

func TestBalancesAreRefusedByLine(t *testing.T) {
	a, b := chain.Address{1}, chain.Address{2}
	balances, err := founding.ReadBalances(file(t, fmt.Appendf(nil, "Account;Balance\n%s;5\n%s;0\n", a, b)))
	require.NoError(t, err)
	require.Equal(t, []chain.Balance{{Address: a, Amount: 5}, {Address: b}}, balances)
	for text, want := range map[string]string{
		fmt.Sprintf("%s,5\n\n%s,6\n", a, a):                  "line 3: address " + a.String() + " already has a balance, on line 1",
		fmt.Sprintf("%s,18446744073709551615\n%s,1\n", a, b): "line 2: the balances add up to more",
		"address,amount\n":                                   "has no row",
	} {
		_, err := founding.ReadBalances(file(t, []byte(text)))
		require.ErrorContains(t, err, want)
	}
}

func BenchmarkReadGenesisOfAMillionAccounts(b *testing.B) {
	genesis := newGenesis()
	for i := range 1_000_000 {
		genesis.Application.Balances = append(genesis.Application.Balances, chain.Balance{Address: chain.Address(crypto.Sum(fmt.Append(nil, i))), Amount: 1000})
	}
	text, err := founding.Encode(genesis)
	require.NoError(b, err)
	path := file(b, text)
	for b.Loop() {
		read, err := founding.ReadGenesis(path)
		require.NoError(b, err)
		read.Hash()
	}
}
