package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

func (f *fixture) balance(account int) chain.Amount {
	view := f.View()
	defer view.Release()
	balance, _ := accounts.BalanceOf(view.Reader(chain.ApplicationSpace), f.net.Address(account))
	return balance
}

func TestSkippedExpiredAndFailedTransactions(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	net, pay := f.net, f.net.Transfer(0, 1, 0, 5)
	expiring := func(nonce uint64, until chain.Time) chain.Tx {
		return chain.Draft{Genesis: net.Hash, Kind: chain.ApplicationTx, Nonce: nonce, ValidUntil: until, Payload: pay.Payload()}.Sign(net.Accounts[0])
	}
	early := net.Transfer(0, 1, 4, 100)
	block := f.commit(
		early,
		pay, pay,
		net.Tx(chaintest.Key("stranger", 0), 0, accounts.Put([]byte("k"), nil)),
		expiring(1, 999), expiring(2, 1000),
		net.Tx(net.Accounts[0], 3, accounts.Transfer(net.Address(1), 7, nil), accounts.Transfer(chain.Address{9}, 1, nil)),
	)
	skipped := chain.CodeSkipped
	require.Equal(t, []chain.Code{skipped, chain.CodeOK, skipped, skipped, chain.CodeExpired, chain.CodeOK, accounts.CodeUnknownRecipient}, codes(block))
	require.EqualValues(t, 4, block.Header.TxCount)
	require.Equal(t, chaintest.DefaultBalance+10, f.balance(1))

	view := f.View()
	receipt, err := view.Receipt(early.Hash())
	require.NoError(t, err)
	require.Nil(t, receipt)
	for _, receipt := range block.Receipts() {
		path, err := view.ProveReceipt(1, receipt.Index)
		require.NoError(t, err)
		root, _ := crypto.MerkleRootFromPath(chain.ReceiptLeaf(receipt.Tx.Hash(), &receipt.Result), receipt.Index, 4, path)
		require.Equal(t, block.Header.TxRoot, root)
	}
	_, err = view.ProveReceipt(1, 4)
	require.Error(t, err)

	next := f.stage(chain.NewProposal(0, 2, 1, chain.Txs{early}))
	require.Equal(t, []chain.Code{chain.CodeOK}, codes(next))
	require.Equal(t, block.Header.Time, next.Header.Time, "time never falls")
}

// unruly writes, and then does what its payload says.
type unruly struct{ accounts.Application }

func (unruly) Execute(store app.Store, call *app.Call) chain.Result {
	store.Set([]byte("last"), call.Payload)
	store.SetAccount(chain.Address{1}, call.Payload)
	call.Time = 0
	stored, _ := store.Get([]byte("last"))
	switch string(call.Payload) {
	case "panic":
		panic("on purpose")
	case "skip":
		return chain.Result{Code: chain.CodeSkipped}
	}
	return chain.Result{Data: stored, Events: []chain.Event{{Name: "wrote", Data: stored}}}
}

func (unruly) Query(app.Reader, string, []byte) ([]byte, error) { panic("on purpose") }

func TestAnApplicationCannotBreakTheLedger(t *testing.T) {
	net := chaintest.New(chaintest.Options{Accounts: 1})
	f := found(t, net, unruly{}, memdisk.New(), ledger.Options{})
	say := func(nonce uint64, text string) chain.Tx {
		return net.Sign(net.Accounts[0], chain.ApplicationTx, nonce, []byte(text))
	}
	first := f.commit(say(0, "first"))
	second := f.commit(say(1, "other"), say(2, "panic"), say(3, "skip"))
	require.Equal(t, []chain.Code{chain.CodeOK, chain.CodePanicked, chain.CodePanicked}, codes(second))
	require.EqualValues(t, 2000, second.Header.Time)
	require.EqualValues(t, "first", first.Results[0].Data)
	require.EqualValues(t, "first", first.Results[0].Events[0].Data)

	view := f.View()
	value, _ := view.Reader(chain.ApplicationSpace).Get([]byte("last"))
	data, _ := view.Reader(chain.ApplicationSpace).Account(chain.Address{1})
	require.Equal(t, []string{"other", "other"}, []string{string(value), string(data)})
	nonce, _ := f.Nonce(net.Address(0))
	require.EqualValues(t, 4, nonce)
	_, err := view.Query("", nil)
	require.ErrorContains(t, err, "panicked")
	f.checkView()

	_, err = ledger.Open(f.disk, net.Genesis, accounts.New(), f.options)
	require.ErrorIs(t, err, ledger.ErrDiverged, "another application under the same name")
}

