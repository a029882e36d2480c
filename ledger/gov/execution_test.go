package gov

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/app/apptest"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// council plays the ledger's part, with one transaction in each block.
type council struct {
	*chaintest.Network
	Env
	t     require.TestingT
	store *apptest.Store
	now   chain.Time
}

func newCouncil(t require.TestingT, powers ...chain.Power) *council {
	n, store := chaintest.New(chaintest.Options{Powers: powers}), apptest.NewStore()
	return &council{Network: n, t: t, store: store,
		Env: Env{Store: store, App: accounts.New(), AppStore: apptest.NewStore(), Charter: n.Genesis.Charter(), Consensus: chain.PBFT, Scheme: n.Scheme}}
}

func (c *council) execute(sender crypto.PublicKey, payload []byte) chain.Result {
	before, hash := c.store.Clone(), c.Charter.Hash()
	result, changed := Execute(c.Env, &app.Call{Sender: sender, Payload: payload, Height: 7, Time: c.now})
	require.Equal(c.t, hash, c.Charter.Hash(), "the charter in use was written")
	if result.Code != chain.CodeOK {
		require.Nil(c.t, changed)
		require.NotEmpty(c.t, Explain(result.Code))
		require.Equal(c.t, before, c.store)
	}
	if changed != nil {
		require.NoError(c.t, changed.Validate())
		changed.Epoch++
		c.Charter = changed
	}
	return result
}

func (c *council) send(member int, a Action) chain.Result {
	payload, err := Encode(a)
	require.NoError(c.t, err)
	return c.execute(c.Members[member].AdminKey, payload)
}

func (c *council) must(member int, a Action) Outcome {
	result := c.send(member, a)
	require.Zero(c.t, result.Code, Explain(result.Code))
	outcome, err := ParseOutcome(result.Data)
	require.NoError(c.t, err)
	return outcome
}

func (c *council) propose(member int, changes ...Change) ID {
	return c.must(member, Propose(time.Hour, changes...)).Proposal
}

func (c *council) approval(id ID) Action { return Approve(id, ProposalOf(c.store, id).Changes...) }

// pass has members 0, 1, … approve until they are a quorum.
func (c *council) pass(changes ...Change) {
	outcome := c.must(0, Propose(time.Hour, changes...))
	for member := 1; outcome.Status != Passed; member++ {
		outcome = c.must(member, c.approval(outcome.Proposal))
	}
}

var (
	here  = endpoint.Address{Host: "node.example.org", Port: 7100}
	there = endpoint.Address{Host: "2001:db8::1", Port: 7100}
	wider = SetLimits(chain.Limits{Window: 8})
)

func TestAQuorumOfPowerPassesAProposal(t *testing.T) {
	c := newCouncil(t, 3, 1, 1, 1, 0)
	id := c.propose(0, wider)
	require.Equal(t, Outcome{1, Open}, c.must(4, c.approval(id)))
	require.Equal(t, Outcome{1, Open}, c.must(1, c.approval(id)), "4 of 6 is not more than two thirds")
	require.Equal(t, CodeAlreadyApproved, c.send(1, c.approval(id)).Code)
	require.Zero(t, c.Charter.Epoch)
	require.Equal(t, Outcome{1, Passed}, c.must(2, c.approval(id)))

	want := chain.DefaultLimits()
	want.Window = 8
	require.Equal(t, want, c.Charter.Limits)
	require.EqualValues(t, 1, c.Charter.Epoch)
	require.Equal(t, CodeClosed, c.send(3, c.approval(id)).Code)
}

