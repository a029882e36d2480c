package pool

import (
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// entry is one transaction in the pool.
type entry struct {
	tx      chain.Tx
	account *account
	source  *Source // or nil
	waiters *waiter // the first of a list

	queue      *queue // nil once it has left the pool
	prev, next *entry
	since      time.Duration // when it entered its queue

	// proposedAt is the height of this node's proposal that took it, or 0.
	proposedAt chain.Height
	// local says that a client of this node sent it, and proposed that it has been
	// seen in anyone's proposal.
	local, proposed bool
}

// Size is an amount of transactions.
type Size struct{ Txs, Bytes int }

// SizeOf measures txs.
func SizeOf(txs chain.Txs) Size { return Size{len(txs), txs.Size()} }

func sizeOfTx(tx chain.Tx) Size { return Size{1, len(tx.Bytes())} }

// Plus is the sum of two sizes.
func (s Size) Plus(other Size) Size { return Size{s.Txs + other.Txs, s.Bytes + other.Bytes} }

// Minus is their difference.
func (s Size) Minus(other Size) Size { return Size{s.Txs - other.Txs, s.Bytes - other.Bytes} }

// Within reports whether s is no more than limit in either measure.
func (s Size) Within(limit Size) bool { return s.Txs <= limit.Txs && s.Bytes <= limit.Bytes }

// queue is a list of entries in order of arrival.
type queue struct {
	head, tail *entry
	size       Size
}

func (q *queue) push(e *entry, now time.Duration) {
	e.queue, e.prev, e.next, e.since = q, q.tail, nil, now
	if q.tail == nil {
		q.head = e
	} else {
		q.tail.next = e
	}
	q.tail, q.size = e, q.size.Plus(sizeOfTx(e.tx))
}

func (q *queue) remove(e *entry) {
	if e.prev == nil {
		q.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		q.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.queue, e.prev, e.next = nil, nil, nil
	q.size = q.size.Minus(sizeOfTx(e.tx))
}

// entries lists the queue as it is now, for a caller that will change it.
func (q *queue) entries() []*entry {
	entries := make([]*entry, 0, q.size.Txs)
	for e := q.head; e != nil; e = e.next {
		entries = append(entries, e)
	}
	return entries
}
