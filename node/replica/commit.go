package replica

import (
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// maxDecided bounds the verified headers that wait for their parents.
const maxDecided = 64

// decide takes a header whose commit certificate has been verified.
func (r *Replica) decide(block *chain.Certified) {
	height := block.Header.Height
	if height <= r.height() || r.decided[height] != nil || (len(r.decided) >= maxDecided && height > r.height()+1) {
		return
	}
	r.decided[height] = block
	r.wantBody(consensus.Ref{Height: height, Digest: block.Header.Proposal})
}

// execute leaves the execution of p, which is at the next height, in r.execution.
func (r *Replica) execute(p *chain.Proposal) bool {
	if r.execution != nil && r.execution.Header.Proposal == p.Digest() {
		return true
	}
	execution, err := r.cfg.Ledger.Execute(p)
	r.execution = execution
	return !r.fail(err)
}

// commitDecided is C4 for the next height, and reports whether it committed.
func (r *Replica) commitDecided() bool {
	block := r.decided[r.height()+1]
	if block == nil || r.committee.Charter.Version.Known() != nil {
		return false
	}
	header := &block.Header
	p := r.wantBody(consensus.Ref{Height: header.Height, Digest: header.Proposal}).proposal
	if p == nil || !r.execute(p) {
		return false
	}
	execution := r.execution
	if execution.Header != *header {
		r.fail(fmt.Errorf("a quorum certified block %s at height %d, and executing it here gives %s (state root %s, not %s): "+
			"this node runs another application or version, the application is not deterministic, or its data is damaged",
			header.Hash(), header.Height, execution.Header.Hash(), execution.Header.StateRoot, header.StateRoot))
		return false
	}
	if r.fail(r.cfg.Ledger.Commit(execution, block.Certificate)) {
		return false
	}

	r.execution, r.committedAt = nil, r.now.Mono
	delete(r.decided, header.Height)
	r.bodies = slices.DeleteFunc(r.bodies, func(b *body) bool { return b.Height <= header.Height })
	r.pool.Commit(r.now.Mono, p, execution.Results)
	r.out.Committed = append(r.out.Committed, header)
	r.feed(chain.Block{Certified: *block, Proposal: p})

	largest := pool.Size{Txs: 1, Bytes: int(r.committee.Charter.Limits.TxBytes)}
	full := !pool.SizeOf(p.Txs).Plus(largest).Within(r.blockLimit())
	if full {
		r.fullAt = r.now.Mono
	}
	if r.cfg.Ledger.Charter().Epoch == header.Epoch {
		r.tell(consensus.Committed{Block: block, Full: full})
		r.repeatBacklog()
	} else {
		r.cfg.Logger.Info("a new epoch begins", "epoch", header.Epoch+1, "height", header.Height+1)
		r.finishRejoin(header)
		r.beginEpoch(header.Height)
	}
	r.offerDeferred()
	return true
}

// feed gossips a block if a follower has asked this node to.
func (r *Replica) feed(block chain.Block) {
	if slices.ContainsFunc(r.peers, func(p *peer) bool { return p.linked && p.feed }) {
		r.gossip(&Blocks{[]chain.Block{block}})
	}
}

// keepEvidence stores verified evidence, and reports whether it is new.
func (r *Replica) keepEvidence(evidence chain.Evidence) bool {
	if !r.cfg.Ledger.AddEvidence(evidence) {
		return false
	}
	r.report([]consensus.Note{{Name: "evidence", Alarm: true,
		Detail: fmt.Sprintf("%s signed both %s and %s", r.memberWithKey(evidence.Signer).Name, evidence.First.Statement, evidence.Second.Statement)}})
	return true
}

func (r *Replica) memberWithKey(key crypto.BLSPublicKey) *chain.Member {
	return r.committee.Charter.Member(func(m *chain.Member) bool { return m.BLSKey == key })
}

// onAccusation checks one piece of evidence for each peer in a quarter of a timeout.
func (r *Replica) onAccusation(p *peer, evidence chain.Evidence) Relay {
	if r.now.Mono < p.accuseAt || r.memberWithKey(evidence.Signer) == nil {
		return Drop
	}
	p.accuseAt = r.now.Mono + r.cfg.Timeout/4
	if evidence.Verify(r.cfg.Scheme, r.cfg.Genesis) != nil {
		return Reject
	}
	r.keepEvidence(evidence)
	return Pass
}
