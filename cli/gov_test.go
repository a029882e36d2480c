package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// consortium is a testnet in the working directory, run and governed by commands alone.
type consortium struct {
	*testing.T
	testnet.Layout
	port  int
	stops map[string]func()
}

func newConsortium(t *testing.T, validators int) *consortium {
	t.Chdir(t.TempDir())
	port, err := procnet.FreePorts(10 * (validators + 1))
	require.NoError(t, err)
	c := &consortium{t, "net", port, map[string]func(){}}
	t.Setenv("TAGMA_RPC", "http://"+procnet.Loopback(port+1))
	c.ok("testnet init --dir net --validators %d --base-port %d", validators, port)
	for i := range validators {
		c.start(c.Home(i))
	}
	c.await("voting", "status")
	return c
}

// try returns all that a command printed.
func (c *consortium) try(ctx context.Context, format string, args ...any) (string, error) {
	var out bytes.Buffer
	root := (&program{app: accounts.New()}).root()
	root.SetArgs(strings.Fields(fmt.Sprintf(format, args...)))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func (c *consortium) ok(format string, args ...any) string {
	c.Helper()
	out, err := c.try(c.Context(), format, args...)
	require.NoError(c, err, out)
	return out
}

func (c *consortium) refuses(want, format string, args ...any) {
	c.Helper()
	_, err := c.try(c.Context(), format, args...)
	require.ErrorContains(c, err, want)
}

func (c *consortium) await(want, format string, args ...any) {
	c.Helper()
	require.Eventually(c, func() bool {
		out, err := c.try(c.Context(), format, args...)
		return err == nil && strings.Contains(out, want)
	}, 2*time.Minute, 20*time.Millisecond, "%s never said %s", format, want)
}

// background runs work until the function that it returns is called, or the test ends.
func (c *consortium) background(work func(context.Context)) func() {
	ctx, cancel := context.WithCancel(c.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop := func() { cancel(); running.Wait() }
	c.Cleanup(stop)
	return stop
}

func (c *consortium) start(home string) {
	c.stops[home] = c.background(func(ctx context.Context) {
		if _, err := c.try(ctx, "run --home %s --log.level error", home); err != nil {
			c.Errorf("%s: %v", home, err)
		}
	})
}

// pass has node0 propose a change, and the next founders approve until it passes.
func (c *consortium) pass(change string) (proposed string) {
	c.Helper()
	proposed = c.ok("gov propose %s --key %s", change, c.AdminKey(0))
	number := strings.Fields(c.ok("gov list --limit 1"))[0]
	for i, out := 1, proposed; !strings.Contains(out, "passed in block"); i++ {
		out = c.ok("gov approve %s --key %s", number, c.AdminKey(i))
	}
	return proposed
}

func (c *consortium) pay() string {
	return fmt.Sprintf("tx transfer %s 1 --key %s", c.AccountKey(1), c.AccountKey(0))
}

func (c *consortium) edit(from, to, old, changed string) {
	text, err := os.ReadFile(from)
	require.NoError(c, err)
	require.Contains(c, string(text), old)
	require.NoError(c, os.WriteFile(to, bytes.Replace(text, []byte(old), []byte(changed), 1), 0o600))
}

func TestAnOrganisationJoinsVotesAndLeavesWhilePaymentsGoOn(t *testing.T) {
	c := newConsortium(t, 4)
	paid := 0
	stopPaying := c.background(func(ctx context.Context) {
		for ; ctx.Err() == nil; paid++ {
			if out, err := c.try(context.WithoutCancel(ctx), "%s", c.pay()); err != nil {
				t.Errorf("a payment failed: %v\n%s", err, out)
				return
			}
		}
	})
	eastRPC := "http://" + procnet.Loopback(c.port+41)
	c.ok("init --home east --name east --address %s --genesis %s", procnet.Loopback(c.port+40), c.Genesis())
	require.Contains(t, c.pass("add-member east/member.json"), "add member east as a follower")
	c.start("east")
	c.await("east (following)", "status --rpc %s", eastRPC)
	require.Contains(t, c.pass("promote east"), "After: 5 validators with power 5 and a quorum of 4; tolerates 1 failure.")

	// Without node3 there is a quorum only if east votes.
	c.stops[c.Home(3)]()
	c.ok("keys new bls.key --kind bls")
	c.await("connected with the keys of the new list: node3, east.", "gov propose replace-bls-key east bls.key --as east --dry-run")
	c.ok("gov propose remove-member node3 --key east/keys/admin.key")
	for i := range 3 {
		c.ok("gov approve 3 --key %s", c.AdminKey(i))
	}

	c.pass("replace-bls-key east bls.key")
	c.stops["east"]()
	require.NoError(t, os.Rename("bls.key", filepath.Join("east", "keys", "bls.key")))
	c.start("east")
	c.await("east (voting)", "status --rpc %s", eastRPC)
	// Without node2 there is a quorum only if east votes with its new key.
	c.stops[c.Home(2)]()
	c.ok("gov propose demote east --key east/keys/admin.key")
	c.start(c.Home(2))
	c.ok("gov approve 5 --key %s", c.AdminKey(0))
	c.ok("gov approve 5 --key %s", c.AdminKey(1))
	c.await("east (following)", "status --rpc %s", eastRPC)

	stopPaying()
	require.Positive(t, paid)
	proved := c.ok("query account %s --prove", c.AccountKey(1))
	require.Contains(t, proved, fmt.Sprintf(`"balance": "%d"`, int(testnet.Funds)+paid))
	require.NoError(t, os.WriteFile("account.json", []byte(proved), 0o600))
	c.ok("verify --genesis %s account.json", c.Genesis())
}

func TestAnAdminKeyStaysOffline(t *testing.T) {
	c := newConsortium(t, 2)
	c.ok("gov propose add-issuer %s --as node0 --out first.json", c.AccountKey(1))
	c.refuses("is not signed yet", "gov send first.json")
	require.Contains(t, c.ok("gov read first.json"), "an issuer")

	sign := "gov sign %s --key %s --genesis net/genesis.json --out %s"
	c.refuses("the draft is for admin key", sign, "first.json", c.AdminKey(1), "no.txt")
	c.edit("first.json", "hiding.json", `"type": "addIssuer"`, `"type": "addIssuer", "power": 3`)
	c.refuses("a field that its type does not use", sign, "hiding.json", c.AdminKey(0), "no.txt")
	c.ok("testnet init --dir other --validators 1")
	c.refuses("the draft is for the chain with genesis", "gov sign first.json --key %s --genesis other/genesis.json", c.AdminKey(0))
	c.refuses("is not a draft", sign, c.Home(0)+"/config.toml", c.AdminKey(0), "no.txt")
	require.NoFileExists(t, "no.txt")

	require.Contains(t, c.ok(sign, "first.json", c.AdminKey(0), "first.txt"), "Propose, open for 7 days, to:")
	require.Contains(t, c.ok("gov read first.txt"), "an issuer")
	sent := c.ok("gov send first.txt")
	require.Contains(t, sent, "open, with power 1 of the 2 needed")
	require.Equal(t, sent, c.ok("gov send first.txt"))
	c.refuses("only an issuer", "tx mint 1 --key %s", c.AccountKey(1))

	// A draft that tells its signer something else cannot approve the proposal.
	c.ok("gov approve 1 --as node1 --out second.json")
	c.edit("second.json", "lie.json", "addIssuer", "removeIssuer")
	require.Contains(t, c.ok(sign, "lie.json", c.AdminKey(1), "lie.txt"), "from the issuers")
	c.refuses("makes other changes", "gov send lie.txt")

	c.ok("gov approve 1 --as node1 --out third.json")
	c.ok(sign, "third.json", c.AdminKey(1), "third.txt")
	require.Contains(t, c.ok("gov send third.txt"), "passed in block")
	c.ok("tx mint 1 --key %s", c.AccountKey(1))
}

func TestEveryKindOfProposalAndItsMistakes(t *testing.T) {
	c := newConsortium(t, 2)
	c.ok("keys new fresh.key --kind admin")
	c.ok("init --home moved --name node1 --address moved.invalid:7100")
	require.NoError(t, os.WriteFile("changes.json", []byte("\ufeff[\r\n"+`{"type":"setPower","member":"node0","power":2},{"type":"setLimits","limits":{"window":2}}]`), 0o600))
	for change, want := range map[string]string{
		"set-power node1 3":                   "give node1 voting power 3",
		"replace-keys moved/member.json":      "list the node of node1 with address moved.invalid:7100",
		"replace-admin-key node1 fresh.key":   "replace the admin key of node1",
		"replace-node-key node1 fresh.key":    "Warning: the chain will stop",
		"set-addresses node1 [2001:DB8::1]:1": "[2001:db8::1]:1",
		"remove-issuer fresh.key":             "from the issuers",
		"set-limits valuebytes=9 window=8":    "set limits: valueBytes 9, window 8",
		"set-version 2 --expires-in 90m":      "open for 1h30m0s",
		"changes changes.json":                "give node0 voting power 2\n  - set limits: window 2",
	} {
		require.Contains(t, c.ok("gov propose %s --as node0 --dry-run", change), want)
	}
	for change, want := range map[string]string{
		"remove-member west":                 "names a member that does not exist (west)",
		"promote node1":                      "is a validator already",
		"add-member moved/member.json":       "name node1 is used twice",
		"replace-keys net/node1/member.json": "has the keys that node1 has now",
		"set-power node1 1":                  "no effect",
		"set-power node1 lots":               "not a whole number",
		"set-limits windows=2":               "is not a limit",
		"set-limits window=0":                "from 1 to",
		"set-limits window=99":               "must be from 1 to 16",
		"set-addresses node1 0.0.0.0:7100":   "0.0.0.0:7100",
		"demote node1 --expires-in 9999h":    "at most 90 days",
	} {
		c.refuses(want, "gov propose %s --key %s", change, c.AdminKey(0))
	}
	c.refuses("give --key", "gov approve 1")
	c.refuses("--as cannot sign", "gov approve 1 --as node0")
	c.refuses("not the admin key of any member", "gov approve 1 --key fresh.key")
	c.refuses("holds a key of kind account", "gov approve 1 --key %s", c.AccountKey(0))
	require.Contains(t, c.ok("query block --json"), `"height": 0`, "nothing was sent")

	c.ok("gov propose demote node1 --key %s", c.AdminKey(0))
	c.refuses("node0 has already approved", "gov approve 1 --key %s", c.AdminKey(0))
	c.refuses("only node0 can withdraw", "gov withdraw 1 --key %s", c.AdminKey(1))
	c.ok("gov withdraw 1 --key %s", c.AdminKey(0))
	c.refuses("proposal 1 is withdrawn", "gov approve 1 --key %s", c.AdminKey(1))
	require.Contains(t, c.ok("gov show 1 --json"), `"status": "withdrawn"`)
	c.ok("gov propose demote node1 --expires-in 1ms --key %s", c.AdminKey(0))
	c.await("expired", "gov show 2")
}

func FuzzGovDraft(f *testing.F) {
	f.Add([]byte(`{"nonce":1,"action":{"type":"approve","proposal":2,"changes":[{"type":"setAddresses","member":"a","addresses":["b:1"]}]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if draft, err := parseGovDraft("draft.json", text); err == nil {
			signed, err := gov.Decode(draft.payload)
			require.NoError(t, err)
			require.Equal(t, signed.String(), draft.Action.String())
		}
	})
}
