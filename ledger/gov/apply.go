package gov

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Apply returns the charter that changes would make of c, in the same epoch, on a
// chain that runs engine. Only the end result has to be valid. An error is a *Refusal.
// CheckPossession is the one check that it leaves out.
func Apply(c *chain.Charter, engine chain.Engine, changes ...Change) (*chain.Charter, error) {
	next := c.Clone()
	for i := range changes {
		if err := changes[i].applyTo(next, changes[:i]); err != nil {
			return nil, err
		}
	}
	beyondCharter := func(c Change) bool { return c.ofIssuer() || c.hasAddresses() }
	switch limits := next.Limits.Validate(); {
	case limits != nil:
		return nil, refuse(CodeBadLimits, limits.Error())
	case len(next.Members) > chain.MaxMembers:
		return nil, refuse(CodeTooManyMembers, fmt.Sprint("the most is ", chain.MaxMembers))
	case next.TotalPower() == 0:
		return nil, refuse(CodeNoValidators, "no member would have voting power")
	case next.Hash() == c.Hash() && !slices.ContainsFunc(changes, beyondCharter):
		return nil, refuse(CodeNoEffect, "all is already as they say")
	}
	if err := next.Validate(); err != nil {
		return nil, refuse(CodeReused, err.Error())
	}
	if err := engine.Admits(next); err != nil {
		return nil, refuse(CodeEngineRefuses, err.Error())
	}
	return next, nil
}

// CheckPossession verifies the proof of each new BLS key. An error is a *Refusal.
// Each proof takes a millisecond, so a chain checks them only for changes that a
// quorum has approved: otherwise one member could fill blocks with them.
func CheckPossession(scheme crypto.Scheme, changes ...Change) error {
	for i := range changes {
		if c := &changes[i]; c.hasBLSKey() && !c.BLSKey.VerifyPossession(scheme, c.Possession) {
			return refuse(CodeBadPossession, "member "+c.Member)
		}
	}
	return nil
}

func (c *Change) applyTo(next *chain.Charter, earlier []Change) error {
	switch {
	case c.Kind == KindAddMember:
		next.Members = append(next.Members, chain.Member{Name: c.Member, NodeKey: c.NodeKey, BLSKey: c.BLSKey, Possession: c.Possession, AdminKey: c.AdminKey})
	case c.namesMember():
		return c.applyToMember(next, earlier)
	case c.Kind == KindSetLimits:
		for i, field := range next.Limits.Fields() {
			*field.Value = cmp.Or(*c.Limits.Fields()[i].Value, *field.Value)
		}
	case c.Kind == KindSetVersion:
		if c.Version < next.Version {
			return refuse(CodeOlderVersion, fmt.Sprint("it is ", next.Version))
		}
		next.Version = c.Version
	}
	return nil
}

func (c *Change) applyToMember(next *chain.Charter, earlier []Change) error {
	m := next.MemberNamed(c.Member)
	if m == nil {
		return refuse(CodeNoSuchMember, c.Member)
	}
	switch c.Kind {
	case KindRemoveMember:
		name := m.Name
		next.Members = slices.DeleteFunc(next.Members, func(other chain.Member) bool { return other.Name == name })
	case KindSetPower:
		if slices.ContainsFunc(earlier, func(e Change) bool { return e.Kind == KindAddMember && strings.EqualFold(e.Member, m.Name) }) {
			return refuse(CodeNewMemberPromoted, m.Name)
		}
		m.Power = c.Power
	case KindReplaceNodeKey:
		m.NodeKey = c.NodeKey
	case KindReplaceBLSKey:
		m.BLSKey, m.Possession = c.BLSKey, c.Possession
	case KindReplaceAdminKey:
		m.AdminKey = c.AdminKey
	}
	return nil
}
