package consensus

import (
	"fmt"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Voter is the part of an engine that signs and counts votes, and gathers the
// Output of the step in progress.
type Voter struct {
	Config
	Out Output

	// Others are all seats but this one.
	Others chain.Seats
	// suspects have sent a bad share, and theirs are no longer taken on trust.
	suspects chain.Seats
}

// NewVoter starts from cfg.
func NewVoter(cfg Config) Voter {
	v := Voter{Config: cfg}
	for seat := range chain.Seat(cfg.Committee.Size()) {
		v.Others.Add(seat)
	}
	v.Others.Remove(cfg.Seat)
	return v
}

// Height is the committed height.
func (v *Voter) Height() chain.Height { return v.Head.Header.Height }

// TakeOutput ends a step.
func (v *Voter) TakeOutput() Output {
	out := v.Out
	v.Out = Output{}
	return out
}

// Broadcast sends data to the other validators.
func (v *Voter) Broadcast(data []byte) {
	v.Out.Sends = append(v.Out.Sends, Send{To: v.Others, Data: data})
}

// SendTo sends data to one validator.
func (v *Voter) SendTo(seat chain.Seat, data []byte) {
	send := Send{Data: data}
	send.To.Add(seat)
	v.Out.Sends = append(v.Out.Sends, send)
}

// Note adds a Note.
func (v *Voter) Note(name, format string, args ...any) {
	v.Out.Notes = append(v.Out.Notes, Note{Name: name, Detail: fmt.Sprintf(format, args...)})
}

// Alarm adds a Note that is an alarm.
func (v *Voter) Alarm(name, format string, args ...any) {
	v.Note(name, format, args...)
	v.Out.Notes[len(v.Out.Notes)-1].Alarm = true
}

// Name is that of the validator in seat.
func (v *Voter) Name(seat chain.Seat) string { return v.Committee.Validators[seat].Name }

// Accuse reports evidence if the validator in seat signed both votes and they conflict.
func (v *Voter) Accuse(seat chain.Seat, a, b chain.Vote) bool {
	if !a.Conflicts(b.Statement) || !v.Committee.VerifyVote(seat, a) || !v.Committee.VerifyVote(seat, b) {
		return false
	}
	v.Out.Evidence = append(v.Out.Evidence, chain.NewEvidence(v.Committee.Validators[seat].BLSKey, a, b))
	return true
}
