package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/node/doctor"
	"github.com/tagma-ledger/tagma/node/home"
)

func (p *program) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Name what is wrong with a node, and the cure",
		Long: `It checks links, genesis, clocks, the disk, votes and the quorum, as one node sees
them. With --home it finds the node's URL and token there, and also examines a node
that is down. It exits with 1 on a fault, and with 0 on warnings alone.`,
		Example: "  tagma doctor --home net/node0\n  tagma doctor --rpc http://127.0.0.1:7111 --json",
		Args:    arguments(0, 0),
	}
	dir, r := homeFlag(cmd), remoteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := visit(cmd, *dir, r)
		if err != nil {
			return err
		}
		if err := p.print(cmd, report, func(w io.Writer) { writeReport(w, report) }); err != nil {
			return err
		}
		if faults := report.Findings.Faults(); faults > 0 {
			return fmt.Errorf("faults found: %d; the first: %s", faults, report.Findings[0].Cause)
		}
		return nil
	}
	return cmd
}

// visit uses the default home only if it exists and --rpc names no other node.
func visit(cmd *cobra.Command, dir string, r *remote) (*doctor.Report, error) {
	options, err := r.options()
	if err != nil {
		return nil, err
	}
	if len(r.urls) > 1 {
		return nil, fmt.Errorf("--rpc names %d nodes, and the doctor sees one at a time", len(r.urls))
	}
	var h *home.Home
	url, urlGiven := r.urls[0], cmd.Flags().Changed("rpc")
	if _, err := os.Stat(dir); cmd.Flags().Changed("home") || err == nil && !urlGiven {
		if h, err = home.Load(dir, home.Environment(os.Environ())...); err == nil && !urlGiven {
			url, err = ownNode(&h.Config.RPC, &options)
		}
		if err != nil {
			return doctor.BrokenHome(err), nil
		}
	}
	c, err := client.New(url, options)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return doctor.Visit(cmd.Context(), c, h, r.timeout), nil
}

// ownNode returns the URL at which a node's own host reaches it, and gives options
// its token and its certificate.
func ownNode(config *home.RPC, options *client.Options) (string, error) {
	if len(config.Tokens) > 0 {
		options.Token = cmp.Or(options.Token, config.Tokens[0])
	}
	address := config.Listen.Local().String()
	if config.TLSCert == "" {
		return "http://" + address, nil
	}
	pair, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
	if err != nil {
		return "", fmt.Errorf("rpc.tls_cert and rpc.tls_key: %w", err)
	}
	options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	options.TLS.RootCAs.AddCert(pair.Leaf)
	// The certificate names the node as others see it.
	if names := pair.Leaf.DNSNames; len(names) > 0 {
		options.TLS.ServerName = strings.Replace(names[0], "*", "node", 1)
	} else if ips := pair.Leaf.IPAddresses; len(ips) > 0 {
		options.TLS.ServerName = ips[0].String()
	}
	return "https://" + address, nil
}

func writeReport(w io.Writer, report *doctor.Report) {
	if d := report.Node; d != nil {
		row(w, fmt.Sprintf("%s at %s: height %d, view %d, primary %s, %d of %d peers linked, %d pending",
			cmp.Or(d.Name, "a follower"), report.URL, d.Height, d.View, d.Primary, d.Peers, len(d.Links), d.Pending))
	}
	if len(report.Findings) == 0 {
		row(w, "Nothing is wrong with its links, genesis, clocks, disk, votes or quorum.")
	}
	for i, finding := range report.Findings {
		if i > 0 || report.Node != nil {
			row(w)
		}
		fmt.Fprintf(w, "%-8s %s\n%-8s %s\n", finding.Severity+":", oneLine(finding.Cause), "cure:", oneLine(finding.Cure))
	}
}
