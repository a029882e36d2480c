package gov

import (
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// The first bytes of this package's keys. In the authenticated state each of these
// keys follows chain.GovernanceSpace.
const (
	docketTag    = 'd' // → docket
	rejoinTag    = 'j' // node key → the time of its last rejoin
	addressesTag = 'n' // node key → its network addresses
	proposalTag  = 'p' // ID → Proposal
)

// recentProposals is how far back Proposals lists those that have ended.
const recentProposals = 100

// Reader reads the keys of chain.GovernanceSpace, without their space byte.
type Reader interface {
	Get(key []byte) (value []byte, found bool)
}

// Proposals returns every open proposal and the last hundred, newest first.
func Proposals(state Reader) []Proposal {
	d := docketOf(state)
	first := d.last - min(d.last, recentProposals) + 1
	var ids []ID
	for _, e := range d.open {
		if e.id < first {
			ids = append(ids, e.id)
		}
	}
	for n := range d.last - first + 1 {
		ids = append(ids, first+n)
	}
	proposals := make([]Proposal, 0, len(ids))
	for _, id := range slices.Backward(ids) {
		if p := ProposalOf(state, id); p != nil {
			proposals = append(proposals, *p)
		}
	}
	return proposals
}

// ProposalOf returns the proposal with that number, however old, or nil.
func ProposalOf(state Reader, id ID) *Proposal { return load[Proposal](state, proposalKey(id)) }

// Addresses returns where governance says that a member's node listens. Those of a
// founder are in the genesis file until a proposal sets them. They change only in
// a block that ends an epoch.
func Addresses(state Reader, node crypto.PublicKey) []endpoint.Address {
	value, _ := state.Get(nodeKey(addressesTag, node))
	return readAddresses(codec.NewReader(value))
}

func proposalKey(id ID) []byte { return codec.U64([]byte{proposalTag}, id) }

func nodeKey(tag byte, node crypto.PublicKey) []byte { return append([]byte{tag}, node[:]...) }

// load takes a value that does not decode, which only a genesis can have written, as absent.
func load[T any, P codec.Readable[T]](state Reader, key []byte) *T {
	stored, _ := state.Get(key)
	value, _ := codec.Decode[T, P](stored)
	return value
}

// docket lists the open proposals, oldest first, because execution cannot iterate.
type docket struct {
	last ID
	open []docketEntry
}

type docketEntry struct {
	id       ID
	expires  chain.Time
	proposer crypto.PublicKey
}

func docketOf(state Reader) *docket {
	if d := load[docket](state, []byte{docketTag}); d != nil {
		return d
	}
	return new(docket)
}

func (d *docket) Append(dst []byte) []byte { return codec.AppendList(codec.U64(dst, d.last), d.open) }

func (d *docket) Read(r *codec.Reader) {
	d.last, d.open = ID(r.U64()), codec.ReadList[docketEntry](r, crypto.PublicKeySize)
}

func (e *docketEntry) Append(dst []byte) []byte {
	return append(codec.U64(dst, uint64(e.id), uint64(e.expires)), e.proposer[:]...)
}

func (e *docketEntry) Read(r *codec.Reader) {
	e.id, e.expires = ID(r.U64()), chain.Time(r.U64())
	r.Fill(e.proposer[:])
}
