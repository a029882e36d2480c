package gov

import (
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// ChangeKind is the first byte of a change.
type ChangeKind uint8

// The kinds of change. Those up to KindSetAddresses name a member.
const (
	KindAddMember ChangeKind = iota + 1
	KindRemoveMember
	KindSetPower
	KindReplaceNodeKey
	KindReplaceBLSKey
	KindReplaceAdminKey
	KindSetAddresses
	KindAddIssuer
	KindRemoveIssuer
	KindSetLimits
	KindSetVersion
)

// MaxAddresses bounds the network addresses of one member.
const MaxAddresses = 8

// Change is one step of a proposal. The function named after each kind fills the
// fields that it uses.
type Change struct {
	Kind       ChangeKind          `json:"type"`
	Member     string              `json:"member,omitzero"`
	Power      chain.Power         `json:"power,omitzero"`
	NodeKey    crypto.PublicKey    `json:"nodeKey,omitzero"`
	BLSKey     crypto.BLSPublicKey `json:"blsKey,omitzero"`
	Possession crypto.BLSSignature `json:"proofOfPossession,omitzero"`
	AdminKey   crypto.PublicKey    `json:"adminKey,omitzero"`
	Addresses  []endpoint.Address  `json:"addresses,omitempty"`
	Issuer     chain.Address       `json:"issuer,omitzero"`
	Limits     chain.Limits        `json:"limits,omitzero"`
	Version    chain.Version       `json:"version,omitzero"`
}

// AddMember admits m with power 0, whatever m.Power says. Nodes dial it at addresses.
func AddMember(m chain.Member, addresses ...endpoint.Address) Change {
	return Change{Kind: KindAddMember, Member: m.Name, NodeKey: m.NodeKey, BLSKey: m.BLSKey,
		Possession: m.Possession, AdminKey: m.AdminKey, Addresses: addresses}
}

// RemoveMember takes a member off the list.
func RemoveMember(member string) Change { return Change{Kind: KindRemoveMember, Member: member} }

// SetPower promotes a follower, weighs a validator anew or, with 0, demotes it.
func SetPower(member string, power chain.Power) Change {
	return Change{Kind: KindSetPower, Member: member, Power: power}
}

// ReplaceNodeKey gives a member's node another identity on the network.
func ReplaceNodeKey(member string, key crypto.PublicKey) Change {
	return Change{Kind: KindReplaceNodeKey, Member: member, NodeKey: key}
}

// ReplaceBLSKey gives a member another voting key.
func ReplaceBLSKey(member string, key crypto.BLSPublicKey, possession crypto.BLSSignature) Change {
	return Change{Kind: KindReplaceBLSKey, Member: member, BLSKey: key, Possession: possession}
}

// ReplaceAdminKey gives a member another admin key. The open proposals and the
// approvals of the old one lapse.
func ReplaceAdminKey(member string, key crypto.PublicKey) Change {
	return Change{Kind: KindReplaceAdminKey, Member: member, AdminKey: key}
}

// SetAddresses replaces the addresses that the chain holds for a member's node.
func SetAddresses(member string, addresses ...endpoint.Address) Change {
	return Change{Kind: KindSetAddresses, Member: member, Addresses: addresses}
}

// AddIssuer makes an address an issuer of the application.
func AddIssuer(address chain.Address) Change { return Change{Kind: KindAddIssuer, Issuer: address} }

// RemoveIssuer undoes AddIssuer. The account keeps its balance.
func RemoveIssuer(address chain.Address) Change {
	return Change{Kind: KindRemoveIssuer, Issuer: address}
}

// SetLimits sets the limits that are not 0 in limits, and keeps the others.
func SetLimits(limits chain.Limits) Change { return Change{Kind: KindSetLimits, Limits: limits} }

// SetVersion raises the protocol version. Nodes that do not know it stop.
func SetVersion(version chain.Version) Change { return Change{Kind: KindSetVersion, Version: version} }

func (c *Change) namesMember() bool { return c.Kind <= KindSetAddresses }

func (c *Change) hasAddresses() bool { return c.Kind == KindAddMember || c.Kind == KindSetAddresses }

func (c *Change) hasBLSKey() bool { return c.Kind == KindAddMember || c.Kind == KindReplaceBLSKey }

func (c *Change) ofIssuer() bool { return c.Kind == KindAddIssuer || c.Kind == KindRemoveIssuer }

// keys returns the keys and proofs that a change of this kind holds, in the order of their bytes.
func (c *Change) keys() [][]byte {
	switch c.Kind {
	case KindAddMember:
		return [][]byte{c.NodeKey[:], c.BLSKey[:], c.Possession[:], c.AdminKey[:]}
	case KindReplaceNodeKey:
		return [][]byte{c.NodeKey[:]}
	case KindReplaceBLSKey:
		return [][]byte{c.BLSKey[:], c.Possession[:]}
	case KindReplaceAdminKey:
		return [][]byte{c.AdminKey[:]}
	case KindAddIssuer, KindRemoveIssuer:
		return [][]byte{c.Issuer[:]}
	}
	return nil
}

// Append encodes c.
func (c *Change) Append(dst []byte) []byte {
	dst = append(dst, byte(c.Kind))
	if c.namesMember() {
		dst = codec.AppendBytes(dst, c.Member)
	}
	for _, key := range c.keys() {
		dst = append(dst, key...)
	}
	switch {
	case c.hasAddresses():
		return appendAddresses(dst, c.Addresses)
	case c.Kind == KindSetPower:
		return codec.U64(dst, c.Power)
	case c.Kind == KindSetLimits:
		return c.Limits.Append(dst)
	case c.Kind == KindSetVersion:
		return codec.U32(dst, c.Version)
	}
	return dst
}

// Read decodes what Append wrote, and refuses what no chain could accept.
func (c *Change) Read(r *codec.Reader) {
	*c = Change{Kind: ChangeKind(r.U8())}
	if c.Kind < KindAddMember || c.Kind > KindSetVersion {
		r.Fail(fmt.Errorf("change type %d is unknown", c.Kind))
	}
	if c.namesMember() {
		c.Member = string(r.Bytes())
		r.Fail(chain.CheckName(c.Member))
	}
	for _, key := range c.keys() {
		if r.Fill(key); string(key) == string(make([]byte, len(key))) {
			r.Fail(errors.New("a key or its proof of possession is missing"))
		}
	}
	switch {
	case c.hasAddresses():
		c.Addresses = readAddresses(r)
	case c.Kind == KindSetPower:
		if c.Power = chain.Power(r.U64()); c.Power > chain.MaxPower {
			r.Fail(fmt.Errorf("power is %d, and the most is %d", c.Power, chain.MaxPower))
		}
	case c.Kind == KindSetLimits:
		c.Limits.Read(r)
	case c.Kind == KindSetVersion:
		c.Version = chain.Version(r.U32())
	}
}

func appendAddresses(dst []byte, addresses []endpoint.Address) []byte {
	dst = codec.U32(dst, len(addresses))
	for _, address := range addresses {
		dst = codec.AppendBytes(dst, address.String())
	}
	return dst
}

func readAddresses(r *codec.Reader) (addresses []endpoint.Address) {
	n := r.Count(4)
	if n > MaxAddresses {
		r.Fail(fmt.Errorf("there are %d addresses, and the most is %d", n, MaxAddresses))
		return nil
	}
	for range n {
		text := string(r.Bytes())
		address, err := endpoint.ParseAddress(text)
		if r.Fail(err); address.Port == 0 || address.String() != text {
			r.Fail(fmt.Errorf("address %.300q has no port or is not in its plain form", text))
		}
		addresses = append(addresses, address)
	}
	return addresses
}
