package sim

import (
	"slices"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// promises are what a validator has signed and released in its latest epoch.
// Nothing that happens to the node releases it from them.
type promises struct {
	epoch chain.Epoch
	view  chain.View
	// votes are its prepares and commits of that view, and lock is its last commit.
	votes []chain.Statement
	lock  chain.Statement
}

type slot struct {
	epoch  chain.Epoch
	height chain.Height
}

// choice follows the honest votes for one height. A block is chosen once they and
// the traitors' could make a commit certificate, whether or not anyone has made it.
type choice struct {
	voters map[chain.View]chain.Seats

	chosen bool
	view   chain.View
	digest crypto.Hash // of the proposal
	// dissent holds the honest prepares of later turns for other proposals.
	dissent map[chain.Statement]chain.Seats
}

func (w *world) hearPBFT(n *node, u *utterance) {
	m, err := message.Decode(u.data)
	if err != nil {
		w.violate("blame", "%s sends an engine message that cannot be read: %v", n, err)
	}
	switch m := m.(type) {
	case *message.Vote:
		if m.Kind != chain.Complaint && !w.hearVote(n, u, m.Statement) {
			return
		}
	case *message.ViewChange:
		w.hearSummary(n, u, m.View, &m.Summary)
	case *message.NewView:
		for i := range m.Summaries {
			s := &m.Summaries[i]
			if s.Seat == u.engine.seat && m.View > n.view {
				w.hearSummary(n, u, m.View, s)
			}
			if lock := m.Proof.Lock; lock != nil && s.Lock != nil && s.Height+1 == lock.Height && s.Lock.Digest != lock.Digest {
				w.reach(rivalLocks)
			}
		}
	}
	w.springAmbushes(n, kindOfPBFT(m))
}

func (w *world) springAmbushes(n *node, kind messageKind) {
	w.ambushes = slices.DeleteFunc(w.ambushes, func(spring func(*node, messageKind) bool) bool { return spring(n, kind) })
}

// enterView holds a validator to the rule that its epoch and view never fall.
func (w *world) enterView(n *node, epoch chain.Epoch, view chain.View) {
	switch p := &n.promises; {
	case epoch < p.epoch || (epoch == p.epoch && view < p.view):
		w.violate("promises", "%s signs in view %d of epoch %d, after view %d of epoch %d", n, view, epoch, p.view, p.epoch)
	case epoch > p.epoch:
		*p = promises{epoch: epoch, view: view}
	case view > p.view:
		p.view, p.votes = view, p.votes[:0]
	}
}

// hearVote reports whether the prepare or commit is new.
func (w *world) hearVote(n *node, u *utterance, vote chain.Statement) bool {
	w.enterView(n, vote.Epoch, vote.View)
	for i := range n.votes {
		if earlier := &n.votes[i]; earlier.Height == vote.Height && earlier.Kind == vote.Kind {
			if earlier.Digest != vote.Digest {
				w.violate("promises", "%s signs %s after %s", n, vote, *earlier)
			}
			return false
		}
	}
	w.countVote(n, u, vote)
	return true
}

// countVote holds a new prepare or commit against those of the others.
func (w *world) countVote(n *node, u *utterance, vote chain.Statement) {
	n.votes = append(n.votes, vote)
	if w.timeline != nil {
		w.logf(n, "signs %s", vote)
	}

	at := slot{vote.Epoch, vote.Height}
	if w.choices[at] == nil {
		w.choices[at] = new(choice)
	}
	if vote.Kind == chain.Prepare {
		w.hearPrepare(n, u, vote, w.choices[at])
	} else {
		w.hearCommit(n, u, vote, w.choices[at])
	}
}

func (w *world) hearPrepare(n *node, u *utterance, vote chain.Statement, c *choice) {
	if vote.Height > u.height+1 {
		w.reach(pipelined)
	}
	if !c.chosen || vote.View <= c.view {
		return
	}
	if vote.Digest != c.digest && (w.Genesis.Consensus != chain.OM || w.threatens(n, u, vote, c)) {
		w.violate("agreement", "%s signs %s, though proposal %.8s may have committed in view %d", n, vote, c.digest, c.view)
	}
	if vote.Digest == c.digest && vote.Height <= w.top() {
		w.reach(committedElsewhere)
	}
}

func (w *world) hearCommit(n *node, u *utterance, vote chain.Statement, c *choice) {
	n.lock, n.votedAt = vote, max(n.votedAt, vote.Height)
	if c.chosen {
		if vote.View >= c.view && u.executed != c.digest {
			w.violate("agreement", "%s locks proposal %.8s at height %d, though %.8s may have committed in view %d", n, u.executed, vote.Height, c.digest, c.view)
		}
		return
	}
	if c.voters == nil {
		c.voters = map[chain.View]chain.Seats{}
	}
	voters := c.voters[vote.View]
	voters.Add(u.engine.seat)
	c.voters[vote.View] = voters
	if w.quorumWithTraitors(u.engine.committee, voters) {
		*c = choice{chosen: true, view: vote.View, digest: u.executed}
	}
}

func (w *world) quorumWithTraitors(committee *chain.Committee, honest chain.Seats) bool {
	return 3*(committee.Power(honest)+w.powerOf(committee.Charter, isTraitor)) > 2*committee.Charter.TotalPower()
}

// hearSummary checks the step on which the safety argument rests: a VIEW-CHANGE
// shows every commit vote of its author, as a height or as a lock.
func (w *world) hearSummary(n *node, u *utterance, view chain.View, s *message.Summary) {
	w.enterView(n, u.engine.committee.Epoch(), view)
	if lock := n.lock; s.Height < lock.Height && (s.Height+1 < lock.Height || s.Lock == nil || s.Lock.View < lock.View) {
		w.violate("promises", "%s signed %s, and its VIEW-CHANGE for view %d shows neither that height nor that lock", n, lock, view)
	}
}
