package comet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cometbft/cometbft/config"
	"github.com/spf13/viper"
)

// values maps keys of CometBFT's config.toml, as section.name, to their text.
type values map[string]string

// gcKey is the one key that is the Go runtime's and not config.toml's.
const gcKey = "GOGC"

// parsed is a Setting as a validator uses it.
type parsed struct {
	config.Config `mapstructure:",squash"`
	GCPercent     int `mapstructure:"GOGC"`
}

// access lets the benchmark's clients and peers in. Every setting has it.
var access = values{
	"rpc.max_request_batch_size": "0",
	"rpc.max_open_connections":   "0",
	// A client that falls this many events behind would miss a block.
	"rpc.experimental_subscription_buffer_size":    "10000",
	"rpc.experimental_websocket_write_buffer_size": "10000",
	"p2p.allow_duplicate_ip":                       "true",
	"p2p.addr_book_strict":                         "false",
	"p2p.pex":                                      "false",
}

// tuned takes out every wait, limit and optional write.
var tuned = values{
	"consensus.timeout_commit":             "0s",
	"consensus.skip_timeout_commit":        "true",
	"consensus.peer_gossip_sleep_duration": "2ms",
	"p2p.flush_throttle_timeout":           "2ms",
	"p2p.send_rate":                        "2000000000",
	"p2p.recv_rate":                        "2000000000",
	"p2p.max_packet_msg_payload_size":      "65536",
	"mempool.size":                         "100000",
	"mempool.cache_size":                   "100000",
	"mempool.recheck":                      "false",
	"storage.discard_abci_responses":       "true",
	"tx_index.indexer":                     "null",
	"event_bus_buffer_capacity":            "10000",
}

// layers are the named parts of a setting.
var layers = map[string][]values{
	"default": nil,
	// CometBFT's own pool, which makes a block as soon as it holds a transaction.
	"flood": {tuned, {"consensus.create_empty_blocks": "false"}},
	// The application's pool, gossiped in batches. It needs empty blocks.
	"app": {tuned, {"mempool.type": "app", "mempool.reap_interval": "5ms"}},
	// No gossip of transactions: each waits for its own node's turn to propose.
	"direct": {tuned, {"mempool.type": "app", "mempool.broadcast": "false"}},
	// Less delay, for more CPU spent on polling.
	"eager": {{"consensus.peer_gossip_sleep_duration": "500us", "p2p.flush_throttle_timeout": "0s", "mempool.reap_interval": "1ms"}},
	// Less polling, for many validators on few cores.
	"calm": {{"consensus.peer_gossip_sleep_duration": "20ms", "p2p.flush_throttle_timeout": "10ms", "mempool.reap_interval": "50ms"}},
	// A dead proposer's turn is given up quickly.
	"impatient": {{"consensus.timeout_propose": "60ms", "consensus.timeout_propose_delta": "200ms",
		"consensus.timeout_prevote": "5ms", "consensus.timeout_precommit": "1ms"}},
	// The experimental transport, which is QUIC.
	"libp2p": {{"p2p.libp2p.enabled": "true", "p2p.libp2p.limits.mode": "disabled"}},
	// More memory, for less time in the garbage collector.
	"roomy":   {{gcKey: "400"}},
	"indexed": {{"tx_index.indexer": "kv"}},
}

// Setting is a configuration of CometBFT: named layers and section.key=value pairs,
// joined by "+", of which later ones win. An example is "app+mempool.reap_interval=20ms".
type Setting string

// Layers lists the names that a Setting can use.
func Layers() []string { return slices.Sorted(maps.Keys(layers)) }

// Validate reports an unknown layer or key, or a value that CometBFT refuses.
func (s Setting) Validate() error {
	_, err := s.parse()
	return err
}

func (s Setting) parse() (*parsed, error) {
	all := maps.Clone(access)
	for part := range strings.SplitSeq(string(s), "+") {
		if key, value, ok := strings.Cut(part, "="); ok {
			all[key] = value
			continue
		}
		layer, ok := layers[part]
		if !ok {
			return nil, fmt.Errorf("CometBFT setting %q is neither key=value nor one of %s", part, strings.Join(Layers(), ", "))
		}
		for _, v := range layer {
			maps.Copy(all, v)
		}
	}
	v, cfg := viper.New(), &parsed{*config.DefaultConfig(), 100}
	for key, value := range all {
		v.Set(key, value)
	}
	err := v.UnmarshalExact(cfg)
	if err == nil {
		err = cfg.ValidateBasic()
	}
	if err != nil {
		return nil, fmt.Errorf("CometBFT setting %q: %w", s, err)
	}
	return cfg, nil
}