func TestAMemberFromEntryToRemoval(t *testing.T) {
	c := newCouncil(t)
	guest, spare := c.Recruit(), c.Recruit()
	guest.Power = 9
	c.pass(AddMember(guest.Member, here))
	require.Zero(t, c.Charter.MemberNamed("node4").Power)
	require.Equal(t, []endpoint.Address{here}, Addresses(c.store, guest.NodeKey))

	c.pass(SetPower("NODE4", 1), ReplaceNodeKey("node4", spare.NodeKey), ReplaceAdminKey("node4", spare.AdminKey),
		ReplaceBLSKey("node4", spare.BLSKey, spare.Possession))
	spare.Name, spare.Power = "node4", 1
	require.Equal(t, spare.Member, c.Charter.Members[4])
	require.Empty(t, Addresses(c.store, guest.NodeKey))
	require.Equal(t, []endpoint.Address{here}, Addresses(c.store, spare.NodeKey))
	require.Equal(t, CodeNotAdmin, c.send(4, Propose(time.Hour, wider)).Code)

	c.pass(SetAddresses("node4", there, here))
	require.Equal(t, []endpoint.Address{there, here}, Addresses(c.store, spare.NodeKey))
	c.pass(SetPower("node4", 0))
	c.pass(RemoveMember("node4"))
	require.Equal(t, c.Genesis.Charter().Members, c.Charter.Members)
	require.Empty(t, Addresses(c.store, spare.NodeKey))
	require.EqualValues(t, 5, c.Charter.Epoch)
}

func TestIssuersChangeWithinAnEpoch(t *testing.T) {
	c, bank := newCouncil(t), chain.Address{1}
	c.pass(AddIssuer(bank))
	require.True(t, accounts.IsIssuer(c.AppStore, bank))
	c.pass(RemoveIssuer(bank))
	require.False(t, accounts.IsIssuer(c.AppStore, bank))
	require.Zero(t, c.Charter.Epoch)

	c.App = struct{ app.Application }{c.App}
	require.Equal(t, CodeNoIssuers, c.send(0, Propose(time.Hour, AddIssuer(bank))).Code)
}

func TestAnUnknownVersionMayPassButNoneGoesBack(t *testing.T) {
	c := newCouncil(t)
	c.pass(SetVersion(chain.ProtocolVersion + 1))
	require.ErrorContains(t, c.Charter.Version.Known(), "upgrade")
	require.Equal(t, CodeOlderVersion, c.send(0, Propose(time.Hour, SetVersion(chain.ProtocolVersion))).Code)
}

func TestImpossibleChangesFailWhenProposed(t *testing.T) {
	c := newCouncil(t, 1, 0)
	guest := c.Recruit().Member
	namesake, forger := guest, guest
	namesake.Name, forger.Possession = "Node1", c.Members[0].Possession
	for i, test := range []struct {
		want    chain.Code
		changes []Change
	}{
		{CodeNoSuchMember, []Change{RemoveMember("node9")}},
		{CodeNoValidators, []Change{RemoveMember("node0")}},
		{CodeNoValidators, []Change{SetPower("node0", 0)}},
		{CodeReused, []Change{AddMember(namesake)}},
		{CodeReused, []Change{ReplaceAdminKey("node1", c.Members[0].NodeKey)}},
		{CodeReused, []Change{ReplaceBLSKey("node1", c.Members[0].BLSKey, c.Members[0].Possession)}},
		{CodeNewMemberPromoted, []Change{AddMember(guest), SetPower("NODE2", 1)}},
		{CodeBadLimits, []Change{SetLimits(chain.Limits{TxBytes: 100})}},
		{CodeNoEffect, []Change{SetPower("node0", 1)}},
		{CodeBadPossession, []Change{AddIssuer(chain.Address{1}), AddMember(forger)}},
	} {
		payload, err := Encode(Propose(time.Hour, test.changes...))
		require.NoError(t, err)
		result, changed := Execute(c.Env, &app.Call{Sender: c.Members[0].AdminKey, Payload: payload})
		require.Equal(t, chain.Result{Code: test.want}, result, "case %d", i)
		require.Nil(t, changed)
	}
	full := newCouncil(t, chaintest.Equal(chain.MaxMembers)...)
	require.Equal(t, CodeTooManyMembers, full.send(0, Propose(time.Hour, AddMember(full.Recruit().Member))).Code)
}

