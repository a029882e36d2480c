package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/devnet"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

const (
	firstPayment chain.Amount = 100
	// devnetPatience bounds the wait for the links, and for the first payment.
	devnetPatience = 2 * time.Minute
)

func (p *program) devnetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "devnet",
		Short: "Run a whole network on this machine, with funded keys",
		Long: `Starts the validators on loopback, and prints their URLs and a first command to
try. It runs until interrupted. Given the same folder again, it resumes that chain.`,
		Example: "  tagma devnet --pay\n  tagma devnet --validators 7 --dir seven --base-port 8100",
		Args:    arguments(0, 0),
	}
	flags, describe, log := cmd.Flags(), p.testnetFlags(cmd), home.Log{}
	dir := flags.String("dir", string(devnetLayout), "the network's `folder`")
	pay := flags.Bool("pay", false, "make the first payment too, and print its receipt")
	exit := flags.Bool("exit", false, "stop once the network is up, and has paid if asked to")
	flags.TextVar(&log.Level, "log.level", slog.LevelWarn, "the least `level` to log: debug, info, warn or error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		wanted, err := describe()
		if err != nil {
			return err
		}
		absolute, err := filepath.Abs(*dir)
		if err != nil {
			return err
		}
		options := devnet.Options{Layout: testnet.Layout(absolute), App: p.app, Logger: log.Logger(os.Stderr)}
		if flags.Changed("base-port") {
			options.BasePort = wanted.BasePort
		}
		if options.Layout.Nodes() == 0 {
			_, err = testnet.Init(absolute, wanted)
		} else if err = checkResume(cmd, options.Layout, wanted); err == nil {
			note(cmd, "Resuming the chain in %s.", *dir)
		}
		if err != nil {
			return err
		}
		return p.runDevnet(cmd, options, *pay, *exit)
	}
	return cmd
}

// checkResume refuses flags that ask for another chain than the one in the folder.
func checkResume(cmd *cobra.Command, layout testnet.Layout, wanted testnet.Options) error {
	genesis, err := founding.ReadGenesis(layout.Genesis())
	if err != nil {
		return err
	}
	has := genesis.Application.Sorted()
	wants := (&chain.Opening{Balances: wanted.Balances, Issuers: wanted.Issuers}).Sorted()
	for flag, same := range map[string]bool{
		"validators": wanted.Validators == len(genesis.Members), "consensus": wanted.Consensus == genesis.Consensus,
		"fund": slices.Equal(wants.Balances, has.Balances), "issuer": slices.Equal(wants.Issuers, has.Issuers),
		"setting": maps.Equal(wanted.Settings, has.Settings),
	} {
		if cmd.Flags().Changed(flag) && !same {
			return fmt.Errorf("%s holds a chain that was made with another --%s: leave the flag out, or name another --dir", layout, flag)
		}
	}
	return nil
}

func (p *program) runDevnet(cmd *cobra.Command, options devnet.Options, pay, exit bool) (err error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), devnetPatience)
	defer cancel()
	network, err := devnet.Start(ctx, options)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; choose other ports with --base-port", err)
	case err != nil:
		return err
	}
	defer func() { err = cmp.Or(err, network.Close()) }()

	result := struct {
		networkSummary
		Try     string          `json:"try"`
		Payment *client.Receipt `json:"payment,omitempty"`
	}{networkSummary: summarise(options.Layout, network.Genesis, network.URLs), Try: commandLine("status", "--rpc", network.URLs[0])}
	if keys := result.Accounts; len(keys) > 1 && p.app.Name() == accounts.Name {
		result.Try = commandLine("tx", "transfer", keys[1].Address.String(), firstPayment.String(), "--key", keys[0].File, "--rpc", network.URLs[0])
		if pay {
			if result.Payment, err = payFirst(ctx, network.URLs[0], keys[0].File, chain.Address(keys[1].Address)); err != nil {
				return fmt.Errorf("the first payment: %w", err)
			}
		}
	} else if pay {
		return errors.New("--pay needs the built-in application, and the keys that devnet makes when there is no --fund")
	}
	err = p.print(cmd, result, func(w io.Writer) {
		result.write(w)
		if !exit {
			fmt.Fprintf(w, "\nThe network is up, until Ctrl-C. Open %s in a browser, or in another terminal try:\n\n  %s\n", network.URLs[0], result.Try)
		}
		if r := result.Payment; r != nil {
			fmt.Fprintf(w, "\nA payment of %d from account0 to account1 is %s in block %d: %s\n", firstPayment, r.Status, r.Height, r.Hash)
		}
	})
	if err != nil || exit {
		return err
	}
	select {
	case <-cmd.Context().Done():
		return nil
	case <-network.Done():
		return network.Err()
	}
}

func payFirst(ctx context.Context, url, keyFile string, to chain.Address) (*client.Receipt, error) {
	key, err := keyfile.LoadKey(keyFile, keyfile.Account, nil)
	if err != nil {
		return nil, err
	}
	payload, err := accounts.Encode(accounts.Transfer(to, firstPayment, nil))
	if err != nil {
		return nil, err
	}
	c, err := client.New(url, client.Options{})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	receipt, err := client.NewSender(c, key).Send(ctx, payload)
	if err == nil && receipt.Status != client.Committed {
		err = errors.New(receipt.Reason)
	}
	return receipt, err
}
