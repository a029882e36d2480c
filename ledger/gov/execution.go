package gov

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const (
	// MaxOpenProposals bounds the open proposals of one member.
	MaxOpenProposals = 8
	// RejoinInterval is the least block time between two rejoins of one validator.
	RejoinInterval = 10 * time.Second
)

// Env is what a governance transaction acts on.
type Env struct {
	// Store holds the keys of chain.GovernanceSpace.
	Store    app.Store
	App      app.Application
	AppStore app.Store
	// Charter is the epoch's, with the changes of this block so far. It is never written.
	Charter   *chain.Charter
	Consensus chain.Engine
	Scheme    crypto.Scheme
}

// Execute applies one governance transaction. The caller undoes its writes if it
// fails. If it ends the epoch, changed is the next charter, with Epoch as it was.
// A proposal that changes only issuers does not end the epoch.
func Execute(env Env, call *app.Call) (result chain.Result, changed *chain.Charter) {
	action, err := Decode(call.Payload)
	if err != nil {
		return chain.Result{Code: CodeMalformed}, nil
	}
	x := &execution{Env: env, call: call}
	if action.Kind == KindRejoin {
		result.Code = x.rejoin()
		return result, x.changed
	}
	if x.sender = env.Charter.Member(func(m *chain.Member) bool { return m.AdminKey == call.Sender }); x.sender == nil {
		return chain.Result{Code: CodeNotAdmin}, nil
	}
	x.docket = docketOf(env.Store)
	x.sweepExpired()
	p, code := x.act(&action)
	if code != chain.CodeOK {
		return chain.Result{Code: code}, nil
	}
	x.save(p)
	x.Store.Set([]byte{docketTag}, x.docket.Append(nil))
	return chain.Result{Data: p.outcome()}, x.changed
}

// execution is one transaction being applied.
type execution struct {
	Env
	call    *app.Call
	sender  *chain.Member
	docket  *docket
	changed *chain.Charter
}

func (x *execution) rejoin() chain.Code {
	if m := x.Charter.MemberAt(x.call.Sender); m == nil || m.Power == 0 {
		return CodeNotValidator
	}
	key := nodeKey(rejoinTag, x.call.Sender)
	if last, found := x.Store.Get(key); found && x.call.Time.Sub(chain.Time(codec.NewReader(last).U64())) < RejoinInterval {
		return CodeTooSoon
	}
	x.Store.Set(key, codec.U64(nil, x.call.Time))
	x.changed = x.Charter.Clone()
	return chain.CodeOK
}

func (x *execution) act(a *Action) (*Proposal, chain.Code) {
	if a.Kind == KindPropose {
		return x.propose(a)
	}
	p := ProposalOf(x.Store, a.Proposal)
	switch {
	case p == nil:
		return nil, CodeNoSuchProposal
	case p.StatusAt(x.call.Time) != Open:
		return nil, CodeClosed
	case a.Kind == KindWithdraw && p.Proposer.Key != x.sender.AdminKey:
		return nil, CodeNotProposer
	case a.Kind == KindWithdraw:
		x.end(p, Withdrawn)
		return p, chain.CodeOK
	case !bytes.Equal(codec.AppendList(nil, a.Changes), codec.AppendList(nil, p.Changes)):
		return nil, CodeOtherChanges
	}
	return p, x.approve(p)
}

func (x *execution) propose(a *Action) (*Proposal, chain.Code) {
	open := 0
	for _, e := range x.docket.open {
		if e.proposer == x.sender.AdminKey {
			open++
		}
	}
	if open >= MaxOpenProposals {
		return nil, CodeTooManyOpen
	}
	if _, code := x.preview(a.Changes); code != chain.CodeOK {
		return nil, code
	}
	x.docket.last++
	p := &Proposal{ID: x.docket.last, Status: Open, Proposer: Admin{x.sender.Name, x.sender.AdminKey},
		Height: x.call.Height, Expires: x.call.Time + chain.Time(a.Lifetime), Changes: a.Changes}
	x.docket.open = append(x.docket.open, docketEntry{p.ID, p.Expires, p.Proposer.Key})
	return p, x.approve(p)
}

