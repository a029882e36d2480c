package client_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
)

func (f *fixture) raw(method string, params ...any) (result json.RawMessage) {
	require.NoError(f.t, f.client.Call(f.t.Context(), method, &result, params...))
	return result
}

// proved returns a result of every kind, as the node sent it.
func (f *fixture) proved() map[string][]byte {
	results := map[string][]byte{
		"account at height 0": f.raw("tagma_getAccount", f.Address(1), true),
		"absence at height 0": f.raw("tagma_getRecord", f.Address(0), "6b", true),
	}
	txs := f.history()
	f.Accuse(1)
	maps.Copy(results, map[string][]byte{
		"first epoch":    f.raw("tagma_getTransaction", txs[0].Hash(), true),
		"failed":         f.raw("tagma_getTransaction", txs[2].Hash(), true),
		"governance":     f.raw("tagma_getTransaction", must(f.client.Block(f.t.Context(), 2)).Transactions[2], true),
		"account":        f.raw("tagma_getAccount", f.Address(0), true),
		"member account": f.raw("tagma_getAccount", f.Members[0].AdminKey, true),
		"no account":     f.raw("tagma_getAccount", chain.Address{1}, true),
		"record":         f.raw("tagma_getRecord", f.Address(0), "6b", true),
		"no record":      f.raw("tagma_getRecord", f.Address(0), "6c", true),
		"evidence":       must(json.Marshal(must(f.client.ListEvidence(f.t.Context(), client.List{})).Items[0])),
	})
	return results
}

func tree(text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		panic(err)
	}
	return object
}

// mutate changes, removes and adds each part of value in turn, and calls check each time.
func mutate(path string, value any, set func(any), check func(path string)) {
	try := func(what string, changed any) { set(changed); check(path + what) }
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			mutate(path+"."+name, v[name], func(changed any) { v[name] = changed }, check)
			without := maps.Clone(v)
			delete(without, name)
			try("."+name+" removed", without)
			set(v)
		}
		with := maps.Clone(v)
		with["pendingNonce"] = 1
		try(" extended", with)
	case []any:
		for i := range v {
			mutate(fmt.Sprintf("%s[%d]", path, i), v[i], func(changed any) { v[i] = changed }, check)
		}
		try(" shortened", v[1:])
	case string:
		if v != "" {
			try("", v[:len(v)-1]+map[bool]string{true: "1", false: "0"}[v[len(v)-1] == '0'])
		}
		try(" nulled", nil)
	case json.Number:
		try("", must(v.Int64())+1)
	case bool:
		try("", !v)
	case nil:
		try("", "")
	}
	set(value)
}

func TestEveryFieldIsChecked(t *testing.T) {
	f := start(t, rpctest.Options{})
	v := f.verifier(nil)
	for name, text := range f.proved() {
		var result any = tree(text)
		// Reformatting, and the response around it, change nothing.
		verified := must(v.VerifyJSON(must(json.MarshalIndent(map[string]any{"jsonrpc": "2.0", "id": 1, "result": result}, "", "\t"))))
		require.Empty(t, verified.Unproved)
		checks := 0
		mutate(name, result, func(changed any) { result = changed }, func(path string) {
			checks++
			// A proof of absence holds for every key between its neighbours.
			if path == "no account.address" || path == "no record.key" || path == "no record.owner" || path == "absence at height 0.key" || path == "absence at height 0.owner" {
				return
			}
			_, err := v.VerifyJSON(must(json.Marshal(result)))
			require.ErrorIs(t, err, client.ErrUnproved, path)
		})
		require.Greater(t, checks, 15)
		must(v.VerifyJSON(must(json.Marshal(result))))
	}
}

func TestAbsenceCannotBeMovedToAPresentKey(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.history()
	for i := range 200 {
		absent := must(f.client.Account(t.Context(), chain.Address{byte(i)}, true))
		absent.Address = f.Address(i % 4)
		_, err := f.verifier(nil).VerifyAccount(absent)
		require.ErrorIs(t, err, client.ErrUnproved)
	}
}

func TestEveryByteOfAProofIsChecked(t *testing.T) {
	f := start(t, rpctest.Options{})
	v := f.verifier(nil)
	for name, text := range f.proved() {
		result := tree(text)
		proof := must(crypto.AppendFromHex(nil, []byte(result["proof"].(string))))
		reject := func(changed []byte, at int) {
			result["proof"] = crypto.Hex(changed)
			_, err := v.VerifyJSON(must(json.Marshal(result)))
			require.ErrorIs(t, err, client.ErrUnproved, "%s, byte %d of %d", name, at, len(proof))
		}
		// The handovers are the same in all, so one result covers their bytes.
		var decoded client.Proof
		require.NoError(t, decoded.UnmarshalBinary(proof))
		decoded.Handovers = nil
		own := len(must(decoded.MarshalBinary()))
		for at := range proof {
			if name == "failed" || at < 5 || at >= len(proof)-own {
				changed := bytes.Clone(proof)
				changed[at] ^= 1 << (at % 8)
				reject(changed, at)
			}
		}
		reject(proof[:len(proof)-1], -1)
		reject(append(proof, 0), len(proof))
	}
}

