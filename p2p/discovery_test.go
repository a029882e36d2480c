package p2p

import (
	"os"
	"os/exec"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// keysOnly keeps nodes 0 to count-1 connected, and knows addresses only for the given ones.
func keysOnly(count int, known ...endpoint.Peer) func(*Config) {
	for _, key := range everyone()[:count] {
		known = append(known, endpoint.Peer{Key: key})
	}
	return dialing(known...)
}

func TestOneAddressFindsTheRest(t *testing.T) {
	t.Parallel()
	const count = 6
	nodes := []*node{startNode(t, 0, discovering, keysOnly(count))}
	for i := 1; i < count; i++ {
		nodes = append(nodes, startNode(t, i, discovering, keysOnly(count, nodes[i-1].peer())))
	}
	awaitMesh(nodes...)
	require.Contains(t, nodes[0].host.Mux().Protocols(), protocolPrefix+"/kad/1.0.0")

	// A node moves, and tells only one other.
	nodes[0].Close()
	nodes[0] = startNode(t, 0, discovering, dialing(nodes[1].peer()))
	awaitMesh(nodes...)
}

func TestAnnouncedAddressIsDialledAndNeverForgotten(t *testing.T) {
	t.Parallel()
	hub := startNode(t, 0, discovering)
	b := startNode(t, 1)
	outside, proxy := b.proxied()
	b.Close()
	b = startNode(t, 1, discovering, listening(b.Addresses()...), dialing(hub.peer()), func(c *Config) { c.Announce = outside.Addresses })
	awaitMesh(hub, b)
	a := startNode(t, 2, discovering, keysOnly(2, hub.peer()))
	awaitMesh(a, b)
	require.Equal(t, outside.Addresses[0], a.status(b.key).Address)

	hub.Close()
	l := a.remote(b.host.ID()).linked()
	proxy.Cut()
	<-l.done
	ageByHours(a, b.host.ID(), outside)
	proxy.Heal()
	awaitMesh(a, b)
}

func TestNoDiscoveryDialsOnlyWhatIsConfigured(t *testing.T) {
	t.Parallel()
	b := startNode(t, 1)
	viaProxy, _ := b.proxied()
	a := startNode(t, 0, dialing(viaProxy))
	awaitMesh(a, b)
	book := a.host.Peerstore().(addressBook)
	a.await("B's own address", func() bool { return len(book.learnt(b.host.ID())) > 0 })
	require.Equal(t, multiaddrs(viaProxy.Addresses), book.Addrs(b.host.ID()))
	require.Nil(t, a.dht)
}

func TestAllowedPeerIsNeverDialled(t *testing.T) {
	t.Parallel()
	a, b := startNode(t, 0, discovering), startNode(t, 1, discovering)
	err := a.host.Connect(t.Context(), peer.AddrInfo{ID: b.host.ID(), Addrs: multiaddrs(b.Addresses())})
	require.ErrorContains(t, err, "gater disallows")
}

// mDNS announces on every interface, so the test runs itself again in a
// network namespace, whose only links are the two ends of one virtual cable.
func TestMDNS(t *testing.T) {
	t.Parallel()
	const inside = "TAGMA_TEST_IN_NAMESPACE"
	if os.Getenv(inside) == "" {
		isolated := func(args ...string) *exec.Cmd {
			const setup = `ip link set lo up && ip link add v0 type veth peer name v1 &&
				ip addr add 10.77.0.1/24 dev v0 && ip link set v0 up && ip link set v1 up && exec "$@"`
			return exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net", "sh", "-c", setup, "sh"}, args...)...)
		}
		if output, err := isolated("true").CombinedOutput(); err != nil {
			t.Skipf("mDNS is tested only in a network namespace, and none could be made: %v %s", err, output)
		}
		command := isolated(os.Args[0], "-test.run=^TestMDNS$", "-test.v")
		command.Env = append(os.Environ(), inside+"=1")
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS: TestMDNS")
		return
	}
	onLAN := listening(endpoint.Address{Host: "10.77.0.1"})
	withMDNS := func(c *Config) { c.MDNS = true }
	quiet := startNode(t, 2, discovering, onLAN, keysOnly(3))
	otherChain := startNode(t, 3, discovering, onLAN, keysOnly(4), withMDNS, func(c *Config) { c.Chain[0]++ })
	a := startNode(t, 0, discovering, onLAN, keysOnly(4), withMDNS)
	b := startNode(t, 1, discovering, onLAN, keysOnly(4), withMDNS)
	awaitMesh(a, b)
	a.awaitCause(quiet.key, ErrNoAddress)
	a.awaitCause(otherChain.key, ErrNoAddress)
}
