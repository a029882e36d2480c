package explorer_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

const (
	patience = time.Minute
	// token is what node1 asks for.
	token = "a-token-for-the-explorer-test"
)

// network is four validators in this process.
type network struct {
	layout testnet.Layout
	homes  []*home.Home
	nodes  []*node.Node
	client *client.Client
}

func startNetwork(t *testing.T) *network {
	n := &network{layout: testnet.Layout(t.TempDir())}
	port, err := procnet.FreePorts(40)
	require.NoError(t, err)
	_, err = testnet.Init(string(n.layout), testnet.Options{App: accounts.New(), Validators: 4, BasePort: port})
	require.NoError(t, err)
	for i := range 4 {
		h, err := home.Load(n.layout.Home(i))
		require.NoError(t, err)
		if i == 1 {
			h.Config.RPC.Tokens = []string{token}
		}
		n.homes, n.nodes = append(n.homes, h), append(n.nodes, nil)
		n.start(t, i)
		t.Cleanup(func() { require.NoError(t, n.nodes[i].Close()) })
	}
	n.client, err = client.New(n.nodes[0].RPCURL(), client.Options{})
	require.NoError(t, err)
	t.Cleanup(n.client.Close)
	return n
}

func (n *network) start(t *testing.T, i int) {
	started, err := node.Start(node.Options{Home: n.homes[i], App: accounts.New()})
	require.NoError(t, err)
	n.nodes[i] = started
}

func loadKey(t *testing.T, path string, kind keyfile.Kind) crypto.PrivateKey {
	key, err := keyfile.LoadKey(path, kind, nil)
	require.NoError(t, err)
	return key
}

func (n *network) send(t *testing.T, key crypto.PrivateKey, messages ...client.Message) []client.Outcome {
	outcomes, err := client.NewSender(n.client, key).SendAll(t.Context(), messages...)
	require.NoError(t, err)
	for i := range outcomes {
		require.NoError(t, outcomes[i].Err())
	}
	return outcomes
}

// tab is a page of Chromium that shows node0's explorer.
type tab struct {
	ctx       context.Context
	downloads string

	mu       sync.Mutex
	messages []string // of the console, where exceptions and refusals by the policy go
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("Chromium is not installed; Debian has it in the package chromium")
	return ""
}

func openTab(t *testing.T, chromium, url string) *tab {
	b := &tab{downloads: t.TempDir()}
	// The browser can resolve no name, so it reaches nothing but loopback.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium),
		chromedp.DisableGPU, chromedp.StartTimeout(2*patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	var closeTab context.CancelFunc
	b.ctx, closeTab = chromedp.NewContext(allocator)
	var reader sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); reader.Wait() })
	console := chromedp.Console(b.ctx)
	reader.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.messages = append(b.messages, message.Text)
			b.mu.Unlock()
		}
	})
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	require.NoError(t, err)
	b.do(t, chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	return b
}

func (b *tab) console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.messages
}

func (b *tab) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(t, chromedp.Do(ctx, steps...))
}

// await waits until a JavaScript expression, as a string, matches each pattern.
func (b *tab) await(t *testing.T, expression string, patterns ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		require.NoError(c, err)
		for _, pattern := range patterns {
			require.Regexp(c, pattern, value, "console: %q", b.console())
		}
	}, patience, 50*time.Millisecond)
}

// shows waits until the page has loaded, and its text matches each pattern.
func (b *tab) shows(t *testing.T, patterns ...string) {
	t.Helper()
	b.await(t, `document.querySelector("main[aria-busy=false]")?.innerText ?? ""`, patterns...)
}

func (b *tab) visit(t *testing.T, path string, patterns ...string) {
	t.Helper()
	b.do(t, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.querySelector("main").ariaBusy = "true";
		location.hash === %[1]q ? dispatchEvent(new Event("hashchange")) : location.hash = %[1]q`, "#/"+path)))
	b.shows(t, append(patterns, `\w`)...)
}

func (b *tab) click(t *testing.T, xpath string) {
	t.Helper()
	b.do(t, chromedp.Click(chromedp.Search(xpath)))
}

// download presses the page's button, and returns the file that the browser saved.
func (b *tab) download(t *testing.T, pattern string) []byte {
	b.click(t, `//button[.="Download proof"]`)
	var text []byte
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		saved, _ := filepath.Glob(filepath.Join(b.downloads, pattern))
		require.Len(c, saved, 1)
		text, _ = os.ReadFile(saved[0])
		require.NotEmpty(c, text)
		require.NoError(c, os.Remove(saved[0]))
	}, patience, 50*time.Millisecond)
	return text
}

// photograph keeps a picture among the test's artifacts: go test -artifacts.
func (b *tab) photograph(t *testing.T, name string) {
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name+".png"), picture, 0o600))
}
