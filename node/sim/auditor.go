package sim

import (
	"encoding/binary"
	"strings"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
)

// auditor holds the one chain that all honest nodes must agree on.
type auditor struct {
	// decided has each block as the first node committed it, from height 1.
	decided   []*ledger.Executed
	committee *chain.Committee // of the height after them
	nonces    map[chain.Address]uint64
	applied   map[crypto.Hash]ledger.Position
	// commits counts the flushes, of any honest node, that committed something.
	commits int
	// supplied is the height at which the supply was last added up.
	supplied chain.Height
	choices  map[slot]*choice
}

// conduct is what a node has told the world. It outlives crashes.
type conduct struct {
	// reported is the height that it has called committed, and receipts are those
	// that it has given. A lost disk excuses both.
	reported chain.Height
	receipts []crypto.Hash
	// amnesiac says that it has no vote record.
	amnesiac bool
	// votedAt is the highest height that it has voted to commit.
	votedAt chain.Height
	promises
}

func newAuditor(f *founding) auditor {
	return auditor{committee: f.Committee, nonces: map[chain.Address]uint64{}, applied: map[crypto.Hash]ledger.Position{},
		choices: map[slot]*choice{}}
}

// top is the highest height that a node has committed.
func (a *auditor) top() chain.Height { return chain.Height(len(a.decided)) }

func (w *world) auditStart(n *node) {
	if n.traitor != nil {
		return
	}
	if n.height() < n.reported {
		w.violate("receipts", "%s called height %d committed, and restarts at %d", n, n.reported, n.height())
	}
	if _, _, wanted := n.ledger.Gap(); wanted {
		w.reach(restartInBackfill)
	}
	w.auditReceipts(n)
}

// auditReceipts looks up the receipts that a node has given since it was last asked,
// and the last one before those.
func (w *world) auditReceipts(n *node) {
	view := n.ledger.View()
	defer view.Release()
	if n.retain > 0 && view.Earliest() > 1 {
		w.reach(pruned)
	}
	for _, hash := range n.receipts {
		if w.applied[hash].Height < view.Earliest() {
			continue
		}
		if receipt, err := view.Receipt(hash); receipt == nil || receipt.Position != w.applied[hash] {
			w.violate("receipts", "%s gave a receipt for %.8s at %v, and now finds %v (error: %v)", n, hash, w.applied[hash], receipt, err)
		}
	}
	n.receipts = n.receipts[max(len(n.receipts)-1, 0):]
}

func (w *world) auditStop(n *node) {
	if n.traitor != nil {
		return
	}
	if n.voting() && n.engine.changing {
		w.reach(restartInViewChange)
	}
	if n.voting() && n.lock.Height > n.height() {
		w.reach(restartWithLock)
	}
	running := 0
	for _, each := range w.nodes {
		if each.running() {
			running++
		}
	}
	if running == 1 && len(w.nodes) > 1 {
		w.reach(allStopped)
	}
}

// auditFlush judges all that a node releases.
func (w *world) auditFlush(n *node, out *replica.Output) {
	if n.traitor != nil {
		for _, note := range out.Notes {
			if note.Name == "unrecorded-vote" {
				w.reach(unrecordedVote)
			}
		}
		// Its replica, too, commits only what is certified, and may be the first to.
		for _, header := range out.Committed {
			if header.Height > w.top() {
				w.auditBlock(n, header.Height)
			}
		}
		return
	}
	for i := range n.spoken {
		w.protocol.hear(w, n, &n.spoken[i])
	}
	n.spoken = n.spoken[:0]
	for _, note := range out.Notes {
		w.auditNote(n, note)
	}
	if len(out.Committed) > 0 {
		w.auditCommits(n, out.Committed)
	}
	for _, s := range out.Answers {
		w.auditAnswer(n, s)
	}
	if held, limit := n.replica.Pool().Len(), w.pool.Peers.Txs+w.pool.Early.Txs; held > 2*limit {
		w.violate("memory", "%s pools %d transactions, and its limits add up to %d", n, held, limit)
	}
}

// auditNote lets an honest node raise an alarm only about a traitor.
func (w *world) auditNote(n *node, note consensus.Note) {
	w.reachNote(note.Name)
	if note.Name == "rejoined" {
		n.amnesiac = false
	}
	if note.Name == "snapshot" && w.onSnapshot != nil {
		w.onSnapshot(n)
	}
	if !note.Alarm {
		return
	}
	accused, _, _ := strings.Cut(note.Detail, " ")
	for _, suspect := range w.nodes {
		if isTraitor(suspect) && (note.Name == "commits-differ" || accused == suspect.name || accused == suspect.key.String()) {
			return
		}
	}
	w.violate("blame", "%s raises an alarm that no traitor caused: %s", n, note.Detail)
}

