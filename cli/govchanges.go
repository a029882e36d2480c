package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// changeMaker turns a command's arguments into changes.
type changeMaker func(m *motion, args []string) ([]gov.Change, error)

func (p *program) proposeCommand() *cobra.Command {
	cmd := parent("propose", "Propose a change, and approve it yourself")
	for _, c := range []struct {
		use, short, example string
		least, most         int
		changes             changeMaker
	}{
		{"add-member MEMBER-FILE", "Admit an organisation as a follower", "east/member.json", 1, 1, addMember},
		{"promote NAME [POWER]", "Make a follower a validator, by default with the least power that one has", "east", 1, 2, promote},
		{"set-power NAME POWER", "Change a member's voting power", "east 3", 2, 2, setPower},
		{"demote NAME", "Make a validator a follower", "east", 1, 1, ofMember(func(name string) gov.Change { return gov.SetPower(name, 0) })},
		{"remove-member NAME", "Take a member off the list", "east", 1, 1, ofMember(gov.RemoveMember)},
		{"replace-keys MEMBER-FILE", "Give a member the keys and addresses of a new member file with its name", "new-home/member.json", 1, 1, replaceKeys},
		{"replace-admin-key NAME KEY", "Replace a member's admin key, by address or key file", "east new-admin.key", 2, 2, ofKey(gov.ReplaceAdminKey)},
		{"replace-node-key NAME KEY", "Replace a member's node key, by address or key file", "east new-node.key", 2, 2, ofKey(gov.ReplaceNodeKey)},
		{"replace-bls-key NAME KEY-FILE", "Replace a member's voting key; run it where the new key is", "east new-bls.key", 2, 2, replaceBLSKey},
		{"set-addresses NAME [HOST:PORT...]", "Say where a member's node listens", "east ledger.east.example:7100", 1, math.MaxInt, setAddresses},
		{"add-issuer ADDRESS", "Let an account open others, mint and burn", "bank.key", 1, 1, ofIssuer(gov.AddIssuer)},
		{"remove-issuer ADDRESS", "Take that right away", "bank.key", 1, 1, ofIssuer(gov.RemoveIssuer)},
		{"set-limits NAME=VALUE...", "Change limits, by their names in genesis", "valueBytes=100000 window=8", 1, math.MaxInt, setLimits},
		{"set-version VERSION", "Raise the protocol version, once the nodes have been upgraded", "2", 1, 1, setVersion},
		{"changes FILE", "Make a JSON list of changes, all or none", "changes.json", 1, 1, readChanges},
	} {
		child := &cobra.Command{Use: c.use, Short: c.short, Args: arguments(c.least, c.most)}
		child.Example = fmt.Sprintf("  tagma gov propose %s %s --key admin.key", child.Name(), c.example)
		lifetime := child.Flags().Duration("expires-in", gov.DefaultLifetime, "how long the proposal stays open")
		cmd.AddCommand(p.govCommandFor(child, func(_ context.Context, m *motion, args []string) (gov.Action, error) {
			changes, err := c.changes(m, args)
			return gov.Propose(*lifetime, changes...), err
		}))
	}
	return cmd
}

func ofMember(change func(name string) gov.Change) changeMaker {
	return func(_ *motion, args []string) ([]gov.Change, error) { return []gov.Change{change(args[0])}, nil }
}

func ofKey(change func(name string, key crypto.PublicKey) gov.Change) changeMaker {
	return func(_ *motion, args []string) ([]gov.Change, error) {
		key, err := parseAddress(args[1])
		return []gov.Change{change(args[0], key)}, err
	}
}

func ofIssuer(change func(chain.Address) gov.Change) changeMaker {
	return func(_ *motion, args []string) ([]gov.Change, error) {
		address, err := parseAddress(args[0])
		return []gov.Change{change(address)}, err
	}
}

