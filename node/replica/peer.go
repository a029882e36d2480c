package replica

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// A difference of skewWarning between clocks is logged, once in skewReminder.
const skewWarning, skewReminder = 5 * time.Second, time.Hour

// peer is another node. The network admits only members and listed peers, which
// bounds their number.
type peer struct {
	key crypto.PublicKey
	// lost says that a link dropped, and has not come back.
	linked, lost bool
	heard        bool
	heardAt      time.Duration

	// What it claims of itself.
	height, earliest chain.Height
	voting, feed     bool
	skew             time.Duration
	warnAt           time.Duration // of its skew, at the earliest
	reaches          chain.Seats   // the validators that it is linked to or hears from

	// What it may still ask of this node.
	asked                             []consensus.Ref
	servedBytes                       int
	servedUntil, accuseAt, snapshotAt time.Duration
	shunnedUntil, distrustedUntil     time.Duration
	source                            source
	voteRelay, txRelay                relayBudget
}

// relayedBytesPerSecond bounds each kind of gossip that is passed on for one author,
// whose flood would otherwise fill the links between honest nodes. Each message
// counts as requestBytes more.
const relayedBytesPerSecond = 8 << 20

// relayBudget is the time by which all that was relayed has been paid for.
type relayBudget time.Duration

func (b *relayBudget) spend(now time.Duration, bytes int) bool {
	paidAt := max(time.Duration(*b), now)
	if paidAt > now+time.Second {
		return false
	}
	*b = relayBudget(paidAt + time.Duration(bytes+requestBytes)*time.Second/relayedBytesPerSecond)
	return true
}

// peers is in order of first contact, so that walking it is deterministic.
type peers []*peer

func (ps peers) find(key crypto.PublicKey) *peer {
	if i := slices.IndexFunc(ps, func(p *peer) bool { return p.key == key }); i >= 0 {
		return ps[i]
	}
	return nil
}

func (ps *peers) get(key crypto.PublicKey) *peer {
	p := ps.find(key)
	if p == nil {
		p = &peer{key: key}
		*ps = append(*ps, p)
	}
	return p
}

// author finds the peer that wrote a message. Anyone who is connected can gossip
// under keys that it makes up, so those get no entry of their own.
func (r *Replica) author(key crypto.PublicKey) *peer {
	if p := r.peers.find(key); p != nil {
		return p
	}
	if r.committee.Charter.MemberAt(key) != nil {
		return r.peers.get(key)
	}
	r.stranger.key = key
	return &r.stranger
}

func (ps peers) linked(key crypto.PublicKey) bool {
	p := ps.find(key)
	return p != nil && p.linked
}

// pick returns the first suitable peer from position turn on, going round, or nil.
func (ps peers) pick(turn int, suitable func(*peer) bool) *peer {
	for i := range ps {
		if p := ps[(turn+i)%len(ps)]; suitable(p) {
			return p
		}
	}
	return nil
}

// after is the turn at which pick starts with the peer that follows p.
func (ps peers) after(p *peer) int { return slices.Index(ps, p) + 1 }

// Linked reports that the direct link to a peer has come up or gone down.
func (r *Replica) Linked(now consensus.Now, key crypto.PublicKey, up bool) {
	r.now = now
	p := r.peers.get(key)
	p.linked, p.lost, p.shunnedUntil = up, p.linked && !up, 0
	r.beaconAt = now.Mono
	r.tellIfLost(p)
	if primary, known := r.primary(); known && primary == key && up {
		r.intake.primaryChanged = true
	}
}

func (r *Replica) tellIfLost(p *peer) {
	if seat, seated := r.committee.SeatOf(p.key); seated && p.lost {
		r.tell(consensus.PeerLost{Seat: seat})
	}
}

// primary is the node that should get transactions. Only an engine knows it.
func (r *Replica) primary() (crypto.PublicKey, bool) {
	if r.engine == nil {
		return crypto.PublicKey{}, false
	}
	return r.committee.Validators[r.engine.Primary()].NodeKey, true
}