// approve counts by the present powers. So a member that approves again can pass a
// proposal whose approvals have become a quorum since.
func (x *execution) approve(p *Proposal) chain.Code {
	again := p.ApprovedBy(x.sender)
	if !again {
		p.Approvals = append(p.Approvals, Admin{x.sender.Name, x.sender.AdminKey})
	}
	switch {
	case p.Power(x.Charter) >= x.Charter.Quorum():
		return x.pass(p)
	case again:
		return CodeAlreadyApproved
	}
	return chain.CodeOK
}

func (x *execution) preview(changes []Change) (*chain.Charter, chain.Code) {
	if _, issuing := x.App.(app.Issuing); !issuing && slices.ContainsFunc(changes, func(c Change) bool { return c.ofIssuer() }) {
		return nil, CodeNoIssuers
	}
	next, err := Apply(x.Charter, x.Consensus, changes...)
	return next, codeOf(err)
}

func codeOf(err error) chain.Code {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return chain.CodeOK
}

// pass checks the changes again, since others may have passed after they were proposed.
func (x *execution) pass(p *Proposal) chain.Code {
	next, code := x.preview(p.Changes)
	if code == chain.CodeOK {
		code = codeOf(CheckPossession(x.Scheme, p.Changes...))
	}
	if code != chain.CodeOK {
		return code
	}
	x.end(p, Passed)
	for _, c := range p.Changes {
		if c.ofIssuer() {
			x.App.(app.Issuing).SetIssuer(x.AppStore, c.Issuer, c.Kind == KindAddIssuer)
		} else {
			x.changed = next
		}
	}
	x.readdress(next, p.Changes)
	if x.Charter.Member(func(m *chain.Member) bool { return Admin{m.Name, m.AdminKey}.in(next) == nil }) != nil {
		x.sweepRetired(next)
	}
	return chain.CodeOK
}

// readdress keeps each member's addresses under its present node key, and drops
// what is stored under keys that have gone.
func (x *execution) readdress(next *chain.Charter, changes []Change) {
	moved := make(map[*chain.Member][]endpoint.Address)
	for _, old := range x.Charter.Members {
		if m := next.MemberNamed(old.Name); m == nil || m.NodeKey != old.NodeKey {
			moved[m] = Addresses(x.Store, old.NodeKey)
			x.Store.Delete(nodeKey(addressesTag, old.NodeKey))
			x.Store.Delete(nodeKey(rejoinTag, old.NodeKey))
		}
	}
	for _, c := range changes {
		if c.hasAddresses() {
			moved[next.MemberNamed(c.Member)] = c.Addresses
		}
	}
	for i := range next.Members {
		m := &next.Members[i]
		if addresses, ok := moved[m]; len(addresses) > 0 {
			x.Store.Set(nodeKey(addressesTag, m.NodeKey), appendAddresses(nil, addresses))
		} else if ok {
			x.Store.Delete(nodeKey(addressesTag, m.NodeKey))
		}
	}
}

// sweepRetired takes admin keys that next lacks out of the open proposals for good,
// so that nothing they signed counts even if they return.
func (x *execution) sweepRetired(next *chain.Charter) {
	for _, e := range slices.Clone(x.docket.open) {
		p := ProposalOf(x.Store, e.id)
		if p == nil {
			continue
		}
		p.Approvals = slices.DeleteFunc(p.Approvals, func(a Admin) bool { return a.in(next) == nil })
		if p.Proposer.in(next) == nil {
			x.end(p, Void)
		}
		x.save(p)
	}
}

// sweepExpired only shortens the docket: StatusAt tells that these have expired.
func (x *execution) sweepExpired() {
	x.docket.open = slices.DeleteFunc(x.docket.open, func(e docketEntry) bool { return x.call.Time > e.expires })
}

func (x *execution) end(p *Proposal, status Status) {
	p.Status, p.Ended = status, x.call.Height
	x.docket.open = slices.DeleteFunc(x.docket.open, func(e docketEntry) bool { return e.id == p.ID })
}

func (x *execution) save(p *Proposal) { x.Store.Set(proposalKey(p.ID), p.Append(nil)) }
