package chain_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
)

func TestASignatureCoversEveryByteAndTheWholeGenesisHash(t *testing.T) {
	n, verifier := chaintest.New(chaintest.Options{Accounts: 2}), crypto.NewBatchVerifier()
	genuine := n.Transfer(0, 1, 3, 5)
	require.Len(t, genuine.Bytes(), 160)
	batch := chain.Txs{genuine}
	for i := range genuine.Bytes() {
		raw := slices.Clone(genuine.Bytes())
		raw[i] ^= 3
		if tx, err := chain.ParseTx(raw); err == nil {
			batch = append(batch, tx)
		}
	}
	bad := batch.BadSignatures(verifier, n.Hash)
	require.Len(t, bad, 159) // the version byte does not parse
	require.NotContains(t, bad, 0)

	sameID := n.Hash
	sameID[31]++
	require.Equal(t, []int{0}, chain.Txs{genuine}.BadSignatures(verifier, sameID))
}

func TestParseTxNamesTheFault(t *testing.T) {
	pad := func(start ...byte) []byte { return append(start, make([]byte, chain.MinTxBytes)...) }
	for want, raw := range map[string][]byte{
		"at least 118 bytes, and this has 117": make([]byte, chain.MinTxBytes-1),
		"version is 2":                         pad(2, 0, 0, 0, 0, 1),
		"kind is 3":                            pad(1, 0, 0, 0, 0, 3),
	} {
		_, err := chain.ParseTx(raw)
		require.ErrorContains(t, err, want)
	}
}

func TestATransactionIsValidThroughItsLastMillisecond(t *testing.T) {
	until := func(last chain.Time) chain.Tx {
		return chain.Draft{Kind: chain.ApplicationTx, ValidUntil: last}.Sign(chaintest.Key("account", 0))
	}
	require.False(t, until(10).ExpiredAt(10))
	require.True(t, until(10).ExpiredAt(11))
	require.False(t, until(0).ExpiredAt(math.MaxUint64))
}

func TestSkippedTransactionsHaveNoLeaf(t *testing.T) {
	n := chaintest.New(chaintest.Options{Accounts: 2})
	txs := chain.Txs{n.Transfer(0, 1, 9, 1), n.Transfer(0, 1, 0, 1)}
	results := []chain.Result{{Code: chain.CodeSkipped}, {Code: chain.CodeExpired}}
	require.Equal(t, []crypto.Hash{chain.ReceiptLeaf(txs[1].Hash(), &results[1])}, chain.ReceiptLeaves(txs, results))
}

func TestAnAmountIsADecimalString(t *testing.T) {
	var amount chain.Amount
	require.NoError(t, json.Unmarshal([]byte(`"18446744073709551615"`), &amount))
	require.Equal(t, chain.Amount(math.MaxUint64), amount)
	for _, text := range []string{`5`, `""`, `"-1"`, `"+1"`, `"1.0"`, `"1e3"`, `"1,000"`, `"0x10"`, `"18446744073709551616"`} {
		require.Error(t, json.Unmarshal([]byte(text), &amount), text)
	}
}

func TestTimesFarApartSaturate(t *testing.T) {
	require.Equal(t, -time.Second, chain.Time(1000).Sub(2000))
	require.Equal(t, time.Duration(math.MaxInt64), chain.Time(math.MaxUint64).Sub(0))
	require.Equal(t, time.Duration(math.MinInt64), chain.Time(0).Sub(math.MaxUint64))
	require.Zero(t, chain.TimeOf(time.Time{}))
}
