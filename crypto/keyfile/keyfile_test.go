package keyfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
)

var (
	seed    = crypto.Seed(crypto.Sum([]byte("seed")))
	seedHex = crypto.Hex(seed[:]).String()
)

func create(t testing.TB, kind Kind, passphrase string) (path, text string) {
	path = filepath.Join(t.TempDir(), "keys", "a.key")
	require.NoError(t, Create(path, kind, seed, passphrase))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, string(data)
}

func saying(passphrase string) Passphrase { return func() (string, error) { return passphrase, nil } }

func TestAKeyComesBackOnlyAsItsKind(t *testing.T) {
	path, _ := create(t, Admin, "")
	key, err := LoadKey(path, Admin, func() (string, error) { return "", errors.New("asked needlessly") })
	require.NoError(t, err)
	require.Equal(t, seed, key.Seed())
	_, err = LoadBLS(path, nil)
	require.ErrorIs(t, err, ErrWrongKind)
	require.ErrorContains(t, err, "admin, where bls is needed")

	path, _ = create(t, BLS, "")
	voting, err := LoadBLS(path, nil)
	require.NoError(t, err)
	info, err := Inspect(path)
	require.NoError(t, err)
	require.Equal(t, voting.Public().String(), info.Public.String())
	require.ErrorContains(t, Create(path+"2", "other", seed, ""), `key kind "other"`)
}

func TestNothingIsOverwritten(t *testing.T) {
	path, _ := create(t, Account, "")
	require.ErrorIs(t, Create(path, Account, crypto.Seed{1}, ""), fs.ErrExist)
	kept, err := Load(path, Account, nil)
	require.NoError(t, err)
	require.Equal(t, seed, kept)

	require.NoError(t, os.Symlink(path+".elsewhere", path+".link"))
	require.ErrorIs(t, Create(path+".link", Account, seed, ""), fs.ErrExist)
}

func TestOnlyTheOwnerMayReadAKey(t *testing.T) {
	path, _ := create(t, Node, "")
	for name, want := range map[string]fs.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm())
	}
	require.NoError(t, os.Chmod(path, 0o640))
	_, err := Load(path, Node, nil)
	require.ErrorIs(t, err, ErrExposed)
	require.ErrorContains(t, err, "chmod 600")
}

func TestAMissingKeyIsNamed(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(filepath.Join(dir, "none.key"), Node, nil)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "none.key")
	_, err = Load(dir, Node, nil)
	require.ErrorContains(t, err, "is a folder")
}

func TestDamageIsFoundAndNotQuoted(t *testing.T) {
	path, text := create(t, Account, "")
	for _, damaged := range []string{
		"", seedHex, text[:len(text)-8], text + text,
		strings.Replace(text, seedHex, "00"+seedHex[2:], 1),
		strings.Replace(text, seedHex, seedHex[2:], 1),
		strings.Replace(text, `"account"`, `"`+seedHex+`"`, 1),
	} {
		require.NoError(t, os.WriteFile(path, []byte(damaged), 0o600))
		_, err := Load(path, Account, nil)
		require.ErrorIs(t, err, ErrDamaged)
		require.EqualError(t, err, path+" is damaged, or is not a key file")
	}
}

func TestAnEditorMaySaveAKeyFile(t *testing.T) {
	path, text := create(t, Account, "")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")+"\r\n"), 0o600))
	got, err := Load(path, Account, nil)
	require.NoError(t, err)
	require.Equal(t, seed, got)
}

func TestAPassphraseHidesOnlyTheSeed(t *testing.T) {
	path, text := create(t, Admin, "correct horse")
	require.NotContains(t, text, seedHex)
	public := crypto.NewPrivateKey(seed).Public()
	info, err := Inspect(path)
	require.NoError(t, err)
	require.Equal(t, Info{Admin, public[:], true}, info)

	got, err := Load(path, Admin, saying("correct horse"))
	require.NoError(t, err)
	require.Equal(t, seed, got)
	_, err = Load(path, Admin, saying("wrong horse"))
	require.ErrorIs(t, err, ErrWrongPassphrase)
	for _, ask := range []Passphrase{nil, saying("")} {
		_, err = Load(path, Admin, ask)
		require.ErrorIs(t, err, ErrLocked)
	}

	for old, damage := range map[string]string{"BEGIN AGE": "BEGIN RAGE", public.String(): crypto.Sum(nil).String()} {
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(text, old, damage, 1)), 0o600))
		_, err = Load(path, Admin, saying("correct horse"))
		require.ErrorIs(t, err, ErrDamaged)
	}
}

func FuzzParse(f *testing.F) {
	for _, kind := range []Kind{Account, BLS} {
		_, text := create(f, kind, "")
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, ok := parse(data); ok {
			require.Len(t, c.Public, c.Kind.publicSize())
			require.NotEqual(t, c.EncryptedSeed != "", len(c.Seed) == crypto.SeedSize)
		}
	})
}
