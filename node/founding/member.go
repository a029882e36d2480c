package founding

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// ReadMember reads and checks a member file, which holds nothing secret.
func ReadMember(path string) (*chain.Founder, error) {
	var file struct {
		chain.Founder
		Power *chain.Power `json:"power"` // left out, it would make a follower unasked
	}
	if err := textfile.ReadJSON(path, &file); err != nil {
		return nil, err
	}
	if file.Power == nil {
		return nil, fmt.Errorf("%s: the member's power is missing", path)
	}
	member := &file.Founder
	member.Power = *file.Power
	if err := CheckMember(member); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return member, nil
}

// CheckMember checks what can be checked of one member alone.
func CheckMember(member *chain.Founder) error {
	if err := member.Validate(crypto.BLS{}); err != nil {
		return err
	}
	return checkAddresses([]chain.Founder{*member})
}

// Dialable refuses an address that makes sense only to listen on.
func Dialable(address endpoint.Address) error {
	if address.Port == 0 || address.Host == "0.0.0.0" || address.Host == "::" {
		return fmt.Errorf("no peer can dial %s", address)
	}
	return nil
}

func checkAddresses(members []chain.Founder) error {
	owners := map[endpoint.Address]string{}
	for _, member := range members {
		for _, address := range member.Addresses {
			if err := Dialable(address); err != nil {
				return fmt.Errorf("member %s: %w", member.Name, err)
			}
			if owner, taken := owners[address]; taken {
				return fmt.Errorf("address %s is used twice, by members %s and %s", address, owner, member.Name)
			}
			owners[address] = member.Name
		}
	}
	return nil
}
