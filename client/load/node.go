package load

import (
	"context"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Node is a Target that delivers through the SDK, which sends again while the node is busy.
type Node struct {
	Client *client.Client
	// Timeout bounds one Submit.
	Timeout time.Duration
}

// Submit implements Target.
func (n Node) Submit(ctx context.Context, txs chain.Txs) (Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, n.Timeout)
	defer cancel()
	outcomes, err := n.Client.Deliver(ctx, txs)
	if err != nil {
		return Tally{}, err
	}
	return Count(outcomes)
}

// Count tallies outcomes. A refusal is an error, since it leaves a gap in its
// sender's nonces that the rest of a stream would wait for.
func Count(outcomes []client.Outcome) (tally Tally, _ error) {
	for i := range outcomes {
		switch o := &outcomes[i]; {
		case o.Refusal != nil:
			return tally, o.Refusal
		case o.Status == client.Committed:
			tally.Committed++
		case o.Status == client.Failed:
			tally.Failed++
		}
	}
	return tally, nil
}
