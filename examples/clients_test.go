package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func run(t *testing.T, succeeds bool, command ...string) string {
	output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
	require.Equal(t, succeeds, err == nil, "%s: %v\n%s", command, err, output)
	return strings.TrimSpace(string(output))
}

func needs(t *testing.T, command ...string) {
	if err := exec.Command(command[0], command[1:]...).Run(); err != nil {
		t.Skipf("%s does not work here: %v", command, err)
	}
}

// TestClients runs each example against four real validators.
func TestClients(t *testing.T) {
	binary, err := procnet.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	network, err := procnet.Start(t.Context(), procnet.Options{Binary: binary, Dir: t.TempDir()})
	require.NoError(t, err)
	defer network.Close()
	recipient, err := keyfile.LoadKey(network.AccountKey(1), keyfile.Account, nil)
	require.NoError(t, err)
	node, key, to := network.Nodes[2].Client, network.AccountKey(0), recipient.Public().String()

	balance := testnet.Funds
	received := func(t *testing.T, amount chain.Amount) {
		account, err := node.Account(t.Context(), recipient.Public(), false)
		require.NoError(t, err)
		balance += amount
		require.Equal(t, balance, account.Balance)
	}

	t.Run("curl", func(t *testing.T) {
		needs(t, "curl", "--version")
		needs(t, "jq", "--version")
		tx := run(t, true, string(binary), "tx", "transfer", to, "5", "--key", key, "--rpc", node.URL(), "--sign-only")
		receipt, file := run(t, true, "curl/pay.sh", node.URL(), tx), filepath.Join(t.TempDir(), "receipt.json")
		require.Equal(t, receipt, run(t, true, "curl/pay.sh", node.URL(), tx))
		received(t, 5)
		require.NoError(t, os.WriteFile(file, []byte(receipt), 0o600))
		run(t, true, string(binary), "verify", "--genesis", network.Genesis(), file)
		require.Contains(t, run(t, false, "curl/pay.sh", node.URL(), "00"), "malformed")
	})
	t.Run("python", func(t *testing.T) {
		needs(t, "python3", "-c", "import cryptography")
		require.Contains(t, run(t, true, "python/pay.py", node.URL(), key, to, "7", "façade"), `"status": "committed"`)
		require.Contains(t, run(t, false, "python/pay.py", node.URL(), key, to, "9999999999"), "insufficient funds")
		received(t, 7)
	})
	t.Run("sdk", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "sdk")
		run(t, true, "go", "build", "-o", program, "./sdk")
		require.Regexp(t, `(?s)committed at .*invoice/17 is "paid".*the recipient sees`, run(t, true, program, node.URL(), network.Genesis(), key, to))
		require.Contains(t, run(t, false, program, node.URL(), network.Genesis(), key, to), "nothing was paid")
		received(t, 250)
	})
}
