package gov

import (
	"fmt"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// The ways in which a governance transaction can fail.
const (
	CodeMalformed chain.Code = chain.FirstGovernanceCode + iota
	CodeNotAdmin
	CodeNotValidator
	// CodeTooSoon refuses a rejoin. One that is sent after RejoinInterval can succeed.
	CodeTooSoon
	CodeTooManyOpen
	CodeNoSuchProposal
	CodeClosed
	CodeOtherChanges
	CodeAlreadyApproved
	CodeNotProposer
	CodeNoSuchMember
	CodeNewMemberPromoted
	CodeTooManyMembers
	CodeNoValidators
	CodeReused
	CodeBadLimits
	CodeOlderVersion
	CodeNoEffect
	CodeEngineRefuses
	CodeBadPossession
	CodeNoIssuers
)

var reasons = map[chain.Code]string{
	CodeMalformed:         "the payload is not a governance action",
	CodeNotAdmin:          "the sender is not the admin key of a member",
	CodeNotValidator:      "the sender is not the node key of a validator",
	CodeTooSoon:           "this validator rejoined a moment ago: try again after 10 seconds",
	CodeTooManyOpen:       "this member has too many open proposals: withdraw one first",
	CodeNoSuchProposal:    "there is no proposal with that number",
	CodeClosed:            "the proposal is no longer open: it has passed, expired, been withdrawn or lost its proposer",
	CodeOtherChanges:      "the proposal with that number makes other changes than the approval names",
	CodeAlreadyApproved:   "this member has already approved the proposal",
	CodeNotProposer:       "only the member that made a proposal can withdraw it",
	CodeNoSuchMember:      "a change names a member that does not exist",
	CodeNewMemberPromoted: "a new member enters with power 0: promote it in a later proposal, once its node has caught up",
	CodeTooManyMembers:    "the changes would make too many members",
	CodeNoValidators:      "the changes would leave no validator",
	CodeReused:            "the changes would use a name or a key twice",
	CodeBadLimits:         "the changes would set a limit outside its range",
	CodeOlderVersion:      "the protocol version cannot go back",
	CodeNoEffect:          "the changes would have no effect",
	CodeEngineRefuses:     "the chain's consensus engine cannot run with these validators",
	CodeBadPossession:     "a new BLS key does not match its proof of possession",
	CodeNoIssuers:         "the chain's application has no issuers to change",
}

// Explain words one of this package's codes, and is empty for any other.
func Explain(code chain.Code) string { return reasons[code] }

// Refusal is the error of changes that cannot be made.
type Refusal struct {
	// Code is what a transaction that tried them would fail with.
	Code   chain.Code
	detail string
}

func refuse(code chain.Code, detail string) error { return &Refusal{code, detail} }

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%s)", Explain(r.Code), r.detail) }
