// Package comet runs CometBFT, at its best, on the work that the benchmark gives
// Tagma. It imports Tagma's transactions, signature checks and process helpers.
package comet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/crypto/ed25519"
	"github.com/cometbft/cometbft/lp2p"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/privval"
	"github.com/cometbft/cometbft/types"

	"github.com/tagma-ledger/tagma/internal/netfault"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// portsPerNode are for peers, RPC and profiles.
const portsPerNode = 3

// Options describe a network.
type Options struct {
	Dir        string
	Validators int
	Setting    Setting
	// Delay is the one-way delay of every link between validators.
	Delay time.Duration
	// Accounts each start with Balance.
	Accounts []chain.Address
	Balance  chain.Amount
}

// Network is a set of validators on loopback, each a process of the running program,
// which must heed HomeVariable.
type Network struct {
	Nodes   []*Node
	proxies []*netfault.Proxy
}

// Node is one validator, and a client of it.
type Node struct {
	*procnet.Process
	*Client
	Home string
	// Profiler is the host:port of its pprof listener.
	Profiler string
	rpc      string
}

// Start returns once every validator has committed a block.
func Start(ctx context.Context, o Options) (*Network, error) {
	n := new(Network)
	err := n.write(o)
	if err == nil {
		err = n.start(ctx)
	}
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("starting CometBFT: %w", err)
	}
	return n, nil
}

func (n *Network) write(o Options) error {
	base, err := procnet.FreePorts(portsPerNode * o.Validators)
	if err != nil {
		return err
	}
	cfg, err := o.Setting.parse()
	if err != nil {
		return err
	}
	if o.Delay > 0 && cfg.P2P.LibP2PEnabled() {
		return errors.New("its libp2p transport uses UDP, which the delaying proxy does not carry")
	}
	genesis := types.GenesisDoc{ChainID: "bench", GenesisTime: time.Now(), ConsensusParams: types.DefaultConsensusParams()}
	var peers []config.LibP2PBootstrapPeer
	for i := range o.Validators {
		port := base + portsPerNode*i
		// Each node dials those before it, so a pair has one connection.
		s := spec{o.Setting, procnet.Loopback(port), procnet.Loopback(port + 1), procnet.Loopback(port + 2), peers, o.Accounts, o.Balance}
		node := &Node{Home: filepath.Join(o.Dir, fmt.Sprint("node", i)), Profiler: s.Prof, rpc: s.RPC}
		n.Nodes = append(n.Nodes, node)
		validator, id, err := writeHome(cfg.SetRoot(node.Home), s)
		if err != nil {
			return err
		}
		genesis.Validators = append(genesis.Validators, validator)
		peer := config.LibP2PBootstrapPeer{Host: s.Listen, ID: id, Persistent: true}
		if o.Delay > 0 {
			proxy, err := netfault.Listen(s.Listen)
			if err != nil {
				return err
			}
			proxy.SetDelay(o.Delay)
			n.proxies, peer.Host = append(n.proxies, proxy), proxy.Addr()
		}
		peers = append(peers, peer)
	}
	for _, node := range n.Nodes {
		if err := genesis.SaveAs(cfg.SetRoot(node.Home).GenesisFile()); err != nil {
			return err
		}
	}
	return nil
}

func writeHome(cfg *config.Config, s spec) (_ types.GenesisValidator, peerID string, _ error) {
	config.EnsureRoot(cfg.RootDir)
	signer := privval.GenFilePV(cfg.PrivValidatorKeyFile(), cfg.PrivValidatorStateFile())
	signer.Save()
	nodeKey := p2p.NodeKey{PrivKey: ed25519.GenPrivKey()}
	peerID = string(nodeKey.ID())
	if cfg.P2P.LibP2PEnabled() {
		id, err := lp2p.IDFromPrivateKey(nodeKey.PrivKey)
		if err != nil {
			return types.GenesisValidator{}, "", err
		}
		peerID = id.String()
	}
	text, err := json.Marshal(s)
	err = errors.Join(err, os.WriteFile(filepath.Join(cfg.RootDir, specFile), text, 0o600), nodeKey.SaveAs(cfg.NodeKeyFile()))
	return types.GenesisValidator{PubKey: signer.Key.PubKey, Power: 1}, peerID, err
}

// start brings the nodes up in order, because a failed dial is not retried for seconds.
func (n *Network) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, node := range n.Nodes {
		cmd := exec.Command(self)
		cmd.Env = append(os.Environ(), HomeVariable+"="+node.Home)
		if node.Process, err = procnet.StartProcess(cmd, node.Home+".log"); err != nil {
			return err
		}
		if err := node.Await(ctx, func() (err error) { node.Client, err = dial(ctx, node.rpc); return err }); err != nil {
			return err
		}
	}
	for _, node := range n.Nodes {
		if err := node.Await(ctx, func() error { return node.ready(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// Restart stops every validator cleanly, and then starts them again.
func (n *Network) Restart(ctx context.Context) error {
	for _, node := range n.Nodes {
		node.close()
		if err := node.Stop(); err != nil {
			return err
		}
	}
	return n.start(ctx)
}

// Close kills the validators.
func (n *Network) Close() {
	for _, node := range n.Nodes {
		if node.Client != nil {
			node.close()
		}
		if node.Process != nil {
			node.Kill()
		}
	}
	for _, proxy := range n.proxies {
		proxy.Close()
	}
}
