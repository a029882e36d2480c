package gov

import (
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Status says whether a proposal is open, or how it ended.
type Status uint8

// The statuses.
const (
	Open Status = iota + 1
	Passed
	Withdrawn
	Expired
	// Void ends the proposals of a member that is removed or gets another admin key.
	Void
)

// Admin is a member under one admin key.
type Admin struct {
	Member string           `json:"member"`
	Key    crypto.PublicKey `json:"adminKey"`
}

// in returns the member of c that still has this name and key, or nil.
func (a Admin) in(c *chain.Charter) *chain.Member {
	return c.Member(func(m *chain.Member) bool { return m.AdminKey == a.Key && m.Name == a.Member })
}

// Append encodes a.
func (a *Admin) Append(dst []byte) []byte {
	return append(codec.AppendBytes(dst, a.Member), a.Key[:]...)
}

// Read decodes what Append wrote.
func (a *Admin) Read(r *codec.Reader) {
	a.Member = string(r.Bytes())
	r.Fill(a.Key[:])
}

// Proposal is a list of changes on its way to a quorum. The state keeps it after it ends.
type Proposal struct {
	ID ID `json:"id"`
	// Status may still be Open after Expires; StatusAt allows for that.
	Status   Status       `json:"status"`
	Proposer Admin        `json:"proposer"`
	Height   chain.Height `json:"proposedHeight"`
	// Expires is the last block time at which it can be approved.
	Expires chain.Time `json:"expires"`
	// Ended is the height at which it passed, was withdrawn or became void.
	Ended     chain.Height `json:"endedHeight,omitzero"`
	Approvals []Admin      `json:"approvals"`
	Changes   []Change     `json:"changes"`
}

// StatusAt is the status for a block with that time.
func (p *Proposal) StatusAt(now chain.Time) Status {
	if p.Status == Open && now > p.Expires {
		return Expired
	}
	return p.Status
}

// Power adds up what the members that approved hold in c.
func (p *Proposal) Power(c *chain.Charter) (sum chain.Power) {
	for _, approval := range p.Approvals {
		if m := approval.in(c); m != nil {
			sum += m.Power
		}
	}
	return sum
}

// ApprovedBy reports whether m has approved with its present admin key.
func (p *Proposal) ApprovedBy(m *chain.Member) bool {
	return slices.Contains(p.Approvals, Admin{m.Name, m.AdminKey})
}

// Append encodes p.
func (p *Proposal) Append(dst []byte) []byte {
	dst = p.Proposer.Append(append(codec.U64(dst, p.ID), byte(p.Status)))
	dst = codec.U64(dst, uint64(p.Height), uint64(p.Expires), uint64(p.Ended))
	return codec.AppendList(codec.AppendList(dst, p.Approvals), p.Changes)
}

// Read decodes what Append wrote.
func (p *Proposal) Read(r *codec.Reader) {
	p.ID, p.Status = ID(r.U64()), Status(r.U8())
	p.Proposer.Read(r)
	p.Height, p.Expires, p.Ended = chain.Height(r.U64()), chain.Time(r.U64()), chain.Height(r.U64())
	p.Approvals, p.Changes = codec.ReadList[Admin](r, crypto.PublicKeySize), readChanges(r)
}

// Outcome is the data in the result of a proposal, approval or withdrawal that succeeded.
type Outcome struct {
	Proposal ID     `json:"proposal"`
	Status   Status `json:"status"`
}

// ParseOutcome reads a result's data.
func ParseOutcome(data []byte) (Outcome, error) {
	r := codec.NewReader(data)
	return Outcome{ID(r.U64()), Status(r.U8())}, r.Done()
}

func (p *Proposal) outcome() []byte { return append(codec.U64(nil, p.ID), byte(p.Status)) }
