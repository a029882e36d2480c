package doctor_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/doctor"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

const patience = time.Minute

// network is four homes, of which a test starts those that it wants.
type network struct {
	t      *testing.T
	layout testnet.Layout
	homes  []*home.Home
	log    *os.File
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, layout: testnet.Layout(t.TempDir())}
	port, err := procnet.FreePorts(40)
	require.NoError(t, err)
	_, err = testnet.Init(string(n.layout), testnet.Options{App: accounts.New(), Validators: 4, BasePort: port})
	require.NoError(t, err)
	for i := range 4 {
		h, err := home.Load(n.layout.Home(i))
		require.NoError(t, err)
		n.homes = append(n.homes, h)
	}
	n.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.log.Close()) })
	return n
}

func (n *network) start(indexes ...int) (last *node.Node) {
	for _, i := range indexes {
		running, err := node.Start(node.Options{Home: n.homes[i], App: accounts.New(), Logger: slog.New(slog.NewTextHandler(n.log, nil))})
		require.NoError(n.t, err)
		n.t.Cleanup(func() { require.NoError(n.t, running.Close()) })
		last = running
	}
	return last
}

func (n *network) client(i int) *client.Client {
	c, err := client.New(n.homes[i].Config.RPC.Listen.String(), client.Options{})
	require.NoError(n.t, err)
	n.t.Cleanup(c.Close)
	return c
}

// expect waits until node i has one finding for each pattern, in order, and no other.
// The disk is the test machine's, so findings about it are left out.
func (n *network) expect(i int, patterns ...string) {
	n.t.Helper()
	c := n.client(i)
	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		var found []string
		for _, f := range doctor.Visit(n.t.Context(), c, n.homes[i], patience).Findings {
			if f.Check != doctor.DiskSpace && f.Check != doctor.DiskSpeed {
				found = append(found, fmt.Sprint(f))
			}
		}
		require.Len(t, found, len(patterns))
		for k := range patterns {
			require.Regexp(t, patterns[k], found[k])
		}
	}, patience, 100*time.Millisecond)
}

func TestAHealthyNetworkHasNoFindingsAndAQuietLog(t *testing.T) {
	n := newNetwork(t)
	for _, h := range n.homes {
		h.Config.Consensus.Timeout = patience / 2 // a busy test machine is no reason to complain
	}
	n.start(0, 1, 2, 3)
	n.expect(0)
	key, err := keyfile.LoadKey(n.layout.AccountKey(0), keyfile.Account, nil)
	require.NoError(t, err)
	mint, err := accounts.Encode(accounts.Mint(1))
	require.NoError(t, err)
	sender := client.NewSender(n.client(1), key)
	for range 10 {
		_, err := sender.Send(t.Context(), mint)
		require.NoError(t, err)
	}
	n.expect(1)

	log, err := os.ReadFile(n.log.Name())
	require.NoError(t, err)
	require.Equal(t, 4, strings.Count(string(log), "\n"), "%s", log)
	require.Equal(t, 4, strings.Count(string(log), "level=INFO msg=running"), "%s", log)
}

func TestLostMembersAndThenTheQuorumAreNamed(t *testing.T) {
	n := newNetwork(t)
	third := n.start(0, 1, 2)
	const lost = `fault unreachable no link to node%d at 127.0.0.1:\d+: the peer is unreachable.*start its node`
	n.expect(0, fmt.Sprintf(lost, 3))
	require.NoError(t, third.Close())
	n.expect(0, "fault quorum .*power 2, and a block needs 3 of 4; missing: node2, node3 bring", "fault unreachable .*node[23]", "fault unreachable .*node[23]")
	n.start(2, 3)
	n.expect(0)
}

func TestAnotherGenesisIsNamedOnBothSides(t *testing.T) {
	n := newNetwork(t)
	n.homes[3].Genesis.Name = "another"
	n.start(0, 1, 2, 3)
	n.expect(0, "fault genesis no link to node3 .*another genesis.*genesis.json")
	n.expect(3, "fault quorum", "fault genesis", "fault genesis", "fault genesis")

	report := doctor.Visit(t.Context(), n.client(0), n.homes[3], patience)
	require.Regexp(t, "fault genesis the node at .* and the home has "+n.homes[3].Genesis.Hash().String(), fmt.Sprint(report.Findings))
}

func TestAValidatorWithoutItsDataIsNamedOnBothSides(t *testing.T) {
	n := newNetwork(t)
	require.NoError(t, os.RemoveAll(n.homes[1].DataDir()))
	n.start(0, 1) // too few to commit its REJOIN
	n.expect(1, "fault quorum .*power 1.*missing: node1, node2, node3", "fault not-voting this validator .*no vote record.*tagma recover", "unreachable", "unreachable")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.Regexp(c, "fault not-voting validator node1 is connected, but not voting", fmt.Sprint(doctor.Visit(t.Context(), n.client(0), nil, patience).Findings))
	}, patience, 100*time.Millisecond)
	n.start(2, 3)
	n.expect(1)
}

func TestANodeThatIsDownIsExaminedFromItsHome(t *testing.T) {
	n := newNetwork(t)
	n.start(1, 2)
	const down, absent = "fault down .*connection refused.*tagma run", "warning unreachable no link to node3: .*connection refused"
	n.expect(0, down, absent)
	left, err := os.ReadDir(n.homes[0].DataDir())
	require.NoError(t, err)
	require.Len(t, left, 1, "only the marker of a first start")

	squatter, err := net.Listen("tcp", n.homes[0].Config.P2P.Listen[0].String())
	require.NoError(t, err)
	defer squatter.Close()
	require.NoError(t, os.RemoveAll(n.homes[0].DataDir()))
	n.expect(0, down, "fault port p2p.listen .*already in use", "warning home .*data is missing or empty.*tagma restore", absent)
	require.NoDirExists(t, n.homes[0].DataDir())
}
