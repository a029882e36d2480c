package rpc

import (
	"fmt"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

func showProposal(view *ledger.View, p *gov.Proposal) client.Proposal {
	shown := client.Proposal{Proposal: *p, ApprovedPower: p.Power(view.Charter()), Quorum: view.Charter().Quorum()}
	// An idle chain's last block can be old, and the next will have about this clock's time.
	shown.Status = p.StatusAt(max(chain.TimeOf(time.Now()), view.Head().Header.Time))
	for _, change := range p.Changes {
		shown.Description = append(shown.Description, change.String())
	}
	return shown
}

func (s *Server) listProposals(view *ledger.View, p *listParams) (*client.Page[client.Proposal], error) {
	after, given, err := p.after()
	if err != nil {
		return nil, err
	}
	page := newPager[client.Proposal](view, &p.paged)
	for _, proposal := range gov.Proposals(view.Reader(chain.GovernanceSpace)) {
		if (!given || proposal.ID < gov.ID(after)) && !page.full() {
			page.add(showProposal(view, &proposal), fmt.Sprint(uint64(proposal.ID)), 0)
		}
	}
	return &page.Page, view.Err()
}

type proposalParams struct {
	ID gov.ID `json:"id" doc:"a proposal's number"`
	fresh
}

func (s *Server) getProposal(view *ledger.View, p *proposalParams) (*client.Proposal, error) {
	proposal := gov.ProposalOf(view.Reader(chain.GovernanceSpace), p.ID)
	if err := view.Err(); err != nil {
		return nil, err
	}
	if proposal == nil {
		return nil, client.ErrNotFound.Errorf("there is no proposal %d at height %d: tagma_listProposals lists them", p.ID, heightOf(view))
	}
	return new(showProposal(view, proposal)), nil
}

// listEvidence's cursor counts this node's evidence, which other nodes hold in another order.
func (s *Server) listEvidence(view *ledger.View, p *listParams) (*client.Page[client.Evidence], error) {
	next, _, err := p.after()
	if err != nil {
		return nil, err
	}
	page, all, handovers := newPager[client.Evidence](view, &p.paged), view.Evidence(), view.Handovers(0)
	for ; next < uint64(len(all)) && !page.full(); next++ {
		e := &all[next]
		if e.First.Epoch > chain.Epoch(len(handovers)) {
			continue
		}
		proof := client.Proof{Kind: client.EvidenceProof, Handovers: handovers[:e.First.Epoch], Evidence: *e}
		charter := s.config.Genesis.Charter()
		if e.First.Epoch > 0 {
			charter = &handovers[e.First.Epoch-1].Next
		}
		shown := s.presenter.Evidence(e, charter)
		if shown.Proof, err = proof.MarshalBinary(); err != nil {
			return nil, err
		}
		page.add(*shown, fmt.Sprint(next+1), len(shown.Proof))
	}
	return &page.Page, nil
}
