package chain_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// publishedVectors reads the vectors of the formats page by name. One that ends in
// a line "= hash" must have that hash, and is returned as it.
func publishedVectors(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	vectors := map[string]string{}
	for _, block := range regexp.MustCompile("(?s)```text\n# (.*?)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		var data []byte
		for line := range strings.Lines(block[2]) {
			if words := strings.Fields(line); words[0] == "=" {
				sum := crypto.Sum(data)
				require.Equal(t, sum.String(), words[1], block[1])
				data = sum[:]
			} else {
				data, err = hex.AppendDecode(data, []byte(words[0]))
				require.NoError(t, err, block[1])
			}
		}
		vectors[block[1]] = hex.EncodeToString(data)
	}
	return vectors
}

// exampleChain runs the chain of the formats page, and returns its bytes by name.
func exampleChain(t *testing.T) map[string][]byte {
	n := chaintest.New(chaintest.Options{Name: "example", Powers: chaintest.Equal(2), Accounts: 2, Balance: 1000, RealBLS: true})
	disk := memdisk.New()
	require.NoError(t, ledger.Create(disk, n.Genesis, accounts.New()))
	l, err := ledger.Open(disk, n.Genesis, accounts.New(), ledger.Options{})
	require.NoError(t, err)
	first := l.Head().Header

	transfer := n.Tx(n.Accounts[0], 0, accounts.Transfer(n.Address(1), 250, []byte("rent")))
	put := n.Tx(n.Accounts[1], 0, accounts.Put([]byte("door"), []byte("red")))
	x, err := l.Execute(chain.NewProposal(0, 1, 1_800_000_000_000, chain.Txs{transfer, put}))
	require.NoError(t, err)
	cert := n.Commit(n.Committee, x.Header).Certificate
	require.NoError(t, l.Commit(x, cert))
	require.NoError(t, l.Sync())
	view := l.View()
	defer view.Release()

	must := func(data []byte, err error) []byte { require.NoError(t, err); return data }
	get := func(key []byte) []byte { value, _, err := view.Get(key); return must(value, err) }
	prove := func(key []byte) []byte {
		p, err := view.Prove(key)
		require.NoError(t, err)
		return must(p.MarshalBinary())
	}
	bytes := func(h crypto.Hash) []byte { return h[:] }
	record := chain.ApplicationSpace.Key(accounts.RecordKey(n.Address(1), []byte("door")))

	require.True(t, ed25519.Verify(bytes(crypto.Hash(transfer.Sender())),
		slices.Concat(n.Hash[:], transfer.Bytes()[:len(transfer.Bytes())-64]), transfer.Bytes()[len(transfer.Bytes())-64:]))
	require.True(t, verifiedByCircl(t, []crypto.BLSPublicKey{n.Members[0].BLSKey},
		append([]byte("tagma/possession\x00"), n.Members[0].BLSKey[:]...), n.Members[0].Possession))
	return map[string][]byte{
		"charter":           n.Committee.Charter.Append(nil),
		"charter hash":      bytes(n.Committee.Charter.Hash()),
		"genesis hash":      bytes(n.Hash),
		"transfer":          bytes(transfer.Hash()),
		"put":               bytes(put.Hash()),
		"proposal digest":   bytes(x.Proposal.Digest()),
		"transfer's leaf":   bytes(chain.ReceiptLeaf(transfer.Hash(), &x.Results[0])),
		"put's leaf":        bytes(chain.ReceiptLeaf(put.Hash(), &x.Results[1])),
		"transactions root": bytes(x.Header.TxRoot),
		"header 0":          bytes(first.Hash()),
		"header 1":          bytes(x.Header.Hash()),
		"commit message":    cert.Message(n.Hash),
		"certificate":       cert.Append(nil),
		"account entry":     get(chain.AccountKey(n.Address(1))),
		"record key":        bytes(crypto.Sum(record)),
		"record entry":      get(record),
		"record's proof":    prove(record),
		"proof of absence":  prove(chain.AccountKey(chain.Address{})),
		"governance":        must(gov.Encode(gov.Propose(time.Hour, gov.SetPower("node1", 2)))),
	}
}

func TestTheFormatsPageShowsTheRealBytes(t *testing.T) {
	actual := map[string]string{}
	for name, data := range exampleChain(t) {
		actual[name] = hex.EncodeToString(data)
	}
	require.Equal(t, actual, publishedVectors(t))
}
