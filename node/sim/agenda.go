package sim

import (
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/node/replica"
)

// event is a message that arrives, or else something to do.
type event struct {
	// to is the node whose input it is, or nil. The event is void unless that node
	// is still in the same life.
	to   *node
	life int

	from   *node
	key    *crypto.PublicKey // from's, when it sent the message
	msg    *replica.Message
	rumour *rumour // nil on a stream

	do func()
}

// agenda yields events by time, and in order of scheduling within one instant. It
// is the simulator's hottest code, so its heap is typed and holds no pointers.
type agenda struct {
	heap   []appointment
	events []event
	free   []uint32 // positions in events
	serial uint32
}

type appointment struct {
	at               time.Duration
	serial, position uint32
}

func (a appointment) before(b appointment) bool {
	return a.at < b.at || (a.at == b.at && a.serial < b.serial)
}

// next is the time of the first event.
func (a *agenda) next() time.Duration {
	if len(a.heap) == 0 {
		return never
	}
	return a.heap[0].at
}

func (a *agenda) push(at time.Duration, e event) {
	a.serial++
	item := appointment{at, a.serial, uint32(len(a.events))}
	if last := len(a.free) - 1; last >= 0 {
		item.position, a.free = a.free[last], a.free[:last]
		a.events[item.position] = e
	} else {
		a.events = append(a.events, e)
	}
	i := len(a.heap)
	for a.heap = append(a.heap, item); i > 0 && item.before(a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i] = a.heap[(i-1)/2]
	}
	a.heap[i] = item
}

func (a *agenda) pop() event {
	first, size := a.heap[0], len(a.heap)-1
	item, i := a.heap[size], 0
	for child := 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && a.heap[child+1].before(a.heap[child]) {
			child++
		}
		if !a.heap[child].before(item) {
			break
		}
		a.heap[i] = a.heap[child]
	}
	a.heap[i] = item
	a.heap, a.free = a.heap[:size], append(a.free, first.position)
	return a.events[first.position]
}
