// Package home reads and creates a node's folder: config.toml, genesis.json,
// keys/ and data/. It links neither libp2p nor Pebble.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
)

// What a home holds, relative to its folder.
const (
	ConfigFile  = "config.toml"
	GenesisFile = "genesis.json"
	MemberFile  = "member.json"
	KeysFolder  = "keys"
	NodeKeyFile = KeysFolder + "/node.key"
	BLSKeyFile  = KeysFolder + "/bls.key"
	DataFolder  = "data"
)

// FirstStart is the name of an empty file in the data folder. It says that the
// home's keys have never voted, and the node turns it into its first vote record.
// Only Create writes it, together with keys that it has just drawn.
const FirstStart = "first-start"

// Home is a node's folder, read.
type Home struct {
	Dir     string
	Config  Config
	Genesis *chain.Genesis
	NodeKey crypto.PrivateKey
	BLSKey  crypto.BLSPrivateKey
}

// Load reads the home in dir. The overrides, in their order, win over config.toml.
func Load(dir string, overrides ...Override) (*Home, error) {
	config, err := LoadConfig(dir, overrides...)
	if err != nil {
		return nil, err
	}
	h := &Home{Dir: dir, Config: config}
	if h.NodeKey, err = keyfile.LoadKey(filepath.Join(dir, NodeKeyFile), keyfile.Node, nil); err != nil {
		return nil, err
	}
	if h.BLSKey, err = keyfile.LoadBLS(filepath.Join(dir, BLSKeyFile), nil); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, GenesisFile)
	if h.Genesis, err = founding.ReadGenesis(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: copy the network's genesis file there", path)
	} else if err != nil {
		return nil, err
	}
	return h, nil
}

// LoadConfig reads only the configuration of the home in dir.
func LoadConfig(dir string, overrides ...Override) (Config, error) {
	path := filepath.Join(dir, ConfigFile)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%s is not a node's home, as it has no %s: `tagma init` or `tagma testnet init` makes one", dir, ConfigFile)
	} else if err != nil {
		return Config{}, err
	}
	written, err := parseTOML(path, text)
	if err != nil {
		return Config{}, err
	}
	config := DefaultConfig()
	if err := config.Apply(append(written, overrides...)...); err != nil {
		return Config{}, err
	}
	return config, config.RPC.resolve(dir)
}

// resolve finds r's files from dir, and reads its tokens.
func (r *RPC) resolve(dir string) error {
	if (r.TLSCert == "") != (r.TLSKey == "") {
		return errors.New("rpc.tls_cert and rpc.tls_key must be set together")
	}
	for _, path := range []*string{&r.TLSCert, &r.TLSKey, &r.TokenFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	if r.TokenFile == "" {
		return nil
	}
	text, err := textfile.Read(r.TokenFile)
	if err != nil {
		return fmt.Errorf("rpc.token_file: %w", err)
	}
	before := len(r.Tokens)
	for line := range strings.Lines(string(text)) {
		if token := strings.TrimSpace(line); token != "" && !strings.HasPrefix(token, "#") {
			r.Tokens = append(r.Tokens, token)
		}
	}
	if len(r.Tokens) == before {
		return fmt.Errorf("rpc.token_file: %s holds no token", r.TokenFile)
	}
	return nil
}

// DataDir is the folder of the node's store.
func (h *Home) DataDir() string { return filepath.Join(h.Dir, DataFolder) }
