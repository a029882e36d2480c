package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

var four = testnet.Options{App: accounts.New(), Validators: 4, BasePort: 7100}

// founded is a network of four that no host has heard of.
func founded(t *testing.T) *Network {
	n, err := newNetwork(Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(n.Close)
	n.record.Addresses, err = four.Addresses()
	require.NoError(t, err)
	n.place([]Host{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}})
	require.NoError(t, n.found(four, make([]sight, 4)))
	return n
}

func names(b bundle) (names []string) {
	for _, f := range b {
		names = append(names, f.name)
	}
	return names
}

func TestOnlyANodeThatNeverStartedGetsData(t *testing.T) {
	n := founded(t)
	own := []string{"node", "keys/node.key", "keys/bls.key", "member.json"}
	first, err := n.homeOf(n.nodes[1])
	require.NoError(t, err)
	require.Equal(t, append(own, "data/first-start"), names(first))

	require.NoError(t, removeDurably(n.marker(n.nodes[1])))
	later, err := n.homeOf(n.nodes[1])
	require.NoError(t, err)
	require.Equal(t, own, names(later))
}

func TestMoreLossesThanTheRestCanReadmitAreRefused(t *testing.T) {
	n := founded(t)
	sights := make([]sight, 4)
	require.NoError(t, n.checkSights(sights))
	for i, node := range n.nodes {
		require.NoError(t, removeDurably(n.marker(node)))
		sights[i].node = node.identity
	}
	sights[0].node = ""
	require.NoError(t, n.checkSights(sights))
	sights[2].node = ""
	require.ErrorContains(t, n.checkSights(sights), "node0 on a, node2 on c would start without data")
	sights[2].node = n.nodes[3].identity
	require.ErrorContains(t, n.checkSights(sights), "node2 on c: the host already holds node3")
}

func TestAReleaseChangesWithWhatItHoldsAndKeepsTheChain(t *testing.T) {
	n, dir := founded(t), t.TempDir()
	binary, seen := filepath.Join(dir, "tagma"), map[string]bool{}
	for _, change := range []func() error{
		func() error { return os.WriteFile(binary, []byte("one"), 0o700) },
		func() error { return os.WriteFile(binary, []byte("two"), 0o700) },
		func() error { return os.WriteFile(filepath.Join(n.Layout.Home(0), home.ConfigFile), nil, 0o600) },
		func() error { n.record.Seeds = 1; return nil },
	} {
		require.NoError(t, change())
		releases, err := n.releases(binary)
		require.NoError(t, err)
		require.NotContains(t, seen, releases[0].digest)
		seen[releases[0].digest] = true
		require.NoError(t, os.WriteFile(filepath.Join(dir, "genesis"), releases[0].files[1].data, 0o600))
	}
	genesis, err := founding.ReadGenesis(filepath.Join(dir, "genesis"))
	require.NoError(t, err)
	require.Equal(t, n.genesis.Hash(), genesis.Hash())
	require.Len(t, genesis.Members[0].Addresses, 1)
	require.Empty(t, genesis.Members[1].Addresses)
}

func TestComposePublishesOnLoopbackAndNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	_, _, err := Compose(dir, "tagma\nprivileged: true", four)
	require.ErrorContains(t, err, "not the name of an image")

	_, urls, err := Compose(dir, "tagma:dev", four)
	require.NoError(t, err)
	require.Equal(t, "http://127.0.0.1:7131", urls[3])
	text, err := os.ReadFile(filepath.Join(dir, ComposeFile))
	require.NoError(t, err)
	require.Contains(t, string(text), `ports: ["127.0.0.1:7131:7101"]`)
	require.NotContains(t, string(text), `user: "0:`)

	_, _, err = Compose(dir, "tagma:dev", four)
	require.ErrorIs(t, err, os.ErrExist)
}
