package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// fixture is a ledger with the keys of its chain, and a plain list of what it committed.
type fixture struct {
	*ledger.Ledger
	t       require.TestingT
	net     *chaintest.Network
	app     app.Application
	disk    disk.Disk
	options ledger.Options
	blocks  []*ledger.Executed // from height 1
}

func newFixture(t require.TestingT, options ledger.Options) *fixture {
	return found(t, chaintest.New(chaintest.Options{Accounts: 12}), accounts.New(), memdisk.New(), options)
}

func found(t require.TestingT, net *chaintest.Network, application app.Application, d disk.Disk, options ledger.Options) *fixture {
	options.Scheme = net.Scheme
	f := &fixture{t: t, net: net, app: application, disk: d, options: options}
	require.NoError(t, ledger.Create(d, net.Genesis, application))
	f.open()
	return f
}

// peer is another node of the same chain, at height 0.
func (f *fixture) peer(options ledger.Options) *fixture {
	return found(f.t, f.net, f.app, memdisk.New(), options)
}

func (f *fixture) open() {
	var err error
	f.Ledger, err = ledger.Open(f.disk, f.net.Genesis, f.app, f.options)
	require.NoError(f.t, err)
	f.blocks = f.blocks[:min(len(f.blocks), int(f.height()))]
}

// crash restarts the ledger with the first few of its buffered writes.
func (f *fixture) crash(keep int) {
	f.disk.(*memdisk.Disk).CrashKeeping(keep)
	f.open()
}

func (f *fixture) height() chain.Height { return f.Head().Header.Height }

func (f *fixture) propose(txs ...chain.Tx) *chain.Proposal {
	return chain.NewProposal(f.Charter().Epoch, f.height()+1, chain.Time(1000*(f.height()+1)), txs)
}

func (f *fixture) certify(header chain.Header) chain.Certificate {
	return f.net.Commit(chain.NewCommittee(f.net.Scheme, f.net.Hash, f.Charter()), header).Certificate
}

// stage executes and commits a proposal, without a Sync.
func (f *fixture) stage(p *chain.Proposal) *ledger.Executed {
	x, err := f.Execute(p)
	require.NoError(f.t, err)
	require.NoError(f.t, f.Commit(x, f.certify(x.Header)))
	f.blocks = append(f.blocks, &ledger.Executed{Block: chain.Block{Certified: *f.Head(), Proposal: p}, Results: x.Results})
	return f.blocks[len(f.blocks)-1]
}

func (f *fixture) commit(txs ...chain.Tx) *ledger.Executed {
	block := f.stage(f.propose(txs...))
	require.NoError(f.t, f.Sync())
	return block
}

// follow commits another node's blocks.
func (f *fixture) follow(blocks []*ledger.Executed) {
	for _, block := range blocks {
		require.Equal(f.t, block.Header, f.stage(block.Proposal).Header)
	}
	require.NoError(f.t, f.Sync())
}

// unsigned makes a transaction quickly. The ledger checks no signature.
func (f *fixture) unsigned(sender chain.Address, nonce uint64, ops ...accounts.Op) chain.Tx {
	payload, err := accounts.Encode(ops...)
	require.NoError(f.t, err)
	raw := append(append([]byte{1}, f.net.Hash[:4]...), byte(chain.ApplicationTx))
	raw = append(chain.AccountEntry{Nonce: nonce, Data: make([]byte, 8)}.Append(append(raw, sender[:]...)), payload...)
	noise := crypto.Sum(raw)
	more := crypto.Sum(noise[:])
	tx, err := chain.ParseTx(slices.Concat(raw, noise[:], more[:]))
	require.NoError(f.t, err)
	return tx
}

// mixed makes transactions of all sorts: good, failing and skipped ones.
func (f *fixture) mixed(rng *rand.Rand, count int) (txs chain.Txs) {
	pending := map[chain.Address]uint64{}
	for range count {
		pick := func() chain.Address { return f.net.Address(rng.IntN(len(f.net.Accounts))) }
		sender, key := pick(), fmt.Appendf(nil, "key %d", rng.IntN(6))
		ops := [][]accounts.Op{
			{accounts.Transfer(pick(), 3, nil)},
			{accounts.Transfer(pick(), 1, nil), accounts.Transfer(pick(), 2, nil)},
			{accounts.Put(key, slices.Repeat([]byte{byte(rng.Uint32())}, rng.IntN(300)))},
			{accounts.Delete(key)},
			{accounts.Put(key, nil), accounts.Transfer(pick(), 1<<60, nil)},
		}[rng.IntN(5)]
		nonce, _ := f.Nonce(sender)
		if nonce += pending[sender]; rng.IntN(8) == 0 {
			nonce += 1 << 40
		} else {
			pending[sender]++
		}
		txs = append(txs, f.unsigned(sender, nonce, ops...))
	}
	return txs
}

