package cli

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/sheet"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func (p *program) txCommand() *cobra.Command {
	return parent("tx", "Sign and send transactions",
		p.transferCommand(),
		p.payCommand(),
		p.putCommand(),
		p.deleteCommand(),
		p.expectCommand(),
		p.openCommand(),
		p.supplyCommand("mint", "Add to an issuer's own balance", accounts.Mint),
		p.supplyCommand("burn", "Take from an issuer's own balance", accounts.Burn),
		p.applyCommand(),
		p.rawCommand(),
		p.sendCommand(),
	)
}

func (p *program) transferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "transfer TO AMOUNT",
		Short:   "Pay an account, given by its address or its key file",
		Example: `  tagma tx transfer supplier.key 250 --ref "invoice 17" --key payroll.key`,
		Args:    arguments(2, 2),
	}
	ref := cmd.Flags().String("ref", "", "a payment reference, of up to 255 bytes")
	return p.txCommandFor(cmd, func(args []string) ([]byte, error) {
		to, err := parseAddress(args[0])
		if err != nil {
			return nil, err
		}
		amount, err := sheet.Amount(args[1])
		if err != nil {
			return nil, err
		}
		return accounts.Encode(accounts.Transfer(to, amount, []byte(*ref)))
	})
}

// hexFlag gives cmd the flag --hex, and returns the reader of arguments that obeys it.
func hexFlag(cmd *cobra.Command) func(string) ([]byte, error) {
	inHex := cmd.Flags().Bool("hex", false, "arguments that stand for bytes are hex, and not text")
	return func(text string) ([]byte, error) {
		if *inHex {
			return parseHex(text)
		}
		return []byte(text), nil
	}
}

func parseHex(text string) ([]byte, error) {
	data, err := crypto.AppendFromHex(nil, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("%.40q is %w", text, err)
	}
	return data, nil
}

// fileFlag gives cmd the flag --file, and returns the function that reads that
// file or else parses the one argument in its place.
func fileFlag(cmd *cobra.Command, what string, parse func(string) ([]byte, error)) func(args []string) ([]byte, error) {
	path := cmd.Flags().String("file", "", "take the "+what+" from this `file`, byte for byte")
	return func(args []string) ([]byte, error) {
		switch {
		case (len(args) == 1) == (*path != ""):
			return nil, fmt.Errorf("give the %s either as an argument or with --file", what)
		case *path != "":
			return os.ReadFile(*path)
		}
		return parse(args[0])
	}
}

// expectFlag gives cmd the flag --expect, and returns the encoder of an operation that obeys it.
func expectFlag(cmd *cobra.Command) func(accounts.Op) ([]byte, error) {
	version := cmd.Flags().Uint64("expect", 0, "fail unless the record has this `version`; 0 means absent")
	return func(op accounts.Op) ([]byte, error) {
		if cmd.Flags().Changed("expect") {
			return accounts.Encode(accounts.Expect(op.Key, *version), op)
		}
		return accounts.Encode(op)
	}
}

func (p *program) putCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "put KEY [VALUE]",
		Short:   "Write one of the sender's records",
		Example: "  tagma tx put orders/17 shipped --key shop.key\n  tagma tx put contract --file contract.txt --expect 0 --key shop.key",
		Args:    arguments(1, 2),
	}
	parse := hexFlag(cmd)
	readValue, encode := fileFlag(cmd, "value", parse), expectFlag(cmd)
	return p.txCommandFor(cmd, func(args []string) ([]byte, error) {
		key, err := parse(args[0])
		if err != nil {
			return nil, err
		}
		value, err := readValue(args[1:])
		if err != nil {
			return nil, err
		}
		return encode(accounts.Put(key, value))
	})
}

func (p *program) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete KEY",
		Short:   "Remove one of the sender's records",
		Example: "  tagma tx delete orders/17 --expect 4 --key shop.key",
		Args:    arguments(1, 1),
	}
	parse, encode := hexFlag(cmd), expectFlag(cmd)
	return p.txCommandFor(cmd, func(args []string) ([]byte, error) {
		key, err := parse(args[0])
		if err != nil {
			return nil, err
		}
		return encode(accounts.Delete(key))
	})
}

