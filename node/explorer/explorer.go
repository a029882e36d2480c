// Package explorer serves the node's web pages: plain ES modules in site/, which
// read the chain through JSON-RPC and load nothing from elsewhere. Of the module's
// packages it imports only node/doctor.
package explorer

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/tagma-ledger/tagma/node/doctor"
)

//go:embed site
var embedded embed.FS

// policy allows the node's own files and calls, and has the browser refuse to turn
// any string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pulse is what the pages show that JSON-RPC does not have.
type pulse struct {
	Seconds  []Second        `json:"seconds"`
	Findings doctor.Findings `json:"findings"`
}

// New returns the handler of every GET that is not the RPC server's own. It calls
// examine for each refresh of a page.
func New(activity *Activity, examine func() doctor.Findings) http.Handler {
	site, _ := fs.Sub(embedded, "site") // fails only for an ill-formed name
	files := http.FileServerFS(site)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-cache")
		switch path := r.URL.Path; {
		case path == "/pulse.json":
			header.Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(pulse{activity.Before(time.Now()), examine()}) // a browser that has gone is owed nothing
		case path != "/" && strings.HasSuffix(path, "/"):
			http.NotFound(w, r)
		default:
			files.ServeHTTP(w, r)
		}
	})
}
