package drill

import (
	"cmp"
	"container/heap"
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// Memory is a Network in one goroutine, on a simulated clock: waiting for a
// deadline takes no real time. Its zero value delivers at once.
type Memory struct {
	// Delay gives the time that a message spends on a link.
	Delay func(from, to generals.ID) time.Duration
	// ChargeWork moves an actor's clock on by the processor time that each of its steps
	// takes, as if it had a core of its own. Without it a play is deterministic.
	ChargeWork bool
}

// Play implements Network.
func (m Memory) Play(ctx context.Context, actors []Actor) ([]Log, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var (
		logs  = make([]Log, len(actors))
		clock = make([]time.Duration, len(actors))
		alarm = make([]time.Duration, len(actors))
		queue agenda
	)
	setAlarm := func(id generals.ID) {
		if at, running := actors[id].Deadline(); running && at != alarm[id] {
			alarm[id] = at
			queue.add(event{at: at, to: id, tick: true})
		}
	}
	for id := range actors {
		alarm[id] = -1
		setAlarm(generals.ID(id))
	}
	for queue.Len() > 0 && ctx.Err() == nil {
		next := heap.Pop(&queue).(event)
		id, actor := next.to, actors[next.to]
		if at, running := actor.Deadline(); next.tick && (!running || at != next.at) {
			continue
		}
		now, began := max(clock[id], next.at), m.worked()
		var out []generals.Envelope
		if next.tick {
			out, alarm[id] = actor.Tick(now), -1
		} else {
			out = actor.Receive(now, next.from, next.data)
		}
		now += m.worked() - began
		clock[id] = now
		logs[id].note(now, actor, out)
		for _, envelope := range out {
			arrival := event{at: now, from: id, to: envelope.To, data: envelope.Data}
			if m.Delay != nil {
				arrival.at += m.Delay(id, envelope.To)
			}
			queue.add(arrival)
		}
		setAlarm(id)
	}
	return logs, ctx.Err()
}

// worked reads the thread's own clock, which other programs' work does not move.
func (m Memory) worked() time.Duration {
	var used unix.Timespec
	if !m.ChargeWork || unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

type event struct {
	at       time.Duration
	serial   int
	from, to generals.ID
	tick     bool
	data     []byte
}

// agenda is a heap of events: by time, and then in the order they were added.
type agenda struct {
	events []event
	added  int
}

func (a *agenda) add(e event) {
	a.added++
	e.serial = a.added
	heap.Push(a, e)
}

func (a *agenda) Len() int      { return len(a.events) }
func (a *agenda) Swap(i, j int) { a.events[i], a.events[j] = a.events[j], a.events[i] }
func (a *agenda) Push(e any)    { a.events = append(a.events, e.(event)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.events[i], &a.events[j]
	return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(x.serial, y.serial)) < 0
}

func (a *agenda) Pop() any {
	last := len(a.events) - 1
	e := a.events[last]
	a.events[last], a.events = event{}, a.events[:last]
	return e
}
