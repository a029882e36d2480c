package p2p

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"time"

	p2pcrypto "github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	p2pyamux "github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	p2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	"github.com/libp2p/go-yamux/v5"
	"github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const protocolPrefix protocol.ID = "/tagma"

const (
	// connectTimeout is short because TCP's own retries soon fall seconds apart.
	connectTimeout   = 2 * time.Second
	handshakeTimeout = 5 * time.Second

	// One address may be a NAT, or a host with many nodes.
	connectionsPerAddress          = 256
	connectionsPerAddressPerSecond = 100
	pendingHandshakes              = 1024

	streamsPerPeer = 16
	// streamWindowBytes lets a block cross a long link without waiting for acknowledgements.
	streamWindowBytes = 8 << 20
	// sliceBytes is one TLS record. Lanes take turns on the connection by the slice.
	sliceBytes = 16 << 10
)

// buildHost assembles libp2p from the parts that Tagma uses, so that none of
// its defaults (other transports, relays, port mapping, global metrics) applies.
func (n *Network) buildHost() error {
	seed := n.config.Key.Seed()
	key, err := p2pcrypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		return fmt.Errorf("reading the node key: %w", err)
	}
	id := peerID(n.config.Key.Public())
	store, err := pstoremem.NewPeerstore()
	if err != nil {
		return fmt.Errorf("making the address book: %w", err)
	}
	n.services = append(n.services, store)
	if err := errors.Join(store.AddPrivKey(id, key), store.AddPubKey(id, key.GetPublic())); err != nil {
		return fmt.Errorf("storing the node key: %w", err)
	}
	limits, err := newConnectionLimits()
	if err != nil {
		return fmt.Errorf("setting connection limits: %w", err)
	}
	n.services = append(n.services, limits)

	bus := eventbus.NewBus()
	connections, err := swarm.NewSwarm(id, addressBook{store, n}, bus,
		swarm.WithResourceManager(limits),
		swarm.WithConnectionGater(dialPolicy{n}),
		swarm.WithDialRanker(swarm.NoDelayDialRanker),
		swarm.WithDialTimeout(handshakeTimeout),
		swarm.WithDialTimeoutLocal(handshakeTimeout),
		// Dials to a peer that is down would be taken as proof that IPv6 is broken.
		swarm.WithIPv6BlackHoleSuccessCounter(nil),
	)
	if err != nil {
		return fmt.Errorf("making the swarm: %w", err)
	}
	n.services = append(n.services, connections)
	if err := n.addTransport(connections, key, limits); err != nil {
		return fmt.Errorf("setting up TCP with TLS: %w", err)
	}

	options := &basichost.HostOpts{EventBus: bus, UserAgent: "tagma", DisableSignedPeerRecord: true}
	if announced := multiaddrs(n.config.Announce); len(announced) > 0 {
		options.AddrsFactory = func([]multiaddr.Multiaddr) []multiaddr.Multiaddr { return announced }
	}
	if n.host, err = basichost.NewHost(connections, options); err != nil {
		return fmt.Errorf("making the host: %w", err)
	}
	n.services = append(n.services, n.host)
	return nil
}

func (n *Network) addTransport(connections *swarm.Swarm, key p2pcrypto.PrivKey, limits network.ResourceManager) error {
	muxers := []upgrader.StreamMuxer{{ID: p2pyamux.ID, Muxer: multiplexer{}}}
	tls, err := p2ptls.New(p2ptls.ID, key, muxers)
	if err != nil {
		return err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{gate{tls, n}}, muxers, nil, limits, nil, upgrader.WithAcceptTimeout(handshakeTimeout))
	if err != nil {
		return err
	}
	// With reuseport, two nodes could bind one port and neither would know.
	transport, err := tcp.NewTCPTransport(upgrade, limits, nil, tcp.DisableReuseport(), tcp.WithConnectionTimeout(connectTimeout))
	if err != nil {
		return err
	}
	return connections.AddTransport(transport)
}

// newConnectionLimits bounds what can be asked of the node before the handshake.
// Its own dials are not counted among the pending handshakes, so strangers cannot crowd them out.
func newConnectionLimits() (network.ResourceManager, error) {
	const ipv4Host, ipv6Site = 32, 56
	limits := rcmgr.PartialLimitConfig{Transient: rcmgr.ResourceLimits{ConnsInbound: pendingHandshakes}}
	pace := rate.Limit{RPS: connectionsPerAddressPerSecond, Burst: connectionsPerAddress}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: ipv4Host, ConnCount: connectionsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: ipv6Site, ConnCount: connectionsPerAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{{Prefix: loopback4}, {Prefix: loopback6}},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: ipv4Host, Limit: pace}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: ipv6Site, Limit: pace}},
				GracePeriod:      time.Minute,
			},
		}))
}

// multiplexer is yamux, with each session handed to its link.
type multiplexer struct{}

func (multiplexer) NewConn(conn net.Conn, isServer bool, _ network.PeerScope) (network.MuxedConn, error) {
	config := *p2pyamux.DefaultTransport.Config()
	config.EnableKeepAlive = false
	config.MaxIncomingStreams = streamsPerPeer
	config.InitialStreamWindowSize, config.MaxStreamWindowSize = streamWindowBytes, streamWindowBytes
	config.MaxMessageSize = sliceBytes
	open := yamux.Client
	if isServer {
		open = yamux.Server
	}
	session, err := open(conn, &config, nil)
	if err != nil {
		return nil, err
	}
	conn.(*wire).link.session <- session
	return p2pyamux.NewMuxedConn(session), nil
}

// listen binds every address or fails, where libp2p would be content with one.
func (n *Network) listen() error {
	connections := n.host.Network()
	for _, address := range n.config.Listen {
		if err := listenAt(connections.(*swarm.Swarm), address); err != nil {
			return fmt.Errorf("listening for peers on %s: %w", address, err)
		}
		for _, listening := range connections.ListenAddresses() {
			if bound, err := manet.ToNetAddr(listening); err == nil {
				n.bound = appendNew(n.bound, tcpAddress(bound))
			}
		}
	}
	return nil
}

func listenAt(connections *swarm.Swarm, address endpoint.Address) error {
	resolved, err := net.ResolveTCPAddr("tcp", address.String())
	if err != nil {
		return err
	}
	local, err := manet.FromNetAddr(resolved)
	if err != nil {
		return err
	}
	return connections.AddListenAddr(local)
}

// withoutDialing keeps a stream that is opened under ctx to the link that exists.
func withoutDialing(ctx context.Context) context.Context {
	return network.WithNoDial(ctx, "links are made by the dialler")
}