func addMember(_ *motion, args []string) ([]gov.Change, error) {
	member, err := founding.ReadMember(args[0])
	if err != nil {
		return nil, err
	}
	return []gov.Change{gov.AddMember(member.Member, member.Addresses...)}, nil
}

func promote(m *motion, args []string) ([]gov.Change, error) {
	member, err := m.named(args[0])
	switch {
	case err != nil:
		return nil, err
	case member.Power > 0:
		return nil, fmt.Errorf("%s is a validator already: set-power changes its power", member.Name)
	case len(args) == 2:
		return setPower(m, args)
	}
	least := chain.MaxPower
	for _, other := range m.charter.Members {
		if other.Power > 0 {
			least = min(least, other.Power)
		}
	}
	return []gov.Change{gov.SetPower(member.Name, least)}, nil
}

func setPower(_ *motion, args []string) ([]gov.Change, error) {
	power, err := parseNumber("power", args[1])
	return []gov.Change{gov.SetPower(args[0], chain.Power(power))}, err
}

func replaceKeys(m *motion, args []string) (changes []gov.Change, err error) {
	fresh, err := founding.ReadMember(args[0])
	if err != nil {
		return nil, err
	}
	old, err := m.named(fresh.Name)
	if err != nil {
		return nil, err
	}
	if fresh.NodeKey != old.NodeKey {
		changes = append(changes, gov.ReplaceNodeKey(old.Name, fresh.NodeKey))
	}
	if fresh.BLSKey != old.BLSKey {
		changes = append(changes, gov.ReplaceBLSKey(old.Name, fresh.BLSKey, fresh.Possession))
	}
	if fresh.AdminKey != old.AdminKey {
		changes = append(changes, gov.ReplaceAdminKey(old.Name, fresh.AdminKey))
	}
	if len(changes) == 0 {
		return nil, fmt.Errorf("%s has the keys that %s has now", args[0], old.Name)
	}
	if len(fresh.Addresses) > 0 {
		changes = append(changes, gov.SetAddresses(old.Name, fresh.Addresses...))
	}
	return changes, nil
}

func replaceBLSKey(_ *motion, args []string) ([]gov.Change, error) {
	key, err := keyfile.LoadBLS(args[1], nil)
	if err != nil {
		return nil, err
	}
	return []gov.Change{gov.ReplaceBLSKey(args[0], key.Public(), crypto.ProvePossession(key))}, nil
}

func setAddresses(_ *motion, args []string) ([]gov.Change, error) {
	addresses, err := parseEach(args[1:], func(text string) (endpoint.Address, error) {
		address, err := endpoint.ParseAddress(text)
		if err == nil {
			err = founding.Dialable(address)
		}
		return address, err
	})
	return []gov.Change{gov.SetAddresses(args[0], addresses...)}, err
}

func setLimits(_ *motion, args []string) ([]gov.Change, error) {
	var limits chain.Limits
	var names []string
	for _, field := range limits.Fields() {
		names = append(names, field.Name)
	}
	for _, arg := range args {
		name, text, _ := strings.Cut(arg, "=")
		i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			return nil, fmt.Errorf("%.40q is not a limit: they are %s", name, strings.Join(names, ", "))
		}
		value, err := parsePositive(names[i], text)
		if err != nil {
			return nil, err
		}
		*limits.Fields()[i].Value = value
	}
	return []gov.Change{gov.SetLimits(limits)}, nil
}

func setVersion(_ *motion, args []string) ([]gov.Change, error) {
	version, err := parsePositive("version", args[0])
	return []gov.Change{gov.SetVersion(chain.Version(version))}, err
}

func parsePositive(what, text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s %.40q is not a whole number from 1 to %d", what, text, uint32(math.MaxUint32))
	}
	return uint32(n), nil
}

func readChanges(_ *motion, args []string) (changes []gov.Change, err error) {
	err = textfile.ReadJSON(args[0], &changes)
	return changes, err
}
