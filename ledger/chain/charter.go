package chain

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
)

const (
	// MaxMembers bounds a charter's list, followers included.
	MaxMembers = 256
	// MaxPower bounds one member's power, so that no sum overflows.
	MaxPower Power = 1 << 32
)

// Member is one organisation. With power 0 it follows the chain and does not vote.
type Member struct {
	Name string `json:"name"`
	// NodeKey is the node's identity on the network. It also signs REJOIN.
	NodeKey crypto.PublicKey `json:"nodeKey"`
	// BLSKey signs votes, and Possession proves that the member holds it.
	BLSKey     crypto.BLSPublicKey `json:"blsKey"`
	Possession crypto.BLSSignature `json:"proofOfPossession"`
	// AdminKey signs governance transactions, and can stay offline.
	AdminKey crypto.PublicKey `json:"adminKey"`
	Power    Power            `json:"power"`
}

var memberName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckName refuses what cannot be a member's name. A name is safe to print anywhere.
func CheckName(name string) error {
	if !memberName.MatchString(name) {
		return fmt.Errorf("member name %.80q must be 1 to 63 letters, digits, dots, dashes or underscores, and start with a letter or digit", name)
	}
	return nil
}

// Validate checks what can be checked of one member alone.
func (m *Member) Validate(scheme crypto.Scheme) error {
	switch err := CheckName(m.Name); {
	case err != nil:
		return err
	case m.Power > MaxPower:
		return fmt.Errorf("member %s has power %d, and the most is %d", m.Name, m.Power, MaxPower)
	case m.NodeKey == crypto.PublicKey{} || m.AdminKey == crypto.PublicKey{}:
		return fmt.Errorf("member %s lacks its nodeKey or adminKey", m.Name)
	case !m.BLSKey.VerifyPossession(scheme, m.Possession):
		return fmt.Errorf("the proofOfPossession of member %s does not match its blsKey", m.Name)
	}
	return nil
}

// Append encodes m.
func (m *Member) Append(dst []byte) []byte {
	dst = append(append(codec.AppendBytes(dst, m.Name), m.NodeKey[:]...), m.BLSKey[:]...)
	return codec.U64(append(append(dst, m.Possession[:]...), m.AdminKey[:]...), m.Power)
}

// Read decodes what Append wrote.
func (m *Member) Read(r *codec.Reader) {
	m.Name = string(r.Bytes())
	r.Fill(m.NodeKey[:])
	r.Fill(m.BLSKey[:])
	r.Fill(m.Possession[:])
	r.Fill(m.AdminKey[:])
	m.Power = Power(r.U64())
}

// Charter holds the rules of one epoch. A charter in use is never changed; to
// make the next one, change a Clone.
type Charter struct {
	Epoch   Epoch    `json:"epoch"`
	Version Version  `json:"version"`
	Limits  Limits   `json:"limits"`
	Members []Member `json:"members"`
}

// Clone returns a deep copy.
func (c *Charter) Clone() *Charter {
	clone := *c
	clone.Members = slices.Clone(c.Members)
	return &clone
}

// Validate checks the limits and the list as a whole. Member.Validate checks each entry.
func (c *Charter) Validate() error {
	if len(c.Members) > MaxMembers {
		return fmt.Errorf("there are %d members, and the most is %d", len(c.Members), MaxMembers)
	}
	if c.TotalPower() == 0 {
		return errors.New("no member has voting power")
	}
	owners := map[string]string{}
	for _, m := range c.Members {
		for _, id := range []string{"name " + strings.ToLower(m.Name), "key " + m.NodeKey.String(), "key " + m.AdminKey.String(), "key " + m.BLSKey.String()} {
			if owner, taken := owners[id]; taken {
				return fmt.Errorf("%s is used twice, by members %s and %s", id, owner, m.Name)
			}
			owners[id] = m.Name
		}
	}
	return c.Limits.Validate()
}

// TotalPower is W.
func (c *Charter) TotalPower() (total Power) {
	for i := range c.Members {
		total += c.Members[i].Power
	}
	return total
}

// Quorum is the least power above two thirds of the total.
func (c *Charter) Quorum() Power { return 2*c.TotalPower()/3 + 1 }

// WeakQuorum is the least power that is at least a third of the total.
func (c *Charter) WeakQuorum() Power { return (c.TotalPower() + 2) / 3 }

// Tolerance is how many validators may fail or lie, whichever they are, while the
// others remain a quorum.
func (c *Charter) Tolerance() (failures int) {
	spare := c.TotalPower() - min(c.Quorum(), c.TotalPower())
	for _, m := range slices.SortedFunc(slices.Values(c.Members), func(a, b Member) int { return cmp.Compare(b.Power, a.Power) }) {
		if m.Power == 0 || m.Power > spare {
			break
		}
		spare -= m.Power
		failures++
	}
	return failures
}

// Member returns the first member that matches, or nil.
func (c *Charter) Member(match func(*Member) bool) *Member {
	for i := range c.Members {
		if match(&c.Members[i]) {
			return &c.Members[i]
		}
	}
	return nil
}

// MemberAt returns the member whose node has that key, or nil.
func (c *Charter) MemberAt(node crypto.PublicKey) *Member {
	return c.Member(func(m *Member) bool { return m.NodeKey == node })
}

// MemberNamed returns the member with that name, in any letter case, or nil.
func (c *Charter) MemberNamed(name string) *Member {
	return c.Member(func(m *Member) bool { return strings.EqualFold(m.Name, name) })
}

// Hash is what Header.NextCharter holds.
func (c *Charter) Hash() crypto.Hash { return crypto.Sum(c.Append([]byte("tagma/charter\x00"))) }

// Append encodes c.
func (c *Charter) Append(dst []byte) []byte {
	return codec.AppendList(c.Limits.Append(codec.U32(codec.U64(dst, c.Epoch), c.Version)), c.Members)
}

// Read decodes what Append wrote.
func (c *Charter) Read(r *codec.Reader) {
	c.Epoch, c.Version = Epoch(r.U64()), Version(r.U32())
	c.Limits.Read(r)
	c.Members = codec.ReadList[Member](r, crypto.BLSPublicKeySize+crypto.BLSSignatureSize)
}
