package home

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// DefaultPort is where a node listens for peers. RPC is on the next port.
const DefaultPort = 7100

// Config is what config.toml holds. The tags are the one source of the file's
// keys and comments, the flags and the environment variables.
type Config struct {
	Log       Log       `key:"log"`
	P2P       P2P       `key:"p2p"`
	RPC       RPC       `key:"rpc"`
	Consensus Consensus `key:"consensus"`
	Storage   Storage   `key:"storage"`
	Debug     Debug     `key:"debug"`
}

// Log configures the log on standard error.
type Log struct {
	Level  slog.Level `key:"level" help:"debug, info, warn or error"`
	Format LogFormat  `key:"format" help:"text or json"`
}

// P2P configures the links to other nodes.
type P2P struct {
	Listen      []endpoint.Address `key:"listen" help:"where to accept peers, as host:port"`
	Announce    []endpoint.Address `key:"announce" help:"where peers reach this node, if not there (behind NAT)"`
	Peers       []endpoint.Peer    `key:"peers" help:"nodes to dial, as KEY@host:port; replaces that key's addresses in genesis"`
	Allowed     []crypto.PublicKey `key:"allowed" help:"node keys that may connect and follow without being members"`
	MDNS        bool               `key:"mdns" help:"look for peers on the local network"`
	NoDiscovery bool               `key:"no_discovery" help:"dial only the addresses in genesis and in peers"`
}

// RPC configures the server for clients. Load resolves its files against the home.
type RPC struct {
	Listen endpoint.Address `key:"listen" help:"where to serve clients; beyond loopback this needs TLS and tokens, or public"`
	// MetricsListen is nil when there is no such listener.
	MetricsListen *endpoint.Address `key:"metrics_listen" help:"a listener of their own for /metrics, /healthz and /readyz"`
	TLSCert       string            `key:"tls_cert" help:"PEM certificate file, relative to the home"`
	TLSKey        string            `key:"tls_key" help:"PEM file of that certificate's key"`
	// Tokens holds those of TokenFile too, once Load returns.
	Tokens    []string `key:"tokens" help:"bearer tokens, of which a client must send one"`
	TokenFile string   `key:"token_file" help:"a file of more tokens, one on each line"`
	Public    bool     `key:"public" help:"serve everyone who can reach the port, without a token"`
	Hosts     []string `key:"hosts" help:"DNS names under which clients reach this node"`
	Origins   []string `key:"origins" help:"web sites whose pages may call this node, such as https://example.org"`
}

// Consensus configures the engine.
type Consensus struct {
	Timeout time.Duration `key:"timeout" help:"how long a silent primary is given before it is replaced"`
}

// Storage configures the store.
type Storage struct {
	Retain        uint64 `key:"retain" help:"how many recent blocks to keep; 0 keeps all"`
	StateMemoryMB uint64 `key:"state_memory_mb" help:"memory for the state tree, past which it reads from disk"`
}

// Debug configures what only a developer needs.
type Debug struct {
	// PprofListen is nil when profiles are not served.
	PprofListen *endpoint.Address `key:"pprof_listen" help:"where to serve Go's profiles, without a token; keep it on loopback"`
}

// DefaultConfig is what an empty config.toml gives: a node on loopback.
func DefaultConfig() Config {
	return Config{
		Log:       Log{Level: slog.LevelInfo, Format: TextLog},
		P2P:       P2P{Listen: []endpoint.Address{{Host: "127.0.0.1", Port: DefaultPort}}},
		RPC:       RPC{Listen: endpoint.Address{Host: "127.0.0.1", Port: DefaultPort + 1}},
		Consensus: Consensus{Timeout: 2 * time.Second},
		Storage:   Storage{StateMemoryMB: 640},
	}
}

const (
	minTimeout       = 50 * time.Millisecond
	maxTimeout       = 10 * time.Minute
	maxStateMemoryMB = 1 << 20
)

// check refuses values that are of the right type and out of range. The defaults
// pass, so after each setting it blames the one that was just read.
func (c *Config) check() error {
	switch {
	case c.Consensus.Timeout < minTimeout || c.Consensus.Timeout > maxTimeout:
		return fmt.Errorf("must be from %v to %v", minTimeout, maxTimeout)
	case c.Storage.StateMemoryMB < 1 || c.Storage.StateMemoryMB > maxStateMemoryMB:
		return fmt.Errorf("must be from 1 to %d", maxStateMemoryMB)
	case len(c.P2P.Listen) == 0:
		return errors.New("needs at least one address")
	}
	for _, address := range c.P2P.Announce {
		if err := founding.Dialable(address); err != nil {
			return err
		}
	}
	return nil
}
