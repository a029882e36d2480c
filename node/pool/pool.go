package pool

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Limits bound a pool.
type Limits struct {
	// Clients and Peers bound the executable transactions up to which each is
	// admitted. Clients are stopped well before peers, so that overload reaches them
	// as an error to retry instead of splitting the pools.
	Clients, Peers Size
	// Early bounds those that wait for a gap in their nonces. The oldest is evicted.
	Early Size
}

// Source is one peer, or all of this node's clients.
type Source struct{ executable Size }

// DefaultLimits are a node's.
func DefaultLimits() Limits {
	return Limits{Clients: Size{1 << 15, 32 << 20}, Peers: Size{1 << 17, 128 << 20}, Early: Size{MaxNonceGap, 32 << 20}}
}

// Nonces gives each sender's next nonce to commit.
type Nonces interface {
	Nonce(sender chain.Address) (next uint64, exists bool)
}

// Pool keeps each transaction in one of two queues. An executable one has every
// lower nonce of its sender committed or ahead of it in that queue, so any prefix
// of the queue executes. An early one waits for a gap to fill. Only early ones are
// ever evicted.
type Pool struct {
	limits Limits
	nonces Nonces

	byHash   map[crypto.Hash]*entry
	byNonce  map[place]*entry
	accounts map[chain.Address]*account

	executable, early queue
	// oldestSince is when the head of executable became its head.
	oldestSince time.Duration
	// unproposed is the first executable entry that Take has not given out, and
	// unproposedSize the size of the queue from there on.
	unproposed     *entry
	unproposedSize Size

	// unshared holds local entries in order of arrival, until ShareDue looks at them.
	unshared []arrival
	answered []*Submission
}

// account is a sender with transactions in the pool. Those with nonces from
// committed up to but not including pending are executable.
type account struct {
	address            chain.Address
	committed, pending uint64
	entries            int
}

type place struct {
	account *account
	nonce   uint64
}

// New returns an empty pool. Every change to nonces must be reported to Commit.
func New(limits Limits, nonces Nonces) *Pool {
	return &Pool{limits: limits, nonces: nonces,
		byHash: map[crypto.Hash]*entry{}, byNonce: map[place]*entry{}, accounts: map[chain.Address]*account{}}
}

// Len counts the transactions.
func (p *Pool) Len() int { return len(p.byHash) }

// Get finds a transaction by its hash.
func (p *Pool) Get(hash crypto.Hash) (chain.Tx, bool) {
	if e := p.byHash[hash]; e != nil {
		return e.tx, true
	}
	return chain.Tx{}, false
}

// PendingNonce is the sender's first nonce that is neither committed nor executable here.
func (p *Pool) PendingNonce(sender chain.Address) uint64 {
	if a := p.accounts[sender]; a != nil {
		return a.pending
	}
	next, _ := p.nonces.Nonce(sender)
	return next
}

// HasRoom reports whether more would be admitted from a client, or else from a peer.
func (p *Pool) HasRoom(more Size, local bool) bool {
	limit := p.limits.Peers
	if local {
		limit = p.limits.Clients
	}
	return p.executable.size.Plus(more).Within(limit)
}

// InShare reports whether source may add more even if there is no room. Each has a
// sixteenth of the clients' limit, so one that keeps the pool full shuts nobody out.
func (p *Pool) InShare(source *Source, more Size) bool {
	return source.executable.Plus(more).Within(Size{p.limits.Clients.Txs / 16, p.limits.Clients.Bytes / 16})
}

// Judge says what the sender and nonce of a transaction that is not in the pool
// would make of it: Pending, or a refusal.
func (p *Pool) Judge(tx chain.Tx) Outcome {
	_, _, outcome := p.judge(tx)
	return outcome
}

func (p *Pool) judge(tx chain.Tx) (a *account, next uint64, outcome Outcome) {
	sender, nonce, exists := tx.Sender(), tx.Nonce(), true
	if a = p.accounts[sender]; a != nil {
		next = a.committed
	} else {
		next, exists = p.nonces.Nonce(sender)
	}
	switch {
	case !exists:
		outcome = Outcome{Verdict: UnknownSender}
	case nonce < next:
		outcome = Outcome{Verdict: NonceUsed, NextNonce: next}
	case nonce-next > MaxNonceGap:
		outcome = Outcome{Verdict: NonceTooFar, NextNonce: next}
	case a != nil:
		if holder := p.byNonce[place{a, nonce}]; holder != nil {
			outcome = Outcome{Verdict: NonceHeld, Holder: holder.tx.Hash()}
		}
	}
	return a, next, outcome
}

// Join reports whether transaction i of s is in the pool, and if so has s wait for it.
func (p *Pool) Join(s *Submission, i int) bool {
	e := p.byHash[s.Txs[i].Hash()]
	if e != nil {
		s.await(i, e)
	}
	return e != nil
}

