package pool

import "github.com/tagma-ledger/tagma/ledger/chain"

// Submission is a batch of transactions whose sender awaits their outcomes.
type Submission struct {
	Txs chain.Txs
	// Wait holds the answer back until no transaction is Pending.
	Wait bool
	// Outcomes has one entry for each of Txs. It must not be read before the
	// submission has been answered.
	Outcomes []Outcome

	// holds counts what keeps the answer back.
	holds int
}

// NewSubmission makes a submission that is held until one Release.
func NewSubmission(txs chain.Txs, wait bool) *Submission {
	return &Submission{Txs: txs, Wait: wait, Outcomes: make([]Outcome, len(txs)), holds: 1}
}

// waiter is one transaction of a waiting submission.
type waiter struct {
	submission *Submission
	index      int
}

// Release says that each transaction of s has been refused, or given to Add.
func (p *Pool) Release(s *Submission) {
	if s.holds--; s.holds == 0 {
		p.answered = append(p.answered, s)
	}
}

// StopWaiting lets s be answered with what is still Pending.
func (p *Pool) StopWaiting(s *Submission) {
	s.Wait = false
	for i := range s.Txs {
		if e := p.byHash[s.Txs[i].Hash()]; e != nil && e.dropWaiter(waiter{s, i}) {
			p.Release(s)
		}
	}
}

// Answered returns the submissions that have become complete since the last call.
func (p *Pool) Answered() []*Submission {
	answered := p.answered
	p.answered = nil
	return answered
}