func FuzzVerify(f *testing.F) {
	node := start(f, rpctest.Options{})
	v := node.verifier(nil)
	for _, text := range node.proved() {
		result := tree(text)
		proof := must(crypto.AppendFromHex(nil, []byte(result["proof"].(string))))
		delete(result, "proof")
		f.Add(must(json.Marshal(result))[1:], proof)
	}
	f.Fuzz(func(t *testing.T, fields, proof []byte) {
		if _, err := v.VerifyJSON(fmt.Appendf(nil, `{"proof":"%x",%s`, proof, fields)); err != nil {
			require.ErrorIs(t, err, client.ErrUnproved)
		}
		var decoded client.Proof
		if decoded.UnmarshalBinary(proof) == nil {
			require.Equal(t, proof, must(decoded.MarshalBinary()))
		}
	})
}

func TestOnlyAQuorumOfTheRightEpochCertifies(t *testing.T) {
	f := start(t, rpctest.Options{})
	f.history()
	account := must(f.client.Account(t.Context(), f.Address(0), true))
	var honest client.Proof
	require.NoError(t, honest.UnmarshalBinary(account.Proof))
	committee, header := chain.NewCommittee(f.Scheme, f.Hash, &honest.Handovers[1].Next), honest.Block.Header
	prepare := honest.Block.Certificate.Statement
	prepare.Kind = chain.Prepare
	for words, forge := range map[string]func(*client.Proof){
		"quorum is 4":        func(p *client.Proof) { p.Block = f.Network.Commit(committee, header, 0, 2, 3) },
		"not for a commit":   func(p *client.Proof) { p.Block.Certificate = f.Certify(committee, prepare) },
		"of epoch 1":         func(p *client.Proof) { p.Handovers = p.Handovers[:1] },
		"does not end epoch": func(p *client.Proof) { p.Handovers = p.Handovers[1:] },
	} {
		forged := honest
		forge(&forged)
		account.Proof = must(forged.MarshalBinary())
		_, err := f.verifier(nil).VerifyAccount(account)
		require.ErrorContains(t, err, words)
	}
}

func TestTrustedHeaderDefeatsLeakedKeys(t *testing.T) {
	f, forged := start(t, rpctest.Options{}), start(t, rpctest.Options{})
	txs := f.history()
	receipt := func(of *fixture, tx chain.Tx) *client.Receipt {
		return must(of.client.Transaction(t.Context(), tx.Hash(), true))
	}
	// The founders' keys write another history, which genesis alone cannot tell from the real one.
	var fakes chain.Txs
	for nonce := range uint64(6) {
		fakes = append(fakes, forged.Transfer(0, 3, nonce, 1))
		forged.Commit(fakes[nonce])
	}
	must(f.verifier(nil).VerifyReceipt(receipt(forged, fakes[5])))

	v := f.verifier(f.header(3))
	must(v.VerifyReceipt(receipt(f, txs[1])))
	must(v.VerifyReceipt(receipt(f, txs[2])))
	for i, words := range map[int]string{0: "trust a header of that epoch", 2: "not the trusted one", 5: "does not descend"} {
		_, err := v.VerifyReceipt(receipt(forged, fakes[i]))
		require.ErrorContains(t, err, words)
	}
	must(f.verifier(f.header(1)).VerifyReceipt(receipt(f, txs[0])))

	must(f.client.Audit(t.Context(), v, nil))
	_, err := forged.client.Audit(t.Context(), v, nil)
	require.ErrorContains(t, err, "not the trusted one")
}

// custom is an application that a verifier does not have at hand.
type custom struct{ accounts.Application }

func (custom) Name() string { return "custom" }

func (c custom) Execute(store app.Store, call *app.Call) chain.Result {
	result := c.Application.Execute(store, call)
	result.Data, result.Events = []byte{7}, []chain.Event{{Name: "paid\xff", Data: []byte{8}}}
	return result
}