// Add admits transaction i of s, whose signature has been checked, or refuses it in
// s.Outcomes. It reports whether the transaction is new here. Whether there is
// room is for the caller to ask, before it spends a signature check.
func (p *Pool) Add(now time.Duration, s *Submission, i int, local bool) bool {
	if p.Join(s, i) {
		return false
	}
	tx := s.Txs[i]
	a, next, outcome := p.judge(tx)
	if outcome.Verdict != Pending {
		s.Outcomes[i] = outcome
		return false
	}
	if a == nil {
		a = &account{address: tx.Sender(), committed: next, pending: next}
		p.accounts[a.address] = a
	}
	// A clone, so that one lingering transaction does not keep its whole batch alive.
	e := &entry{tx: tx.Clone(), account: a, source: s.Source, local: local}
	s.await(i, e)
	a.entries++
	p.byHash[tx.Hash()], p.byNonce[place{a, tx.Nonce()}] = e, e
	if local {
		p.unshared = append(p.unshared, arrival{e, now})
	}
	p.early.push(e, now)
	p.promote(now, a)
	for !p.early.size.Within(p.limits.Early) {
		p.remove(now, p.early.head, Outcome{Verdict: Busy})
	}
	return true
}

// promote makes a's early transactions executable up to the next gap.
func (p *Pool) promote(now time.Duration, a *account) {
	for uint64(a.entries) > a.pending-a.committed {
		e := p.byNonce[place{a, a.pending}]
		if e == nil {
			return
		}
		a.pending++
		p.early.remove(e)
		if p.executable.head == nil {
			p.oldestSince = now
		}
		p.executable.push(e, now)
		if e.source != nil {
			e.source.executable = e.source.executable.Plus(sizeOfTx(e.tx))
		}
		if p.unproposedSize = p.unproposedSize.Plus(sizeOfTx(e.tx)); p.unproposed == nil {
			p.unproposed = e
		}
	}
}

// unlink takes e out of its queue.
func (p *Pool) unlink(now time.Duration, e *entry) {
	if e == p.executable.head {
		p.oldestSince = now
	}
	if e == p.unproposed {
		p.unproposed = e.next
	}
	if e.queue == &p.executable && e.proposedAt == 0 {
		p.unproposedSize = p.unproposedSize.Minus(sizeOfTx(e.tx))
	}
	if e.queue == &p.executable && e.source != nil {
		e.source.executable = e.source.executable.Minus(sizeOfTx(e.tx))
	}
	e.proposedAt = 0
	e.queue.remove(e)
}

// remove takes e out of the pool, and gives outcome to those who wait for it.
func (p *Pool) remove(now time.Duration, e *entry, outcome Outcome) {
	a := e.account
	p.unlink(now, e)
	delete(p.byHash, e.tx.Hash())
	delete(p.byNonce, place{a, e.tx.Nonce()})
	if a.entries--; a.entries == 0 {
		delete(p.accounts, a.address)
	}
	for w := e.waiters; w != nil; w = e.waiters {
		w.submission.Outcomes[w.index] = outcome
		p.dismiss(w)
	}
	*e = entry{} // unshared may still point here
}

// Commit removes the transactions whose nonces a block has used. results has one
// entry for each transaction of block, and outcomes point into it.
func (p *Pool) Commit(now time.Duration, block *chain.Proposal, results []chain.Result) {
	var index uint32
	for i, tx := range block.Txs {
		if results[i].Code == chain.CodeSkipped {
			continue
		}
		index++
		a := p.accounts[tx.Sender()]
		if a == nil {
			continue
		}
		a.committed = tx.Nonce() + 1
		a.pending = max(a.pending, a.committed)
		switch e := p.byNonce[place{a, tx.Nonce()}]; {
		case e == nil:
		case e.tx.Hash() == tx.Hash():
			p.remove(now, e, Outcome{Verdict: Final, Height: block.Height, Index: index - 1, Result: &results[i]})
		default:
			p.remove(now, e, Outcome{Verdict: NonceUsed, NextNonce: a.committed})
		}
		p.promote(now, a)
	}
	// Something that this node proposed for this height is still here.
	if e := p.executable.head; e != nil && e.proposedAt != 0 && e.proposedAt <= block.Height {
		p.Rewind()
	}
}

// Reload takes in nonces that have moved without a Commit, as after a snapshot.
func (p *Pool) Reload(now time.Duration) {
	var kept []*account
	for _, e := range append(p.executable.entries(), p.early.entries()...) {
		a := e.account
		a.committed, _ = p.nonces.Nonce(a.address)
		if a.pending = max(a.pending, a.committed); e.tx.Nonce() < a.committed {
			p.remove(now, e, Outcome{Verdict: NonceUsed, NextNonce: a.committed})
		} else {
			kept = append(kept, a)
		}
	}
	for _, a := range kept {
		p.promote(now, a)
	}
	p.Rewind()
}

// DropLarger refuses the transactions that a lower size limit no longer admits.
func (p *Pool) DropLarger(now time.Duration, maxBytes int) {
	for _, q := range []*queue{&p.executable, &p.early} {
		for _, e := range q.entries() {
			a, nonce := e.account, e.tx.Nonce()
			if len(e.tx.Bytes()) > maxBytes {
				a.pending = min(a.pending, nonce)
				p.remove(now, e, Outcome{Verdict: TooLarge})
			} else if q == &p.executable && nonce >= a.pending {
				p.unlink(now, e)
				p.early.push(e, now)
			}
		}
	}
}
