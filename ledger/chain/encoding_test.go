package chain_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

// format is one binary type: a sample, its decoder, and a source of random values.
type format struct {
	sample codec.Appender
	decode func([]byte) (codec.Appender, error)
	draw   func(*rapid.T) codec.Appender
}

func formatOf[T any, P interface {
	codec.Readable[T]
	codec.Appender
}](sample T, values *rapid.Generator[T]) format {
	return format{
		P(&sample),
		func(data []byte) (codec.Appender, error) { v, err := codec.Decode[T, P](data); return P(v), err },
		func(t *rapid.T) codec.Appender { v := values.Draw(t, "value"); return P(&v) },
	}
}

func formats() []format {
	n := chaintest.New(chaintest.Options{Accounts: 2})
	txs := rapid.Custom(func(t *rapid.T) chain.Tx {
		draft := rapid.Make[chain.Draft]().Draw(t, "draft")
		draft.Kind = 1 + draft.Kind%2
		return draft.Sign(n.Accounts[0])
	})
	blockOf := func(certified chain.Certified, txs ...chain.Tx) chain.Block {
		p := chain.NewProposal(certified.Header.Epoch, certified.Header.Height, certified.Header.Time, txs)
		certified.Header.Proposal = p.Digest()
		return chain.Block{Certified: certified, Proposal: p}
	}
	blocks := rapid.Custom(func(t *rapid.T) chain.Block {
		return blockOf(rapid.Make[chain.Certified]().Draw(t, "certified"), rapid.SliceOfN(txs, 0, 3).Draw(t, "txs")...)
	})
	block := blockOf(n.Commit(n.Committee, chain.Header{Height: 1}), n.Transfer(0, 1, 0, 5))
	vote := n.Vote(n.Committee, 0, block.Certificate.Statement)
	return []format{
		formatOf(block.Proposal.Txs[0], txs),
		formatOf(*block.Proposal, rapid.Map(blocks, func(b chain.Block) chain.Proposal { return *b.Proposal })),
		formatOf(block, blocks),
		formatOf(block.Header, rapid.Make[chain.Header]()),
		formatOf(block.Certificate, rapid.Make[chain.Certificate]()),
		formatOf(vote, rapid.Make[chain.Vote]()),
		formatOf(chain.NewEvidence(n.Members[0].BLSKey, vote, vote), rapid.Make[chain.Evidence]()),
		formatOf(chain.Handover{Last: block.Certified, Next: *n.Committee.Charter}, rapid.Make[chain.Handover]()),
		formatOf(chain.Result{Parties: []chain.Address{{1}}, Data: []byte{2}, Events: []chain.Event{{Name: "a", Data: []byte{3}}}}, rapid.Make[chain.Result]()),
	}
}

func TestValuesSurviveTheirEncoding(t *testing.T) {
	for _, f := range formats() {
		t.Run(fmt.Sprintf("%T", f.sample), func(t *testing.T) {
			seeded.Check(t, func(t *rapid.T) {
				value := f.draw(t)
				data := value.Append(nil)
				require.Equal(t, append([]byte{7}, data...), value.Append([]byte{7}))
				got, err := f.decode(data)
				require.NoError(t, err)
				require.Equal(t, dump(value), dump(got))
				_, err = f.decode(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
				require.Error(t, err)
			})
		})
	}
}

// dump prints every field of v, with nil and empty lists alike.
func dump(v any) string {
	if block, ok := v.(*chain.Block); ok {
		return dump(block.Certified) + dump(block.Proposal)
	}
	return fmt.Sprintf("%d", v)
}

func FuzzDecoders(f *testing.F) {
	all := formats()
	for i := range all {
		f.Add(uint8(i), all[i].sample.Append(nil))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		if value, err := all[int(which)%len(all)].decode(data); err == nil {
			require.Equal(t, data, value.Append(nil), "a value has one encoding")
		}
	})
}

func FuzzParseTx(f *testing.F) {
	n, verifier := chaintest.New(chaintest.Options{Accounts: 2}), crypto.NewBatchVerifier()
	genuine := n.Transfer(0, 1, 0, 5)
	f.Add(genuine.Bytes())
	f.Fuzz(func(t *testing.T, raw []byte) {
		tx, err := chain.ParseTx(raw)
		if err != nil {
			return
		}
		id, sender, sig := tx.Chain(), tx.Sender(), tx.Signature()
		require.Equal(t, raw, slices.Concat([]byte{1}, id[:], []byte{byte(tx.Kind())}, sender[:],
			codec.U64(nil, tx.Nonce(), uint64(tx.ValidUntil())), tx.Payload(), sig[:]))
		require.Equal(t, tx.Hash() == genuine.Hash(), len(chain.Txs{tx}.BadSignatures(verifier, n.Hash)) == 0)
	})
}

func FuzzGenesisJSON(f *testing.F) {
	text, err := json.Marshal(richGenesis())
	require.NoError(f, err)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		var g, again chain.Genesis
		if json.Unmarshal(text, &g) != nil || g.Validate(chaintest.Scheme{}) != nil {
			return
		}
		text, err := json.MarshalIndent(&g, "", "\t")
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &again))
		require.Equal(t, g.Hash(), again.Hash())
	})
}

func TestASignerBitmapHasOneEncoding(t *testing.T) {
	for _, data := range [][]byte{{1, 0}, {2, 1, 0}, append([]byte{33}, slices.Repeat([]byte{1}, 33)...)} {
		_, err := codec.Decode[chain.Seats](data)
		require.ErrorContains(t, err, "bitmap")
	}
}

func TestABlockCannotCarryAnotherBody(t *testing.T) {
	block := chain.Block{Proposal: chain.NewProposal(0, 1, 2, nil)}
	block.Header.Proposal = chain.NewProposal(0, 1, 3, nil).Digest()
	_, err := codec.Decode[chain.Block](block.Append(nil))
	require.ErrorContains(t, err, "not the one that the header names")
}
