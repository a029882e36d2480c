package rpc

import (
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

// condition is the body of /healthz and /readyz.
type condition struct {
	Status  string       `json:"status"`
	Reason  string       `json:"reason,omitempty"`
	Height  chain.Height `json:"height"`
	Pending int          `json:"pending"`

	healthy, ready bool
}

func conditionOf(status *replica.Status) condition {
	c := condition{Height: status.Height, Pending: status.Pending}
	switch {
	case status.Syncing:
		c.Status, c.Reason, c.healthy = "syncing", "the node is catching up with its peers", true
	case status.Stalled >= stalledAfter:
		c.Status, c.Reason = "stalled", fmt.Sprintf("transactions have waited for %v and nothing has committed: run tagma doctor", status.Stalled.Round(time.Second))
	case !status.Quorum:
		c.Status, c.Reason, c.healthy = "no quorum", "the node hears too few validators for anything to commit: run tagma doctor", true
	case status.Pending == 0:
		c.Status, c.healthy, c.ready = "idle", true, true
	default:
		c.Status, c.healthy, c.ready = "working", true, true
	}
	return c
}

// serveHealth reports whether r was for one of the health checks.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) bool {
	if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
		return false
	}
	c, code := conditionOf(new(s.backend.Status())), http.StatusServiceUnavailable
	if c.ready || c.healthy && r.URL.Path == "/healthz" {
		code = http.StatusOK
	}
	body, _ := json.Marshal(c) // numbers and our own words always encode
	writeJSON(w, code, append(body, '\n'))
	return true
}