func TestOMKeepsEqualPowersAndFewValidators(t *testing.T) {
	c := newCouncil(t, append(chaintest.Equal(10), 0)...)
	c.Consensus = chain.OM
	for _, change := range []Change{SetPower("node0", 2), SetPower("node10", 1)} {
		require.Equal(t, CodeEngineRefuses, c.send(0, Propose(time.Hour, change)).Code)
	}
	c.pass(SetPower("node10", 1), SetPower("node9", 0))
}

func TestAProposalIsCheckedAgainWhenItPasses(t *testing.T) {
	c := newCouncil(t)
	key := c.Recruit().NodeKey
	id := c.propose(0, ReplaceNodeKey("node0", key))
	c.must(1, c.approval(id))
	c.pass(ReplaceNodeKey("node1", key))
	require.Equal(t, CodeReused, c.send(2, c.approval(id)).Code)
	require.Equal(t, Open, ProposalOf(c.store, id).Status)
}

func TestApprovalsWeighWhatTheirMembersHoldNow(t *testing.T) {
	c := newCouncil(t, 3, 1, 1, 1)
	id := c.propose(0, wider)
	c.must(1, c.approval(id))
	c.pass(SetPower("node0", 0))
	require.Equal(t, Open, c.must(2, c.approval(id)).Status)
	require.EqualValues(t, 2, ProposalOf(c.store, id).Power(c.Charter))
	c.pass(SetPower("node0", 3))
	require.Equal(t, Passed, c.must(1, c.approval(id)).Status, "approving again counts again")
}

func TestNothingOfAReplacedAdminKeySurvives(t *testing.T) {
	c := newCouncil(t)
	approved, proposed := c.propose(0, wider), c.propose(3, wider)
	c.must(3, c.approval(approved))
	c.pass(ReplaceAdminKey("node3", c.Recruit().AdminKey))
	c.pass(ReplaceAdminKey("node3", c.Members[3].AdminKey))
	require.Equal(t, Open, c.must(1, c.approval(approved)).Status)
	require.Equal(t, Void, ProposalOf(c.store, proposed).Status)
	require.Equal(t, CodeClosed, c.send(1, c.approval(proposed)).Code)
}

func TestAMemberCanProposeItsOwnRemoval(t *testing.T) {
	c := newCouncil(t)
	c.pass(RemoveMember("node0"))
	require.Equal(t, Passed, ProposalOf(c.store, 1).Status)
}

func TestOnlyAnAdminKeyActsAndOnlyOnWhatItNames(t *testing.T) {
	c := newCouncil(t)
	id := c.propose(0, RemoveMember("node3"))
	require.Equal(t, CodeOtherChanges, c.send(1, Approve(id, wider)).Code)
	require.Equal(t, CodeNoSuchProposal, c.send(1, Approve(id+1, wider)).Code)
	require.Equal(t, CodeNotProposer, c.send(1, Withdraw(id)).Code)
	payload, err := Encode(c.approval(id))
	require.NoError(t, err)
	require.Equal(t, CodeNotAdmin, c.execute(c.Members[1].NodeKey, payload).Code)
	require.Equal(t, CodeMalformed, c.execute(c.Members[1].AdminKey, payload[1:]).Code)
	require.Equal(t, Outcome{id, Withdrawn}, c.must(0, Withdraw(id)))
	require.Equal(t, CodeClosed, c.send(1, c.approval(id)).Code)
}

func TestOpenProposalsAreBoundedAndExpire(t *testing.T) {
	c := newCouncil(t)
	for range MaxOpenProposals {
		c.propose(0, wider)
	}
	c.now += chain.Time(time.Hour.Milliseconds())
	require.Equal(t, CodeTooManyOpen, c.send(0, Propose(time.Hour, wider)).Code)
	c.propose(1, wider)
	c.must(1, c.approval(1))
	c.now++
	require.Equal(t, CodeClosed, c.send(2, c.approval(1)).Code)
	require.Equal(t, Expired, ProposalOf(c.store, 1).StatusAt(c.now))
	c.propose(0, wider)
	require.Len(t, docketOf(c.store).open, 2)
}