func (f *fixture) grow(rng *rand.Rand, blocks, txs int) {
	for range blocks {
		f.commit(f.mixed(rng, 1+rng.IntN(txs))...)
	}
}

// checkView holds all that the latest view says against the list of blocks.
func (f *fixture) checkView() {
	view := f.View()
	defer view.Release()
	checkView(f.t, view, f.blocks, f.net)
}

func checkView(t require.TestingT, view *ledger.View, blocks []*ledger.Executed, net *chaintest.Network) {
	head := view.Head().Header
	histories := map[chain.Address][]ledger.Position{}
	for _, want := range blocks[:head.Height] {
		got, err := view.Executed(want.Header.Height)
		held := want.Header.Height >= view.Earliest()
		if held {
			require.NoError(t, err)
			require.True(t, slices.Equal(want.Append(nil), got.Append(nil)), "block %d", want.Header.Height)
		} else {
			require.ErrorIs(t, err, ledger.ErrPruned)
		}
		for _, receipt := range want.Receipts() {
			found, err := view.Receipt(receipt.Tx.Hash())
			if err != nil || (found != nil) != held || held && !sameReceipt(found, &receipt) {
				require.Fail(t, "wrong receipt", "want %+v, got %+v and error %v", receipt, found, err)
			}
			for _, address := range append([]chain.Address{receipt.Tx.Sender()}, receipt.Result.Parties...) {
				if held {
					histories[address] = append(histories[address], receipt.Position)
				}
			}
		}
	}
	_, err := view.Block(head.Height + 1)
	require.ErrorIs(t, err, ledger.ErrNoBlock)

	var supply chain.Amount
	for i := range net.Accounts {
		address := net.Address(i)
		slices.Reverse(histories[address])
		require.Equal(t, histories[address], history(t, view, address))
		account, exists, err := view.Account(address)
		require.NoError(t, err)
		require.True(t, exists)
		p, err := view.Prove(chain.AccountKey(address))
		require.NoError(t, err)
		require.NoError(t, p.Verify(head.StateRoot, chain.AccountKey(address), account.Append(nil), true))
		supply += accounts.Balance(account.Data)
	}
	require.Equal(t, accounts.Supply(view.Reader(chain.ApplicationSpace)), supply)
}

func sameReceipt(a, b *ledger.Receipt) bool {
	return a.Position == b.Position && a.Time == b.Time && slices.Equal(a.Tx.Bytes(), b.Tx.Bytes()) &&
		slices.Equal(a.Result.Append(nil), b.Result.Append(nil))
}

// history reads all pages.
func history(t require.TestingT, view *ledger.View, address chain.Address) (all []ledger.Position) {
	for before := (ledger.Position{}); ; before = all[len(all)-1] {
		limit := 7 + len(all)
		page, err := view.History(address, before, limit)
		require.NoError(t, err)
		for _, receipt := range page {
			all = append(all, receipt.Position)
		}
		if len(page) < limit {
			require.Equal(t, all, historyFromStart(t, view, address))
			return all
		}
	}
}

// historyFromStart reads all pages in the other direction, and returns them newest first.
func historyFromStart(t require.TestingT, view *ledger.View, address chain.Address) (all []ledger.Position) {
	for from := (ledger.Position{}); ; from.Index++ {
		limit := 5 + len(all)
		page, err := view.HistoryFrom(address, from, limit)
		require.NoError(t, err)
		for _, receipt := range page {
			all, from = append(all, receipt.Position), receipt.Position
		}
		if len(page) < limit {
			slices.Reverse(all)
			return all
		}
	}
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func codes(block *ledger.Executed) (codes []chain.Code) {
	for _, result := range block.Results {
		codes = append(codes, result.Code)
	}
	return codes
}

func (f *fixture) govern(member int, action gov.Action) chain.Tx {
	payload, err := gov.Encode(action)
	require.NoError(f.t, err)
	admin := f.net.Members[member].Admin
	nonce, _ := f.Nonce(admin.Public())
	return f.net.Sign(admin, chain.GovernanceTx, nonce, payload)
}

// amend commits two blocks, of which the second passes the changes and ends the epoch.
func (f *fixture) amend(changes ...gov.Change) {
	epoch := f.Charter().Epoch
	outcome, err := gov.ParseOutcome(f.commit(f.govern(0, gov.Propose(time.Hour, changes...))).Results[0].Data)
	require.NoError(f.t, err)
	approval := gov.Approve(outcome.Proposal, changes...)
	f.commit(f.govern(1, approval), f.govern(2, approval))
	require.Equal(f.t, epoch+1, f.Charter().Epoch)
}

// changeCharter ends the epoch by adding a follower.
func (f *fixture) changeCharter() { f.amend(gov.AddMember(f.net.Recruit().Member)) }
