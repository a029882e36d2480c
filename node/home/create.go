package home

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Plan describes a new home.
type Plan struct {
	Name     string
	Power    chain.Power
	AdminKey crypto.PublicKey
	// Addresses are where the other members reach the node.
	Addresses []endpoint.Address
	Config    Config
}

// Create draws a node's keys and writes its home, which lacks only genesis.json.
// It returns the member, whose file it writes too. It refuses a folder that holds
// any part of a home, and leaves nothing of its own there when it fails.
func Create(dir string, plan Plan) (*chain.Founder, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	parts := []string{in(ConfigFile), in(MemberFile), in(KeysFolder), in(DataFolder)}
	if err := textfile.Absent(parts...); err != nil {
		return nil, err
	}
	nodeSeed, blsSeed := crypto.NewSeed(), crypto.NewSeed()
	blsKey := crypto.NewBLSPrivateKey(blsSeed)
	member := &chain.Founder{Addresses: plan.Addresses, Member: chain.Member{
		Name: plan.Name, Power: plan.Power, AdminKey: plan.AdminKey,
		NodeKey: crypto.NewPrivateKey(nodeSeed).Public(), BLSKey: blsKey.Public(), Possession: crypto.ProvePossession(blsKey),
	}}
	if err := founding.CheckMember(member); err != nil {
		return nil, err
	}
	// Making keys/ claims the folder against another Create.
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(in(KeysFolder), 0o700)); err != nil {
		return nil, fmt.Errorf("creating the home: %w", err)
	}
	err := errors.Join(
		keyfile.Create(in(NodeKeyFile), keyfile.Node, nodeSeed, ""),
		keyfile.Create(in(BLSKeyFile), keyfile.BLS, blsSeed, ""),
		os.Mkdir(in(DataFolder), 0o700),
		textfile.Create(filepath.Join(dir, DataFolder, FirstStart), nil, 0o600),
		founding.Write(in(MemberFile), member),
		textfile.Create(in(ConfigFile), plan.Config.TOML(), 0o600),
	)
	if err != nil {
		for _, part := range parts {
			err = errors.Join(err, os.RemoveAll(part))
		}
		return nil, fmt.Errorf("creating the home: %w", err)
	}
	return member, nil
}

// ConfigFor returns the defaults for a node that peers reach at addresses. It
// serves RPC on loopback, one port above the first of them.
func ConfigFor(addresses []endpoint.Address) Config {
	config := DefaultConfig()
	if len(addresses) == 0 {
		return config
	}
	config.P2P.Listen, config.RPC.Listen.Port = nil, addresses[0].Port+1
	for _, address := range addresses {
		if listen := listenFor(address); !slices.Contains(config.P2P.Listen, listen) {
			config.P2P.Listen = append(config.P2P.Listen, listen)
		}
	}
	if !slices.Equal(config.P2P.Listen, addresses) {
		config.P2P.Announce = addresses
	}
	return config
}

// listenFor is a loopback address itself, and otherwise its port on every interface.
func listenFor(address endpoint.Address) endpoint.Address {
	switch ip, _ := netip.ParseAddr(address.Host); {
	case address.Host == "localhost":
		address.Host = "127.0.0.1"
	case ip.IsLoopback():
	case ip.Is6():
		address.Host = "::"
	default:
		address.Host = "0.0.0.0"
	}
	return address
}