func TestTheListHoldsOpenAndRecentProposals(t *testing.T) {
	c := newCouncil(t)
	require.Empty(t, Proposals(c.store))
	c.propose(1, wider)
	for range recentProposals + 5 {
		c.must(0, Withdraw(c.propose(0, wider)))
	}
	list := Proposals(c.store)
	require.Len(t, list, recentProposals+1)
	require.Equal(t, []ID{106, 7, 1}, []ID{list[0].ID, list[99].ID, list[100].ID})
	require.Equal(t, Withdrawn, ProposalOf(c.store, 2).Status)
}

func TestRejoinEndsTheEpochAndIsRateLimited(t *testing.T) {
	c := newCouncil(t, 1, 1, 0)
	rejoin := func(key crypto.PublicKey) chain.Code { return c.execute(key, Rejoin([32]byte{1})).Code }
	require.Zero(t, rejoin(c.Members[0].NodeKey))
	require.Zero(t, rejoin(c.Members[1].NodeKey))
	require.Equal(t, CodeNotValidator, rejoin(c.Members[2].NodeKey))
	require.Equal(t, CodeNotValidator, rejoin(c.Members[0].AdminKey))
	c.now += chain.Time(RejoinInterval.Milliseconds()) - 1
	require.Equal(t, CodeTooSoon, rejoin(c.Members[0].NodeKey))
	c.now++
	require.Zero(t, rejoin(c.Members[0].NodeKey))
	want := c.Genesis.Charter()
	want.Epoch = 3
	require.Equal(t, want, c.Charter)
}

// anyChange draws from few names and keys, so that changes collide.
func anyChange(cast []chaintest.Identity) *rapid.Generator[Change] {
	return rapid.Custom(func(t *rapid.T) Change {
		name, keys := rapid.SampledFrom(cast).Draw(t, "member").Name, rapid.SampledFrom(cast).Draw(t, "keys").Member
		n := rapid.Uint32Range(0, 3).Draw(t, "n")
		return rapid.SampledFrom([]Change{AddMember(keys, here, there), RemoveMember(name), SetPower(name, chain.Power(n)),
			ReplaceNodeKey(name, keys.NodeKey), ReplaceBLSKey(name, keys.BLSKey, keys.Possession), ReplaceAdminKey(name, keys.AdminKey),
			SetAddresses(name), AddIssuer(keys.AdminKey), RemoveIssuer(keys.AdminKey),
			SetLimits(chain.Limits{Window: n}), SetVersion(chain.Version(n))}).Draw(t, "change")
	})
}

func TestNoRunOfActionsChangesTheCharterWithoutAQuorum(t *testing.T) {
	passed := 0
	seeded.Check(t, func(t *rapid.T) {
		c := newCouncil(t, 2, 1, 1)
		c.Recruit()
		c.Recruit()
		signed := map[ID][]crypto.PublicKey{}
		for range 60 {
			sender := rapid.IntRange(0, 4).Draw(t, "sender")
			action := Propose(time.Minute, rapid.SliceOfN(anyChange(c.Members), 1, 2).Draw(t, "changes")...)
			if open := docketOf(c.store).open; len(open) > 0 && rapid.IntRange(0, 3).Draw(t, "approve") > 0 {
				action = c.approval(rapid.SampledFrom(open).Draw(t, "proposal").id)
			}
			c.now += 2000
			before := c.Charter
			outcome, _ := ParseOutcome(c.send(sender, action).Data)
			signed[outcome.Proposal] = append(signed[outcome.Proposal], c.Members[sender].AdminKey)
			if outcome.Status != Passed {
				require.Same(t, before, c.Charter)
				continue
			}
			passed++
			var power chain.Power
			for _, m := range before.Members {
				if slices.Contains(signed[outcome.Proposal], m.AdminKey) {
					power += m.Power
				}
			}
			require.Greater(t, 3*power, 2*before.TotalPower())
		}
	})
	require.Greater(t, passed, 100)
}
