package rpc_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

func TestFixedFieldNames(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.Commit(f.Transfer(0, 1, 0, 1))
	has := func(text string, names ...string) map[string]any {
		object := decode[map[string]any](t, text)
		for _, name := range names {
			require.Contains(t, object, name)
		}
		return object
	}
	status := has(f.result("tagma_status", `[]`), "genesisHash", "consensus", "name", "height", "blockHash", "stateRoot",
		"epoch", "view", "primary", "syncing", "voting", "peers", "pending", "earliestHeight")
	require.EqualValues(t, 1, status["peers"])
	block := has(f.result("tagma_getBlock", `[]`), "hash", "height", "parentHash", "stateRoot", "time", "transactions", "certificate")
	require.Equal(t, status["blockHash"], block["hash"])
	require.Equal(t, []any{"node0", "node1", "node2"}, block["certificate"].(map[string]any)["signers"])
	require.Equal(t, []any{}, has(f.result("tagma_getBlock", `[0]`))["transactions"])
	require.Equal(t, "1000001", has(f.result("tagma_getAccount", `[%q]`, f.Address(1)), "exists", "nonce", "pendingNonce", "height")["balance"])
	require.NotContains(t, has(f.result("tagma_getAccount", `[%q,true]`, f.Address(1)), "proof"), "pendingNonce")
	require.Nil(t, has(f.result("tagma_getRecord", `[%q,""]`, f.Address(1)), "value", "version", "writtenHeight", "height")["value"])
	require.Equal(t, []any{}, has(f.result("tagma_listTransactions", `[%q]`, f.Address(3)))["items"])
}

func TestBlocksLeaveOutSkippedTransactions(t *testing.T) {
	f := start(t, rpctest.Options{})
	txs := chain.Txs{f.Transfer(0, 1, 0, 1), f.Transfer(0, 1, 7, 1), f.Transfer(0, 1, 1, 1)}
	block, err := f.client.Block(t.Context(), f.Commit(txs...))
	require.NoError(t, err)
	require.Equal(t, []crypto.Hash{txs[0].Hash(), txs[2].Hash()}, block.Transactions)
	receipt, err := f.client.Transaction(t.Context(), txs[2].Hash(), false)
	require.NoError(t, err)
	require.Equal(t, client.Position{Height: 1, Index: 1}, receipt.Position())
}

// pages reads a list to its end, and calls between after each page.
func pages[T any](t *testing.T, limit int, between func(), read func(client.List) (*client.Page[T], error)) (all []T) {
	for list := (client.List{Limit: limit}); ; between() {
		page, err := read(list)
		require.NoError(t, err)
		require.NotEmpty(t, page.Items)
		require.LessOrEqual(t, len(page.Items), limit)
		if all, list.Cursor = append(all, page.Items...), page.Cursor; page.Cursor == "" {
			return all
		}
	}
}

func TestHistoryPagesWhileBlocksCommit(t *testing.T) {
	for _, newestFirst := range []bool{false, true} {
		for _, limit := range []int{7, 70, 150} {
			f := start(t, rpctest.Options{})
			txs := f.payments(0, 1, 0, 150)
			for block := range slices.Chunk(txs, 11) {
				f.Commit(block...)
			}
			all := pages(t, limit, func() {
				tx := f.Transfer(1, 2, uint64(len(txs)-150), 1)
				f.Commit(tx)
				txs = append(txs, tx)
			}, func(list client.List) (*client.Page[client.Receipt], error) {
				return f.client.ListTransactions(t.Context(), f.Address(1), list, newestFirst)
			})
			if newestFirst {
				slices.Reverse(all)
				txs = txs[:150]
			}
			require.Len(t, all, len(txs))
			for i := range txs {
				require.Equal(t, txs[i].Hash(), all[i].Hash)
			}
		}
	}
}

