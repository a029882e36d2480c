package gov

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func TestActionsSurviveBytesAndJSON(t *testing.T) {
	cast := newCouncil(t).Members
	seeded.Check(t, func(t *rapid.T) {
		changes := rapid.SliceOfN(anyChange(cast), 1, 5).Draw(t, "changes")
		for _, action := range []Action{Propose(DefaultLifetime, changes...), Approve(3, changes...), Withdraw(3), {Kind: KindRejoin, Random: crypto.Hash{1}}} {
			payload, err := Encode(action)
			require.NoError(t, err)
			decoded, err := Decode(payload)
			require.NoError(t, err)
			text, err := json.Marshal(decoded)
			require.NoError(t, err)
			var got Action
			require.NoError(t, json.Unmarshal(text, &got))
			require.Equal(t, action, got)
		}
	})
}

func TestWhatNoChainAcceptsIsRefusedByCause(t *testing.T) {
	propose := func(changes ...Change) Action { return Propose(time.Hour, changes...) }
	for want, action := range map[string]Action{
		"action type 0":          {},
		"change type 99":         propose(Change{Kind: 99}, wider),
		"there is no change":     propose(),
		"at least 1 ms":          Propose(-time.Hour, wider),
		"at most 90 days":        Propose(MaxLifetime+time.Millisecond, wider),
		`member name "a\x1b[2J"`: propose(RemoveMember("a\x1b[2J")),
		"a key or its proof":     propose(ReplaceAdminKey("a", crypto.PublicKey{})),
		"power is 4294967297":    propose(SetPower("a", chain.MaxPower+1)),
		"9 addresses":            propose(SetAddresses("a", slices.Repeat([]endpoint.Address{here}, 9)...)),
		"has no port":            propose(SetAddresses("a", endpoint.Address{Host: "a"})),
		"neither an IP address":  propose(SetAddresses("a", endpoint.Address{Host: "a\nb", Port: 1})),
		"split the changes":      propose(slices.Repeat([]Change{wider}, 200)...),
	} {
		_, err := Encode(action)
		require.ErrorContains(t, err, want)
	}
}

func TestTheLargestPayloadFitsEveryChain(t *testing.T) {
	limits := chain.Limits{KeyBytes: 1, ValueBytes: 1, TxBytes: uint32(MaxPayloadBytes + chain.MinTxBytes - 1), BlockTxs: 1, BlockBytes: 1 << 20, Window: 1}
	require.ErrorContains(t, limits.Validate(), "transactionBytes")
}

func TestPlainWords(t *testing.T) {
	require.Equal(t, `Propose, open for 7 days, to:
  - demote a to a follower, with voting power 0
  - give b voting power 2
  - list the node of b with address node.example.org:7100 or [2001:db8::1]:7100
  - set limits: keyBytes 9, window 8`,
		Propose(DefaultLifetime, SetPower("a", 0), SetPower("b", 2), SetAddresses("b", here, there), SetLimits(chain.Limits{KeyBytes: 9, Window: 8})).String())
}

func TestDifferentChangesReadDifferently(t *testing.T) {
	changes, seen := anyChange(newCouncil(t).Members), map[string]Change{}
	seeded.Check(t, func(t *rapid.T) {
		for _, change := range rapid.SliceOf(changes).Draw(t, "changes") {
			if other, ok := seen[change.String()]; ok {
				require.Equal(t, other, change)
			}
			seen[change.String()] = change
		}
	})
}

func TestThePageOnGovernanceListsEveryFailure(t *testing.T) {
	page, err := os.ReadFile("../../docs/governance.md")
	require.NoError(t, err)
	for code := CodeMalformed; code <= CodeNoIssuers; code++ {
		require.Contains(t, string(page), fmt.Sprintf("| %d | %s |", code, Explain(code)))
	}
}

func FuzzPayload(f *testing.F) {
	c := newCouncil(f, 1)
	guest := c.Recruit()
	for i := range 20 {
		action := Propose(time.Hour, anyChange(c.Members).Example(i), AddMember(guest.Member, here))
		f.Add(action.append(nil))
	}
	f.Add(Rejoin([32]byte{}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		c := newCouncil(t, 1)
		result, changed := Execute(c.Env, &app.Call{Sender: c.Members[0].AdminKey, Payload: payload})
		if changed != nil {
			require.NoError(t, changed.Validate())
		}
		action, err := Decode(payload)
		require.Equal(t, err != nil, result.Code == CodeMalformed)
		if err == nil {
			require.Equal(t, payload, action.append(nil))
			require.Equal(t, len(action.Changes), strings.Count(action.String(), "\n"))
		}
	})
}

func FuzzStoredProposal(f *testing.F) {
	c := newCouncil(f)
	f.Add(ProposalOf(c.store, c.propose(0, wider)).Append(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if p, err := codec.Decode[Proposal](stored); err == nil {
			require.Equal(t, stored, p.Append(nil))
		}
		c.store.Set([]byte{docketTag}, stored)
		require.LessOrEqual(t, len(Proposals(c.store)), len(stored)+1)
	})
}
