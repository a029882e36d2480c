package payments

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

var payee, stranger = chain.Address{1}, chain.Address{2}

// bank is a real one-node chain, with a payer who is its issuer.
type bank struct {
	*testing.T
	Payer
	url string
}

func newBank(t *testing.T) *bank {
	dir, key := t.TempDir(), crypto.NewPrivateKey(crypto.NewSeed())
	_, err := testnet.Init(dir, testnet.Options{
		App: accounts.New(), Validators: 1, BasePort: home.DefaultPort, Issuers: []chain.Address{key.Public()},
		Balances:  []chain.Balance{{Address: key.Public(), Amount: 100_000}, {Address: payee}},
		Configure: func(_ int, c *home.Config) { c.P2P.Listen[0].Port, c.RPC.Listen.Port = 0, 0 },
	})
	require.NoError(t, err)
	h, err := home.Load(testnet.Layout(dir).Home(0))
	require.NoError(t, err)
	n, err := node.Start(node.Options{Home: h, App: accounts.New()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	b := &bank{t, Payer{Key: key, Journal: filepath.Join(dir, "journal"), Patience: 2 * time.Minute}, n.RPCURL()}
	b.Client = b.dial(b.url)
	return b
}

func (b *bank) dial(url string) *client.Client {
	c, err := client.New(url, client.Options{Timeout: time.Minute})
	require.NoError(b, err)
	b.Cleanup(c.Close)
	return c
}

func (b *bank) file(rows ...string) *File {
	path := filepath.Join(b.TempDir(), "payments.csv")
	require.NoError(b, os.WriteFile(path, []byte(strings.Join(rows, "\n")), 0o600))
	file, err := Read(path)
	require.NoError(b, err)
	return file
}

func to(address chain.Address, amount int) string { return fmt.Sprintf("%s,%d", address, amount) }

func (b *bank) pay(file *File) (statuses []Status) {
	results, err := b.Pay(b.Context(), file)
	require.NoError(b, err)
	for _, r := range results {
		statuses = append(statuses, r.Status)
	}
	return statuses
}

// through pays by way of a proxy, whose handler gets each request's body and the real node.
func (b *bank) through(file *File, handle func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter), quit func())) ([]Result, error) {
	ctx, quit := context.WithCancel(b.Context())
	defer quit()
	target, err := url.Parse(b.url)
	require.NoError(b, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		handle(w, body, func(w http.ResponseWriter) { httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r) }, quit)
	}))
	defer proxy.Close()
	payer := b.Payer
	payer.Client = b.dial(proxy.URL)
	return payer.Pay(ctx, file)
}

// interrupt ends a run at its nth batch, before that reaches the node or after it has committed.
func (b *bank) interrupt(file *File, n int32, committed bool) {
	var sends atomic.Int32
	_, err := b.through(file, func(w http.ResponseWriter, body []byte, forward func(http.ResponseWriter), quit func()) {
		if !bytes.Contains(body, []byte("tagma_sendTransactions")) || sends.Add(1) < n {
			forward(w)
			return
		}
		if committed {
			forward(httptest.NewRecorder())
		}
		quit()
	})
	require.ErrorIs(b, err, context.Canceled)
}

func (b *bank) send(op accounts.Op) {
	payload, err := accounts.Encode(op)
	require.NoError(b, err)
	receipt, err := client.NewSender(b.Client, b.Key).Send(b.Context(), payload)
	require.NoError(b, err)
	require.Equal(b, client.Committed, receipt.Status)
}

func (b *bank) requireBalance(address chain.Address, want chain.Amount) {
	account, err := b.Client.Account(b.Context(), address, false)
	require.NoError(b, err)
	require.Equal(b, want, account.Balance)
}

func TestAnInterruptedFilePaysEveryRowOnce(t *testing.T) {
	for _, committed := range []bool{false, true} {
		b := newBank(t)
		file := b.file(strings.Repeat(to(payee, 1)+"\n", 2*batchRows+10))
		b.interrupt(file, 2, committed)
		b.interrupt(file, 1, !committed)
		require.NotContains(t, b.pay(file), Unpaid)
		b.requireBalance(payee, 2*batchRows+10)
		require.NotContains(t, b.pay(file), Paid)
		b.requireBalance(payee, 2*batchRows+10)
	}
}

