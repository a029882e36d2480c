package main

import (
	"encoding/binary"

	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	usualAccounts = 10_000
	// mostSenders is many times what a node's cache of keys holds. Accounts past it
	// only receive, which saves deriving their keys.
	mostSenders = 200_000

	funds chain.Amount = 1_000_000_000
)

// population is the funded accounts of a network.
type population struct {
	senders   []crypto.PrivateKey
	addresses []chain.Address // the senders' first
}

func newPopulation(accounts int) *population {
	p := &population{senders: load.Keys(crypto.Seed{}, min(accounts, mostSenders))}
	p.addresses = load.Addresses(p.senders)
	for i := len(p.addresses); i < accounts; i++ {
		p.addresses = append(p.addresses, chain.Address(crypto.Sum(binary.BigEndian.AppendUint64(nil, uint64(i)))))
	}
	return p
}

// transfers is the usual work: each sender in turn pays 1 to a random account.
func (p *population) transfers(genesis crypto.Hash) *load.Stream {
	return load.NewStream(genesis, p.senders, 0, load.Transfers(p.addresses, 1))
}
