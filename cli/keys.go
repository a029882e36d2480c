package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
)

// keySummary is the public part of a key file.
type keySummary struct {
	Address   crypto.Hex   `json:"address"` // of a BLS key, its public key
	Kind      keyfile.Kind `json:"kind"`
	Encrypted bool         `json:"encrypted"`
	File      string       `json:"file"`
}

func inspectKey(path string) (keySummary, error) {
	info, err := keyfile.Inspect(path)
	return keySummary{info.Public, info.Kind, info.Encrypted, path}, err
}

func (p *program) showKey(cmd *cobra.Command, args []string) error {
	key, err := inspectKey(args[0])
	if err != nil {
		return err
	}
	return p.print(cmd, key, func(w io.Writer) { row(w, key.Address) })
}

func (p *program) keysCommand() *cobra.Command {
	return parent("keys", "Make and show keys",
		p.seedWriter(&cobra.Command{
			Use:     "new FILE",
			Aliases: []string{"generate", "create"},
			Short:   "Make a key, and print its address",
			Example: "  tagma keys new payroll.key\n  tagma keys new admin.key --kind admin --encrypt",
		}, func() (crypto.Seed, error) { return crypto.NewSeed(), nil }),
		&cobra.Command{
			Use:     "show FILE",
			Aliases: []string{"address"},
			Short:   "Print a key's address, which needs no passphrase",
			Example: "  tagma keys show payroll.key",
			Args:    arguments(1, 1),
			RunE:    p.showKey,
		},
		p.seedWriter(&cobra.Command{
			Use:     "import FILE",
			Short:   "Make a key file of the seed, 64 hex digits, on standard input",
			Example: "  tagma keys import payroll.key < seed.txt",
		}, readSeed),
		p.keysCopyCommand(),
	)
}

func (p *program) keysCopyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "copy FILE --key OLD",
		Short:   "Write a key again, to add, change or remove its passphrase",
		Example: "  tagma keys copy locked.key --key open.key --encrypt",
	}
	old := &signingKey{passphrase: new(passphraseSource)}
	cmd.Flags().StringVar(&old.path, "key", "", "the `file` of the key to copy")
	cmd.Flags().StringVar(&old.passphrase.file, "old-passphrase-file", "", "read that key's passphrase from this `file`")
	requireFlags(cmd, "key")
	return p.keyWriter(cmd, func() (keyfile.Kind, crypto.Seed, error) {
		info, err := keyfile.Inspect(old.path)
		if err != nil {
			return "", crypto.Seed{}, err
		}
		seed, err := keyfile.Load(old.path, info.Kind, old.ask)
		return info.Kind, seed, err
	})
}

// seedWriter is a keyWriter for which the user chooses the kind.
func (p *program) seedWriter(cmd *cobra.Command, source func() (crypto.Seed, error)) *cobra.Command {
	kind := cmd.Flags().String("kind", string(keyfile.Account), "what the key is for: account, admin, node or bls")
	return p.keyWriter(cmd, func() (keyfile.Kind, crypto.Seed, error) {
		seed, err := source()
		return keyfile.Kind(strings.ToLower(*kind)), seed, err
	})
}

// keyWriter completes a command that writes the key of source to its one argument.
func (p *program) keyWriter(cmd *cobra.Command, source func() (keyfile.Kind, crypto.Seed, error)) *cobra.Command {
	secret := newKeyFlags(cmd)
	cmd.Args, cmd.RunE = arguments(1, 1), func(cmd *cobra.Command, args []string) error {
		if err := textfile.Absent(args[0]); err != nil {
			return err
		}
		kind, seed, err := source()
		if err != nil {
			return err
		}
		passphrase, err := secret.passphrase()
		if err != nil {
			return err
		}
		if passphrase != "" && (kind == keyfile.Node || kind == keyfile.BLS) {
			return fmt.Errorf("a %s key cannot be encrypted, because a node starts without anyone to ask", kind)
		}
		if err := keyfile.Create(args[0], kind, seed, passphrase); err != nil {
			return err
		}
		return p.showKey(cmd, args)
	}
	return cmd
}

func readSeed() (crypto.Seed, error) {
	text, err := textfile.Read(textfile.Stdin)
	if err != nil {
		return crypto.Seed{}, err
	}
	seed, err := crypto.AppendFromHex(nil, []byte(strings.TrimSpace(string(text))))
	if err != nil || len(seed) != crypto.SeedSize {
		return crypto.Seed{}, fmt.Errorf("standard input must hold a seed of %d hex digits", 2*crypto.SeedSize)
	}
	return crypto.Seed(seed), nil
}
