package chain_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func richGenesis() *chain.Genesis {
	g := chaintest.New(chaintest.Options{Accounts: 3}).Genesis
	g.Members[0].Addresses = []endpoint.Address{{Host: "127.0.0.1", Port: 7100}}
	g.Application.Issuers = append(g.Application.Issuers, chain.Address{1})
	g.Application.Settings = map[string]string{"a": "bc", "d": ""}
	g.Application.State = []chain.StateEntry{{Key: []byte("ka"), Value: []byte{1}}, {Key: []byte("kb"), Value: []byte{2}}}
	return g
}

func TestTheGenesisHashIgnoresAddressesAndListOrder(t *testing.T) {
	g := richGenesis()
	g.Members[0].Addresses = nil
	slices.Reverse(g.Application.Balances)
	slices.Reverse(g.Application.Issuers)
	slices.Reverse(g.Application.State)
	require.Equal(t, richGenesis().Hash(), g.Hash())
}

func TestTheGenesisHashCoversAllElse(t *testing.T) {
	seen := map[crypto.Hash]bool{richGenesis().Hash(): true}
	for i, change := range []func(*chain.Genesis){
		func(g *chain.Genesis) { g.Name += "x" },
		func(g *chain.Genesis) { g.Consensus = chain.OM },
		func(g *chain.Genesis) { g.Version++ },
		func(g *chain.Genesis) { g.Limits.Window++ },
		func(g *chain.Genesis) { slices.Reverse(g.Members) },
		func(g *chain.Genesis) { g.Members[3].Name += "x" },
		func(g *chain.Genesis) { g.Members[3].Power++ },
		func(g *chain.Genesis) { g.Members[3].NodeKey[0]++ },
		func(g *chain.Genesis) { g.Members[3].AdminKey[0]++ },
		func(g *chain.Genesis) { g.Members[3].BLSKey[0]++ },
		func(g *chain.Genesis) { g.Members[3].Possession[0]++ },
		func(g *chain.Genesis) { g.Application.Name += "x" },
		func(g *chain.Genesis) { g.Application.Balances[2].Amount++ },
		func(g *chain.Genesis) { g.Application.Balances[2].Address[31]++ },
		func(g *chain.Genesis) { g.Application.Issuers[1][31]++ },
		func(g *chain.Genesis) { g.Application.Settings = map[string]string{"ab": "c", "d": ""} },
		func(g *chain.Genesis) { delete(g.Application.Settings, "d") },
		func(g *chain.Genesis) { g.Application.State[1].Key[1]++ },
		func(g *chain.Genesis) { g.Application.State[1].Value = nil },
	} {
		g := richGenesis()
		change(g)
		require.False(t, seen[g.Hash()], "change %d", i)
		seen[g.Hash()] = true
	}
}

func TestABadGenesisIsRefusedByCause(t *testing.T) {
	require.NoError(t, richGenesis().Validate(chaintest.Scheme{}))
	founders := func(powers ...chain.Power) []chain.Founder {
		return chaintest.New(chaintest.Options{Powers: powers}).Genesis.Members
	}
	for want, change := range map[string]func(*chain.Genesis){
		`consensus is "raft"`:        func(g *chain.Genesis) { g.Consensus = "raft" },
		"upgrade":                    func(g *chain.Genesis) { g.Version++ },
		"no member has voting power": func(g *chain.Genesis) { g.Members = founders(0, 0) },
		"257 members":                func(g *chain.Genesis) { g.Members = founders(chaintest.Equal(257)...) },
		"name node0 is used twice":   func(g *chain.Genesis) { g.Members[1].Name = "NODE0" },
		"by members node0 and node1": func(g *chain.Genesis) { g.Members[1].NodeKey = g.Members[0].AdminKey },
		"by members node2 and node3": func(g *chain.Genesis) { g.Members[3].BLSKey = g.Members[2].BLSKey },
		`member name "a\n"`:          func(g *chain.Genesis) { g.Members[1].Name = "a\n" },
		"has power 4294967297":       func(g *chain.Genesis) { g.Members[1].Power = chain.MaxPower + 1 },
		"lacks its nodeKey":          func(g *chain.Genesis) { g.Members[1].NodeKey = crypto.PublicKey{} },
		"proofOfPossession":          func(g *chain.Genesis) { g.Members[1].Possession = g.Members[0].Possession },
		"limit window is 0":          func(g *chain.Genesis) { g.Limits.Window = 0 },
		"limit transactionBytes":     func(g *chain.Genesis) { g.Limits.BlockBytes = g.Limits.TxBytes - 1 },
		"needs equal powers":         func(g *chain.Genesis) { g.Consensus, g.Members = chain.OM, founders(2, 0, 2, 1) },
		"at most 10 validators":      func(g *chain.Genesis) { g.Consensus, g.Members = chain.OM, founders(chaintest.Equal(11)...) },
	} {
		g := richGenesis()
		change(g)
		require.ErrorContains(t, g.Validate(chaintest.Scheme{}), want)
	}
	g := richGenesis()
	g.Consensus, g.Members = chain.OM, founders(append(chaintest.Equal(10), 0)...)
	require.NoError(t, g.Validate(chaintest.Scheme{}), "followers do not count")
}