func (r *Replica) recent(p *peer) bool { return p.heard && r.now.Mono-p.heardAt < 2*r.cfg.Timeout }

// seatsOf returns the seats of the validators among the peers that match.
func (r *Replica) seatsOf(match func(*peer) bool) (seats chain.Seats) {
	for _, p := range r.peers {
		if !match(p) {
			continue
		}
		if seat, seated := r.committee.SeatOf(p.key); seated {
			seats.Add(seat)
		}
	}
	return seats
}

// reachableByOthers narrows seats to those that gossip may reach, so that a dead
// validator does not cost a gossip message for every vote. A validator counts if a
// linked peer says that it reaches it, directly or not.
func (r *Replica) reachableByOthers(seats chain.Seats) (reachable chain.Seats) {
	for seat := range seats.All() {
		far := r.peers.find(r.committee.Validators[seat].NodeKey)
		if (far != nil && !far.lost && r.recent(far)) || slices.ContainsFunc(r.peers, func(p *peer) bool { return p.linked && p.reaches.Has(seat) }) {
			reachable.Add(seat)
		}
	}
	return reachable
}

// distrust drops a peer's blocks and transactions unread for a while, after it sent
// something that no honest node would.
func (r *Replica) distrust(p *peer, what string) {
	if r.now.Mono >= p.distrustedUntil {
		r.report([]consensus.Note{{Name: "lying-peer", Alarm: true, Detail: r.nameOf(p.key) + " sent " + what}})
	}
	p.distrustedUntil = r.now.Mono + shunTimeouts*r.cfg.Timeout
}

func (r *Replica) nameOf(key crypto.PublicKey) string {
	if m := r.committee.Charter.MemberAt(key); m != nil {
		return m.Name
	}
	return key.String()
}

func (r *Replica) tendBeacons() {
	if !r.every(&r.beaconAt, r.cfg.Timeout/2) {
		return
	}
	view := r.cfg.Ledger.View()
	beacon := Beacon{Clock: r.now.Wall, Voting: r.engine != nil, Earliest: view.Earliest(), View: r.view,
		Reaches: r.seatsOf(func(p *peer) bool { return p.linked || (!p.lost && r.recent(p)) })}
	view.Release()

	feeder := r.feeder()
	var others []crypto.PublicKey
	for _, p := range r.peers {
		if p.linked && p != feeder {
			others = append(others, p.key)
		}
	}
	r.send(&beacon, others...)
	if feeder != nil {
		asking := beacon
		asking.Feed = true
		r.send(&asking, feeder.key)
	}
}

// feeder is the peer whose gossip keeps a node that does not vote up to date. All
// followers prefer the same one, the lowest seat, so that a block is published once.
func (r *Replica) feeder() *peer {
	if r.engine != nil {
		return nil
	}
	for seat := range r.seatsOf(func(p *peer) bool { return p.linked && p.voting && r.recent(p) }).All() {
		return r.peers.find(r.committee.Validators[seat].NodeKey)
	}
	return nil
}

func (r *Replica) onBeacon(p *peer, epoch chain.Epoch, b *Beacon) {
	skew := b.Clock.Sub(r.now.Wall)
	// Two in a row, since one beacon may only have been held up.
	if skew.Abs() >= skewWarning && p.skew.Abs() >= skewWarning && r.now.Mono >= p.warnAt {
		p.warnAt = r.now.Mono + skewReminder
		r.cfg.Logger.Warn("a peer's clock is skewed against this node's", "peer", r.nameOf(p.key), "skew", skew.Round(time.Second))
	}
	if b.Voting && !p.voting && r.engine == nil && r.feeder() == nil {
		r.beaconAt = r.now.Mono // it may be the feeder that this node lacks
	}
	p.skew, p.earliest, p.voting, p.feed = skew, b.Earliest, b.Voting, b.Feed
	if p.reaches = (chain.Seats{}); epoch == r.committee.Epoch() {
		p.reaches = b.Reaches
		if p == r.feeder() {
			r.view = b.View
		}
	}
}
