package chain

import "fmt"

// Engine names a consensus engine.
type Engine string

// The engines.
const (
	PBFT Engine = "pbft"
	OM   Engine = "om"
)

// MaxOMValidators bounds a chain that runs OM, whose messages grow exponentially.
const MaxOMValidators = 10

// Admits returns an error unless e can run with the validators of c.
func (e Engine) Admits(c *Charter) error {
	if e == PBFT {
		return nil
	}
	if e != OM {
		return fmt.Errorf("consensus is %.40q, and must be %q or %q", e, PBFT, OM)
	}
	validators := NewCommittee(nil, [32]byte{}, c).Validators
	if len(validators) > MaxOMValidators {
		return fmt.Errorf("consensus om allows at most %d validators, not %d: OM(m) needs 3,609 messages for one decision among 10, and 108,384 among 13; use pbft",
			MaxOMValidators, len(validators))
	}
	for _, v := range validators {
		if first := validators[0]; v.Power != first.Power {
			return fmt.Errorf("consensus om counts heads and needs equal powers, but %s has %d and %s has %d", first.Name, first.Power, v.Name, v.Power)
		}
	}
	return nil
}
