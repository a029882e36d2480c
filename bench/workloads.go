package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func (b *bench) om(ctx context.Context) {
	b.onTagma(ctx, shape{validators: 4, consensus: chain.OM}, func(ctx context.Context, t *tagma) error {
		if err := t.idle(ctx, "OM mode: idle median latency, 4 validators"); err != nil {
			return err
		}
		return t.throughput(ctx, "OM mode: throughput, 4 validators", t.fullLoad())
	})
}

// workloads measures loads other than the usual one, in turn on one network.
func (b *bench) workloads(ctx context.Context) {
	b.onTagma(ctx, fourValidators, func(ctx context.Context, t *tagma) error {
		people := b.people.addresses
		usual := load.Transfers(people, 1)
		lone, failing, forged := t.fullLoad(), t.job(b.clients, b.batch+b.batch%2), t.fullLoad()
		lone.Stream = load.NewStream(t.network.GenesisHash, []crypto.PrivateKey{loneSender}, 0, usual)
		failing.failing = 0.5
		model := chain.Draft{Genesis: t.network.GenesisHash, Kind: chain.ApplicationTx, Payload: usual(0)}.Sign(forger)
		for i, node := range t.network.Nodes {
			forged.Targets[i] = forging{node.Client, model}
		}
		for _, w := range []struct {
			name    string
			job     *job
			payload load.Payload
		}{
			{"One transaction per request, 1,000 connections", t.job(1000, 1), usual},
			{"One sender for all the load", lone, usual},
			{"One recipient for all the load", t.fullLoad(), load.Transfers(people[:1], 1)},
			{"Half of the transactions fail", failing, func(k uint64) []byte { return load.Transfers(people, 1+chain.Amount(k%2)<<62)(k) }},
			{"One bad signature in every request", forged, usual},
			{"100 transfers in each transaction", t.job(b.clients, 10), manyTransfers(people, 100)},
			{"Records of 1 KB", t.fullLoad(), records(1 << 10)},
			{"Records of 64 KB", t.job(b.clients, 2), records(64 << 10)},
		} {
			w.job.Stream.SetPayload(w.payload)
			if err := t.throughput(ctx, w.name, w.job); err != nil {
				return err
			}
		}
		return t.memory("Peak memory over those loads")
	})
}

func manyTransfers(people []chain.Address, n int) load.Payload {
	return func(k uint64) []byte {
		ops := make([]accounts.Op, n)
		for i := range ops {
			ops[i] = accounts.Transfer(load.Pick(people, k*uint64(n)+uint64(i)), 1, nil)
		}
		return load.Ops(ops...)
	}
}

// records writes a new record each time, of random bytes that do not compress.
func records(size int) load.Payload {
	return func(k uint64) []byte {
		var seed [32]byte
		key, value := binary.BigEndian.AppendUint64(seed[:0], k), make([]byte, size)
		_, _ = rand.NewChaCha8(seed).Read(value) // It never fails.
		return load.Ops(accounts.Put(key, value))
	}
}

// forging adds to each request a transaction that was changed after it was signed.
type forging struct {
	client *client.Client
	model  chain.Tx
}

func (f forging) Submit(ctx context.Context, txs chain.Txs) (tally load.Tally, _ error) {
	raw := slices.Clone(f.model.Bytes())
	const amountFromEnd = 8 + 1 + 64 // the amount, the reference's length and the signature
	binary.BigEndian.PutUint64(raw[len(raw)-amountFromEnd:], rand.Uint64())
	bad, err := chain.ParseTx(raw)
	if err != nil {
		return tally, err
	}
	outcomes, err := f.client.Deliver(ctx, append(chain.Txs{bad}, txs...))
	if err != nil {
		return tally, err
	}
	if refusal := outcomes[0].Err(); !errors.Is(refusal, client.ErrBadSignature) {
		return tally, fmt.Errorf("a forged transaction was not refused for its signature: %+v", outcomes[0])
	}
	return load.Count(outcomes[1:])
}