func (w *world) auditCommits(n *node, headers []*chain.Header) {
	w.commits++
	for _, header := range headers {
		if w.timeline != nil {
			w.logf(n, "commits height %d of epoch %d: %.8s, from proposal %.8s", header.Height, header.Epoch, header.Hash(), header.Proposal)
		}
		w.record(n, binary.BigEndian.Uint64(header.StateRoot[:]), binary.BigEndian.Uint64(header.Proposal[:]))
		if header.Height <= n.reported {
			w.violate("agreement", "%s commits height %d a second time", n, header.Height)
		}
		if n.reported = header.Height; header.Height > w.top() {
			w.auditBlock(n, header.Height)
		}
		if first := &w.decided[header.Height-1].Header; *header != *first {
			w.violate("agreement", "%s commits %.8s at height %d, where another node committed %.8s", n, header.Hash(), header.Height, first.Hash())
		}
	}
	if headers[0].Epoch != headers[len(headers)-1].Epoch {
		w.reach(epochsCaughtUp)
	}
	if n.reported > w.supplied {
		w.supplied = n.reported
		w.auditSupply(n)
	}
}

// auditBlock adds the next block to the chain, from the first node that has it.
func (w *world) auditBlock(n *node, height chain.Height) {
	view := n.ledger.View()
	defer view.Release()
	block, err := view.Executed(height)
	if err != nil {
		w.violate("receipts", "%s calls height %d committed, and its readers cannot find it: %v", n, height, err)
	}
	if err := w.committee.VerifyCertified(&block.Certified); err != nil {
		w.violate("certificate", "%s commits height %d without a commit certificate: %v", n, height, err)
	}
	if err := w.committee.CheckProposal(block.Proposal); err != nil {
		w.violate("validity", "%s commits an invalid block at height %d: %v", n, height, err)
	}
	if height > 1 && block.Header.Time < w.decided[height-2].Header.Time {
		w.violate("validity", "block time falls at height %d", height)
	}
	w.decided = append(w.decided, block)
	for _, signer := range w.nodes {
		if seat, seated := w.committee.SeatOf(signer.nodeKey.Public()); seated && block.Certificate.Signers.Has(seat) {
			signer.votedAt = max(signer.votedAt, height)
		}
	}
	w.auditTransactions(block)
	if next, _ := view.CharterAt(height + 1); next.Epoch != block.Header.Epoch {
		w.reach(epochEnded)
		if w.choices[slot{block.Header.Epoch, height + 1}] != nil {
			w.reach(voidProposal)
		}
		w.committee = chain.NewCommittee(w.Scheme, w.Hash, next)
	}
	w.followGovernance(block)
}

func (w *world) auditTransactions(block *ledger.Executed) {
	at := ledger.Position{Height: block.Header.Height}
	for i, tx := range block.Proposal.Txs {
		if isForged(tx) {
			w.violate("validity", "block %d holds a transaction with a forged signature", at.Height)
		}
		if code := block.Results[i].Code; code == chain.CodeSkipped {
			w.reach(skippedTx)
			continue
		} else if code != chain.CodeOK {
			w.reach(failedTx)
		}
		if next := w.nonces[tx.Sender()]; tx.Nonce() != next {
			w.violate("once", "block %d applies %.8s with nonce %d, and its sender's next is %d", at.Height, tx.Hash(), tx.Nonce(), next)
		}
		w.nonces[tx.Sender()]++
		w.applied[tx.Hash()] = at
		at.Index++
	}
}

func (w *world) auditSupply(n *node) {
	view := n.ledger.View()
	defer view.Release()
	var sum chain.Amount
	for i := range w.Accounts {
		account, _, _ := view.Account(w.Address(i))
		sum += accounts.Balance(account.Data)
	}
	if want := funded * chaintest.DefaultBalance; sum != want && view.Err() == nil {
		w.violate("supply", "the balances add up to %d at height %d, and began at %d", sum, n.height(), want)
	}
}

func (w *world) auditAnswer(n *node, s *pool.Submission) {
	for i, tx := range s.Txs {
		position, applied := w.applied[tx.Hash()]
		switch o := &s.Outcomes[i]; o.Verdict {
		case pool.Final:
			if !applied || position != (ledger.Position{Height: o.Height, Index: int(o.Index)}) || o.Height > n.reported {
				w.violate("receipts", "%s gives a receipt for %.8s at height %d, index %d, and the chain has it at %v", n, tx.Hash(), o.Height, o.Index, position)
			}
			n.receipts = append(n.receipts, tx.Hash())
		case pool.NonceUsed:
			if tx.Nonce() >= w.nonces[tx.Sender()] {
				w.violate("receipts", "%s refuses nonce %d as used, and it is not", n, tx.Nonce())
			}
			if !applied {
				w.reach(nonceLost)
			}
		case pool.Busy:
			w.reach(poolFull)
		default:
		}
	}
}

// auditEvidence checks what an honest node has stored.
func (w *world) auditEvidence(n *node) {
	view := n.ledger.View()
	defer view.Release()
	for _, e := range view.Evidence() {
		guilty := false
		for _, accused := range w.nodes {
			guilty = guilty || (accused.traitor != nil && accused.signer.Public() == e.Signer)
		}
		if err := e.Verify(w.Scheme, w.Hash); err != nil || !guilty {
			w.violate("blame", "%s holds evidence that is false or against an honest node: %s", n, e.First.Statement)
		}
	}
}
