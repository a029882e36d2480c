package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	mostLoadAccounts = 1_000_000
	mostLoadClients  = 10_000
	// At a low --rate, whole batches would come in bursts, so they shrink to keep this pace.
	leastRequestsPerSecond = 50
)

func (p *program) loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load",
		Short: "Send transfers as fast as a network commits them, and show the rate and latency",
		Long: `Opens empty accounts with an issuer's key, and has them pay one another 0, so no funds
move. The accounts and the transfers stay in the ledger for good. Without --key it
uses the issuer of the devnet that runs in this folder.

Requests go to each node of --rpc in turn. The figures of each second go to standard
error, and those of the whole run to standard output.`,
		Example: `  tagma load                            # against a running devnet
  tagma load --rate 500 --duration 1m   # latency at a fixed rate
  tagma load --clients 1 --batch 1      # latency when idle
  tagma load --key my.key --accounts 0  # one sender, who need not be an issuer`,
		Args: arguments(0, 0),
	}
	node, key, flags := remoteFlags(cmd), optionalKeyFlags(cmd), cmd.Flags()
	plan := load.Plan{Interval: time.Second, Progress: func(r load.Report) { note(cmd, "%s", r) }}
	accounts := flags.Int("accounts", 1000, "how many accounts to open and send from; with 0 the key's own account sends all")
	flags.IntVar(&plan.Clients, "clients", 48, "requests in flight")
	flags.IntVar(&plan.Batch, "batch", 100, "transfers in each request; fewer by default at a low --rate")
	flags.Float64Var(&plan.Rate, "rate", 0, "transfers a second (default as many as commit)")
	flags.DurationVar(&plan.Duration, "duration", 10*time.Second, "how long to send; 0 is until interrupted")
	flags.IntVar(&plan.Count, "count", 0, "stop after this many transfers (default no limit)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *accounts < 0 || *accounts > mostLoadAccounts || plan.Clients > mostLoadClients || plan.Batch > client.MaxBatch {
			return fmt.Errorf("--accounts must be from 0 to %d, --clients at most %d and --batch at most %d", mostLoadAccounts, mostLoadClients, client.MaxBatch)
		}
		if plan.Count > 0 && !flags.Changed("duration") {
			plan.Duration = 0
		}
		if plan.Rate > 0 && !flags.Changed("batch") {
			plan.Batch = int(min(float64(plan.Batch), math.Ceil(plan.Rate/leastRequestsPerSecond)))
		}
		if plan.Targets, err = loadTargets(node); err != nil {
			return err
		}
		if err := plan.Validate(); err != nil {
			return err
		}
		key.path = cmp.Or(key.path, devnetLayout.AccountKey(0))
		signer, err := key.load(keyfile.Account)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; name a key with --key, or run this in the folder where `tagma devnet` runs", err)
		}
		if err != nil {
			return err
		}
		err = node.call(cmd, func(ctx context.Context, c *client.Client) (err error) {
			plan.Stream, err = loadStream(ctx, c, signer, *accounts)
			for _, target := range plan.Targets {
				// Every node must know the new accounts before it judges their transfers.
				target.(load.Node).Client.Observe(c.Seen())
			}
			return err
		})
		if err != nil {
			return err
		}
		report, err := plan.Run(cmd.Context())
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		return p.print(cmd, report, func(w io.Writer) {
			row(w, "committed", report.Committed)
			row(w, "failed", report.Failed)
			row(w, "rate", fmt.Sprintf("%.0f tx/s over %.1f s", report.Rate, report.Seconds))
			row(w, "latency", fmt.Sprintf("median %.1f ms, p90 %.1f ms, p99 %.1f ms, max %.1f ms", report.P50, report.P90, report.P99, report.Max))
		})
	}
	return cmd
}

// loadTargets makes a target of each node, which falls back on the others.
func loadTargets(node *remote) (targets []load.Target, _ error) {
	for i := range node.urls {
		from := *node
		from.urls = slices.Concat(node.urls[i:], node.urls[:i])
		c, err := from.client()
		if err != nil {
			return nil, err
		}
		targets = append(targets, load.Node{Client: c, Timeout: node.timeout})
	}
	return targets, nil
}

// loadStream returns transfers of nothing among new accounts, or from key to itself.
func loadStream(ctx context.Context, c *client.Client, key crypto.PrivateKey, accounts int) (*load.Stream, error) {
	genesis, err := c.GenesisHash(ctx)
	if err != nil {
		return nil, err
	}
	if accounts == 0 {
		account, err := c.Account(ctx, key.Public(), false)
		if err != nil {
			return nil, err
		}
		return load.NewStream(genesis, []crypto.PrivateKey{key}, account.NextNonce(), load.Transfers([]chain.Address{key.Public()}, 0)), nil
	}
	senders := load.Keys(crypto.NewSeed(), accounts)
	addresses := load.Addresses(senders)
	if err := load.OpenAccounts(ctx, client.NewSender(c, key), addresses); err != nil {
		return nil, fmt.Errorf("%w (--accounts 0 opens none)", err)
	}
	return load.NewStream(genesis, senders, 0, load.Transfers(addresses, 0)), nil
}
