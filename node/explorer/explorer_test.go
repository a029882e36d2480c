package explorer_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/doctor"
	"github.com/tagma-ledger/tagma/node/explorer"
)

func TestEveryAnswerCarriesThePolicy(t *testing.T) {
	handler := explorer.New(new(explorer.Activity), func() doctor.Findings { return nil })
	for path, want := range map[string]string{"/": "text/html", "/pages/block.js": "javascript", "/pulse.json": "application/json", "/pages/": "", "/explorer.go": ""} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		require.Equal(t, want == "", w.Code == http.StatusNotFound, path)
		require.Contains(t, w.Header().Get("Content-Type"), want, path)
		require.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", path)
	}
}

func operations(t *testing.T, ops ...accounts.Op) client.Message {
	payload, err := accounts.Encode(ops...)
	require.NoError(t, err)
	return client.Message{Kind: chain.ApplicationTx, Payload: payload}
}

// One browser and one network serve all the steps, since starting them is most of the cost.
func TestInChromium(t *testing.T) {
	chromium := findChromium(t)
	n := startNetwork(t)
	payer, payee := loadKey(t, n.layout.AccountKey(0), keyfile.Account), loadKey(t, n.layout.AccountKey(1), keyfile.Account).Public()

	const markup, recordKey, reversed = `<b id="planted">bold</b> & "quotes"`, "notes/<i>é?#", "abc\u202edef"
	first := operations(t, accounts.Transfer(payee, 1234, []byte(markup)), accounts.Put([]byte(recordKey), []byte(markup)), accounts.Put([]byte("turned"), []byte(reversed)))
	first.ValidUntil = math.MaxUint64 - 1 // which a JavaScript number cannot hold
	paid := n.send(t, payer, first)[0]
	failed := n.send(t, payer, operations(t, accounts.Transfer(payee, math.MaxUint64, nil)))[0]
	n.send(t, payer, slices.Repeat([]client.Message{operations(t, accounts.Transfer(payee, 1, nil))}, 25)...)
	proposal, err := gov.Encode(gov.Propose(time.Hour, gov.Change{Kind: gov.KindSetPower, Member: "node3", Power: 2}))
	require.NoError(t, err)
	proposed := n.send(t, loadKey(t, n.layout.AdminKey(2), keyfile.Admin), client.Message{Kind: chain.GovernanceTx, Payload: proposal})[0]

	var (
		txPage      = "tx/" + paid.Hash.String()
		accountPage = "account/" + payer.Public().String()
		recordPage  = fmt.Sprintf("record/%s/%x", payer.Public(), recordKey)
	)
	b := openTab(t, chromium, n.nodes[0].RPCURL())

	t.Run("the overview is live", func(t *testing.T) {
		b.shows(t, `4 of 4`, `node\d\s+primary`, `node0\s+(primary\s+)?this node\s+voting`)
		b.await(t, `document.querySelectorAll(".strip .on").length >= 3 * 4`, "true")
		mint := n.send(t, payer, operations(t, accounts.Mint(1)))[0]
		b.shows(t, fmt.Sprintf(`Height\s+%d\s`, mint.Height))
		b.await(t, `[...document.querySelectorAll(".chart svg")].map((chart) => chart.ariaLabel)`, `per second over 120 seconds, at most [1-9].*latency .* at most [1-9]`)
	})

	t.Run("links lead from one entity to the next", func(t *testing.T) {
		b.visit(t, "block/1", `Signed by\s+node\d, node\d, node\d`, `Pay 1,234 to .* and 2 more`)
		b.click(t, `//a[starts-with(@href, "#/tx/")]`)
		b.shows(t, `Transaction\s+committed`, `18446744073709551614`)
		b.click(t, `//dd/a[starts-with(@href, "#/account/")]`)
		b.shows(t, `Balance\s+999,998,742`, `Mint 1\s`)
		b.click(t, `//a[.="Next page"]`)
		b.shows(t, `Pay 18,446,744,073,709,551,615 to .*\s+failed`, `First page`)
		b.visit(t, "tx/"+failed.Hash.String(), regexp.QuoteMeta(failed.Reason))
		b.visit(t, "tx/"+proposed.Hash.String(), `Governance: propose`)
		b.visit(t, "proposals", `give node3 voting power 2`)
		b.click(t, `//td/a[starts-with(@href, "#/proposal/")]`)
		b.shows(t, `Approved by\s+node2`, `1 of the 3 needed`)
		b.do(t, chromedp.Reload())
		b.shows(t, `Approved by\s+node2`)
		b.visit(t, "block/0", `Genesis hash\s+`+n.homes[0].Genesis.Hash().String())
	})

	t.Run("a wrong link says what is wrong", func(t *testing.T) {
		for path, want := range map[string]string{"block/999": "999", "block/x": "not a whole number", "tx/zz": "hash", "member/nobody": "No member",
			"proposal/9": "no proposal 9", "constructor": "no such page", "%zz": "Not found", "tx/" + strings.Repeat("0", 64): "never means unpaid"} {
			b.visit(t, path, want)
		}
	})

	t.Run("the search box finds each kind by keyboard", func(t *testing.T) {
		block, err := n.client.Block(t.Context(), 2)
		require.NoError(t, err)
		for _, c := range [][2]string{
			{" 1 ", "block/1"}, {block.Hash.String(), "block/2"}, {"0x" + strings.ToUpper(paid.Hash.String()), txPage}, {payer.Public().String(), accountPage},
			{payer.Public().String() + "/" + recordKey, recordPage}, {"Node2", "member/node2"}, {"proposal 1", "proposal/1"}, {"<b>", "search/%3Cb%3E"},
		} {
			// KeyEvent would type the character even when the page has taken the key.
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
			require.NoError(t, err)
			b.do(t, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.execCommand("insertText", false, %q)`, c[0])), chromedp.KeyEvent("\r"))
			b.await(t, `location.hash + " " + document.activeElement.tagName + " " + document.querySelector("main").ariaBusy`, "^#/"+c[1]+" MAIN false$")
		}
		b.shows(t, "knows nothing by “<b>”")

		b.visit(t, "members", "Evidence")
		b.do(t, chromedp.KeyEvent("\t"))
		mint := n.send(t, payer, operations(t, accounts.Mint(1)))[0]
		b.shows(t, fmt.Sprintf(`/%d\s`, mint.Height)) // a refresh has kept the focus
		b.do(t, chromedp.KeyEvent("\r"))
		b.shows(t, `^node0\s`, "BLS key")
	})

	t.Run("users' text stays text", func(t *testing.T) {
		for _, path := range []string{recordPage, accountPage, txPage} {
			b.visit(t, path, regexp.QuoteMeta(markup), regexp.QuoteMeta(recordKey))
			b.await(t, `document.querySelectorAll("#planted, main b, main i").length`, "^0$")
		}
		b.shows(t, "0x"+hex.EncodeToString([]byte(reversed)))
	})

	t.Run("downloaded proofs verify", func(t *testing.T) {
		verifier, err := client.NewVerifier(n.homes[0].Genesis, client.VerifierOptions{App: accounts.New()})
		require.NoError(t, err)
		for _, c := range [][2]string{{txPage, "receipt"}, {accountPage, "account"}, {recordPage, "record"}, {recordPage + "00", "record"}} {
			b.visit(t, c[0], "tagma verify")
			_, err := verifier.VerifyJSON(b.download(t, c[1]+"-*.json"))
			require.NoError(t, err, c[0])
		}
	})

	t.Run("every page fits a phone", func(t *testing.T) {
		b.do(t, chromedp.EmulateViewport(360, 1700))
		for _, path := range []string{"", "blocks", "block/1", txPage, accountPage, recordPage, "members", "member/node1", "proposals", "proposal/1"} {
			b.visit(t, path)
			if path == "" || path == accountPage {
				b.photograph(t, "phone-"+strings.Split(path, "/")[0])
			}
			overflowing, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`[...document.querySelectorAll("html, .scroll")]
				.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.scrollWidth - box.clientWidth + "px: " + box.innerText.slice(0, 40))`))
			require.NoError(t, err)
			assert.Empty(t, overflowing, path)
		}
		b.do(t, chromedp.EmulateViewport(1280, 900))
	})

	t.Run("colours follow the system, and then the button", func(t *testing.T) {
		const background, light, dark = `getComputedStyle(document.body).backgroundColor`, `^rgb\(2\d\d,`, `^rgb\(\d\d,`
		b.visit(t, txPage)
		b.await(t, background, light)
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
		require.NoError(t, err)
		b.await(t, background, dark)
		b.photograph(t, "dark")
		b.click(t, `//button[@id="theme"]`)
		b.do(t, chromedp.Reload())
		b.await(t, background, light)
	})

	t.Run("nothing was refused or thrown, and markup would be", func(t *testing.T) {
		require.Empty(t, b.console())
		_, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.createElement("p").innerHTML = "<b>"`))
		require.ErrorContains(t, err, "TrustedHTML")
	})

	t.Run("a lost member and a lost node are shown", func(t *testing.T) {
		b.visit(t, "")
		require.NoError(t, n.nodes[3].Close())
		b.shows(t, "needs attention", "no link to node3", "Cure: start its node", `node3\s+(primary\s+)?unreachable`, "3 of 4")
		b.photograph(t, "fault")
		const trouble = `document.getElementById("trouble").textContent`
		require.NoError(t, n.nodes[0].Close())
		b.await(t, trouble, "What you see is old")
		n.start(t, 0)
		b.await(t, trouble, "^$")
	})

	t.Run("a token is given as the password", func(t *testing.T) {
		response, err := http.Get(n.nodes[1].RPCURL() + "/pulse.json")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusUnauthorized, response.StatusCode)
		b.do(t, chromedp.Navigate(strings.Replace(n.nodes[1].RPCURL(), "://", "://anyone:"+token+"@", 1)))
		b.shows(t, `node1\s+(primary\s+)?this node`)
	})
}
