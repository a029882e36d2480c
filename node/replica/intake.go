package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

var (
	// maxDeferred bounds the transactions that wait for this node to learn of their senders.
	maxDeferred = pool.Size{Txs: 8192, Bytes: 4 << 20}
	// While more than maxChecking of a peer's transactions are in Jobs, up to maxQueued
	// wait their turn. So a flood holds up the checks of others by a batch or two.
	maxChecking = pool.Size{Txs: maxBatchTxs, Bytes: 2 * maxBatchBytes}
	maxQueued   = pool.Size{Txs: 1 << 15, Bytes: 32 << 20}
)

// Job is a batch of transactions whose signatures are to be checked.
type Job struct {
	Txs chain.Txs

	// It is for a body, or else for the given positions of a submission, which came
	// from a peer, or from a client if that is nil.
	body       *body
	submission *pool.Submission
	positions  []int
	from       *peer
}

// Urgent says that a vote waits for the job.
func (j *Job) Urgent() bool { return j.body != nil }

// intake is the state of the transactions on their way into the pool and out to peers.
type intake struct {
	verifying pool.Size // in Jobs for submissions
	clients   source
	// deferred came from peers that are ahead, with senders unknown here as yet.
	deferred     []peerTxs
	deferredSize pool.Size

	fresh          chain.Txs // from clients, and not yet forwarded
	primaryChanged bool
	queuedUntil    time.Duration // T after a proposal last held something from this pool
	resendAt       time.Duration
}

// source is what one peer, or all the clients, have on the way into the pool.
type source struct {
	pool.Source
	// checking counts each submission that has a Job whole, since the Job keeps it alive.
	checking   pool.Size
	queued     []peerTxs
	queuedSize pool.Size
}

// peerTxs came from a peer that was at some height.
type peerTxs struct {
	from   *peer
	height chain.Height
	*pool.Submission
}

func (in *intake) sourceOf(from *peer) *source {
	if from == nil {
		return &in.clients
	}
	return &from.source
}

// Submit takes a client's transactions. The submission comes back in Answers.
func (r *Replica) Submit(now consensus.Now, s *pool.Submission) {
	r.now = now
	r.admit(s, nil)
}

// Abandon has a submission answered without waiting for what is still pending.
func (r *Replica) Abandon(s *pool.Submission) { r.pool.StopWaiting(s) }

// Offer takes transactions that a peer at some height has gossiped. The submission
// comes back in Answers. It is to be passed on if its author is within its budget,
// which Offer reports, and Verdict then says so.
func (r *Replica) Offer(now consensus.Now, from crypto.PublicKey, height chain.Height, s *pool.Submission) (withinBudget bool) {
	r.now = now
	author := r.author(from)
	r.offer(peerTxs{author, height, s})
	return author.txRelay.spend(now.Mono, s.Txs.Size())
}

// Verdict judges an answered submission that came by gossip.
func Verdict(s *pool.Submission) Relay {
	relay := Pass
	for i := range s.Outcomes {
		switch s.Outcomes[i].Verdict {
		case pool.BadSignature, pool.WrongChain:
			return Reject
		case pool.Busy:
			relay = Drop
		default:
		}
	}
	return relay
}

func (r *Replica) offer(txs peerTxs) {
	src := &txs.from.source
	size := src.queuedSize.Plus(pool.SizeOf(txs.Txs))
	if !size.Within(maxQueued) {
		for i := range txs.Outcomes {
			txs.Outcomes[i].Verdict = pool.Busy
		}
		r.pool.Release(txs.Submission)
		return
	}
	src.queued, src.queuedSize = append(src.queued, txs), size
	r.admitQueued(src)
}

func (r *Replica) admitQueued(src *source) {
	for len(src.queued) > 0 && src.checking.Within(maxChecking) {
		next := src.queued[0]
		src.queued[0], src.queued, src.queuedSize = peerTxs{}, src.queued[1:], src.queuedSize.Minus(pool.SizeOf(next.Txs))
		r.admit(next.Submission, next.from)
		r.deferUnknown(next.from, next.height, next.Submission)
	}
}

