package pool

import (
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Backlog describes the executable transactions.
type Backlog struct {
	Executable, Unproposed Size
	// The oldest has been executable since ExecutableSince, and the oldest since OldestSince.
	ExecutableSince, OldestSince time.Duration
}

// Backlog is the zero value if nothing is executable.
func (p *Pool) Backlog() Backlog {
	if p.executable.head == nil {
		return Backlog{}
	}
	return Backlog{p.executable.size, p.unproposedSize, p.executable.head.since, p.oldestSince}
}

// Take gives out the next executable transactions for this node's proposal at
// height. They stay in the pool until their nonces are used.
func (p *Pool) Take(height chain.Height, limit Size) chain.Txs {
	txs, size := make(chain.Txs, 0, min(limit.Txs, p.unproposedSize.Txs)), Size{}
	for e := p.unproposed; e != nil && size.Plus(sizeOfTx(e.tx)).Within(limit); e = e.next {
		txs, size = append(txs, e.tx), size.Plus(sizeOfTx(e.tx))
		e.proposedAt, e.proposed, p.unproposed = height, true, e.next
	}
	p.unproposedSize = p.unproposedSize.Minus(size)
	return txs
}

// Rewind lets Take give out again all that it has given out.
func (p *Pool) Rewind() {
	for e := p.executable.head; e != p.unproposed; e = e.next {
		e.proposedAt = 0
	}
	p.unproposed, p.unproposedSize = p.executable.head, p.executable.size
}

// Unknown returns the transactions of a proposal that are not in the pool, whose
// signatures have therefore not been checked. It notes the rest as proposed.
func (p *Pool) Unknown(txs chain.Txs) chain.Txs {
	if len(p.byHash) == 0 {
		return txs
	}
	unknown := make(chain.Txs, 0, len(txs))
	for _, tx := range txs {
		if e := p.byHash[tx.Hash()]; e != nil {
			e.proposed = true
		} else {
			unknown = append(unknown, tx)
		}
	}
	return unknown
}

// Oldest returns the start of the executable queue.
func (p *Pool) Oldest(limit Size) (txs chain.Txs) {
	var size Size
	for e := p.executable.head; e != nil && size.Plus(sizeOfTx(e.tx)).Within(limit); e = e.next {
		txs, size = append(txs, e.tx), size.Plus(sizeOfTx(e.tx))
	}
	return txs
}

// Local returns the transactions that this node's own clients sent.
func (p *Pool) Local() (txs chain.Txs) {
	for _, q := range []*queue{&p.executable, &p.early} {
		for e := q.head; e != nil; e = e.next {
			if e.local {
				txs = append(txs, e.tx)
			}
		}
	}
	return txs
}

type arrival struct {
	entry *entry
	at    time.Duration
}

// ShareDue returns, once each, the local transactions that arrived no later than
// cutoff and have not been seen in a proposal.
func (p *Pool) ShareDue(cutoff time.Duration) (txs chain.Txs) {
	for len(p.unshared) > 0 {
		first := p.unshared[0]
		if e := first.entry; e.queue != nil && !e.proposed {
			if first.at > cutoff {
				break
			}
			txs = append(txs, e.tx)
		}
		p.unshared[0], p.unshared = arrival{}, p.unshared[1:]
	}
	return txs
}
