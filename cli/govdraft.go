package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/founding"
)

// govDraft is a governance transaction before it is signed. It holds only what the
// signature covers, so the signer need not trust the machine that wrote it.
type govDraft struct {
	Genesis    crypto.Hash      `json:"genesisHash"`
	AdminKey   crypto.PublicKey `json:"adminKey"`
	Nonce      uint64           `json:"nonce"`
	ValidUntil chain.Time       `json:"validUntil"`
	Action     gov.Action       `json:"action"`

	payload []byte
}

// encode fills the payload, and makes sure that the action says no more than it.
func (d *govDraft) encode() (err error) {
	if d.payload, err = gov.Encode(d.Action); err != nil {
		return err
	}
	signed, err := gov.Decode(d.payload)
	want, _ := json.Marshal(signed)
	if given, _ := json.Marshal(d.Action); err == nil && !bytes.Equal(given, want) {
		err = errors.New("the action or one of its changes has a field that its type does not use")
	}
	return err
}

func parseGovDraft(path string, text []byte) (*govDraft, error) {
	if !isDraft(text) {
		return nil, fmt.Errorf(`%s is not a draft: one is written by "gov propose", "approve" or "withdraw" with --out`, path)
	}
	draft := new(govDraft)
	if err := textfile.ParseJSON(path, text, draft); err != nil {
		return nil, err
	}
	if err := draft.encode(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return draft, nil
}

// isDraft tells a draft, however damaged, from the hex of a signed transaction.
func isDraft(text []byte) bool { return bytes.ContainsRune(text, '{') }

func (d *govDraft) save(path string) error {
	var text bytes.Buffer
	if err := printJSON(&text, d); err != nil {
		return err
	}
	return textfile.Create(path, text.Bytes(), 0o644)
}

func (d *govDraft) sign(source *signingKey, confirm func() error) (chain.Tx, error) {
	if err := confirm(); err != nil {
		return chain.Tx{}, err
	}
	key, err := source.load(keyfile.Admin)
	if err != nil {
		return chain.Tx{}, err
	}
	if key.Public() != d.AdminKey {
		return chain.Tx{}, fmt.Errorf("the draft is for admin key %s, and %s holds %s", d.AdminKey, source.path, key.Public())
	}
	return chain.Draft{Genesis: d.Genesis, Kind: chain.GovernanceTx, Nonce: d.Nonce, ValidUntil: d.ValidUntil, Payload: d.payload}.Sign(key), nil
}

func (d *govDraft) write(w io.Writer) {
	fmt.Fprintln(w, d.Action)
	fmt.Fprintf(w, "For admin key %s, nonce %d, on the chain with genesis %s.\n", d.AdminKey, d.Nonce, d.Genesis)
	if d.ValidUntil != 0 {
		fmt.Fprintf(w, "Valid until %s.\n", when(d.ValidUntil))
	}
}

func (p *program) govReadCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "read FILE",
		Short:   "Say in plain words what a draft or a signed transaction does; needs no node",
		Example: "  tagma gov read draft.json",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := textfile.Read(args[0])
			if err != nil {
				return err
			}
			if isDraft(text) {
				draft, err := parseGovDraft(args[0], text)
				if err != nil {
					return err
				}
				return p.print(cmd, draft, draft.write)
			}
			tx, action, err := parseGovTx(args[0], text)
			if err != nil {
				return err
			}
			return p.print(cmd, action, func(w io.Writer) {
				fmt.Fprintf(w, "%s\nTransaction %s from admin key %s, nonce %d, on the chain whose genesis hash starts %x.\n",
					action, tx.Hash(), tx.Sender(), tx.Nonce(), tx.Chain())
			})
		},
	}
}

func parseGovTx(path string, text []byte) (chain.Tx, gov.Action, error) {
	if isDraft(text) {
		return chain.Tx{}, gov.Action{}, fmt.Errorf(`%s is not signed yet: run "gov sign" on it`, path)
	}
	tx, err := parseTxText(path, text)
	if err != nil {
		return tx, gov.Action{}, err
	}
	if tx.Kind() != chain.GovernanceTx {
		return tx, gov.Action{}, fmt.Errorf("%s is not a governance transaction", path)
	}
	action, err := gov.Decode(tx.Payload())
	return tx, action, err
}

func (p *program) govSignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sign DRAFT",
		Short:   "Show a draft in plain words and sign it; needs no node",
		Example: "  tagma gov sign draft.json --key admin.key --genesis genesis.json --out signed.txt",
		Args:    arguments(1, 1),
	}
	key, confirm := keyFlags(cmd), confirmFlag(cmd)
	out := cmd.Flags().String("out", "", "write the signed transaction to this `file` (default standard output)")
	genesisPath := cmd.Flags().String("genesis", "", "refuse a draft that is not for the chain of this genesis `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := textfile.Read(args[0])
		if err != nil {
			return err
		}
		draft, err := parseGovDraft(args[0], text)
		if err != nil {
			return err
		}
		if *genesisPath != "" {
			genesis, err := founding.ReadGenesis(*genesisPath)
			if err != nil {
				return err
			}
			if hash := genesis.Hash(); hash != draft.Genesis {
				return fmt.Errorf("the draft is for the chain with genesis %s, and %s has hash %s", draft.Genesis, *genesisPath, hash)
			}
		}
		draft.write(cmd.ErrOrStderr())
		tx, err := draft.sign(key, confirm)
		if err != nil {
			return err
		}
		signed := crypto.Hex(tx.Bytes())
		if *out == "" {
			return p.print(cmd, signed, func(w io.Writer) { row(w, signed) })
		}
		if err := textfile.Create(*out, fmt.Appendln(nil, signed), 0o644); err != nil {
			return err
		}
		return p.print(cmd, signed, func(w io.Writer) { row(w, "Wrote "+*out+`. Anyone can send it with "gov send".`) })
	}
	return cmd
}

func (p *program) govSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "send FILE",
		Short:   `Send what "gov sign" wrote, which needs no key and is safe to do again`,
		Example: "  tagma gov send signed.txt",
		Args:    arguments(1, 1),
	}
	node := remoteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := textfile.Read(args[0])
		if err != nil {
			return err
		}
		tx, _, err := parseGovTx(args[0], text)
		if err != nil {
			return err
		}
		return node.call(cmd, func(ctx context.Context, c *client.Client) error { return p.submitGov(ctx, cmd, c, tx) })
	}
	return cmd
}
