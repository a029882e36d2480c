package sim

import "github.com/tagma-ledger/tagma/ledger/chain"

// state is a hard state: something that a schedule must reach to test anything.
type state uint8

const (
	viewChanged state = iota
	viewsInARow
	lockCarried
	rivalLocks
	siftedLock
	floorAbovePrimary
	committedElsewhere
	restartInViewChange
	restartWithLock
	allStopped
	failedWrite
	pipelined
	bodyFetched
	caughtUp
	relayedVote
	silentPrimary
	lostPrimary
	stalled
	censored
	invalidProposal
	untimelyProposal
	joinedComplaint
	badShare
	invalidMessage
	commitsDiffer
	lyingPeer
	evidenceHeld
	unrecordedVote
	skippedTx
	failedTx
	nonceLost
	poolFull
	epochEnded
	voidProposal
	epochsCaughtUp
	memberAdded
	memberRemoved
	promoted
	demoted
	reweighted
	keyReplaced
	limitsChanged
	wiped
	restored
	rejoined
	snapshotFetched
	restartInBackfill
	pruned
	defaultDecided
	turnTimedOut
	invalidOrder
	untimelyOrder
	lockHeld
	finishedLate
	stateCount
)

// states names each state, and gives the note by which a node shows it, if any.
var states = [stateCount]struct{ name, note string }{
	viewChanged:         {"a view change", "view-entered"},
	viewsInARow:         {name: "three views without a commit"},
	lockCarried:         {"a lock carried over", "lock-carried"},
	rivalLocks:          {name: "locks on different blocks in one NEW-VIEW"},
	siftedLock:          {name: "a unanimous lock with a bad share, proved for a view change"},
	floorAbovePrimary:   {"a floor above the primary's height", "floor-above-primary"},
	committedElsewhere:  {name: "a block prepared again after another node committed it"},
	restartInViewChange: {name: "a restart inside a view change"},
	restartWithLock:     {name: "a restart while locked"},
	allStopped:          {name: "all nodes stopped at once"},
	failedWrite:         {name: "a stop on a failed disk"},
	pipelined:           {name: "a prepare above the next height"},
	bodyFetched:         {name: "a body fetched by its digest"},
	caughtUp:            {name: "a validator catching up"},
	relayedVote:         {name: "an engine's message relayed by gossip"},
	silentPrimary:       {"a complaint of silence", "complaint-silent"},
	lostPrimary:         {"a complaint of a lost connection", "complaint-lost"},
	stalled:             {"a complaint of a stall", "complaint-stalled"},
	censored:            {"a complaint of censorship", "complaint-censored"},
	invalidProposal:     {"a complaint of an invalid proposal", "complaint-invalid"},
	untimelyProposal:    {"a complaint of a proposal's time", "complaint-clock"},
	joinedComplaint:     {"a complaint that joins a weak quorum", "complaint-joined"},
	badShare:            {"a bad share found", "bad-share"},
	invalidMessage:      {"a peer muted for an invalid message", "invalid-message"},
	commitsDiffer:       {"commit votes that differ", "commits-differ"},
	lyingPeer:           {"a forged block or transaction from a peer", "lying-peer"},
	evidenceHeld:        {"evidence against a traitor", "evidence"},
	unrecordedVote:      {name: "a twin or rolled-back node that silences itself"},
	skippedTx:           {name: "a transaction skipped"},
	failedTx:            {name: "a transaction that fails"},
	nonceLost:           {name: "a nonce lost to another transaction"},
	poolFull:            {name: "a full pool"},
	epochEnded:          {name: "an epoch ended"},
	voidProposal:        {name: "a prepared proposal voided by the end of an epoch"},
	epochsCaughtUp:      {name: "catch-up across the end of an epoch"},
	memberAdded:         {name: "a member added"},
	memberRemoved:       {name: "a member removed"},
	promoted:            {name: "a follower promoted"},
	demoted:             {name: "a validator demoted"},
	reweighted:          {name: "a validator's power changed"},
	keyReplaced:         {name: "a key replaced"},
	limitsChanged:       {name: "the limits changed"},
	wiped:               {name: "a disk wiped"},
	restored:            {name: "an old backup restored"},
	rejoined:            {"a validator back by REJOIN", "rejoined"},
	snapshotFetched:     {"a snapshot fetched", "snapshot"},
	restartInBackfill:   {name: "a restart with history still to fill in"},
	pruned:              {name: "blocks pruned"},
	defaultDecided:      {"a turn that decides on no block", "turn-default"},
	turnTimedOut:        {"a turn that runs out of time", "turn-timeout"},
	invalidOrder:        {"an order with an invalid body", "order-invalid"},
	untimelyOrder:       {"an order with an untimely body", "order-clock"},
	lockHeld:            {"a decision refused for a lock", "turn-locked"},
	finishedLate:        {name: "a commit vote during a turn for the next height"},
}

// foreignStates are those that an engine cannot reach.
var foreignStates = map[chain.Engine][]state{
	chain.PBFT: {defaultDecided, turnTimedOut, invalidOrder, untimelyOrder, lockHeld, finishedLate},
	chain.OM: {viewChanged, rivalLocks, siftedLock, floorAbovePrimary, restartInViewChange, silentPrimary, lostPrimary, stalled, censored,
		invalidProposal, untimelyProposal, joinedComplaint, voidProposal},
}

type stateSet [stateCount]bool

func (w *world) reach(s state) { w.reached[s] = true }

func (w *world) reachNote(note string) {
	for s := range stateCount {
		if states[s].note == note {
			w.reach(s)
		}
	}
}
