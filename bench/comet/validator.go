package comet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/node"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/privval"
	"github.com/cometbft/cometbft/proxy"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// HomeVariable in a program's environment asks it to call RunValidator on that folder.
const HomeVariable = "TAGMA_BENCH_COMET_HOME"

const specFile = "validator.json"

// GenesisHash stands where Tagma's does in the bytes that senders sign.
var GenesisHash = crypto.Sum([]byte("cometbft"))

// spec is what a validator's process needs besides its keys and genesis.
type spec struct {
	Setting           Setting
	Listen, RPC, Prof string
	Peers             []config.LibP2PBootstrapPeer
	Accounts          []chain.Address
	Balance           chain.Amount
}

// RunValidator runs the validator in home, with its application, until ctx ends.
func RunValidator(ctx context.Context, home string) error {
	var s spec
	text, err := os.ReadFile(filepath.Join(home, specFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return fmt.Errorf("reading %s: %w", specFile, err)
	}
	setting, err := s.Setting.parse()
	if err != nil {
		return err
	}
	debug.SetGCPercent(setting.GCPercent)
	cfg := setting.SetRoot(home)
	s.connect(cfg)
	db, err := pebble.Open(filepath.Join(cfg.DBDir(), "application"), &pebble.Options{})
	if err != nil {
		return fmt.Errorf("opening the application's store: %w", err)
	}
	defer db.Close()
	app := &application{db: db, signatures: newChecker(GenesisHash), accounts: map[chain.Address]*account{},
		ownPool: cfg.Mempool.Type == config.MempoolTypeApp, gossip: cfg.Mempool.Broadcast}
	for _, address := range s.Accounts {
		app.accounts[address] = &account{balance: uint64(s.Balance)}
	}
	if err := app.restore(); err != nil {
		return fmt.Errorf("reading the application's store: %w", err)
	}
	nodeKey, err := p2p.LoadNodeKey(cfg.NodeKeyFile())
	if err != nil {
		return err
	}
	n, err := node.NewNode(cfg, privval.LoadFilePV(cfg.PrivValidatorKeyFile(), cfg.PrivValidatorStateFile()), nodeKey,
		proxy.NewConnSyncLocalClientCreator(app), node.DefaultGenesisDocProviderFunc(cfg), config.DefaultDBProvider,
		node.DefaultMetricsProvider(cfg.Instrumentation), log.NewFilter(log.NewTMLogger(log.NewSyncWriter(os.Stderr)), log.AllowError()))
	if err != nil {
		return fmt.Errorf("making the node: %w", err)
	}
	if err := n.Start(); err != nil {
		return fmt.Errorf("starting the node: %w", err)
	}
	app.signatures.run(ctx)
	return n.Stop()
}

func (s spec) connect(cfg *config.Config) {
	cfg.P2P.ListenAddress, cfg.RPC.ListenAddress, cfg.RPC.PprofListenAddress = "tcp://"+s.Listen, "tcp://"+s.RPC, s.Prof
	if cfg.P2P.LibP2PEnabled() {
		cfg.P2P.LibP2PConfig.BootstrapPeers = s.Peers
		return
	}
	var peers []string
	for _, peer := range s.Peers {
		peers = append(peers, peer.ID+"@"+peer.Host)
	}
	cfg.P2P.PersistentPeers = strings.Join(peers, ",")
}
