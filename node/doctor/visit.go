package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/node/home"
)

// Report is the result of a visit.
type Report struct {
	URL string `json:"url,omitempty"`
	// Node is nil if the node gave no answer.
	Node     *client.Diagnostics `json:"node,omitempty"`
	Findings Findings            `json:"findings"`
}

// BrokenHome is the report on a home that home.Load refused.
func BrokenHome(err error) *Report {
	r := new(Report)
	r.Findings.add(Fault, Home, "mend that file: the node cannot start without it", "%v", err)
	return r
}

// Visit examines the node behind c, and gives it patience to answer. h is its home,
// or nil if that is not at hand.
func Visit(ctx context.Context, c *client.Client, h *home.Home, patience time.Duration) *Report {
	r := &Report{URL: c.URL()}
	d, members, err := consult(ctx, c, patience)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, client.ErrForbidden):
		r.Findings.add(Fault, Access, "pass --token, or use --home in place of --rpc; the URL's host must be an IP address or in rpc.hosts", "the node runs, but refuses this client: %v", err)
	case untrusted:
		r.Findings.add(Fault, Access, "pass its issuer's certificate as --ca, and a name that it covers in --rpc; renew it if it has expired", "the node's certificate is not trusted: %v", err)
	case err != nil && h == nil:
		r.Findings.add(Fault, Down, "check --rpc, or start the node; on its host, `tagma doctor --home FOLDER` looks for what keeps it down", "%v", err)
	case err != nil:
		r.Findings.add(Fault, Down, "mend any other fault, then start it with `tagma run` or its service; if it stops again, the last line of its log says why", "the node is not running, or does not answer: %v", err)
		r.Findings.stopped(ctx, h)
	default:
		r.Node, r.Findings = d, Examine(d, &members.Charter)
		if h != nil && h.Genesis.Hash() != d.GenesisHash {
			r.Findings.add(Fault, Genesis, "if that is this home's node, put back the genesis.json that it started with; otherwise give this home ports of its own",
				"the node at %s has genesis %s, and the home has %s", r.URL, d.GenesisHash, h.Genesis.Hash())
		}
	}
	return r
}

func consult(ctx context.Context, c *client.Client, patience time.Duration) (*client.Diagnostics, *client.Members, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	d, err := c.Diagnostics(ctx)
	if err != nil {
		return nil, nil, err
	}
	members, err := c.Members(ctx, client.Latest)
	return d, members, err
}