func TestCustomApplication(t *testing.T) {
	f := start(t, rpctest.Options{App: custom{}})
	with := must(client.NewVerifier(f.Genesis, client.VerifierOptions{Scheme: f.Scheme, App: custom{}}))
	first := f.raw("tagma_getAccount", f.Address(0), true)
	must(with.VerifyJSON(first))
	_, err := f.verifier(nil).VerifyJSON(first)
	require.ErrorContains(t, err, `needs the application "custom"`)

	failed := f.raw("tagma_getTransaction", f.history()[2].Hash(), true)
	require.Empty(t, must(with.VerifyJSON(failed)).Unproved)
	require.Equal(t, []string{"reason", "transaction.decoded"}, must(f.verifier(nil).VerifyJSON(failed)).Unproved)
	require.Len(t, must(f.verifier(nil).VerifyJSON(f.raw("tagma_getAccount", f.Address(0), true))).Account.Data, 8)
	require.EqualValues(t, 5, must(f.client.Audit(t.Context(), f.verifier(nil), nil)).To)
}

func TestAudit(t *testing.T) {
	f := start(t, rpctest.Options{})
	require.Zero(t, must(f.client.Audit(t.Context(), f.verifier(nil), nil)).To)
	f.history()
	var heights []chain.Height
	report := must(f.client.Audit(t.Context(), f.verifier(nil), func(b *chain.Block) error { heights = append(heights, b.Proposal.Height); return nil }))
	require.Equal(t, []chain.Height{1, 2, 3, 4, 5}, heights)
	require.Equal(t, &client.Audit{From: 1, To: 5, Transactions: 12, Epoch: 2, BlockHash: f.header(5).Hash(), StateRoot: f.header(5).StateRoot}, report)

	// A fork has true certificates, and only the links between blocks give it away.
	fork := start(t, rpctest.Options{})
	fork.Commit(fork.Transfer(0, 1, 0, 77))
	foreign := must(fork.client.RawBlocks(t.Context(), 1, 1, true))[0]
	last := func(b []byte) { b[len(b)-1] ^= 1 }
	for words, lie := range map[string]func([]client.RawBlock){
		"signature":         func(b []client.RawBlock) { last(b[4].Certified) },
		"body of block 3":   func(b []client.RawBlock) { last(b[3].Proposal) },
		"results of block":  func(b []client.RawBlock) { b[5].Results[7] = 0 },
		"sent block 3 for":  func(b []client.RawBlock) { b[2] = b[3] },
		"2 does not follow": func(b []client.RawBlock) { b[1] = foreign },
		"1 does not follow": func(b []client.RawBlock) { b[0].Certified[150] ^= 1 },
	} {
		url := f.proxy(func(method string, answer []byte) []byte {
			var response struct {
				Result []client.RawBlock `json:"result"`
			}
			if method != "tagma_getRawBlocks" || json.Unmarshal(answer, &response) != nil {
				return answer
			}
			lie(response.Result)
			return must(json.Marshal(response))
		})
		_, err := f.dial(url, client.Options{}).Audit(t.Context(), f.verifier(nil), nil)
		require.ErrorIs(t, err, client.ErrUnproved)
		require.ErrorContains(t, err, words)
	}
}

func TestAuditOfAPrunedNodeSaysWhereItBegan(t *testing.T) {
	f := start(t, rpctest.Options{Retain: 300})
	f.Govern(1, gov.SetPower("node3", 0))
	for nonce := range uint64(400) {
		f.Commit(f.Transfer(0, 1, nonce, 1))
	}
	report := must(f.client.Audit(t.Context(), f.verifier(nil), nil))
	require.Greater(t, report.From, chain.Height(1))
	require.EqualValues(t, 401-report.From+1, report.Transactions)
}

// BenchmarkVerifyReceipt checks a receipt of a full block with a new verifier each time.
func BenchmarkVerifyReceipt(b *testing.B) {
	f := start(b, rpctest.Options{Options: chaintest.Options{RealBLS: true}})
	var txs chain.Txs
	for nonce := range uint64(f.Genesis.Limits.BlockTxs) {
		txs = append(txs, f.Transfer(0, 1, nonce, 1))
	}
	f.Commit(txs...)
	text := f.raw("tagma_getTransaction", txs[77].Hash(), true)
	b.Run("receipt", func(b *testing.B) {
		for b.Loop() {
			must(f.verifier(nil).VerifyJSON(text))
		}
		b.ReportMetric(float64(len(tree(text)["proof"].(string))/2), "proof-bytes")
	})
	b.Run("one BLS check", func(b *testing.B) {
		for m := &f.Members[0]; b.Loop(); {
			require.True(b, m.BLSKey.VerifyPossession(f.Scheme, m.Possession))
		}
	})
}
