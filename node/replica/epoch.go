package replica

import (
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// epoch is all that a replica forgets when the charter changes.
type epoch struct {
	committee *chain.Committee
	seat      chain.Seat
	// engine is nil if this node does not vote, and notVoting then says why.
	engine    consensus.Engine
	notVoting string
	view      chain.View // the engine's, or else the feeder's
	// recovered says that an operator has let it vote although it forgot its votes.
	recovered bool
	wakeAt    time.Duration
	events    []consensus.Event // not yet given to the engine
	backlog   pool.Backlog      // as the engine last heard of it

	bodies    []*body
	execution *ledger.Execution // of a body at the next height, or nil
	// decided holds verified headers above the committed height.
	decided map[chain.Height]*chain.Certified
}

// beginEpoch seats the ledger's charter, whose epoch follows the block at start.
func (r *Replica) beginEpoch(start chain.Height) {
	charter := r.cfg.Ledger.Charter()
	r.epoch = epoch{committee: chain.NewCommittee(r.cfg.Scheme, r.cfg.Genesis, charter), decided: map[chain.Height]*chain.Certified{}}
	r.pool.DropLarger(r.now.Mono, int(charter.Limits.TxBytes))
	r.intake.primaryChanged, r.beaconAt = true, r.now.Mono
	if charter.Version.Known() != nil {
		return
	}

	recordEpoch, record, found := r.cfg.Ledger.VoteRecord()
	seat, seated := r.committee.SeatOf(r.self)
	r.seat, r.rejoin.needed = seat, false
	switch {
	case charter.MemberAt(r.self) == nil:
		r.notVoting = "this node is not a member, and follows the chain"
	case !seated:
		r.notVoting = "this member has power 0, and follows the chain"
	case r.committee.Validators[seat].BLSKey != r.cfg.Signer.Public():
		r.notVoting = "the member list has another BLS key for this member: put that key in this home, or replace it by governance"
	case r.rejoin.silenced:
		r.notVoting = silencedReason
	case !found:
		r.rejoin.needed, r.notVoting = true, r.rejoinReason()
	case recordEpoch > charter.Epoch:
		r.notVoting = fmt.Sprintf("its vote record is from epoch %d, which it has yet to reach", recordEpoch)
	default:
		r.recovered = string(record) == RecoveredRecord && recordEpoch == charter.Epoch
		if recordEpoch < charter.Epoch || string(record) == RecoveredRecord {
			record = nil // it has promised nothing in this epoch
		}
		engine, err := r.cfg.Engine(consensus.Config{Committee: r.committee, Seat: seat, Signer: r.cfg.Signer,
			Timeout: r.cfg.Timeout, Start: start, Head: r.cfg.Ledger.Head(), Record: record}, r.now)
		if r.fail(err) {
			return
		}
		r.engine, r.view = engine, engine.View()
		r.tell(consensus.Latency{RoundTrip: r.roundTrip})
		for _, p := range r.peers {
			r.tellIfLost(p)
		}
		return
	}
	if seated {
		r.cfg.Logger.Warn("not voting", "epoch", charter.Epoch, "reason", r.notVoting)
	}
}

// syncedEpochStart is the last height before the epoch of the ledger's View.
func (r *Replica) syncedEpochStart() chain.Height {
	view := r.cfg.Ledger.View()
	defer view.Release()
	if epoch := view.Charter().Epoch; epoch > 0 {
		return view.Handovers(epoch - 1)[0].Last.Header.Height
	}
	return 0
}

// tell queues an event for the engine, if there is one. settle delivers it.
func (r *Replica) tell(event consensus.Event) {
	if r.engine != nil {
		r.events = append(r.events, event)
	}
}

// settle steps the engine and commits blocks until neither has more to do.
func (r *Replica) settle() {
	for r.err == nil {
		if len(r.events) > 0 {
			event := r.events[0]
			r.events = r.events[1:]
			r.step(event, nil)
		} else if !r.commitDecided() {
			return
		}
	}
}

// tendEngine gives the engine the state of the pool once for each Flush, so that
// a block takes all that has arrived.
func (r *Replica) tendEngine() {
	for r.settle(); r.engine != nil && r.err == nil; r.settle() {
		if b := r.pool.Backlog(); b != r.backlog {
			r.backlog = b
			r.tell(consensus.Backlog{Executable: b.Executable.Txs, Unproposed: b.Unproposed.Txs, Bytes: b.Unproposed.Bytes,
				ExecutableSince: b.ExecutableSince, OldestSince: b.OldestSince})
		} else if r.due(r.wakeAt) {
			r.tell(consensus.Tick{})
		} else {
			return
		}
	}
}

// repeatBacklog has the engine hear of the pool again, whether or not that changes.
func (r *Replica) repeatBacklog() { r.backlog = pool.Backlog{ExecutableSince: -1} }

func (r *Replica) onConsensus(from *peer, epoch chain.Epoch, m *Consensus) Relay {
	seat, seated := r.committee.SeatOf(from.key)
	if !seated || epoch != r.committee.Epoch() {
		return Drop
	}
	if r.engine != nil && m.To.Has(r.seat) {
		r.step(consensus.Received{From: seat, Data: m.Data}, m.Body)
		r.settle()
	}
	if !from.voteRelay.spend(r.now.Mono, len(m.Data)) {
		return Drop
	}
	return Pass
}

// step runs the engine once and does what it asks. attached came with the event.
func (r *Replica) step(event consensus.Event, attached *chain.Proposal) {
	out := r.engine.Step(r.now, event)
	if out.Unrecorded != nil && !r.recovered {
		r.silence(*out.Unrecorded)
		return
	}
	r.wakeAt = out.Wake
	r.report(out.Notes)
	if view := r.engine.View(); view != r.view {
		r.view, r.intake.primaryChanged = view, true
		r.forgetUndecidedBodies()
	}

	for _, ref := range out.Checks {
		r.check(ref)
	}
	for _, block := range out.Commits {
		r.decide(block)
	}
	if attached != nil {
		r.onBody(attached)
	}
	for _, ref := range out.Keep {
		if p := r.mustHold(ref); p != nil {
			r.cfg.Ledger.KeepBody(p)
		}
	}
	if out.Record != nil {
		r.cfg.Ledger.SetVoteRecord(r.committee.Epoch(), out.Record)
	}
	for _, send := range out.Sends {
		r.route(send)
	}
	for _, evidence := range out.Evidence {
		if r.keepEvidence(evidence) {
			r.gossip(&Accusation{evidence})
		}
	}
	if out.Build != nil {
		r.build(*out.Build)
	}
	if out.Execute != nil {
		if p := r.mustHold(*out.Execute); p != nil && r.execute(p) {
			r.tell(consensus.Executed{Header: r.execution.Header})
		}
	}
}

// route sends by stream, and by gossip to the validators that it has no stream to.
// Those fetch the body from someone else.
func (r *Replica) route(send consensus.Send) {
	var linked []crypto.PublicKey
	var unlinked chain.Seats
	for seat := range send.To.All() {
		if key := r.committee.Validators[seat].NodeKey; r.peers.linked(key) {
			linked = append(linked, key)
		} else if seat != r.seat {
			unlinked.Add(seat)
		}
	}
	direct := &Consensus{To: send.To, Data: send.Data}
	if send.Body != nil {
		direct.Body = r.mustHold(*send.Body)
	}
	r.send(direct, linked...)
	if unlinked = r.reachableByOthers(unlinked); unlinked != (chain.Seats{}) {
		r.gossip(&Consensus{To: unlinked, Data: send.Data})
	}
}

func (r *Replica) report(notes []consensus.Note) {
	for _, note := range notes {
		if note.Alarm {
			r.cfg.Logger.Error(note.Detail, "alarm", note.Name)
		} else {
			r.cfg.Logger.Info(note.Detail, "event", note.Name)
		}
	}
	r.out.Notes = append(r.out.Notes, notes...)
}

// SetRoundTrip tells the engine the round trip within which a quorum is reached.
func (r *Replica) SetRoundTrip(roundTrip time.Duration) {
	r.roundTrip = roundTrip
	r.tell(consensus.Latency{RoundTrip: roundTrip})
}
