package sim

import (
	"time"
)

// A hazard draws one fault and begins it.
type hazard func(w *world)

var hazards = []hazard{
	func(w *world) { w.forAWhile(w.worsen(network{loss: pick(w.dice, 0.02, 0.1, 0.3, 0.6)})) },
	func(w *world) { w.forAWhile(w.worsen(network{delay: w.between(T/50, T)})) },
	func(w *world) {
		w.forAWhile(w.worsen(network{duplication: pick(w.dice, 0, 0.1, 0.4), jitter: w.between(T/200, 2*T)}))
	},
	func(w *world) { w.forAWhile(w.cut(split(w.dice, w.nodes))) },
	func(w *world) { w.forAWhile(w.cut(w.one(), w.some())) },
	func(w *world) { w.forAWhile(w.mute(split(w.dice, w.nodes))) },
	func(w *world) {
		some, rest := split(w.dice, w.nodes)
		w.forAWhile(w.mute(some, rest), w.mute(rest, some))
	},
	func(w *world) {
		var kinds messageKind
		for range 2 {
			kinds |= 1 << w.IntN(len(kindNames))
		}
		w.forAWhile(w.lose(kinds, pick(w.dice, w.nodes, w.some()), pick(w.dice, w.nodes, w.some())))
	},
	func(w *world) { w.forAWhile(w.crash(w.oneIn(2), w.one()...)) },
	func(w *world) { w.forAWhile(w.crash(w.oneIn(2), pick(w.dice, w.nodes, w.some())...)) },
	func(w *world) { w.forAWhile(w.freeze(w.anyNode())) },
	func(w *world) { w.anyNode().failDisk() },
	func(w *world) {
		s := w.senders[1+w.IntN(funded-1)]
		w.submit(w.anyNode(), w.payMany(s, min(w.pool.Clients.Txs+4, 24))...)
	},
	(*world).crashAfterSpeaking,
	(*world).strand,
	(*world).strand,
	(*world).jumpClock,
	(*world).govern,
	(*world).govern,
	(*world).destroyDisk,
}

func (w *world) one() []*node { return []*node{w.anyNode()} }

func (w *world) some() []*node {
	some, _ := split(w.dice, w.nodes)
	return some
}

func (w *world) forAWhile(ends ...func()) { w.endAfter(w.between(T/20, 4*T), ends...) }

func (w *world) endAfter(d time.Duration, ends ...func()) {
	for _, end := range ends {
		w.after(d, end)
	}
}

// duringStorm does something later, unless the storm is over by then.
func (w *world) duringStorm(d time.Duration, do func()) {
	w.after(d, func() {
		if w.busy {
			do()
		}
	})
}

func (n *node) failDisk() {
	if n.running() {
		n.w.logf(n, "has its disk fail")
		n.disk.Fail(errDisk)
		n.later(0, func() {})
	}
}

// crashAfterSpeaking restarts nodes at the moments when they have most to forget.
func (w *world) crashAfterSpeaking() {
	kind := pick(w.dice, prepares, commits, viewChanges, newViews, timeouts)
	for range 1 + w.IntN(3) {
		w.ambush(kind, func(n *node) {
			if w.busy {
				w.endAfter(w.between(T/2000, T/4), w.crash(w.oneIn(2), n))
			}
		})
	}
}

// strand lets one node alone get the prepares or the commits of a block, so that it
// alone locks or commits it, and keeps that from the view change which follows.
func (w *world) strand() {
	lucky := w.one()
	rest, kind := w.except(lucky...), pick(w.dice, prepares, commits)
	from := w.nodes
	if engine := lucky[0].engine; kind == prepares && lucky[0].voting() { // the pre-prepare still reaches all
		for _, n := range w.nodes {
			if n.name == engine.committee.Validators[engine.Primary()].Name {
				from = w.except(n)
			}
		}
	}
	end := w.lose(kind, from, rest)
	w.endAfter(2*T, end)
	w.endAfter(T+w.upTo(T), w.lose(viewChanges|blocks, lucky, rest))
	w.ambush(pick(w.dice, timeouts, newViews), func(*node) {
		if end(); !w.busy {
			return
		}
		switch w.IntN(4) {
		case 0:
			w.endAfter(w.upTo(T/10), w.crash(true, w.some()...))
		case 1, 2: // the next view fails too, with new locks
			w.endAfter(2*T+w.upTo(T), w.lose(commits, w.nodes, w.except(w.one()...)), w.lose(prepares, w.nodes, lucky))
		}
	})
}

func (w *world) jumpClock() {
	// A quorum that is an hour ahead takes block time with it, and the chain's limit on
	// rejoining then holds a validator back for that hour.
	by := pick(w.dice, 10*time.Second, 70*time.Second, -70*time.Second, time.Hour, -time.Hour)
	n := w.anyNode()
	ahead := func(other *node) bool { return other == n || other.skew > 0 || isTraitor(other) }
	if charter := w.committee.Charter; by == time.Hour && 3*w.powerOf(charter, ahead) >= charter.TotalPower() {
		by = -by
	}
	w.forAWhile(w.skewClock(n, by))
}

// leaveBehind cuts one node off for long enough to need a snapshot, and restarts
// it while it fetches that, or the history behind it.
func (w *world) leaveBehind(d time.Duration) {
	n := w.anyNode()
	w.endAfter(d, w.cut([]*node{n}, w.nodes))
	restart := func() { w.endAfter(w.upTo(T/10), w.crash(w.oneIn(2), n)) }
	if w.oneIn(3) {
		w.duringStorm(d+T/2+w.upTo(4*w.latency), restart)
		return
	}
	w.onSnapshot = func(fetcher *node) {
		if fetcher == n {
			w.duringStorm(w.upTo(w.latency), restart)
		}
	}
}

func (w *world) destroyDisk() {
	n := w.anyNode()
	if w.oneIn(2) {
		w.wipe(n)
		return
	}
	backup := n.disk.Clone()
	w.duringStorm(w.upTo(T), func() { w.restore(n, backup) })
}
