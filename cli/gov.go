package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

func (p *program) govCommand() *cobra.Command {
	cmd := parent("gov", "Change members, keys, issuers and limits by a quorum of the members",
		p.proposeCommand(),
		p.approveCommand(),
		p.withdrawCommand(),
		p.proposalLister("gov", "list"),
		reader(p, &cobra.Command{Use: "show NUMBER", Short: "Show a proposal and who has approved it", Example: "  tagma gov show 3", Args: arguments(1, 1)}, false, writeProposal,
			func(ctx context.Context, c *client.Client, args []string) (*client.Proposal, error) {
				return fetchProposal(ctx, c, args[0])
			}),
		p.govReadCommand(),
		p.govSignCommand(),
		p.govSendCommand(),
	)
	cmd.Example = `  tagma gov propose add-member east/member.json --key admin.key
  tagma gov approve 1 --key admin.key

  tagma gov approve 1 --as north --out draft.json             # online, with no key
  tagma gov sign draft.json --key admin.key --out signed.txt  # offline
  tagma gov send signed.txt                                   # anywhere`
	return cmd
}

// proposalLister is the command with that name under that parent.
func (p *program) proposalLister(parent, name string) *cobra.Command {
	return lister(p, &cobra.Command{
		Use: name, Short: "List the open and the recent proposals",
		Example: fmt.Sprintf("  tagma %s %s", parent, name), Args: arguments(0, 0),
	}, writeProposalLine, func(ctx context.Context, c *client.Client, _ []string, list client.List) (*client.Page[client.Proposal], error) {
		return c.ListProposals(ctx, list)
	})
}

func (p *program) approveCommand() *cobra.Command {
	return p.govCommandFor(&cobra.Command{
		Use:     "approve NUMBER",
		Short:   "Approve a proposal, which passes when a quorum of power has",
		Example: "  tagma gov approve 3 --key admin.key\n  tagma gov approve 3 --as north --out draft.json",
		Args:    arguments(1, 1),
	}, func(ctx context.Context, m *motion, args []string) (gov.Action, error) {
		proposal, err := fetchOpenProposal(ctx, m.client, args[0])
		if err != nil {
			return gov.Action{}, err
		}
		if proposal.ApprovedBy(m.member) && proposal.ApprovedPower < proposal.Quorum {
			return gov.Action{}, fmt.Errorf("%s has already approved proposal %d", m.member.Name, proposal.ID)
		}
		return gov.Approve(proposal.ID, proposal.Changes...), nil
	})
}

func (p *program) withdrawCommand() *cobra.Command {
	return p.govCommandFor(&cobra.Command{
		Use:     "withdraw NUMBER",
		Short:   "Withdraw one of your own proposals",
		Example: "  tagma gov withdraw 3 --key admin.key",
		Args:    arguments(1, 1),
	}, func(ctx context.Context, m *motion, args []string) (gov.Action, error) {
		proposal, err := fetchOpenProposal(ctx, m.client, args[0])
		if err != nil {
			return gov.Action{}, err
		}
		if proposal.Proposer.Key != m.member.AdminKey {
			return gov.Action{}, fmt.Errorf("only %s can withdraw proposal %d", proposal.Proposer.Member, proposal.ID)
		}
		return gov.Withdraw(proposal.ID), nil
	})
}

func fetchProposal(ctx context.Context, c *client.Client, number string) (*client.Proposal, error) {
	id, err := parseNumber("proposal", number)
	if err != nil {
		return nil, err
	}
	return c.Proposal(ctx, gov.ID(id))
}

func fetchOpenProposal(ctx context.Context, c *client.Client, number string) (*client.Proposal, error) {
	proposal, err := fetchProposal(ctx, c, number)
	if err == nil && proposal.Status != gov.Open {
		err = fmt.Errorf("proposal %d is %s, and no longer open", proposal.ID, proposal.Status)
	}
	return proposal, err
}

// govResult is what became of a governance transaction.
type govResult struct {
	Receipt  *client.Receipt  `json:"receipt"`
	Proposal *client.Proposal `json:"proposal,omitzero"`
}

// submitGov sends tx, and prints the proposal as it then stands.
func (p *program) submitGov(ctx context.Context, cmd *cobra.Command, c *client.Client, tx chain.Tx) error {
	return submitAndShow(ctx, c, tx, true, func(receipt *client.Receipt) error {
		result := govResult{Receipt: receipt}
		if outcome, err := gov.ParseOutcome(receipt.Data); err == nil {
			if result.Proposal, err = c.Proposal(ctx, outcome.Proposal); err != nil {
				return fmt.Errorf("the transaction committed and proposal %d is %s, but reading it failed: %w", outcome.Proposal, outcome.Status, err)
			}
		}
		return p.print(cmd, result, func(w io.Writer) {
			if result.Proposal == nil {
				writeReceipt(w, receipt)
				return
			}
			writeProposal(w, result.Proposal)
			row(w, "transaction", fmt.Sprintf("%s in block %d", receipt.Hash, receipt.Height))
		})
	})
}

func standing(p *client.Proposal) string {
	switch p.Status {
	case gov.Open:
		return fmt.Sprintf("open, with power %d of the %d needed", p.ApprovedPower, p.Quorum)
	case gov.Expired:
		return "expired"
	}
	return fmt.Sprintf("%s in block %d", p.Status, p.Ended)
}

func writeProposal(w io.Writer, p *client.Proposal) {
	row(w, "proposal", p.ID)
	row(w, "status", standing(p))
	for _, change := range p.Changes {
		row(w, "change", change)
	}
	row(w, "proposed by", fmt.Sprintf("%s in block %d", p.Proposer.Member, p.Height))
	var names []string
	for _, approval := range p.Approvals {
		names = append(names, approval.Member)
	}
	row(w, "approved by", strings.Join(names, ", "))
	if p.Ended == 0 {
		row(w, "expires", when(p.Expires))
	}
}

func writeProposalLine(w io.Writer, p *client.Proposal) {
	row(w, p.ID, standing(p), "by "+p.Proposer.Member, strings.Join(p.Description, "; "))
}
