package rpc

import (
	"crypto/subtle"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
)

// guard decides who may call. Without it, any page in the operator's browser
// could reach a loopback port: directly, or by pointing its own name at it.
type guard struct {
	hosts, origins map[string]bool
	tokens         []crypto.Hash
	// bareNames allows names without a dot, such as a container's, which no web site has.
	bareNames bool
}

func newGuard(config *Config) *guard {
	g := &guard{hosts: map[string]bool{"localhost": true, hostName(config.Listen.Host): true}, origins: map[string]bool{}, bareNames: config.Public}
	for _, host := range config.Hosts {
		g.hosts[hostName(host)] = true
	}
	for _, origin := range config.Origins {
		g.origins[strings.ToLower(strings.TrimSuffix(origin, "/"))] = true
	}
	for _, token := range config.Tokens {
		g.tokens = append(g.tokens, crypto.Sum([]byte(token)))
	}
	// A page that points its name at the node has no token, so any name will do.
	g.hosts["*"] = g.hosts["*"] || len(g.tokens) > 0 && len(config.Hosts) == 0
	return g
}

// hostName drops the port, the brackets, the case and a final dot.
func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

func (g *guard) checkHost(r *http.Request) *client.Error {
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || g.hosts[name] || g.hosts["*"] || g.bareNames && !strings.Contains(name, ".") {
		return nil
	}
	return client.ErrForbidden.Errorf("this node does not serve the host name %.100q: use its IP address, or add the name to rpc.hosts", name)
}

// checkOrigin lets through the node's own pages and those of the allowed origins,
// which it also gives the headers that a browser wants.
func (g *guard) checkOrigin(w http.ResponseWriter, r *http.Request) *client.Error {
	origin := r.Header.Get("Origin")
	if _, host, _ := strings.Cut(origin, "://"); origin == "" || host != "" && strings.EqualFold(host, r.Host) {
		return nil
	}
	if !g.origins[strings.ToLower(origin)] && !g.origins["*"] {
		return client.ErrForbidden.Errorf("pages from %.100q may not call this node: add the origin to rpc.origins", origin)
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
	w.Header().Set("Vary", "Origin")
	return nil
}

// checkToken takes a bearer token or, so that a browser can ask for it, the
// password of basic authentication.
func (g *guard) checkToken(w http.ResponseWriter, r *http.Request) *client.Error {
	if len(g.tokens) == 0 {
		return nil
	}
	_, token, basic := r.BasicAuth()
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(bearer)
	}
	shown, match := crypto.Sum([]byte(token)), 0
	for i := range g.tokens {
		match |= subtle.ConstantTimeCompare(shown[:], g.tokens[i][:])
	}
	if match == 1 && token != "" {
		return nil
	}
	w.Header()["Www-Authenticate"] = []string{`Bearer realm="tagma"`, `Basic realm="tagma"`}
	return client.ErrForbidden.Errorf("this node needs a valid token: send one as the header \"Authorization: Bearer TOKEN\"")
}

// checkContentType refuses the types that a page can post without asking first.
func checkContentType(r *http.Request) *client.Error {
	given := r.Header.Get("Content-Type")
	if given == "application/json" {
		return nil
	}
	if media, _, _ := mime.ParseMediaType(given); media == "application/json" || media == "application/json-rpc" {
		return nil
	}
	return client.ErrInvalidRequest.Errorf("the content type is %.100q: send the header \"Content-Type: application/json\"", given)
}
