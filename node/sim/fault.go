package sim

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

// Each fault here begins at once, and returns what ends it. Faults may overlap.

// undo registers the end of a fault, so that heal does not miss it.
func (w *world) undo(what string, repair func()) func() {
	done := false
	end := func() {
		if !done {
			done = true
			w.logf(nil, "ends: %s", what)
			repair()
		}
	}
	w.repairs = append(w.repairs, end)
	return end
}

// heal ends every fault.
func (w *world) heal() {
	for _, repair := range w.repairs {
		repair()
	}
	w.repairs, w.ambushes = nil, nil
}

func (w *world) crash(powerCut bool, nodes ...*node) (end func()) {
	w.logf(nil, "crash of %v (power cut: %t)", nodes, powerCut)
	for _, n := range nodes {
		n.down++
		n.stop(powerCut)
	}
	return w.undo("crash", func() {
		for _, n := range nodes {
			n.down--
			n.start()
		}
	})
}

func (w *world) freeze(n *node) (end func()) {
	w.logf(n, "freezes")
	n.frozen++
	return w.undo("freeze", func() {
		if n.frozen--; n.frozen == 0 {
			// At once, or news of a link could be overtaken by later news of it.
			for _, e := range n.inbox {
				n.input(&e)
			}
			n.inbox = nil
		}
	})
}

func eachPair(some, rest []*node, visit func(a, b *node)) {
	for _, a := range some {
		for _, b := range rest {
			visit(a, b)
		}
	}
}

// cut takes down the links between two groups, and both sides know.
func (w *world) cut(some, rest []*node) (end func()) {
	w.logf(nil, "cut between %v and %v", some, rest)
	count := func(by int) {
		eachPair(some, rest, func(a, b *node) {
			a.links[b.index].cut += by
			b.links[a.index].cut += by
			if by > 0 {
				a.setLink(b, false)
			}
			a.dial(b)
		})
	}
	count(1)
	return w.undo("cut", func() { count(-1) })
}

// mute loses all that one group sends to another, and nobody is told.
func (w *world) mute(from, to []*node) (end func()) {
	w.logf(nil, "silence from %v to %v", from, to)
	count := func(by int) { eachPair(from, to, func(a, b *node) { a.links[b.index].mute += by }) }
	count(1)
	return w.undo("silence", func() { count(-1) })
}

func (w *world) lose(kinds messageKind, from, to []*node) (end func()) {
	w.logf(nil, "loss of %s from %v to %v", kinds, from, to)
	f := &filter{kinds, from, to}
	w.filters = append(w.filters, f)
	return w.undo("loss of some kinds", func() { w.filters = slices.DeleteFunc(w.filters, func(other *filter) bool { return other == f }) })
}

// worsen adds to the weather, or replaces its rates.
func (w *world) worsen(by network) (end func()) {
	w.logf(nil, "weather: %.0f%% lost, %.0f%% duplicated, %v delay, %v jitter", 100*by.loss, 100*by.duplication, by.delay, by.jitter)
	w.loss, w.duplication, w.delay, w.jitter = by.loss, by.duplication, w.delay+by.delay, w.jitter+by.jitter
	return w.undo("weather", func() { w.loss, w.duplication, w.delay, w.jitter = 0, 0, w.delay-by.delay, w.jitter-by.jitter })
}

// skewClock makes a clock jump now, and back at the end.
func (w *world) skewClock(n *node, by time.Duration) (end func()) {
	w.logf(n, "has its clock moved by %v", by)
	n.skew += by
	return w.undo("skew", func() { n.skew -= by })
}

// loseDisk replaces a node's data with a disk that has no vote record, unless the
// others could not commit its REJOIN. It reports whether it did.
func (w *world) loseDisk(n *node, replacement *memdisk.Disk) bool {
	was := n.amnesiac
	if n.amnesiac = true; isTraitor(n) || !w.tolerable(w.charters...) {
		n.amnesiac = was
		return false
	}
	w.logf(n, "loses its disk")
	n.stop(false)
	n.disk, n.reported, n.receipts = replacement, 0, nil
	w.after(w.upTo(T/2), n.start)
	return true
}

func (w *world) wipe(n *node) {
	if w.loseDisk(n, w.blank.Clone()) {
		w.reach(wiped)
	}
}

// restore starts a node from a backup, of which it must not keep the vote record.
func (w *world) restore(n *node, backup *memdisk.Disk) {
	if w.loseDisk(n, w.edit(backup, (*ledger.Ledger).DeleteVoteRecord)) {
		w.reach(restored)
	}
}

// ambush acts right after an honest node next releases a new message of some kinds.
func (w *world) ambush(kinds messageKind, act func(*node)) {
	w.ambushes = append(w.ambushes, func(n *node, kind messageKind) bool {
		if kinds&kind != 0 {
			w.after(0, func() { act(n) })
		}
		return kinds&kind != 0
	})
}

func (w *world) except(nodes ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return slices.Contains(nodes, n) })
}
