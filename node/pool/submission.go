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
	// Source, unless nil, is charged with those of Txs that are added.
	Source *Source

	// holds counts what keeps the answer back.
	holds   int
	waiters []waiter // one for each of Txs, once any waits
}

// NewSubmission makes a submission that is held until one Release.
func NewSubmission(txs chain.Txs, wait bool) *Submission {
	return &Submission{Txs: txs, Wait: wait, Outcomes: make([]Outcome, len(txs)), holds: 1}
}

// waiter is one transaction of a waiting submission. Clients can put any number
// on one entry, so each leaves its list in constant time.
type waiter struct {
	submission *Submission
	index      int
	// link is the pointer that leads here, or nil if this is in no list.
	link **waiter
	next *waiter
}

// await has s wait for e as its transaction i, if s waits at all.
func (s *Submission) await(i int, e *entry) {
	if !s.Wait {
		return
	}
	if s.waiters == nil {
		s.waiters = make([]waiter, len(s.Txs))
	}
	w := &s.waiters[i]
	*w = waiter{s, i, &e.waiters, e.waiters}
	if w.next != nil {
		w.next.link = &w.next
	}
	e.waiters = w
	s.holds++
}

func (p *Pool) dismiss(w *waiter) {
	if *w.link = w.next; w.next != nil {
		w.next.link = w.link
	}
	w.link, w.next = nil, nil
	p.Release(w.submission)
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
	for i := range s.waiters {
		if w := &s.waiters[i]; w.link != nil {
			p.dismiss(w)
		}
	}
}

// Answered returns the submissions that have become complete since the last call.
func (p *Pool) Answered() []*Submission {
	answered := p.answered
	p.answered = nil
	return answered
}
