package chain

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// Genesis founds a chain. Its JSON form is the file genesis.json.
type Genesis struct {
	// Name tells apart chains that are otherwise alike.
	Name        string    `json:"name"`
	Consensus   Engine    `json:"consensus"`
	Version     Version   `json:"version"`
	Limits      Limits    `json:"limits"`
	Members     []Founder `json:"members"`
	Application Opening   `json:"application"`
}

// Founder is a first member, with the addresses at which its node listens. The
// genesis hash leaves those out, so a host can move.
type Founder struct {
	Member
	Addresses []endpoint.Address `json:"addresses,omitempty"`
}

// Opening is the application's name and starting state. The order of its lists
// does not count.
type Opening struct {
	Name     string    `json:"name"`
	Balances []Balance `json:"balances,omitempty"`
	Issuers  []Address `json:"issuers,omitempty"`
	// Settings are for a custom application to read.
	Settings map[string]string `json:"settings,omitempty"`
	// State is the exported state of an earlier chain. The ledger writes it before
	// the application loads the fields above.
	State []StateEntry `json:"state,omitempty"`
}

// Balance opens one account.
type Balance struct {
	Address Address `json:"address"`
	Amount  Amount  `json:"amount"`
}

// StateEntry is one key of the authenticated state, with its space byte.
type StateEntry struct {
	Key   crypto.Hex `json:"key"`
	Value crypto.Hex `json:"value"`
}

// Charter returns the rules of epoch 0.
func (g *Genesis) Charter() *Charter {
	c := &Charter{Version: g.Version, Limits: g.Limits}
	for _, f := range g.Members {
		c.Members = append(c.Members, f.Member)
	}
	return c
}

// Validate checks all but the application's part, which Application.Load checks.
func (g *Genesis) Validate(scheme crypto.Scheme) error {
	if err := g.Version.Known(); err != nil {
		return err
	}
	if err := g.Charter().Validate(); err != nil {
		return err
	}
	for i := range g.Members {
		if err := g.Members[i].Validate(scheme); err != nil {
			return err
		}
	}
	return g.Consensus.Admits(g.Charter())
}

// Hash identifies the chain. It takes time in proportion to the starting state,
// so callers keep the result.
func (g *Genesis) Hash() (hash crypto.Hash) {
	h, o := sha256.New(), g.Application.Sorted()
	buf := codec.AppendBytes(codec.AppendBytes([]byte("tagma/genesis\x00"), g.Name), g.Consensus)
	h.Write(codec.AppendBytes(g.Charter().Append(buf), o.Name))

	h.Write(codec.U32(buf[:0], len(o.Balances)))
	for _, b := range o.Balances {
		h.Write(codec.U64(append(buf[:0], b.Address[:]...), b.Amount))
	}
	h.Write(codec.U32(buf[:0], len(o.Issuers)))
	for i := range o.Issuers {
		h.Write(o.Issuers[i][:])
	}
	h.Write(codec.U32(buf[:0], len(o.Settings)))
	for _, name := range slices.Sorted(maps.Keys(o.Settings)) {
		h.Write(codec.AppendBytes(codec.AppendBytes(buf[:0], name), o.Settings[name]))
	}
	h.Write(codec.U32(buf[:0], len(o.State)))
	for _, e := range o.State {
		h.Write(codec.AppendBytes(codec.AppendBytes(buf[:0], e.Key), e.Value))
	}
	h.Sum(hash[:0])
	return hash
}

// Sorted returns the canonical form of o, which is hashed and loaded. It shares the
// lists that are in order already.
func (o *Opening) Sorted() *Opening {
	sorted := *o
	sorted.Balances = sortedBy(o.Balances, func(a, b Balance) int { return bytes.Compare(a.Address[:], b.Address[:]) })
	sorted.Issuers = sortedBy(o.Issuers, func(a, b Address) int { return bytes.Compare(a[:], b[:]) })
	sorted.State = sortedBy(o.State, func(a, b StateEntry) int { return bytes.Compare(a.Key, b.Key) })
	return &sorted
}

func sortedBy[T any](items []T, compare func(a, b T) int) []T {
	if !slices.IsSortedFunc(items, compare) {
		items = slices.Clone(items)
		slices.SortFunc(items, compare)
	}
	return items
}

// Entries counts the starting balances and state.
func (o *Opening) Entries() int { return len(o.Balances) + len(o.State) }

// Header returns the header of height 0, given the root of the starting state.
func (g *Genesis) Header(stateRoot crypto.Hash) Header {
	return Header{Version: g.Version, Parent: g.Hash(), TxRoot: crypto.MerkleRoot(nil), StateRoot: stateRoot, NextCharter: g.Charter().Hash()}
}
