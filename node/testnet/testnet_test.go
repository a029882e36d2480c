package testnet

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/home"
)

func names(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEachHomeHasItsPortsAndOnlyItsOwnKeys(t *testing.T) {
	dir := t.TempDir()
	options := Options{App: accounts.New(), Validators: 4, BasePort: 7100, Hosts: []string{"127.0.0.2", "b.example", "2001:db8::1", "10.0.0.4:9000"}}
	network, err := Init(dir, options)
	require.NoError(t, err)
	require.Equal(t, []string{"accounts", "admin", "genesis.json", "node0", "node1", "node2", "node3"}, names(t, dir))
	for i, want := range [][3]string{
		{"127.0.0.2:7100", "127.0.0.2:7100", "127.0.0.1:7101"},
		{"b.example:7110", "0.0.0.0:7110", "127.0.0.1:7111"},
		{"[2001:db8::1]:7120", "[::]:7120", "127.0.0.1:7121"},
		{"10.0.0.4:9000", "0.0.0.0:9000", "127.0.0.1:9001"},
	} {
		h, err := home.Load(Layout(dir).Home(i))
		require.NoError(t, err)
		member := h.Genesis.Members[i]
		require.Equal(t, network.Genesis.Hash(), h.Genesis.Hash())
		require.Equal(t, h.NodeKey.Public(), member.NodeKey)
		require.Equal(t, want, [3]string{member.Addresses[0].String(), h.Config.P2P.Listen[0].String(), h.Config.RPC.Listen.String()})
		require.Equal(t, []string{"bls.key", "node.key"}, names(t, filepath.Join(h.Dir, home.KeysFolder)))
	}

	require.NoError(t, os.RemoveAll(Layout(dir).Home(0)))
	_, err = Init(dir, options)
	require.ErrorIs(t, err, fs.ErrExist)
	require.Zero(t, Layout(dir).Nodes())
}

func TestBadOptionsWriteNothing(t *testing.T) {
	for want, options := range map[string]Options{
		"from 1 to 256 validators": {BasePort: 7100},
		"leaves no room":           {Validators: 2, BasePort: 65525},
		"1 hosts for 2 validators": {Validators: 2, BasePort: 7100, Hosts: []string{"a"}},
		"the host of node0":        {Validators: 1, BasePort: 7100, Hosts: []string{"a b"}},
		"used twice":               {Validators: 2, BasePort: 7100, Hosts: []string{"a:1", "a:1"}},
		`consensus is "raft"`:      {Validators: 1, BasePort: 7100, Consensus: "raft"},
		"listed twice":             {Validators: 1, BasePort: 7100, Issuers: []chain.Address{{1}, {1}}},
	} {
		parent := t.TempDir()
		options.App = accounts.New()
		_, err := Init(filepath.Join(parent, "net"), options)
		require.ErrorContains(t, err, want)
		require.Empty(t, names(t, parent))
	}
}
