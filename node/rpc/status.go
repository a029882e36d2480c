package rpc

import (
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

// MaxGenesisEntries keeps the answer to tagma_getGenesis to a few tens of megabytes.
const MaxGenesisEntries = 200_000

type noParams struct{}

func (s *Server) status(view *ledger.View, _ *noParams) (*client.Status, error) {
	return new(s.showStatus(view, new(s.backend.Status()), s.backend.Links())), nil
}

func (s *Server) showStatus(view *ledger.View, status *replica.Status, links []Link) client.Status {
	head, genesis := &view.Head().Header, s.config.Genesis
	shown := client.Status{
		GenesisHash: s.config.GenesisHash, ChainName: genesis.Name, Consensus: genesis.Consensus, Application: genesis.Application.Name,
		Height: head.Height, BlockHash: head.Hash(), StateRoot: head.StateRoot, EarliestHeight: view.Earliest(),
		Name: status.Name, Epoch: status.Epoch, View: status.View, Primary: status.Primary,
		Syncing: status.Syncing, Voting: status.Voting, Pending: status.Pending, SnapshotProgress: status.Snapshot,
	}
	for i := range links {
		if links[i].Connected {
			shown.Peers++
		}
	}
	return shown
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (s *Server) getDiagnostics(view *ledger.View, _ *noParams) (*client.Diagnostics, error) {
	return s.Diagnostics(view), nil
}

// Diagnostics is the answer to tagma_getDiagnostics.
func (s *Server) Diagnostics(view *ledger.View) *client.Diagnostics {
	status, links, health := s.backend.Status(), s.backend.Links(), s.backend.Health()
	d := &client.Diagnostics{
		Status: s.showStatus(view, &status, links), Time: chain.TimeOf(time.Now()), BlockTime: view.Head().Header.Time,
		NotVoting: status.NotVoting, StalledMs: status.Stalled.Milliseconds(), Quorum: status.Quorum,
		DiskFreeBytes: health.DiskFreeBytes, DiskTotalBytes: health.DiskTotalBytes, SyncMs: milliseconds(health.SyncTime),
	}
	for _, link := range links {
		shown := client.Link{Key: link.Key, Connected: link.Connected, Address: link.Address, RoundTripMs: milliseconds(link.RoundTrip), LastError: link.LastError}
		if m := view.Charter().MemberAt(link.Key); m != nil {
			shown.Name, shown.Power = m.Name, m.Power
		}
		if i := slices.IndexFunc(status.Peers, func(p replica.PeerStatus) bool { return p.Key == link.Key }); i >= 0 {
			peer := &status.Peers[i]
			shown.Heard, shown.Height, shown.Voting, shown.SkewMs = true, peer.Height, peer.Voting, peer.Skew.Milliseconds()
		}
		d.Links = append(d.Links, shown)
	}
	return d
}

func (s *Server) getGenesis(call, *noParams) (*chain.Genesis, error) {
	if entries := s.config.Genesis.Application.Entries() + s.config.GenesisOmitted; entries > MaxGenesisEntries {
		return nil, client.ErrMalformed.Errorf("the genesis has %d entries, too many to send: copy genesis.json from a node's home", entries).
			With(client.Facts{Size: entries, Limit: MaxGenesisEntries})
	}
	return s.config.Genesis, nil
}
