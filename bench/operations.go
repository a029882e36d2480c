package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

func secondsRow(name string) results.Row { return results.Row{Name: name, Unit: "s"} }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func count(n int) string { return humanize.Comma(int64(n)) }

// failover times a transfer that is sent to a backup just after the primary fails.
func (b *bench) failover(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		after := func(fault string, inflict func(*procnet.Process)) error {
			return t.repeat(latencyRow("First commit after "+fault+" of the primary"), func() (float64, error) {
				if _, err := t.singly(ctx, 20); err != nil {
					return 0, err
				}
				i, err := t.network.Primary(ctx)
				if err != nil {
					return 0, err
				}
				primary := t.network.Nodes[i].Process
				took, err := t.timed(ctx, func(context.Context) error {
					inflict(primary)
					_, err := t.singly(ctx, 1)
					return err
				})
				if primary.Thaw(); err != nil {
					return 0, err
				}
				return milliseconds(took), t.heal(ctx)
			})
		}
		if err := after("kill -9", (*procnet.Process).Kill); err != nil {
			return err
		}
		return after("SIGSTOP", (*procnet.Process).Freeze)
	})
}

// nonPrimary returns the validator whose turn as primary is furthest off.
func (t *tagma) nonPrimary(ctx context.Context) (*procnet.Node, error) {
	primary, err := t.network.Primary(ctx)
	return t.network.Nodes[(primary+len(t.network.Nodes)-1)%len(t.network.Nodes)], err
}

// comeback takes a backup down, and then times it from its start until it holds every block.
func (t *tagma) comeback(ctx context.Context, takeDown func(*procnet.Node) error) (time.Duration, error) {
	node, err := t.nonPrimary(ctx)
	if err != nil {
		return 0, err
	}
	if err := takeDown(node); err != nil {
		return 0, err
	}
	var height chain.Height
	if _, err := t.timed(ctx, func(ctx context.Context) (err error) { height, err = t.network.Agree(ctx); return err }); err != nil {
		return 0, err
	}
	took, err := t.timed(ctx, func(ctx context.Context) error {
		if err := node.Start(); err != nil {
			return err
		}
		_, err := node.AwaitStatus(ctx, func(s *client.Status) bool { return s.Height >= height })
		return err
	})
	if err != nil {
		return 0, err
	}
	return took, t.heal(ctx)
}

// restarts times a restart after kill -9 that follows a run at full load.
func (t *tagma) restarts(ctx context.Context, prefix string) error {
	return t.repeat(secondsRow(prefix+"restart after kill -9"), func() (float64, error) {
		j := t.fullLoad()
		j.Duration /= 3
		if _, err := t.once(ctx, j); err != nil {
			return 0, err
		}
		took, err := t.comeback(ctx, func(node *procnet.Node) error { node.Kill(); return nil })
		return took.Seconds(), err
	})
}