func TestAJournalCutAnywhereAfterItsSyncPaysNobodyTwice(t *testing.T) {
	b := newBank(t)
	file := b.file(to(payee, 1), to(payee, 2))
	b.pay(file)
	text, err := os.ReadFile(b.Journal)
	require.NoError(t, err)
	for cut := bytes.Index(text, []byte(`{"paid"`)) - 1; cut < len(text); cut += 13 {
		require.NoError(t, os.WriteFile(b.Journal, text[:cut], 0o600))
		b.pay(file)
		require.Equal(t, []Status{PaidEarlier, PaidEarlier}, b.pay(file))
	}
	b.requireBalance(payee, 3)

	require.NoError(t, os.WriteFile(b.Journal, text[1:], 0o600))
	_, err = b.Pay(t.Context(), file)
	require.ErrorContains(t, err, "line 1 is damaged")
}

func TestTheFileMayBeSortedAndGrowButNotLoseARow(t *testing.T) {
	b := newBank(t)
	require.Equal(t, []Status{Paid, Unpaid, Paid}, b.pay(b.file(to(payee, 1), to(stranger, 4), to(payee, 2))))
	b.send(accounts.Open(stranger))
	require.Equal(t, []Status{PaidEarlier, Paid, PaidEarlier, Paid}, b.pay(b.file(to(payee, 2), to(stranger, 4), to(payee, 1), to(payee, 1))))

	_, err := b.Pay(t.Context(), b.file(to(payee, 20), to(stranger, 4), to(payee, 1), to(payee, 1)))
	require.ErrorContains(t, err, "an earlier run sent 2 to "+payee.String())
	b.requireBalance(payee, 4)
	b.requireBalance(stranger, 4)
}

func TestARowWhoseNonceWasTakenIsSignedAnewOnlyIfTheNodeWouldKnow(t *testing.T) {
	b := newBank(t)
	file := b.file(to(payee, 1), to(payee, 2))
	b.interrupt(file, 1, false)
	b.send(accounts.Mint(5))

	results, err := b.through(file, func(w http.ResponseWriter, _ []byte, forward func(http.ResponseWriter), _ func()) {
		answer := httptest.NewRecorder()
		forward(answer)
		_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte(`"nextNonce"`), []byte(`"earliestHeight":9,"nextNonce"`)))
	})
	require.ErrorIs(t, err, client.ErrNonceUsed)
	require.Equal(t, Unsettled, results[0].Status)
	b.requireBalance(payee, 2)

	require.Equal(t, []Status{Paid, PaidEarlier}, b.pay(file))
	b.requireBalance(payee, 3)
}

func TestNothingIsPaidUnlessAllCanBe(t *testing.T) {
	b := newBank(t)
	_, err := b.Pay(t.Context(), b.file(to(payee, 1), to(payee, 100_000)))
	require.ErrorContains(t, err, "add up to 100001, and the payer's balance is 100000")

	held, err := openJournal(b.Journal)
	require.NoError(t, err)
	_, err = b.Pay(t.Context(), b.file(to(payee, 1)))
	require.ErrorContains(t, err, "another run is paying")
	require.NoError(t, held.close())
	b.requireBalance(payee, 0)

	b.pay(b.file(to(payee, 1)))
	b.Key = crypto.NewPrivateKey(crypto.NewSeed())
	_, err = b.Pay(t.Context(), b.file(to(payee, 1)))
	require.ErrorContains(t, err, "another chain or another key")
}

func FuzzJournal(f *testing.F) {
	tx := chain.Draft{Kind: chain.ApplicationTx}.Sign(crypto.NewPrivateKey(crypto.Seed{}))
	f.Add(fmt.Appendf(nil, "{\"signed\":\"%x\"}\n{\"paid\":%q,\"height\":1}\n{\"vo", tx.Bytes(), tx.Hash()))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := filepath.Join(t.TempDir(), "journal")
		require.NoError(t, os.WriteFile(path, text, 0o600))
		first, err := openJournal(path)
		if err != nil {
			return
		}
		require.NoError(t, first.close())
		second, err := openJournal(path)
		require.NoError(t, err)
		require.NoError(t, second.close())
		require.Equal(t, first.attempts, second.attempts)
	})
}
