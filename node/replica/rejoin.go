package replica

import (
	"io"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/pool"
)

// rejoinTimeouts is the pause before a REJOIN that was refused or failed is tried again.
const rejoinTimeouts = 2

// RecoveredRecord is the vote record that `tagma recover` writes. No engine's record
// equals it. It counts as empty, and meeting a forgotten vote then silences nobody.
const RecoveredRecord = "recovered"

const silencedReason = "it met a vote of its own that it never recorded, so its data is an old copy or its key runs twice: " +
	"make sure that no other node has this key, then restart it, and it rejoins"

// rejoin gets a validator without a vote record voting again. It may have promised
// anything in any epoch that existed when it lost the record. An epoch opened by a
// transaction with a number drawn since then did not exist, so there it is free.
type rejoin struct {
	needed bool
	// silenced keeps a node that may be a twin from rejoining until it is restarted.
	silenced bool
	attempt  *pool.Submission
	retryAt  time.Duration
}

func (r *Replica) rejoinReason() string {
	const lost = "it has no vote record, so it may have promised anything"
	if r.committee.Charter.TotalPower()-r.committee.Validators[r.seat].Power < r.committee.Charter.Quorum() {
		return lost + ", and the others are no quorum without it: stop it and see `tagma recover`"
	}
	return lost + "; it catches up, and votes once its REJOIN commits. If too few others vote for that, see `tagma recover`"
}

func (r *Replica) tendRejoin() {
	j := &r.rejoin
	if !j.needed || !r.due(j.retryAt) || r.lagsBy(r.window()) || r.feeder() == nil {
		return
	}
	j.retryAt = r.now.Mono + rejoinTimeouts*r.cfg.Timeout
	if j.attempt != nil {
		if _, pending := r.pool.Get(j.attempt.Txs[0].Hash()); pending {
			return
		}
	}
	var fresh [32]byte
	if _, err := io.ReadFull(r.cfg.Random, fresh[:]); r.fail(err) {
		return
	}
	draft := chain.Draft{Genesis: r.cfg.Genesis, Kind: chain.GovernanceTx, Nonce: r.pool.PendingNonce(r.self), Payload: gov.Rejoin(fresh)}
	j.attempt = pool.NewSubmission(chain.Txs{draft.Sign(r.cfg.NodeKey)}, true)
	if r.pool.Add(r.now.Mono, j.attempt, 0, true) {
		r.intake.fresh = append(r.intake.fresh, j.attempt.Txs...)
	}
	// The attempt is never released, so it is not among the Answers.
}

// finishRejoin writes a vote record for the next epoch if last, which ends this
// one, holds this node's REJOIN.
func (r *Replica) finishRejoin(last *chain.Header) {
	j := &r.rejoin
	if j.attempt == nil {
		return
	}
	if o := j.attempt.Outcomes[0]; o.Verdict == pool.Final && o.Height == last.Height && o.Result.Code == chain.CodeOK {
		j.attempt = nil
		r.cfg.Ledger.SetVoteRecord(last.Epoch+1, nil)
		r.report([]consensus.Note{{Name: "rejoined", Detail: "its REJOIN has committed, and this validator votes again"}})
	}
}

// silence stops a validator that has met a vote of its own that its record lacks.
func (r *Replica) silence(vote chain.Statement) {
	r.cfg.Ledger.DeleteVoteRecord()
	r.engine, r.events, r.notVoting, r.rejoin.silenced = nil, nil, silencedReason, true
	r.beaconAt = r.now.Mono
	r.report([]consensus.Note{{Name: "unrecorded-vote", Alarm: true, Detail: "not voting: " + silencedReason + " (" + vote.String() + ")"}})
}