// snapshot times a node that starts with no data, once the others have pruned the blocks
// that it would need. It runs once, since a member may rejoin only so often.
func (t *tagma) snapshot(ctx context.Context, prefix string) error {
	for _, node := range t.network.Nodes {
		node.Config.Storage.Retain = 2
		if err := node.WriteConfig(); err != nil {
			return err
		}
	}
	if err := t.restart(ctx); err != nil {
		return err
	}
	_, err := t.timed(ctx, func(ctx context.Context) error {
		for _, node := range t.network.Nodes {
			err := node.Await(ctx, func() error {
				if status, err := node.Client.Status(ctx); err != nil || status.EarliestHeight > 1 {
					return err
				}
				// A node prunes when it has enough to flush.
				_, err := t.once(ctx, t.fullLoad())
				return cmp.Or(err, errors.New("it has pruned nothing"))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	took, err := t.comeback(ctx, (*procnet.Node).Wipe)
	if err == nil {
		t.record(secondsRow(prefix+"from an empty disk to the latest state, by snapshot"), took.Seconds())
	}
	return err
}

// singly commits n transfers, one at a time.
func (t *tagma) singly(ctx context.Context, n int) (load.Report, error) {
	j := t.job(1, 1)
	j.Duration, j.Count = 0, n
	return t.once(ctx, j)
}

func (b *bench) upkeep(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		err := t.repeat(rateRow(fmt.Sprintf("Catch-up over %s transfers, start-up included", count(b.history))), func() (float64, error) {
			took, err := t.comeback(ctx, func(node *procnet.Node) error {
				if err := node.Stop(); err != nil {
					return err
				}
				return t.fill(ctx)
			})
			return float64(b.history) / took.Seconds(), err
		})
		if err != nil {
			return err
		}
		// These do not depend on one another, so one's failure spares the rest.
		prefix := fmt.Sprintf("After %s transfers: ", count(b.runs*b.history))
		return errors.Join(t.audits(ctx), t.backups(ctx, prefix), t.restarts(ctx, prefix), t.snapshot(ctx, prefix))
	})
}

func (t *tagma) audits(ctx context.Context) error {
	verifier, err := t.verifier()
	if err != nil {
		return err
	}
	var audit *client.Audit
	err = t.repeat(rateRow("Audit of the whole chain by its certificates"), func() (float64, error) {
		took, err := t.timed(ctx, func(ctx context.Context) (err error) {
			audit, err = t.network.Nodes[0].Client.Audit(ctx, verifier, nil)
			return err
		})
		if err != nil {
			return 0, err
		}
		return float64(audit.Transactions) / took.Seconds(), nil
	})
	if err != nil {
		return err
	}
	took, err := t.command(ctx, "verify", "chain", "--execute", "--genesis", t.network.Genesis(), "--rpc", t.network.Nodes[0].Client.URL())
	if err == nil {
		t.record(rateRow("Audit of the whole chain by executing it again"), float64(audit.Transactions)/took.Seconds())
	}
	return err
}

// command times one command of the program.
func (t *tagma) command(ctx context.Context, args ...string) (time.Duration, error) {
	return t.timed(ctx, func(ctx context.Context) error {
		_, err := procnet.Binary(t.binary).Run(ctx, args...)
		return err
	})
}

func (t *tagma) backups(ctx context.Context, prefix string) error {
	target := filepath.Join(string(t.network.Layout), "backup")
	return t.repeat(secondsRow(prefix+"backup of a running node"), func() (float64, error) {
		took, err := t.command(ctx, "backup", "--home", t.network.Home(0), target)
		return took.Seconds(), errors.Join(err, os.RemoveAll(target))
	})
}

// epoch compares the slowest request of a run at full load with and without an epoch change in it.
func (b *bench) epoch(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		j, slowest := t.fullLoad(), func(r load.Report) float64 { return r.Max }
		if _, err := t.loaded(ctx, latencyRow("Slowest request at full load, no epoch change"), j, slowest); err != nil {
			return err
		}
		return t.repeat(latencyRow("Slowest request at full load, across an epoch change"), func() (float64, error) {
			// The load goes on until the change is made, and for a while after.
			var worst float64
			changed := make(chan error, 1)
			go func() {
				_, err := t.timed(ctx, t.changeEpoch)
				changed <- err
			}()
			for {
				report, err := t.once(ctx, j)
				if worst = max(worst, report.Max); err != nil || len(changed) > 0 {
					return worst, errors.Join(err, <-changed)
				}
			}
		})
	})
}

// changeEpoch has a quorum of admins change a limit.
func (t *tagma) changeEpoch(ctx context.Context) error {
	c := t.network.Nodes[0].Client
	before, err := c.Members(ctx, client.Latest)
	if err != nil {
		return err
	}
	limits := before.Limits
	limits.KeyBytes++
	change := gov.SetLimits(limits)
	action := gov.Propose(time.Hour, change)
	for i := range t.network.Nodes {
		key, err := keyfile.LoadKey(t.network.AdminKey(i), keyfile.Admin, nil)
		if err != nil {
			return err
		}
		outcome, err := govern(ctx, c, key, action)
		if err != nil {
			return fmt.Errorf("changing a limit: %w", err)
		}
		after, err := c.Status(ctx)
		if err != nil || outcome.Status != gov.Open && after.Epoch > before.Epoch {
			return err
		}
		action = gov.Approve(outcome.Proposal, change)
	}
	return errors.New("every admin approved, and the epoch is the same")
}

func govern(ctx context.Context, c *client.Client, admin crypto.PrivateKey, action gov.Action) (gov.Outcome, error) {
	payload, err := gov.Encode(action)
	if err != nil {
		return gov.Outcome{}, err
	}
	outcomes, err := client.NewSender(c, admin).SendAll(ctx, client.Message{Kind: chain.GovernanceTx, Payload: payload})
	if err != nil {
		return gov.Outcome{}, err
	}
	if outcomes[0].Status != client.Committed {
		return gov.Outcome{}, fmt.Errorf("the outcome is %+v", outcomes[0])
	}
	return gov.ParseOutcome(outcomes[0].Data)
}
