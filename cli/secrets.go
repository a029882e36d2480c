package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/sheet"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const passphraseVariable = "TAGMA_PASSPHRASE"

// passphraseSource finds a passphrase in a file, in the environment or at the terminal.
type passphraseSource struct{ file string }

func passphraseFlag(cmd *cobra.Command) *passphraseSource {
	s := new(passphraseSource)
	cmd.Flags().StringVar(&s.file, "passphrase-file", "", "read the key's passphrase from this `file`, and not from $"+passphraseVariable+" or the terminal")
	return s
}

// read asks at the terminal once for each prompt, and wants the same answer to all.
func (s *passphraseSource) read(prompts ...string) (string, error) {
	if s.file != "" {
		text, err := textfile.Read(s.file)
		line, _, _ := strings.Cut(string(text), "\n")
		return line, err
	}
	if passphrase, ok := os.LookupEnv(passphraseVariable); ok {
		return passphrase, nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", fmt.Errorf("a passphrase is needed, and there is no terminal to ask at: use --passphrase-file or set %s", passphraseVariable)
	}
	var passphrase string
	for i, prompt := range prompts {
		typed, err := askSecret(prompt)
		if err != nil {
			return "", fmt.Errorf("reading the passphrase: %w", err)
		}
		if i > 0 && typed != passphrase {
			return "", errors.New("the two passphrases differ")
		}
		passphrase = typed
	}
	return passphrase, nil
}

// askSecret reads a line without showing it.
func askSecret(prompt string) (string, error) {
	return askAtTerminal(func(t *term.Terminal) (string, error) { return t.ReadPassword(prompt) })
}

// askAtTerminal reads a line in raw mode. There Ctrl-C ends the line, so the
// terminal is always restored.
func askAtTerminal(read func(*term.Terminal) (string, error)) (string, error) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // nothing is left to do about it
	return read(term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, ""))
}

// signingKey is the key with which a command signs.
type signingKey struct {
	path       string
	passphrase *passphraseSource
}

// keyFlags gives cmd the required flag --key, and --passphrase-file.
func keyFlags(cmd *cobra.Command) *signingKey {
	k := optionalKeyFlags(cmd)
	requireFlags(cmd, "key")
	return k
}

func optionalKeyFlags(cmd *cobra.Command) *signingKey {
	k := &signingKey{passphrase: passphraseFlag(cmd)}
	cmd.Flags().StringVar(&k.path, "key", "", "the `file` of the key that signs")
	fromEnv(cmd, "key", "TAGMA_KEY")
	return k
}

// load reads a key of that kind, and asks for its passphrase only if it has one.
func (k *signingKey) load(kind keyfile.Kind) (crypto.PrivateKey, error) {
	return keyfile.LoadKey(k.path, kind, k.ask)
}

func (k *signingKey) ask() (string, error) {
	return k.passphrase.read("Passphrase of " + plain(k.path) + ": ")
}

// newKey says how a command protects a key that it writes.
type newKey struct {
	encrypt bool
	source  *passphraseSource
}

func newKeyFlags(cmd *cobra.Command) *newKey {
	k := &newKey{source: passphraseFlag(cmd)}
	cmd.Flags().BoolVar(&k.encrypt, "encrypt", false, "protect the key with a passphrase")
	return k
}

// passphrase is empty for a key that is not to be encrypted.
func (k *newKey) passphrase() (string, error) {
	if !k.encrypt && k.source.file == "" {
		return "", nil
	}
	passphrase, err := k.source.read("New passphrase: ", "Again: ")
	if err == nil && passphrase == "" {
		err = errors.New("the passphrase is empty")
	}
	return passphrase, err
}

// parseAddress reads an address in hex, or else finds it in the key file of that name.
func parseAddress(text string) (address chain.Address, err error) {
	if address, err = sheet.Address(strings.TrimSpace(text)); err == nil {
		return address, nil
	}
	if _, absent := os.Stat(text); absent != nil {
		return address, fmt.Errorf("%w, and no key file has that name", err)
	}
	info, err := keyfile.Inspect(text)
	if err != nil {
		return address, err
	}
	if info.Kind == keyfile.BLS {
		return address, fmt.Errorf("%s holds a BLS key, which has no address", text)
	}
	return chain.Address(info.Public), nil
}
