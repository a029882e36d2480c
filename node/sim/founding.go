package sim

import (
	"fmt"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

// protocol is what the simulator knows of one engine's messages. The other checks and tricks need nothing.
type protocol struct {
	// hear checks a message that an honest engine has released.
	hear func(w *world, n *node, u *utterance)
	// tricks are those that need to understand its messages.
	tricks []*trick
	kind   func(data []byte) messageKind
}

func protocolOf(engine chain.Engine) protocol {
	if engine == chain.OM {
		return protocol{(*world).hearOM, omTricks, kindOfOM}
	}
	return protocol{(*world).hearPBFT, pbftTricks, kindOfPBFTData}
}

const (
	funded = 4 // accounts
	spares = 4 // identities that governance can bring in
)

// founding is a chain at height 0. Deriving its keys costs more than a schedule,
// so schedules share it, and never change it.
type founding struct {
	*chaintest.Network
	// blank is what a wiped node starts from, and fresh also has the first vote record.
	blank, fresh *memdisk.Disk
}

var foundings sync.Map // the printed options → func() *founding

func foundingOf(o chaintest.Options) *founding {
	o.Accounts = funded
	found, _ := foundings.LoadOrStore(fmt.Sprint(o), sync.OnceValue(func() *founding {
		f := &founding{Network: chaintest.New(o), blank: memdisk.New()}
		for range spares {
			f.Recruit()
		}
		must(ledger.Create(f.blank, f.Genesis, accounts.New()))
		f.fresh = f.edit(f.blank, func(l *ledger.Ledger) { l.SetVoteRecord(0, nil) })
		return f
	}))
	return found.(func() *founding)()
}

// edit returns a copy of a disk whose ledger has been changed.
func (f *founding) edit(disk *memdisk.Disk, change func(*ledger.Ledger)) *memdisk.Disk {
	disk = disk.Clone()
	l, err := ledger.Open(disk, f.Genesis, accounts.New(), ledger.Options{Scheme: f.Scheme})
	must(err)
	change(l)
	must(l.Sync())
	return disk
}

// identity finds the keys of which some match.
func (f *founding) identity(match func(*chaintest.Identity) bool) *chaintest.Identity {
	for i := range f.Members {
		if match(&f.Members[i]) {
			return &f.Members[i]
		}
	}
	panic("the simulator lacks a member's key")
}

// rubberStamp stands in for a sender's Ed25519 key. Its signature is valid unless
// it is all zeros.
type rubberStamp struct {
	address chain.Address
	forged  bool
}

func (s rubberStamp) Public() chain.Address { return s.address }

func (s rubberStamp) Sign([]byte) crypto.Signature {
	if s.forged {
		return crypto.Signature{}
	}
	return crypto.Signature{1}
}

func isForged(tx chain.Tx) bool { return tx.Signature() == crypto.Signature{} }

// badSignatures does a replica's Job.
func (w *world) badSignatures(txs chain.Txs) (bad []int) {
	w.usage.TransactionChecks += len(txs)
	if w.verifier != nil {
		return txs.BadSignatures(w.verifier, w.Hash)
	}
	for i, tx := range txs {
		if isForged(tx) {
			bad = append(bad, i)
		}
	}
	return bad
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
