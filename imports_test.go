package tagma_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/tagma-ledger/tagma/"

// paths are packages, named from the module's root if they are its own. A name
// stands for all below it too, unless it ends in "$".
type paths []string

func (p paths) has(path string) bool {
	return slices.ContainsFunc(p, func(name string) bool {
		return name == path+"$" || strings.HasPrefix(path+"/", name+"/")
	})
}

var (
	// vocabulary is what every layer from ledger/chain up may use.
	vocabulary = paths{"crypto$", "internal/codec", "p2p/endpoint", "ledger/chain$"}
	pebble     = paths{"github.com/cockroachdb/pebble"}
	libp2p     = paths{"github.com/libp2p"}
	// pure code has no storage engine or network under it, so that the simulator can run it.
	pure = paths{"consensus", "ledger$", "ledger/app", "ledger/chain", "ledger/gov", "ledger/state", "node/replica", "node/pool", "node/catchup"}
)

// layers says which of the module's packages each one may import. The first match counts.
var layers = []struct{ packages, mayImport paths }{
	{paths{"crypto$", "internal/codec"}, nil},
	{paths{"crypto"}, paths{"crypto"}},
	{paths{"p2p"}, paths{"crypto$", "internal", "p2p"}},
	{paths{"ledger/chain$"}, vocabulary},
	{paths{"ledger/app", "ledger/chain", "ledger/gov"}, append(paths{"ledger/app"}, vocabulary...)},
	{paths{"ledger"}, append(paths{"ledger"}, vocabulary...)},
	{paths{"consensus"}, append(paths{"consensus", "ledger/chain"}, vocabulary...)},
	// Nobody signs block 0, so the verifier rebuilds it on a ledger in memory.
	{paths{"client"}, append(paths{"client", "internal", "ledger$", "ledger/disk/memdisk", "ledger/app", "ledger/gov", "ledger/state/proof"}, vocabulary...)},
	{paths{"node", "internal"}, paths{"client", "consensus", "crypto", "internal", "ledger", "node", "p2p"}},
}

// unlinked says what packages must not depend on, even through others.
var unlinked = []struct{ packages, mustNotLink paths }{
	{append(paths{"client", "crypto", "node/sim", "p2p/endpoint"}, pure...), slices.Concat(pebble, libp2p)},
	{paths{"p2p"}, pebble},
	{paths{"ledger/chain/chaintest"}, paths{"testing"}},
	{paths{"cmd"}, paths{"github.com/stretchr/testify", "pgregory.net/rapid", "github.com/cometbft"}},
}

// violations returns the rules that a package breaks with its imports and all its dependencies.
func violations(path string, imports, deps []string) (found []string) {
	short := func(path string) string { return strings.TrimPrefix(path, module) }
	path = short(path)
	layer := slices.IndexFunc(layers, func(l struct{ packages, mayImport paths }) bool { return l.packages.has(path) })
	for _, imported := range imports {
		if layer >= 0 && strings.HasPrefix(imported, module) && !layers[layer].mayImport.has(short(imported)) {
			found = append(found, path+" imports "+short(imported))
		}
		if pure.has(path) && (paths{"os$", "net$", "net/http", "crypto/rand"}).has(imported) {
			found = append(found, path+" is pure, and imports "+imported)
		}
	}
	for _, rule := range unlinked {
		if i := slices.IndexFunc(deps, rule.mustNotLink.has); i >= 0 && rule.packages.has(path) {
			found = append(found, path+" links "+deps[i])
		}
	}
	return found
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{.Dir}}`, "./...").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), module+"ledger/chain;")
	var found []string
	for line := range strings.Lines(string(out)) {
		parts := strings.SplitN(strings.TrimSpace(line), ";", 4)
		// go test keeps a result until something that the test itself read changes.
		_, err := os.ReadDir(parts[3])
		require.NoError(t, err)
		found = append(found, violations(parts[0], strings.Fields(parts[1]), strings.Fields(parts[2]))...)
	}
	require.Empty(t, found)
}

func TestTheImportRulesCanBeBroken(t *testing.T) {
	require.Equal(t, []string{"consensus/pbft imports ledger", "consensus/pbft is pure, and imports os", "consensus/pbft links github.com/cockroachdb/pebble/v2"},
		violations(module+"consensus/pbft", []string{module + "ledger/chain", module + "ledger", "os"}, []string{"github.com/cockroachdb/pebble/v2"}))
	require.Len(t, violations(module+"node/rpc", []string{module + "cli"}, nil), 1)
}