func TestRecordPages(t *testing.T) {
	f := start(t, rpctest.Options{})
	keys := []string{""}
	for i := range 40 {
		keys = append(keys, fmt.Sprintf("%c%02d", 'a'+i/20, i))
	}
	for i, key := range keys {
		f.Commit(f.Tx(f.Accounts[0], uint64(i), accounts.Put([]byte(key), make([]byte, 60<<10))), f.Tx(f.Accounts[1], uint64(i), accounts.Put([]byte(key), nil)))
	}
	list := func(prefix string, limit int) (got []string, turns int) {
		for _, record := range pages(t, limit, func() { turns++ }, func(list client.List) (*client.Page[client.Record], error) {
			return f.client.ListRecords(t.Context(), f.Address(0), []byte(prefix), list)
		}) {
			require.Len(t, *record.Value, 60<<10)
			got = append(got, string(record.Key))
		}
		return got, turns
	}
	got, turns := list("", 1000)
	require.Equal(t, keys, got)
	require.Equal(t, 2, turns, "a megabyte ends a page")
	got, _ = list("", 1)
	require.Equal(t, keys, got)
	got, _ = list("b", 5)
	require.Equal(t, keys[21:], got)

	empty, err := f.client.Record(t.Context(), f.Address(1), nil, false)
	require.NoError(t, err)
	require.Equal(t, &crypto.Hex{}, empty.Value, "an empty value is not an absent one")

	headers := pages(t, 6, func() {}, func(list client.List) (*client.Page[client.Header], error) {
		return f.client.ListBlocks(t.Context(), list)
	})
	require.Len(t, headers, len(keys)+1)
	for i := range keys {
		require.Equal(t, headers[i+1].Hash, headers[i].Parent)
	}
}

func TestMembersAndProposals(t *testing.T) {
	f := start(t, rpctest.Options{})
	height := f.Govern(1, gov.SetPower("node3", 0))
	payload, err := gov.Encode(gov.Propose(time.Millisecond, gov.SetPower("node3", 2)))
	require.NoError(t, err)

	signed, err := f.client.Members(t.Context(), height)
	require.NoError(t, err)
	next, err := f.client.Members(t.Context(), client.Latest)
	require.NoError(t, err)
	require.Equal(t, []chain.Power{1, 0}, []chain.Power{signed.Members[3].Power, next.Members[3].Power})
	_, err = f.client.Members(t.Context(), height+1)
	require.ErrorIs(t, err, client.ErrNoSuchBlock)

	f.Commit(f.Sign(f.Members[0].Admin, chain.GovernanceTx, 1, payload))
	require.Eventually(t, func() bool {
		proposal, err := f.client.Proposal(t.Context(), 2)
		return err == nil && proposal.Status == gov.Expired
	}, patience, time.Millisecond, "it expires on an idle chain too")
	all := pages(t, 1, func() {}, func(list client.List) (*client.Page[client.Proposal], error) {
		return f.client.ListProposals(t.Context(), list)
	})
	require.Len(t, all, 2)
	require.Equal(t, gov.Passed, all[1].Status)
	require.Equal(t, []string{gov.SetPower("node3", 0).String()}, all[1].Description)
	_, err = f.client.Proposal(t.Context(), 3)
	require.ErrorIs(t, err, client.ErrNotFound)
}

func TestQueryGenesisAndDiagnostics(t *testing.T) {
	f := start(t, rpctest.Options{})
	issuer := f.Address(0)
	answer, err := f.client.Query(t.Context(), accounts.QueryIssuer, issuer[:])
	require.NoError(t, err)
	require.Equal(t, crypto.Hex{1}, answer.Data)
	_, err = f.client.Query(t.Context(), "weather", nil)
	require.ErrorIs(t, err, client.ErrQueryFailed)

	genesis, err := f.client.Genesis(t.Context())
	require.NoError(t, err)
	require.Equal(t, f.Hash, genesis.Hash())

	d, err := f.client.Diagnostics(t.Context())
	require.NoError(t, err)
	require.Equal(t, []client.Link{
		{Key: f.Members[1].NodeKey, Name: "node1", Power: 1, Connected: true, RoundTripMs: 1, Heard: true, Voting: true, SkewMs: 1000},
		{Key: f.Members[2].NodeKey, Name: "node2", Power: 1, LastError: "refused"},
	}, d.Links)
}

func TestStatusAndDiagnosticsShowASnapshotsProgress(t *testing.T) {
	f := start(t, rpctest.Options{}, func(f *fixture, _ *rpc.Config) {
		f.status = func(status *replica.Status) { status.Snapshot = 0.25 }
	})
	require.Contains(t, f.do("POST", "/", statusCall).body, `"snapshotProgress":0.25`)
	d, err := f.client.Diagnostics(t.Context())
	require.NoError(t, err)
	require.Equal(t, 0.25, d.SnapshotProgress)
}
