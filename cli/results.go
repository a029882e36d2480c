package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func writeStatus(w io.Writer, s *client.Status) {
	role := "following"
	switch {
	case s.SnapshotProgress > 0:
		role = fmt.Sprintf("fetching a snapshot, %.0f%% done", 100*s.SnapshotProgress)
	case s.Syncing:
		role = "catching up"
	case s.Voting:
		role = "voting"
	}
	row(w, "node", strings.TrimSpace(s.Name+" ("+role+")"))
	row(w, "chain", fmt.Sprintf("%s, %s on %s", s.ChainName, s.Application, s.Consensus))
	row(w, "genesis", s.GenesisHash)
	row(w, "height", s.Height)
	row(w, "earliest", s.EarliestHeight)
	row(w, "block", s.BlockHash)
	row(w, "state", s.StateRoot)
	row(w, "primary", fmt.Sprintf("%s (epoch %d, view %d)", s.Primary, s.Epoch, s.View))
	row(w, "peers", s.Peers)
	row(w, "pending", s.Pending)
}

func writeReceipt(w io.Writer, r *client.Receipt) {
	row(w, "status", r.Status)
	row(w, "hash", r.Hash)
	if r.Status.Final() {
		row(w, "block", fmt.Sprintf("%d, index %d", r.Height, r.Index))
	}
	if r.Time != 0 {
		row(w, "time", when(r.Time))
	}
	if r.Status == client.Failed {
		row(w, "reason", fmt.Sprintf("%s (code %d)", r.Reason, r.Code))
	}
	if tx := r.Transaction; tx != nil {
		row(w, "sender", tx.Sender)
		row(w, "nonce", tx.Nonce)
		if tx.ValidUntil != 0 && tx.ValidUntil < client.FarFuture {
			row(w, "valid until", when(tx.ValidUntil))
		}
		for _, step := range steps(tx) {
			row(w, "does", step)
		}
	}
	if len(r.Data) > 0 {
		row(w, "data", showBytes(r.Data))
	}
	for _, event := range r.Events {
		row(w, "event", event.Name, showBytes(event.Data))
	}
}

// writeReceiptLine is writeReceipt for a list.
func writeReceiptLine(w io.Writer, r *client.Receipt) {
	cells := []any{when(r.Time), fmt.Sprintf("%d:%d", r.Height, r.Index), r.Hash, r.Status}
	if tx := r.Transaction; tx != nil {
		cells = append(cells, fmt.Sprintf("from %s: %s", tx.Sender, strings.Join(steps(tx), "; ")))
	}
	row(w, cells...)
}

// steps says in words what a transaction does.
func steps(tx *client.Transaction) (words []string) {
	switch {
	case tx.Governance != nil:
		return []string{oneLine(tx.Governance.String())}
	case tx.Decoded != nil:
		return []string{oneLine(string(tx.Decoded))}
	case len(tx.Operations) == 0:
		return []string{"payload " + showBytes(tx.Payload)}
	}
	for _, op := range tx.Operations {
		var details string
		switch op.Kind {
		case accounts.KindTransfer:
			if details = fmt.Sprintf("%d to %s", op.Amount, op.Address); len(op.Ref) > 0 {
				details += ", ref " + showBytes(op.Ref)
			}
		case accounts.KindPut:
			details = fmt.Sprintf("%s (%d bytes)", showBytes(op.Key), len(op.Value))
		case accounts.KindDelete:
			details = showBytes(op.Key)
		case accounts.KindExpect:
			details = fmt.Sprintf("%s at version %d", showBytes(op.Key), op.Version)
		case accounts.KindOpen:
			details = op.Address.String()
		default:
			details = op.Amount.String()
		}
		words = append(words, op.Kind.String()+" "+details)
	}
	return words
}

// showBytes is text in quotes, or else hex.
func showBytes(data []byte) string {
	text := strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(string(data))
	if plain(text) == text {
		return fmt.Sprintf("%q", data)
	}
	return "0x" + crypto.Hex(data).String()
}

func asOf(height chain.Height, time chain.Time) string {
	if height == 0 {
		return "genesis"
	}
	return fmt.Sprintf("block %d, %s", height, when(time))
}

func writeAccount(w io.Writer, a *client.Account) {
	row(w, "address", a.Address)
	row(w, "exists", a.Exists)
	row(w, "balance", a.Balance)
	row(w, "nonce", a.Nonce)
	if a.NextNonce() != a.Nonce {
		row(w, "pending nonce", a.NextNonce())
	}
	if len(a.Data) > 0 {
		row(w, "data", showBytes(a.Data))
	}
	row(w, "as of", asOf(a.Height, a.Time))
}

func writeRecord(w io.Writer, r *client.Record) {
	row(w, "owner", r.Owner)
	row(w, "key", showBytes(r.Key))
	if r.Value == nil {
		row(w, "value", "absent")
	} else {
		row(w, "value", showBytes(*r.Value))
		row(w, "version", fmt.Sprintf("%d, written in block %d", r.Version, r.WrittenHeight))
	}
	row(w, "as of", asOf(r.Height, r.Time))
}

func writeRecordLine(w io.Writer, r *client.Record) {
	if r.Value != nil {
		row(w, showBytes(r.Key), fmt.Sprint("version ", r.Version), showBytes(*r.Value))
	}
}

func writeBlock(w io.Writer, b *client.Block) {
	row(w, "height", b.Height)
	row(w, "hash", b.Hash)
	row(w, "parent", b.Parent)
	row(w, "time", when(b.Time))
	row(w, "state", b.StateRoot)
	row(w, "signed by", fmt.Sprintf("%s (epoch %d, view %d)", strings.Join(b.Certificate.Signers, ", "), b.Epoch, b.Certificate.View))
	for _, hash := range b.Transactions {
		row(w, "transaction", hash)
	}
}

func writeHeaderLine(w io.Writer, h *client.Header) {
	row(w, when(h.Time), h.Height, h.Hash, fmt.Sprint("transactions: ", h.TxCount))
}

func writeMembers(w io.Writer, m *client.Members) {
	fmt.Fprintf(w, "epoch %d: a quorum is %d of power %d\n", m.Epoch, m.Quorum(), m.TotalPower())
	row(w, "NAME", "POWER", "NODE KEY", "ADMIN KEY")
	for _, member := range m.Members {
		row(w, member.Name, member.Power, member.NodeKey, member.AdminKey)
	}
}

func writeEvidence(w io.Writer, e *client.Evidence) {
	row(w, fmt.Sprintf("%s signed two %s votes for height %d in epoch %d, view %d: %s and %s", e.Member, e.Vote, e.Height, e.Epoch, e.View, e.First, e.Second))
}