func TestOnlyTheNextBlockCommits(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	for _, p := range []*chain.Proposal{chain.NewProposal(0, 2, 0, nil), chain.NewProposal(1, 1, 0, nil)} {
		_, err := f.Execute(p)
		require.ErrorContains(t, err, "the next is height 1 of epoch 0")
	}
	a, err := f.Execute(f.propose(f.net.Transfer(0, 1, 0, 1)))
	require.NoError(t, err)
	b, err := f.Execute(f.propose(f.net.Transfer(0, 1, 0, 2)))
	require.NoError(t, err)
	require.ErrorIs(t, f.Commit(a, f.certify(b.Header)), ledger.ErrDiverged)
	require.NoError(t, f.Commit(a, f.certify(a.Header)))
	require.Error(t, f.Commit(b, f.certify(b.Header)))
	require.NoError(t, f.Sync())
	require.Equal(t, chaintest.DefaultBalance+1, f.balance(1))
}

func TestHandoversOutliveTheirBlocks(t *testing.T) {
	f := newFixture(t, ledger.Options{Retain: 1})
	f.changeCharter()
	f.changeCharter()
	f.commit(f.net.Transfer(0, 1, 0, 1))
	require.NoError(t, f.Flush())
	f.crash(1)

	_, exists := f.Nonce(f.net.Members[5].NodeKey)
	require.True(t, exists, "a new member can send transactions")
	view := f.View()
	require.EqualValues(t, 5, view.Earliest())
	for height, epoch := range []chain.Epoch{0, 0, 0, 1, 1, 2, 2} {
		charter, err := view.CharterAt(chain.Height(height))
		require.NoError(t, err)
		require.Equal(t, epoch, charter.Epoch)
	}
	_, err := view.CharterAt(7)
	require.ErrorIs(t, err, ledger.ErrNoBlock)
	committee := f.net.Committee
	for _, handover := range view.Handovers(0) {
		committee, err = committee.Next(&handover)
		require.NoError(t, err)
	}
	require.NoError(t, committee.VerifyCertified(view.Head()))
	require.Empty(t, view.Handovers(9))
}

func TestAnUnknownVersionStopsExecution(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	f.amend(gov.SetVersion(chain.ProtocolVersion + 1))
	f.crash(0)
	_, err := f.Execute(f.propose(f.net.Transfer(0, 1, 0, 1)))
	require.ErrorContains(t, err, "upgrade")
}

func TestAuditorFindsWhatAQuorumCouldHide(t *testing.T) {
	source := newFixture(t, ledger.Options{})
	source.commit(source.net.Transfer(0, 1, 0, 1))
	source.changeCharter()
	audited := source.peer(ledger.Options{Retain: 1, FlushBlocks: 2})
	auditor := ledger.NewAuditor(audited.Ledger)
	for _, block := range source.blocks {
		require.NoError(t, auditor.Check(&block.Block))
	}
	certified := func(tx chain.Tx, edit func(*chain.Header)) *chain.Block {
		x, err := source.Execute(source.propose(tx))
		require.NoError(t, err)
		edit(&x.Header)
		return &chain.Block{Certified: chain.Certified{Header: x.Header, Certificate: source.certify(x.Header)}, Proposal: x.Proposal}
	}
	good, same := source.net.Transfer(0, 1, 1, 1), func(*chain.Header) {}
	require.ErrorContains(t, auditor.Check(certified(good, func(h *chain.Header) { h.StateRoot[0]++ })), "another state root")
	require.ErrorContains(t, auditor.Check(certified(source.unsigned(source.net.Address(0), 1, accounts.Mint(1)), same)), "bad signature")
	forged := certified(good, same)
	forged.Certificate.Signature[0]++
	require.ErrorContains(t, auditor.Check(forged), "signature is not that of its signers")
	require.NoError(t, auditor.Check(certified(good, same)))
}
