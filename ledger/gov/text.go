package gov

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// names spells the values of a one-byte enumeration that starts at 1.
type names[T ~uint8] []string

var (
	actionNames = names[ActionKind]{"propose", "approve", "withdraw", "rejoin"}
	statusNames = names[Status]{"open", "passed", "withdrawn", "expired", "void"}
	changeNames = names[ChangeKind]{"addMember", "removeMember", "setPower", "replaceNodeKey", "replaceBlsKey",
		"replaceAdminKey", "setAddresses", "addIssuer", "removeIssuer", "setLimits", "setVersion"}
)

func (n names[T]) of(value T) string {
	if value == 0 || int(value) > len(n) {
		return fmt.Sprintf("unknown-%d", uint8(value))
	}
	return n[value-1]
}

func (n names[T]) parse(text []byte, value *T) error {
	i := slices.Index(n, string(text))
	if i < 0 {
		return fmt.Errorf("%.40q is not one of %s", text, strings.Join(n, ", "))
	}
	*value = T(i + 1)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (k ActionKind) MarshalText() ([]byte, error) { return []byte(actionNames.of(k)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *ActionKind) UnmarshalText(text []byte) error { return actionNames.parse(text, k) }

// MarshalText implements encoding.TextMarshaler.
func (k ChangeKind) MarshalText() ([]byte, error) { return []byte(changeNames.of(k)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *ChangeKind) UnmarshalText(text []byte) error { return changeNames.parse(text, k) }

func (s Status) String() string { return statusNames.of(s) }

// MarshalText implements encoding.TextMarshaler.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Status) UnmarshalText(text []byte) error { return statusNames.parse(text, s) }

// String says in plain words all that a does, with one line for each change.
func (a Action) String() string {
	var head string
	switch a.Kind {
	case KindPropose:
		head = fmt.Sprintf("Propose, open for %s, to:", spell(time.Duration(a.Lifetime)*time.Millisecond))
	case KindApprove:
		head = fmt.Sprintf("Approve proposal %d, to:", a.Proposal)
	case KindWithdraw:
		head = fmt.Sprintf("Withdraw proposal %d", a.Proposal)
	default:
		head = "Rejoin: end the epoch, so that the sender can vote in the next"
	}
	lines := []string{head}
	for _, c := range a.Changes {
		lines = append(lines, c.String())
	}
	return strings.Join(lines, "\n  - ")
}

// String says in plain words, on one line, all that c does.
func (c Change) String() string {
	switch c.Kind {
	case KindAddMember:
		return fmt.Sprintf("add member %s as a follower, with node key %s, BLS key %s, admin key %s and %s", c.Member, c.NodeKey, c.BLSKey, c.AdminKey, c.where())
	case KindRemoveMember:
		return "remove member " + c.Member
	case KindSetPower:
		if c.Power == 0 {
			return fmt.Sprintf("demote %s to a follower, with voting power 0", c.Member)
		}
		return fmt.Sprintf("give %s voting power %d", c.Member, c.Power)
	case KindReplaceNodeKey:
		return fmt.Sprintf("replace the node key of %s with %s", c.Member, c.NodeKey)
	case KindReplaceBLSKey:
		return fmt.Sprintf("replace the BLS key of %s with %s", c.Member, c.BLSKey)
	case KindReplaceAdminKey:
		return fmt.Sprintf("replace the admin key of %s with %s", c.Member, c.AdminKey)
	case KindSetAddresses:
		return fmt.Sprintf("list the node of %s with %s", c.Member, c.where())
	case KindAddIssuer:
		return fmt.Sprintf("make %s an issuer", c.Issuer)
	case KindRemoveIssuer:
		return fmt.Sprintf("remove %s from the issuers", c.Issuer)
	case KindSetLimits:
		return "set limits: " + spellLimits(c.Limits)
	case KindSetVersion:
		return fmt.Sprintf("move to protocol version %d, which stops every node that does not know it", c.Version)
	}
	return changeNames.of(c.Kind)
}

func (c *Change) where() string {
	if len(c.Addresses) == 0 {
		return "no address"
	}
	var texts []string
	for _, address := range c.Addresses {
		texts = append(texts, address.String())
	}
	return "address " + strings.Join(texts, " or ")
}

func spellLimits(limits chain.Limits) string {
	var set []string
	for _, field := range limits.Fields() {
		if *field.Value != 0 {
			set = append(set, fmt.Sprintf("%s %d", field.Name, *field.Value))
		}
	}
	return strings.Join(set, ", ")
}

func spell(d time.Duration) string {
	if day := 24 * time.Hour; d > day && d%day == 0 {
		return fmt.Sprintf("%d days", d/day)
	}
	return d.String()
}
