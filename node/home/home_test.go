package home

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func at(port uint16) []endpoint.Address { return []endpoint.Address{{Host: "a.example", Port: port}} }

func load(t *testing.T, text string, overrides ...Override) (Config, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, ConfigFile), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte("\ufeff# clients\r\nsecond\r\n\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	return LoadConfig(dir, overrides...)
}

func TestEverySettingSurvivesWritingAndReading(t *testing.T) {
	full := Config{
		Log: Log{slog.LevelWarn, JSONLog},
		P2P: P2P{
			Listen: []endpoint.Address{{Host: "::", Port: 1}}, Announce: at(2), MDNS: true, NoDiscovery: true,
			Peers:   []endpoint.Peer{{Key: crypto.PublicKey{1}, Addresses: append(at(3), at(4)...)}, {Key: crypto.PublicKey{2}}},
			Allowed: []crypto.PublicKey{{3}},
		},
		RPC: RPC{
			Listen: at(5)[0], MetricsListen: &at(6)[0], TLSCert: `/a "b"\c`, TLSKey: "/k", Tokens: []string{"a,b"},
			Public: true, Hosts: []string{"h"}, Origins: []string{"https://o"},
		},
		Consensus: Consensus{1500 * time.Millisecond}, Storage: Storage{7, 8}, Debug: Debug{&at(9)[0]},
	}
	for _, want := range []Config{DefaultConfig(), full} {
		got, err := load(t, string(want.TOML()))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestABadSettingIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[rpc]\n\nlisen = 'a:1'":               `line 3: unknown setting "rpc.lisen"; [rpc] has listen, metrics_listen`,
		"# a\n[rcp]\nlisten = 'a:1'":           `line 3: unknown setting "rcp.listen"; settings stand under [log], [p2p]`,
		"\n[rcp]\n":                            `line 2: unknown setting "rcp"`,
		"timeout = '1s'":                       `line 1: unknown setting "timeout"`,
		"log = {colour = true}":                `line 1: unknown setting "log.colour"`,
		"[consensus]\ntimeout = 2":             `line 2: consensus.timeout: "2" is not a time with its unit`,
		"[consensus]\ntimeout = '1ms'":         "line 2: consensus.timeout: must be from 50ms",
		"[storage]\nretain = -1":               `line 2: storage.retain: "-1" is not a whole number`,
		"[p2p]\nmdns = 'maybe'":                `line 2: p2p.mdns: "maybe" is not true or false`,
		"[p2p]\nlisten = []":                   "line 2: p2p.listen: needs at least one",
		"[p2p]\nannounce = ['0.0.0.0:1']":      "line 2: p2p.announce: no peer can dial",
		"[rpc]\ntokens = [['a']]":              "line 2: rpc.tokens is a list of lists",
		"[rpc]\ntokens = ['']":                 "line 2: rpc.tokens: an item is empty",
		"[rpc]\nlisten = ['a:1', 'a:2']":       "line 2: rpc.listen: takes one value",
		"[rpc]\nlisten = '7101'":               "line 2: rpc.listen: address \"7101\": want host:port",
		"[rpc]\npublic = true\npublic = false": "line 3",
		"[rpc]\npublic = true\nPublic = false": "line 3: rpc.public is set twice",
		"[rpc]\nlisten = 127.0.0.1:1":          "line 2",
		"[rpc]\ntls_key = 'k'":                 "must be set together",
		"[rpc]\ntoken_file = 'empty'":          "holds no token",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestLaterOverridesWin(t *testing.T) {
	one, two := crypto.PublicKey{1}, crypto.PublicKey{2}
	overrides := Environment([]string{
		"TAGMA_RPC=the client's", "TAGMA_HOME=h", "PATH=p", "TAGMA_STORAGE_RETAIN=2", "TAGMA_LOG_LEVEL=DEBUG",
		"TAGMA_P2P_PEERS=" + one.String() + "@a.example:1,a.example:2, " + two.String(),
	})
	overrides = append(overrides, Override{"--storage.retain", "storage.retain", []string{"3"}})
	config, err := load(t, "\ufeff[Storage]\r\nretain = 1\r\nstate-memory-mb = 1_000\r\n[rpc]\ntokens = 'first'\ntoken_file = 'tokens'", overrides...)
	require.NoError(t, err)
	require.Equal(t, Storage{3, 1000}, config.Storage)
	require.Equal(t, slog.LevelDebug, config.Log.Level)
	require.Equal(t, []endpoint.Peer{{Key: one, Addresses: append(at(1), at(2)...)}, {Key: two}}, config.P2P.Peers)
	require.Equal(t, []string{"first", "second"}, config.RPC.Tokens)

	_, err = load(t, "", Environment([]string{"TAGMA_RPC_LISEN=a:1"})...)
	require.ErrorContains(t, err, `TAGMA_RPC_LISEN: unknown setting "rpc.lisen"`)
}

func TestOnlyANewHomeIsAFirstStart(t *testing.T) {
	dir, plan := t.TempDir(), Plan{Name: "north", Power: 1, AdminKey: crypto.PublicKey{1}, Config: DefaultConfig()}
	member, err := Create(dir, plan)
	require.NoError(t, err)
	_, err = Load(dir)
	require.ErrorContains(t, err, "genesis.json is missing")

	genesis := founding.New("test", accounts.New())
	genesis.Members = []chain.Founder{*member}
	require.NoError(t, founding.Write(filepath.Join(dir, GenesisFile), genesis))
	h, err := Load(dir)
	require.NoError(t, err)
	require.Equal(t, member.NodeKey, h.NodeKey.Public())
	require.Equal(t, member.BLSKey, h.BLSKey.Public())
	require.FileExists(t, filepath.Join(h.DataDir(), FirstStart))

	for _, lost := range []string{DataFolder, ConfigFile, MemberFile} {
		require.NoError(t, os.RemoveAll(filepath.Join(dir, lost)))
	}
	_, err = Create(dir, plan)
	require.ErrorIs(t, err, fs.ErrExist)
	require.NoDirExists(t, h.DataDir())
}

func FuzzConfig(f *testing.F) {
	config := DefaultConfig()
	f.Add(config.TOML())
	f.Add([]byte("log = {level = 'warn'}\n[[p2p]]\nlisten = [[1], {a = 1}]\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		config := DefaultConfig()
		if overrides, err := parseTOML("f", text); err == nil && config.Apply(overrides...) == nil {
			require.NoError(t, config.check())
		}
	})
}
