package compare

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

var headings = map[Scenario]string{
	Healthy:      "Healthy; for PBFT and the OM ledger, their second block. The formula's value is in brackets.",
	Silent:       "Nodes 1 to m are silent.",
	Lying:        "Nodes 1 to m lie: they relay the opposite (OM, SM), or sign their votes wrongly (PBFT, OM ledger).",
	SilentLeader: "The leader is silent. OM and SM end with the default; the ledger engines go on to another leader.",
	Slow:         fmt.Sprintf("Nobody is faulty, but messages to half of the nodes take %v longer.", slowLink),
}

// WriteText writes a table for each scenario, with tabs between the cells.
func (r *Result) WriteText(w io.Writer) {
	fmt.Fprintf(w, "One decision on a 32-byte digest among n nodes, of which m = ⌊(n−1)/3⌋ may be faulty.\n"+
		"Time is the links' %g ms each, any timers (a round is %v, PBFT's timeout %v), and each\n"+
		"node's measured computing, as if it had its own core. SM signs with Ed25519, the engines with BLS.\n",
		r.LatencyMilliseconds, delta, timeout)
	for i, row := range r.Rows {
		if i == 0 || row.Scenario != r.Rows[i-1].Scenario {
			fmt.Fprintf(w, "\n%s\nn\tProtocol\tRounds\tMessages\tOrders\tBytes\tSigns\tVerifies\tTime (ms)\tOutcome\n", headings[row.Scenario])
		}
		cell := func(count func(Counts) int) string {
			text := humanize.Comma(int64(count(row.Counts)))
			if row.Formula != nil && (count(*row.Formula) != 0 || text != "0") {
				text += " (" + humanize.Comma(int64(count(*row.Formula))) + ")"
			}
			return text
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%.1f\t%s\n", row.N, row.Protocol,
			cell(func(c Counts) int { return c.Rounds }),
			cell(func(c Counts) int { return c.Messages }),
			cell(func(c Counts) int { return c.Orders }),
			humanize.Comma(int64(row.Bytes)),
			cell(func(c Counts) int { return c.Signs }),
			cell(func(c Counts) int { return c.Verifies }),
			row.Milliseconds, row.Verdict)
	}
	fmt.Fprint(w, `
Formulas	Rounds	Messages	Orders	Signs	Verifies
OM	m+1	(n−1)(1+m(n−2))	Σ (n−1)!/(n−2−r)!, r = 0…m	0	0
SM	m+1	(n−1)(1+m(n−2))	(n−1)²	n	n−1
PBFT	3	2n(n−1)	0	2n	n
OM ledger	m+4	OM's + 4n(n−1)	OM's	3n	3n
`)
}
