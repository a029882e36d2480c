// Package testnet writes the homes of a whole network on one machine, for trials:
// whoever runs it holds every key. It links neither libp2p nor Pebble.
package testnet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const (
	// FundedAccounts is how many keys a network gets when no balances are given.
	FundedAccounts = 3
	// Funds is the balance of each.
	Funds chain.Amount = 1_000_000_000

	portStep       = 10
	adminFolder    = "admin"
	accountsFolder = "accounts"
)

// Options describe a network.
type Options struct {
	App        app.Application
	Validators int
	// BasePort is node0's port for peers. Node i has BasePort+10i, and RPC on the next.
	BasePort int
	// Hosts are where the nodes run, one for each; without them, on loopback. A host
	// may name a port for peers of its own. RPC is on loopback either way.
	Hosts []string
	// Consensus is PBFT when empty.
	Consensus chain.Engine
	// Without Balances the network gets FundedAccounts keys, and without Issuers
	// too, the first of them is its issuer.
	Balances []chain.Balance
	Issuers  []chain.Address
	Settings map[string]string
	// Configure, if set, adjusts each node's configuration before it is written.
	Configure func(node int, config *home.Config)
}

// Layout is the folder of a network, and names what is in it. A node's home holds
// only that node's keys.
type Layout string

// Home is the folder of node i.
func (l Layout) Home(i int) string { return filepath.Join(string(l), nodeName(i)) }

// Genesis is the network's genesis file.
func (l Layout) Genesis() string { return filepath.Join(string(l), home.GenesisFile) }

// AdminKey is the file of node i's admin key.
func (l Layout) AdminKey(i int) string {
	return filepath.Join(string(l), adminFolder, nodeName(i)+".key")
}

// AccountKey is the file of funded key i, if the network has such keys.
func (l Layout) AccountKey(i int) string {
	return filepath.Join(string(l), accountsFolder, fmt.Sprintf("account%d.key", i))
}

// Nodes counts the homes that exist.
func (l Layout) Nodes() (n int) {
	for textfile.Absent(l.Home(n)) != nil {
		n++
	}
	return n
}

func nodeName(i int) string { return "node" + strconv.Itoa(i) }

// Network is what Init wrote.
type Network struct {
	Genesis *chain.Genesis
	// Configs has each node's configuration.
	Configs []home.Config
}

// Init writes a network into dir. It refuses a folder that holds any part of one,
// and writes nothing there unless all of it is valid.
func Init(dir string, options Options) (*Network, error) {
	addresses, err := options.Addresses()
	if err != nil {
		return nil, err
	}
	layout := Layout(dir)
	parts := []string{layout.Genesis(), filepath.Join(dir, adminFolder), filepath.Join(dir, accountsFolder)}
	// node0 goes last, so a folder that has it has the whole network.
	for i := len(addresses) - 1; i >= 0; i-- {
		parts = append(parts, layout.Home(i))
	}
	if err := textfile.Absent(append([]string{layout.Home(0)}, parts...)...); err != nil {
		return nil, err
	}
	fresh := textfile.Absent(dir) == nil
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	stage, err := os.MkdirTemp(dir, ".new-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	network, err := options.write(Layout(stage), addresses)
	if err != nil {
		if fresh {
			err = errors.Join(err, os.RemoveAll(stage), os.Remove(dir))
		}
		return nil, err
	}
	for _, part := range parts {
		if err := os.Rename(filepath.Join(stage, filepath.Base(part)), part); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	return network, nil
}

// Addresses says where each node is reached.
func (o *Options) Addresses() ([]endpoint.Address, error) {
	switch {
	case o.Validators < 1 || o.Validators > chain.MaxMembers:
		return nil, fmt.Errorf("there must be from 1 to %d validators, not %d", chain.MaxMembers, o.Validators)
	case len(o.Hosts) > 0 && len(o.Hosts) != o.Validators:
		return nil, fmt.Errorf("there are %d hosts for %d validators: name one for each", len(o.Hosts), o.Validators)
	case o.BasePort < 1 || o.BasePort > math.MaxUint16-portStep*(o.Validators-1)-1:
		return nil, fmt.Errorf("base port %d leaves no room for %d validators in ports 1 to %d", o.BasePort, o.Validators, math.MaxUint16)
	}
	addresses := make([]endpoint.Address, o.Validators)
	for i := range addresses {
		host := "127.0.0.1"
		if len(o.Hosts) > 0 {
			host = strings.TrimSpace(o.Hosts[i])
		}
		_, _, err := net.SplitHostPort(host)
		if err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(o.BasePort+portStep*i))
		}
		if addresses[i], err = endpoint.ParseAddress(host); err != nil {
			return nil, fmt.Errorf("the host of %s: %w", nodeName(i), err)
		}
	}
	return addresses, nil
}

func (o *Options) write(layout Layout, addresses []endpoint.Address) (*Network, error) {
	genesis := founding.New("testnet", o.App)
	genesis.Consensus = cmp.Or(o.Consensus, chain.PBFT)
	opening := &genesis.Application
	opening.Balances, opening.Issuers, opening.Settings = o.Balances, o.Issuers, o.Settings
	for i := 0; len(o.Balances) == 0 && i < FundedAccounts; i++ {
		address, err := newKey(layout.AccountKey(i), keyfile.Account)
		if err != nil {
			return nil, err
		}
		opening.Balances = append(opening.Balances, chain.Balance{Address: address, Amount: Funds})
		if len(opening.Issuers) == 0 {
			opening.Issuers = []chain.Address{address}
		}
	}
	network := &Network{Genesis: genesis}
	for i := range addresses {
		admin, err := newKey(layout.AdminKey(i), keyfile.Admin)
		if err != nil {
			return nil, err
		}
		config := home.ConfigFor(addresses[i : i+1])
		if o.Configure != nil {
			o.Configure(i, &config)
		}
		member, err := home.Create(layout.Home(i), home.Plan{Name: nodeName(i), Power: 1, AdminKey: admin, Addresses: addresses[i : i+1], Config: config})
		if err != nil {
			return nil, err
		}
		genesis.Members, network.Configs = append(genesis.Members, *member), append(network.Configs, config)
	}
	if err := founding.Check(genesis, o.App); err != nil {
		return nil, err
	}
	text, err := founding.Encode(genesis)
	for i := 0; err == nil && i < len(addresses); i++ {
		err = textfile.Create(filepath.Join(layout.Home(i), home.GenesisFile), text, 0o644)
	}
	if err != nil {
		return nil, err
	}
	return network, textfile.Create(layout.Genesis(), text, 0o644)
}

func newKey(path string, kind keyfile.Kind) (crypto.PublicKey, error) {
	seed := crypto.NewSeed()
	return crypto.NewPrivateKey(seed).Public(), keyfile.Create(path, kind, seed, "")
}
