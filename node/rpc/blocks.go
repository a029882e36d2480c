package rpc

import (
	"github.com/go-json-experiment/json"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// rawPageBytes ends a page of raw blocks or handovers.
const rawPageBytes = 2 << 20

// heightOrLatest is a height, or its zero value for the latest.
type heightOrLatest struct {
	height chain.Height
	given  bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *heightOrLatest) UnmarshalJSON(text []byte) error {
	if h.given = string(text) != `"latest"`; !h.given {
		return nil
	}
	return json.Unmarshal(text, &h.height)
}

func (h heightOrLatest) in(view *ledger.View) chain.Height {
	if h.given {
		return h.height
	}
	return heightOf(view)
}

type heightParams struct {
	Height heightOrLatest `json:"height,omitzero" doc:"a height as a whole number, or \"latest\" (the default)"`
	fresh
}

func (s *Server) header(view *ledger.View, height chain.Height) (client.Header, error) {
	block, err := view.Certified(height)
	if err != nil {
		return client.Header{}, err
	}
	charter, err := view.CharterAt(height)
	if err != nil {
		return client.Header{}, err
	}
	return s.presenter.Header(block, charter), nil
}

func (s *Server) getBlock(view *ledger.View, p *heightParams) (*client.Block, error) {
	header, err := s.header(view, p.Height.in(view))
	if err != nil {
		return nil, err
	}
	executed, err := view.Executed(header.Height)
	if err != nil {
		return nil, err
	}
	block := &client.Block{Header: header, Transactions: make([]crypto.Hash, 0, header.TxCount)}
	for i := range executed.Results {
		if executed.Results[i].Code != chain.CodeSkipped {
			block.Transactions = append(block.Transactions, executed.Proposal.Txs[i].Hash())
		}
	}
	return block, nil
}

func (s *Server) getMembers(view *ledger.View, p *heightParams) (*client.Members, error) {
	height := p.Height.in(view)
	if !p.Height.given {
		return &client.Members{Charter: *view.Charter(), Height: height}, nil
	}
	if height > heightOf(view) {
		_, err := view.Certified(height)
		return nil, err
	}
	charter, err := view.CharterAt(height)
	if err != nil {
		return nil, err
	}
	return &client.Members{Charter: *charter, Height: height}, nil
}

type rawBlocksParams struct {
	From   chain.Height `json:"from" doc:"the first height, as a whole number"`
	Limit  pageLimit    `json:"limit,omitzero" doc:"the most blocks to return, from 1 to 1,000 (100 by default)"`
	Bodies *bool        `json:"bodies,omitzero" doc:"true (the default) for the transactions and their results too, or false"`
	fresh
}

func (s *Server) getRawBlocks(view *ledger.View, p *rawBlocksParams) (blocks []client.RawBlock, _ error) {
	for height, size := p.From, 0; len(blocks) < p.Limit.items() && size < rawPageBytes && (height == p.From || height <= heightOf(view)); height++ {
		certified, err := view.Certified(height)
		if err != nil {
			return nil, err
		}
		raw := client.RawBlock{Certified: certified.Append(nil)}
		if height > 0 && (p.Bodies == nil || *p.Bodies) {
			executed, err := view.Executed(height)
			if err != nil {
				return nil, err
			}
			raw.Proposal, raw.Results = executed.Proposal.Append(nil), codec.AppendList(nil, executed.Results)
		}
		blocks, size = append(blocks, raw), size+len(raw.Proposal)+len(raw.Results)
	}
	return blocks, nil
}

type handoversParams struct {
	Epoch chain.Epoch `json:"epoch,omitzero" doc:"the first epoch whose end is wanted, as a whole number"`
	fresh
}

func (s *Server) getHandovers(view *ledger.View, p *handoversParams) (encoded []crypto.Hex, _ error) {
	handovers := view.Handovers(p.Epoch)
	for i, size := 0, 0; i < len(handovers) && size < rawPageBytes; i++ {
		encoded = append(encoded, handovers[i].Append(nil))
		size += len(encoded[i])
	}
	return encoded, nil
}
