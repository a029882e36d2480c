// Package keyfile keeps a secret seed in a JSON file that only its owner can
// read, under a passphrase if wanted. No error quotes a file's content. It
// imports only crypto.
package keyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
)

// Kind says what a key is for. A key of one kind is refused where another is needed.
type Kind string

// The kinds of key. All but BLS are Ed25519.
const (
	Account Kind = "account"
	Admin   Kind = "admin"
	Node    Kind = "node"
	BLS     Kind = "bls"
)

func (k Kind) known() bool { return slices.Contains([]Kind{Account, Admin, Node, BLS}, k) }

func (k Kind) public(seed crypto.Seed) crypto.Hex {
	if k == BLS {
		key := crypto.NewBLSPrivateKey(seed).Public()
		return key[:]
	}
	key := crypto.NewPrivateKey(seed).Public()
	return key[:]
}

func (k Kind) publicSize() int {
	if k == BLS {
		return crypto.BLSPublicKeySize
	}
	return crypto.PublicKeySize
}

// What can be wrong with a key file, besides fs.ErrNotExist and fs.ErrExist.
var (
	ErrExposed         = errors.New("is open to other users")
	ErrDamaged         = errors.New("is damaged, or is not a key file")
	ErrWrongKind       = errors.New("holds the wrong kind of key")
	ErrLocked          = errors.New("is encrypted, and no passphrase was given")
	ErrWrongPassphrase = errors.New("does not open with this passphrase")
)

const maxFileBytes = 4096

// content is the file. It has either Seed or EncryptedSeed.
type content struct {
	Kind          Kind       `json:"kind"`
	Public        crypto.Hex `json:"publicKey"`
	Seed          crypto.Hex `json:"seed,omitempty"`
	EncryptedSeed string     `json:"encryptedSeed,omitempty"`
}

// Create writes a new key file, and its folder if need be, and syncs it. An empty
// passphrase leaves the seed unencrypted. It never replaces a file: the error is
// then fs.ErrExist.
func Create(path string, kind Kind, seed crypto.Seed, passphrase string) error {
	if !kind.known() {
		return fmt.Errorf("key kind %.40q is not %s, %s, %s or %s", kind, Account, Admin, Node, BLS)
	}
	c := content{Kind: kind, Public: kind.public(seed)}
	var err error
	if passphrase == "" {
		c.Seed = seed[:]
	} else if c.EncryptedSeed, err = encrypt(seed, passphrase); err != nil {
		return fmt.Errorf("encrypting key file %s: %w", path, err)
	}
	data, err := json.MarshalIndent(c, "", "  ")
	if err == nil {
		err = writeNew(path, append(data, '\n'))
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s: %w, and a key is never overwritten", path, fs.ErrExist)
	case err != nil:
		return fmt.Errorf("writing key file %s: %w", path, err)
	}
	return nil
}

func writeNew(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Info is the part of a key file that needs no passphrase.
type Info struct {
	Kind Kind `json:"kind"`
	// Public has the length of a crypto.BLSPublicKey for BLS, and otherwise of a crypto.PublicKey.
	Public    crypto.Hex `json:"publicKey"`
	Encrypted bool       `json:"encrypted"`
}

// Inspect reads the public part of a key file of any kind.
func Inspect(path string) (Info, error) {
	c, err := read(path)
	return Info{c.Kind, c.Public, c.EncryptedSeed != ""}, err
}

// Passphrase supplies the passphrase, and is called only for an encrypted file. It may be nil.
type Passphrase func() (string, error)

// LoadKey returns the Ed25519 key in a file of kind Account, Admin or Node.
func LoadKey(path string, kind Kind, ask Passphrase) (crypto.PrivateKey, error) {
	seed, err := Load(path, kind, ask)
	if err != nil {
		return crypto.PrivateKey{}, err
	}
	return crypto.NewPrivateKey(seed), nil
}

// LoadBLS returns the voting key in a file of kind BLS.
func LoadBLS(path string, ask Passphrase) (crypto.BLSPrivateKey, error) {
	seed, err := Load(path, BLS, ask)
	if err != nil {
		return crypto.BLSPrivateKey{}, err
	}
	return crypto.NewBLSPrivateKey(seed), nil
}

// Load returns the seed in a file of that kind.
func Load(path string, kind Kind, ask Passphrase) (crypto.Seed, error) {
	c, err := read(path)
	if err != nil {
		return crypto.Seed{}, err
	}
	if c.Kind != kind {
		return crypto.Seed{}, fmt.Errorf("key file %s %w: %s, where %s is needed", path, ErrWrongKind, c.Kind, kind)
	}
	if c.EncryptedSeed != "" {
		if c.Seed, err = decrypt(c.EncryptedSeed, ask); err == nil && !c.matches() {
			err = ErrDamaged
		}
		if err != nil {
			return crypto.Seed{}, fmt.Errorf("key file %s %w", path, err)
		}
	}
	return crypto.Seed(c.Seed), nil
}

func read(path string) (content, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return content{}, fmt.Errorf("key %s: %w", path, fs.ErrNotExist)
	case err != nil:
		return content{}, fmt.Errorf("reading a key file: %w", err)
	case info.IsDir():
		return content{}, fmt.Errorf("%s is a folder, not a key file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return content{}, fmt.Errorf("reading a key file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return content{}, fmt.Errorf("reading a key file: %w", err)
	}
	c, ok := parse(data)
	switch {
	case !ok:
		return content{}, fmt.Errorf("%s %w", path, ErrDamaged)
	case info.Mode().Perm()&0o077 != 0:
		return content{}, fmt.Errorf("key file %s %w (mode %04o): run chmod 600 on it", path, ErrExposed, info.Mode().Perm())
	}
	return c, nil
}

// parse gives no reason, because the decoders' errors quote their input.
func parse(data []byte) (c content, ok bool) {
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &c) != nil || !c.Kind.known() {
		return c, false
	}
	if c.EncryptedSeed != "" {
		return c, len(c.Seed) == 0 && len(c.Public) == c.Kind.publicSize()
	}
	return c, c.matches()
}

func (c *content) matches() bool {
	return len(c.Seed) == crypto.SeedSize && bytes.Equal(c.Public, c.Kind.public(crypto.Seed(c.Seed)))
}