func (r *Replica) deferUnknown(from *peer, height chain.Height, s *pool.Submission) {
	if height <= r.height() {
		return
	}
	var unknown chain.Txs
	for i := range s.Outcomes {
		if in := &r.intake; s.Outcomes[i].Verdict == pool.UnknownSender {
			if size := in.deferredSize.Plus(pool.SizeOf(s.Txs[i : i+1])); size.Within(maxDeferred) {
				unknown, in.deferredSize = append(unknown, s.Txs[i].Clone()), size
			}
		}
	}
	if len(unknown) > 0 {
		r.intake.deferred = append(r.intake.deferred, peerTxs{from, min(height, r.height()+r.window()), pool.NewSubmission(unknown, false)})
	}
}

func (r *Replica) offerDeferred() {
	deferred := r.intake.deferred
	r.intake.deferred, r.intake.deferredSize = nil, pool.Size{}
	for _, d := range deferred {
		r.offer(d)
	}
}

// admit refuses what it can without a signature check, and starts a Job for the
// rest. A client hears of a bad signature before anything about sender or nonce.
func (r *Replica) admit(s *pool.Submission, from *peer) {
	in, local := &r.intake, from == nil
	id, maxBytes := chain.IDOf(r.cfg.Genesis), int(r.committee.Charter.Limits.TxBytes)
	syncing := local && r.syncing()
	job := &Job{submission: s, from: from, Txs: make(chain.Txs, 0, len(s.Txs)), positions: make([]int, 0, len(s.Txs))}
	full := !local && r.now.Mono < from.distrustedUntil
	src, taken := in.sourceOf(from), pool.Size{}
	s.Source = &src.Source
	for i, tx := range s.Txs {
		outcome, more := &s.Outcomes[i], taken.Plus(pool.SizeOf(s.Txs[i:i+1]))
		switch {
		case tx.Chain() != id:
			outcome.Verdict = pool.WrongChain
		case len(tx.Bytes()) > maxBytes:
			outcome.Verdict = pool.TooLarge
		case r.pool.Join(s, i):
		case syncing:
			outcome.Verdict = pool.Syncing
		case full || (!r.pool.HasRoom(in.verifying.Plus(more), local) && !r.pool.InShare(s.Source, src.checking.Plus(more))):
			outcome.Verdict, full = pool.Busy, true // and all after it, to leave no gap
		default:
			if !local {
				*outcome = r.pool.Judge(tx)
			}
			if outcome.Verdict == pool.Pending {
				job.Txs, job.positions, taken = append(job.Txs, tx), append(job.positions, i), more
			}
		}
	}
	if len(job.Txs) == 0 {
		r.pool.Release(s)
	} else {
		in.verifying, src.checking = in.verifying.Plus(taken), src.checking.Plus(pool.SizeOf(s.Txs))
		r.out.Jobs = append(r.out.Jobs, job)
	}
}

var errBadSignature = errors.New("a transaction in it has a bad signature")

// Verified answers a Job with the positions in job.Txs of the bad signatures, in order.
func (r *Replica) Verified(now consensus.Now, job *Job, bad []int) {
	r.now = now
	if job.body != nil {
		var err error
		if len(bad) > 0 {
			err = errBadSignature
		}
		r.finishCheck(job.body, err)
		r.bodyJobs--
		for _, b := range r.bodies {
			r.startCheck(b)
		}
		r.settle()
		return
	}

	in, s, local := &r.intake, job.submission, job.from == nil
	src := in.sourceOf(job.from)
	in.verifying, src.checking = in.verifying.Minus(pool.SizeOf(job.Txs)), src.checking.Minus(pool.SizeOf(s.Txs))
	if len(bad) > 0 && !local {
		r.distrust(job.from, "a transaction with a bad signature")
	}
	maxBytes := int(r.committee.Charter.Limits.TxBytes) // which may have changed meanwhile
	for k, i := range job.positions {
		switch _, isBad := slices.BinarySearch(bad, k); {
		case isBad:
			s.Outcomes[i].Verdict = pool.BadSignature
		case len(s.Txs[i].Bytes()) > maxBytes:
			s.Outcomes[i].Verdict = pool.TooLarge
		case r.pool.Add(now.Mono, s, i, local) && local:
			in.fresh = append(in.fresh, s.Txs[i])
		case local && s.Outcomes[i].Verdict == pool.UnknownSender && r.lagsBy(r.window()):
			s.Outcomes[i].Verdict = pool.Syncing
		}
	}
	r.pool.Release(s)
	r.admitQueued(src)
}
