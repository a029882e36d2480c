package sim

import (
	"slices"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// governor is the members' administrators. They pass one change at a time.
type governor struct {
	// charters are all member lists that have been in force or have been proposed.
	charters []*chain.Charter
	// spare is the next unused identity.
	spare int
	// motion is the change under way, or nil. wanted counts those still to be proposed.
	motion *motion
	wanted int
}

type motion struct {
	change   gov.Change
	state    state
	proposal chain.Tx
}

func isTraitor(n *node) bool { return n.traitor != nil }

// powerOf adds up the power that a charter gives to the members whose nodes match.
func (w *world) powerOf(c *chain.Charter, match func(*node) bool) (power chain.Power) {
	for _, n := range w.nodes {
		if match(n) && (n.twin == nil || n.index < n.twin.index) {
			if m := c.MemberNamed(n.name); m != nil {
				power += m.Power
			}
		}
	}
	return power
}

// tolerable reports whether the protocol's assumption holds under each of charters:
// traitors and validators without a vote record have less than a third of the power.
func (w *world) tolerable(charters ...*chain.Charter) bool {
	return !slices.ContainsFunc(charters, func(c *chain.Charter) bool {
		return 3*w.powerOf(c, func(n *node) bool { return isTraitor(n) || n.amnesiac }) >= c.TotalPower()
	})
}

// govern proposes a random change, once the one under way has passed.
func (w *world) govern() {
	if w.motion != nil {
		w.wanted++
		return
	}
	for try := 0; try < 4 && w.motion == nil; try++ {
		w.move(w.drawChange())
	}
}

func (w *world) drawChange() (gov.Change, state) {
	members := w.committee.Charter.Members
	m, id := pick(w.dice, members...), &w.Members[min(w.spare, len(w.Members)-1)]
	if i := slices.IndexFunc(members, func(m chain.Member) bool { return m.Power == 0 }); i >= 0 && w.oneIn(2) {
		return gov.SetPower(members[i].Name, 1), promoted
	}
	switch w.IntN(9) {
	case 0, 1:
		return gov.AddMember(id.Member), memberAdded
	case 2:
		return gov.RemoveMember(m.Name), memberRemoved
	case 3:
		return gov.SetPower(m.Name, 0), demoted
	case 4:
		return gov.SetPower(pick(w.dice, w.committee.Validators...).Name, chain.Power(1+w.IntN(3))), reweighted
	case 5:
		return gov.ReplaceBLSKey(m.Name, id.BLSKey, id.Possession), keyReplaced
	case 6:
		return gov.ReplaceNodeKey(m.Name, id.NodeKey), keyReplaced
	case 7:
		return gov.ReplaceAdminKey(m.Name, id.AdminKey), keyReplaced
	}
	return gov.SetLimits(chain.Limits{Window: uint32(1 + w.IntN(6)), BlockTxs: uint32(2 + w.IntN(30))}), limitsChanged
}

// move proposes a change, unless it would fail or break the protocol's assumption.
func (w *world) move(change gov.Change, s state) {
	next, err := gov.Apply(w.committee.Charter, w.Genesis.Consensus, change)
	if err != nil || !w.tolerable(next) {
		return
	}
	if s == memberAdded || s == keyReplaced {
		if w.spare == len(w.Members) || slices.ContainsFunc(w.nodes, func(n *node) bool { return n.name == change.Member && isTraitor(n) }) {
			return
		}
		if w.spare++; s == memberAdded {
			w.addNode(&w.Members[w.spare-1]).start()
		}
	}
	w.logf(nil, "the administrators propose: %s", change)
	w.charters = append(w.charters, next)
	proposer := pick(w.dice, w.committee.Validators...)
	w.motion = &motion{change, s, w.act(proposer.AdminKey, gov.Propose(gov.MaxLifetime, change))}
}

func (w *world) act(admin chain.Address, action gov.Action) chain.Tx {
	i := slices.IndexFunc(w.senders, func(s *sender) bool { return s.key.Public() == admin })
	if i < 0 {
		key := w.identity(func(id *chaintest.Identity) bool { return id.AdminKey == admin }).Admin
		i, w.senders = len(w.senders), append(w.senders, &sender{key: key})
	}
	payload, err := gov.Encode(action)
	must(err)
	tx := w.signNext(w.senders[i], chain.Draft{Kind: chain.GovernanceTx, Payload: payload})
	w.submit(w.anyNode(), tx)
	return tx
}

// followGovernance approves the motion once it is on the chain, and sees it pass.
func (w *world) followGovernance(block *ledger.Executed) {
	m := w.motion
	if m == nil {
		return
	}
	planned := *w.charters[len(w.charters)-1]
	if planned.Epoch = w.committee.Epoch(); planned.Hash() == block.Header.NextCharter {
		w.reach(m.state)
		if w.motion = nil; w.wanted > 0 && w.busy {
			w.wanted--
			w.after(0, w.govern)
		}
		return
	}
	for i, tx := range block.Proposal.Txs {
		if outcome, err := gov.ParseOutcome(block.Results[i].Data); err == nil && tx.Hash() == m.proposal.Hash() {
			for _, v := range w.committee.Validators {
				if v.AdminKey != tx.Sender() {
					w.act(v.AdminKey, gov.Approve(outcome.Proposal, m.change))
				}
			}
		}
	}
}

// followKeys is the operator who restarts a node with its new keys once its own
// chain lists them.
func (w *world) followKeys(n *node) {
	charter := n.ledger.Charter()
	if charter.Epoch <= n.keyEpoch {
		return
	}
	n.keyEpoch = charter.Epoch
	m := charter.MemberNamed(n.name)
	if m == nil || (m.NodeKey == n.nodeKey.Public() && m.BLSKey == n.signer.Public()) {
		return
	}
	n.nodeKey = w.identity(func(id *chaintest.Identity) bool { return id.NodeKey == m.NodeKey }).Node
	n.signer = w.identity(func(id *chaintest.Identity) bool { return id.BLSKey == m.BLSKey }).Signer
	w.after(w.upTo(T/2), func() {
		w.logf(n, "gets its new keys")
		n.stop(false)
		n.start()
	})
}
