// Package statement writes what an account sent and received as CSV. It imports
// client and the built-in application.
package statement

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/sheet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const pageSize = 500

// Line is one operation that moved an account's money, or failed to.
type Line struct {
	Time   chain.Time      `json:"time"`
	Height chain.Height    `json:"height"`
	Hash   crypto.Hash     `json:"hash"`
	Status client.TxStatus `json:"status"`
	Type   string          `json:"type"` // transfer, mint or burn
	// Counterparty is nil for a mint or a burn.
	Counterparty *chain.Address `json:"counterparty"`
	// In and Out are 0 in a failed transaction, so they add up to the balance's change.
	In        chain.Amount `json:"in"`
	Out       chain.Amount `json:"out"`
	Reference crypto.Hex   `json:"reference"`
	Reason    string       `json:"reason,omitempty"`
}

// Lines returns the lines that a final receipt adds to the statement of address.
func Lines(address chain.Address, r *client.Receipt) (lines []Line) {
	if r.Transaction == nil {
		return nil
	}
	sent := r.Transaction.Sender == address
	for _, op := range r.Transaction.Operations {
		line := Line{Time: r.Time, Height: r.Height, Hash: r.Hash, Status: r.Status, Type: op.Kind.String(), Reference: op.Ref, Reason: r.Reason}
		received := op.Kind == accounts.KindTransfer && op.Address == address
		switch {
		case op.Kind == accounts.KindTransfer && sent:
			line.Counterparty, line.Out = &op.Address, op.Amount
		case received:
			line.Counterparty = &r.Transaction.Sender
		case op.Kind == accounts.KindMint && sent:
			line.In = op.Amount
		case op.Kind == accounts.KindBurn && sent:
			line.Out = op.Amount
		default:
			continue
		}
		if received {
			line.In = op.Amount
		}
		if r.Status != client.Committed {
			line.In, line.Out = 0, 0
		}
		lines = append(lines, line)
	}
	return lines
}

// Period is the block times from From up to, and without, Until. A zero bound is open.
type Period struct{ From, Until time.Time }

// Read calls visit with each line of the period that the node keeps, oldest first.
func Read(ctx context.Context, c *client.Client, address chain.Address, period Period, visit func(Line) error) error {
	for list := (client.List{Limit: pageSize}); ; {
		page, err := c.ListTransactions(ctx, address, list, false)
		if err != nil {
			return err
		}
		for i := range page.Items {
			at := page.Items[i].Time.Std()
			if !period.Until.IsZero() && !at.Before(period.Until) {
				return nil
			} else if at.Before(period.From) {
				continue
			}
			for _, line := range Lines(address, &page.Items[i]) {
				if err := visit(line); err != nil {
					return err
				}
			}
		}
		if list.Cursor = page.Cursor; page.Cursor == "" {
			return nil
		}
	}
}

// WriteCSV writes what Read visits, under a header. References stay text in a spreadsheet.
func WriteCSV(ctx context.Context, c *client.Client, address chain.Address, period Period, w io.Writer) error {
	out := csv.NewWriter(w)
	if err := out.Write([]string{"time", "height", "transaction", "status", "type", "counterparty", "in", "out", "reference", "reason"}); err != nil {
		return err
	}
	err := Read(ctx, c, address, period, func(line Line) error {
		counterparty := ""
		if line.Counterparty != nil {
			counterparty = line.Counterparty.String()
		}
		return out.Write([]string{
			line.Time.Std().Format("2006-01-02T15:04:05.000Z"), fmt.Sprint(line.Height), line.Hash.String(), sheet.Text(string(line.Status)), line.Type,
			counterparty, line.In.String(), line.Out.String(), sheet.Text(string(line.Reference)), sheet.Text(line.Reason),
		})
	})
	out.Flush()
	return errors.Join(err, out.Error())
}