func (p *program) expectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "expect KEY VERSION",
		Short:   "Commit only if one of the sender's records has this version; 0 means absent",
		Example: "  tagma tx expect orders/17 4 --key shop.key",
		Args:    arguments(2, 2),
	}
	parse := hexFlag(cmd)
	return p.txCommandFor(cmd, func(args []string) ([]byte, error) {
		key, err := parse(args[0])
		if err != nil {
			return nil, err
		}
		version, err := parseNumber("version", args[1])
		if err != nil {
			return nil, err
		}
		return accounts.Encode(accounts.Expect(key, version))
	})
}

func parseNumber(what, text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s %.40q is not a whole number", what, text)
	}
	return n, nil
}

func (p *program) openCommand() *cobra.Command {
	return p.txCommandFor(&cobra.Command{
		Use:     "open ADDRESS...",
		Short:   "Open accounts, as an issuer",
		Example: "  tagma tx open $(tagma keys new supplier.key) --key bank.key",
		Args:    arguments(1, math.MaxInt),
	}, func(args []string) ([]byte, error) {
		ops, err := parseEach(args, func(text string) (accounts.Op, error) {
			address, err := parseAddress(text)
			return accounts.Open(address), err
		})
		if err != nil {
			return nil, err
		}
		return accounts.Encode(ops...)
	})
}

func (p *program) supplyCommand(name, short string, op func(chain.Amount) accounts.Op) *cobra.Command {
	return p.txCommandFor(&cobra.Command{
		Use:     name + " AMOUNT",
		Short:   short,
		Example: "  tagma tx " + name + " 5000 --key bank.key",
		Args:    arguments(1, 1),
	}, func(args []string) ([]byte, error) {
		amount, err := sheet.Amount(args[0])
		if err != nil {
			return nil, err
		}
		return accounts.Encode(op(amount))
	})
}

func (p *program) applyCommand() *cobra.Command {
	return p.txCommandFor(&cobra.Command{
		Use:     "apply FILE",
		Short:   "Apply a JSON list of operations, all or none",
		Long:    "Operations are written as \"query tx --json\" shows them. FILE may be - for standard input.",
		Example: `  echo '[{"type":"mint","amount":"5"},{"type":"put","key":"6b","value":"76"}]' | tagma tx apply - --key bank.key`,
		Args:    arguments(1, 1),
	}, func(args []string) ([]byte, error) {
		var ops []accounts.Op
		if err := textfile.ReadJSON(args[0], &ops); err != nil {
			return nil, err
		}
		return accounts.Encode(ops...)
	})
}

func (p *program) rawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "raw [PAYLOAD]",
		Short:   "Send any payload, for a custom application",
		Example: "  tagma tx raw --hex 060000000000000005 --key bank.key\n  tagma tx raw --file order.bin --key shop.key",
		Args:    arguments(0, 1),
	}
	return p.txCommandFor(cmd, fileFlag(cmd, "payload", hexFlag(cmd)))
}

func (p *program) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "send FILE",
		Short:   "Send a signed transaction, which is safe to do again",
		Long:    "FILE holds the transaction in hex, as --sign-only prints it. It may be - for standard input.",
		Example: "  tagma tx transfer supplier.key 250 --key cold.key --genesis genesis.json --nonce 0 --sign-only > signed.txt\n  tagma tx send signed.txt",
		Args:    arguments(1, 1),
	}
	node := remoteFlags(cmd)
	noWait := cmd.Flags().Bool("no-wait", false, "return once a node holds the transaction")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tx, err := readTx(args[0])
		if err != nil {
			return err
		}
		return node.call(cmd, func(ctx context.Context, c *client.Client) error { return p.submit(ctx, cmd, c, tx, !*noWait) })
	}
	return cmd
}

func readTx(path string) (chain.Tx, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return chain.Tx{}, err
	}
	return parseTxText(path, text)
}

func parseTxText(path string, text []byte) (chain.Tx, error) {
	raw, err := crypto.AppendFromHex(nil, bytes.Trim(bytes.Join(bytes.Fields(text), nil), `"`))
	if err != nil {
		return chain.Tx{}, fmt.Errorf("%s is %w", path, err)
	}
	return chain.ParseTx(raw)
}
