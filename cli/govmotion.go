package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

// motion is a governance transaction being written for one member.
type motion struct {
	key      *signingKey
	as, out  string
	nonce    uint64
	validFor time.Duration
	dryRun   bool

	client  *client.Client
	charter *chain.Charter
	member  *chain.Member
}

// actionMaker turns a command's arguments into its action.
type actionMaker func(ctx context.Context, m *motion, args []string) (gov.Action, error)

// govCommandFor completes a command that checks an action against the chain, and
// then signs and sends it, or writes it as a draft for "gov sign".
func (p *program) govCommandFor(cmd *cobra.Command, build actionMaker) *cobra.Command {
	m, node, confirm, flags := &motion{key: optionalKeyFlags(cmd)}, remoteFlags(cmd), confirmFlag(cmd), cmd.Flags()
	flags.StringVar(&m.as, "as", "", "write it for this `member`, in place of --key; needs --out or --dry-run")
	flags.StringVar(&m.out, "out", "", "write an unsigned draft to this `file` for \"gov sign\", and send nothing")
	flags.Uint64Var(&m.nonce, "nonce", 0, "the admin key's nonce, for a draft that follows others not sent yet (default the next free one)")
	flags.DurationVar(&m.validFor, "valid-for", 0, "fail if not committed within this time, such as 48h (default for ever)")
	flags.BoolVar(&m.dryRun, "dry-run", false, "only check it and say what it would do")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case m.as == "" && m.key.path == "":
			return errors.New("give --key to sign here, or --as MEMBER --out FILE to write a draft for a key that is offline")
		case m.as != "" && m.out == "" && !m.dryRun:
			return errors.New("--as cannot sign: add --out FILE to write a draft, or give --key instead")
		case m.validFor < 0:
			return errors.New("--valid-for is negative")
		}
		var draft *govDraft
		if err := node.call(cmd, func(ctx context.Context, c *client.Client) (err error) {
			m.client = c
			draft, err = m.write(ctx, cmd, build, args)
			return err
		}); err != nil {
			return err
		}
		switch {
		case m.dryRun:
			return p.print(cmd, draft, func(w io.Writer) { row(w, "Nothing was sent.") })
		case m.out != "":
			if err := draft.save(m.out); err != nil {
				return err
			}
			return p.print(cmd, draft, func(w io.Writer) { row(w, "Wrote "+m.out+`. Take it to the admin key, and run "gov sign".`) })
		}
		// The timeout does not run while someone reads or types.
		tx, err := draft.sign(m.key, confirm)
		if err != nil {
			return err
		}
		return node.call(cmd, func(ctx context.Context, c *client.Client) error { return p.submitGov(ctx, cmd, c, tx) })
	}
	return cmd
}

// write returns the draft, after telling what it does.
func (m *motion) write(ctx context.Context, cmd *cobra.Command, build actionMaker, args []string) (*govDraft, error) {
	status, err := m.client.Status(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.identify(ctx); err != nil {
		return nil, err
	}
	draft := &govDraft{Genesis: status.GenesisHash, AdminKey: m.member.AdminKey, Nonce: m.nonce}
	if draft.Action, err = build(ctx, m, args); err != nil {
		return nil, err
	}
	if err := draft.encode(); err != nil {
		return nil, err
	}
	effects, err := m.foresee(ctx, status.Consensus, draft.Action.Changes)
	if err != nil {
		return nil, err
	}
	if !cmd.Flags().Changed("nonce") {
		account, err := m.client.Account(ctx, draft.AdminKey, false)
		if err != nil {
			return nil, err
		}
		draft.Nonce = account.NextNonce()
	}
	if m.validFor > 0 {
		draft.ValidUntil = chain.TimeOf(time.Now().Add(m.validFor))
	}
	for _, line := range append(strings.Split(draft.Action.String(), "\n"), effects...) {
		note(cmd, "%s", line)
	}
	return draft, nil
}

// identify finds the charter, and the member that --as or --key stands for.
func (m *motion) identify(ctx context.Context) error {
	members, err := m.client.Members(ctx, client.Latest)
	if err != nil {
		return err
	}
	if m.charter = &members.Charter; m.as != "" {
		m.member, err = m.named(m.as)
		return err
	}
	info, err := keyfile.Inspect(m.key.path)
	if err != nil {
		return err
	}
	if info.Kind != keyfile.Admin {
		return fmt.Errorf("key file %s holds a key of kind %s, and governance is signed with a member's admin key", m.key.path, info.Kind)
	}
	if m.member = m.charter.Member(func(member *chain.Member) bool { return member.AdminKey == crypto.PublicKey(info.Public) }); m.member == nil {
		return fmt.Errorf("%s is not the admin key of any member of this chain", m.key.path)
	}
	return nil
}

func (m *motion) named(name string) (*chain.Member, error) {
	if member := m.charter.MemberNamed(name); member != nil {
		return member, nil
	}
	return nil, fmt.Errorf(`no member is named %.80q: "query members" lists them`, name)
}

// foresee refuses changes that could not pass now, and says what others mean for the validators.
func (m *motion) foresee(ctx context.Context, engine chain.Engine, changes []gov.Change) (effects []string, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	next, err := gov.Apply(m.charter, engine, changes...)
	if err == nil {
		err = gov.CheckPossession(crypto.BLS{}, changes...)
	}
	if err != nil || slices.Equal(next.Members, m.charter.Members) {
		return nil, err
	}
	effects = []string{"Now:   " + resilience(m.charter), "After: " + resilience(next)}
	seen, err := m.client.Diagnostics(ctx)
	if err != nil {
		return nil, err
	}
	if absent, power := unready(m.charter, next, seen); power < next.Quorum() {
		effects = append(effects, fmt.Sprintf("Warning: the chain will stop until more of these are connected with the keys of the new list: %s.", strings.Join(absent, ", ")))
	}
	return effects, nil
}

func resilience(c *chain.Charter) string {
	validators := chain.NewCommittee(nil, crypto.Hash{}, c).Size()
	return fmt.Sprintf("%s with power %d and a quorum of %d; tolerates %s.", counted(validators, "validator"), c.TotalPower(), c.Quorum(), counted(c.Tolerance(), "failure"))
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// unready names the validators of next that, as far as one node sees, could not vote
// at once, and adds up the power of the others.
func unready(now, next *chain.Charter, seen *client.Diagnostics) (absent []string, ready chain.Power) {
	for _, m := range next.Members {
		old := now.MemberAt(m.NodeKey)
		linked := slices.ContainsFunc(seen.Links, func(l client.Link) bool { return l.Key == m.NodeKey && l.Connected })
		if old != nil && old.BLSKey == m.BLSKey && (linked || old.Name == seen.Name) {
			ready += m.Power
		} else if m.Power > 0 {
			absent = append(absent, m.Name)
		}
	}
	return absent, ready
}

// confirmFlag gives cmd the flag --yes, and returns the function that asks before
// signing. It asks only at a terminal.
func confirmFlag(cmd *cobra.Command) func() error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before signing")
	return func() error {
		if *yes || !term.IsTerminal(int(os.Stdin.Fd())) {
			return nil
		}
		answer, _ := askAtTerminal(func(t *term.Terminal) (string, error) {
			t.SetPrompt("Sign this? [y/N] ")
			return t.ReadLine()
		})
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was signed")
		}
		return nil
	}
}
