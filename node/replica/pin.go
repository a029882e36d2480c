package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	// maxPins bounds the old states that are kept from being freed.
	maxPins = 2
	// A pin goes after idlePinTimeouts unused, and after maxPinTimeouts in any case.
	// It may be replaced after busyPinTimeouts unused.
	busyPinTimeouts, idlePinTimeouts, maxPinTimeouts = 2, 60, 1800
	// pinStride is the spacing of the heights that peers prefer to pin, so that on a
	// busy chain those asked at about the same time hold the same state.
	pinStride = 16
)

// pins are the states that this node holds for peers that fetch a snapshot. Only
// the replica's thread changes the list; mu lets Serve read it.
type pins struct {
	mu   sync.Mutex
	held []*pin
	// askers wait for the next pin, which is made at height, or else at deadline.
	askers   []asker
	height   chain.Height
	deadline time.Duration
}

type pin struct {
	view           *ledger.View
	madeAt, usedAt time.Duration
}

type asker struct {
	peer  *peer
	epoch chain.Epoch
}

func (ps *pins) find(height chain.Height) *pin {
	if i := slices.IndexFunc(ps.held, func(p *pin) bool { return p.view.Head().Header.Height == height }); i >= 0 {
		return ps.held[i]
	}
	return nil
}

// hold returns the pinned view of a height, which the caller releases, or nil.
func (ps *pins) hold(height chain.Height) *ledger.View {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.find(height); p != nil {
		return p.view.Hold()
	}
	return nil
}

func (ps *pins) drop(doomed func(*pin) bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.held = slices.DeleteFunc(ps.held, func(p *pin) bool {
		if !doomed(p) {
			return false
		}
		p.view.Release()
		return true
	})
}

// pinLatest pins the synced state. If there is no room it returns the newest pin.
func (r *Replica) pinLatest() *pin {
	ps, now := &r.pins, r.now.Mono
	view := r.cfg.Ledger.View()
	defer view.Release()
	p := ps.find(view.Head().Header.Height)
	if p == nil {
		if len(ps.held) == maxPins {
			ps.drop(func(p *pin) bool { return now-p.usedAt > busyPinTimeouts*r.cfg.Timeout })
		}
		if len(ps.held) < maxPins {
			ps.mu.Lock()
			ps.held = append(ps.held, &pin{view: view.Hold(), madeAt: now})
			ps.mu.Unlock()
		}
		p = ps.held[len(ps.held)-1]
	}
	p.usedAt = now
	return p
}

func (r *Replica) onWantSnapshot(p *peer, epoch chain.Epoch) {
	ps := &r.pins
	if r.now.Mono < p.snapshotAt {
		return
	}
	p.snapshotAt = r.now.Mono + r.cfg.Timeout
	if len(ps.askers) == 0 {
		ps.height, ps.deadline = (r.height()/pinStride+1)*pinStride, r.now.Mono+r.cfg.Timeout/4
	}
	ps.askers = append(ps.askers, asker{p, epoch})
}

// onWantChunk keeps a state pinned while it is being fetched.
func (r *Replica) onWantChunk(want *WantChunk) {
	if p := r.pins.find(want.Height); p != nil {
		p.usedAt = r.now.Mono
	} else if want.Height == r.height() {
		r.pinLatest()
	}
}

// tendPins runs after the sync, when the latest view is the head's.
func (r *Replica) tendPins() {
	ps, now, t := &r.pins, r.now.Mono, r.cfg.Timeout
	ps.drop(func(p *pin) bool { return now-p.usedAt > idlePinTimeouts*t || now-p.madeAt > maxPinTimeouts*t })
	if len(ps.askers) == 0 || (r.height() < ps.height && !r.due(ps.deadline)) {
		return
	}
	view := r.pinLatest().view
	for _, a := range ps.askers {
		r.send(&Snapshot{*view.Head(), view.Handovers(a.epoch)}, a.peer.key)
	}
	ps.askers = nil
}
