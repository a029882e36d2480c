package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tagma-ledger/tagma/bench/results"
	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/testnet"
)

const signaturesMetric = "tagma_signatures_checked_total"

// Two funded keys stand outside the population, with nonces of their own.
var (
	loneSender = crypto.NewPrivateKey(crypto.Seed{1})
	forger     = crypto.NewPrivateKey(crypto.Seed{2})
)

// tagma is a testbed of Tagma on its default settings.
type tagma struct {
	*testbed
	network *procnet.Network
	// limit is patience, or more for a large state.
	limit time.Duration
}

func (b *bench) onTagma(ctx context.Context, s shape, measure func(context.Context, *tagma) error) {
	if b.only == "cometbft" {
		return
	}
	people := cmp.Or(s.people, b.people)
	t := &tagma{testbed: &testbed{bench: b, system: results.Tagma, final: map[*procnet.Process]int{}},
		limit: patience * time.Duration(1+len(people.addresses)/500_000)}
	b.inFolder(ctx, t.label(), func(dir string) (err error) {
		balances := []chain.Balance{{Address: loneSender.Public(), Amount: funds}, {Address: forger.Public(), Amount: funds}}
		for _, address := range people.addresses {
			balances = append(balances, chain.Balance{Address: address, Amount: funds})
		}
		t.network, err = procnet.New(procnet.Options{Binary: procnet.Binary(b.binary), Dir: dir, Proxied: s.delay > 0,
			Testnet: testnet.Options{Validators: s.validators, Consensus: s.consensus, Balances: balances}})
		if err != nil {
			return err
		}
		defer t.network.Close()
		t.network.Links().SetDelay(s.delay)
		t.stream, t.restart = people.transfers(t.network.GenesisHash), t.restartAll
		for _, node := range t.network.Nodes {
			t.validators = append(t.validators, validator{load.Node{Client: node.Client, Timeout: patience},
				func() *procnet.Process { return node.Process }, node.DataDir(), node.Config.Debug.PprofListen.String(),
				func(ctx context.Context) (int, error) { return signaturesChecked(ctx, node.Client) }})
		}
		took, err := t.timed(ctx, t.network.Start)
		if err != nil {
			return err
		}
		if s.people != nil {
			t.record(secondsRow(fmt.Sprintf("%s accounts: first start, all validators at once", count(len(people.addresses)))), took.Seconds())
		}
		if err := measure(ctx, t); err != nil || len(t.live()) == 0 {
			return err
		}
		return t.agree(ctx)
	})
}

// timed runs one step within the limit.
func (t *tagma) timed(ctx context.Context, step func(context.Context) error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, t.limit)
	defer cancel()
	start := time.Now()
	err := step(ctx)
	return time.Since(start), err
}

// agree waits until the live validators hold the same blocks.
func (t *tagma) agree(ctx context.Context) error {
	_, err := t.timed(ctx, func(ctx context.Context) error {
		_, err := t.network.Agree(ctx)
		return err
	})
	return err
}

// heal starts the validators that are down, and waits until all vote and agree.
func (t *tagma) heal(ctx context.Context) error {
	if _, err := t.timed(ctx, t.network.Start); err != nil {
		return err
	}
	return t.agree(ctx)
}

func (t *tagma) restartAll(ctx context.Context) error {
	for _, node := range t.network.Live() {
		if err := node.Stop(); err != nil {
			return err
		}
	}
	return t.heal(ctx)
}

func signaturesChecked(ctx context.Context, c *client.Client) (int, error) {
	text, err := get(ctx, c.URL()+"/metrics")
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	for _, metric := range families[signaturesMetric].GetMetric() {
		return int(metric.GetCounter().GetValue()), nil
	}
	return 0, fmt.Errorf("the node has no metric %s", signaturesMetric)
}
