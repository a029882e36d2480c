// Package chaintest makes keys, members, chains, transactions and certificates
// that are the same on every run, for tests and the simulator. It panics when
// misused. It imports crypto, ledger/chain and ledger/app/accounts, and not testing.
package chaintest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// DefaultBalance is what each account starts with unless Options says otherwise.
const DefaultBalance chain.Amount = 1_000_000

// Seed returns the i-th seed of a family, such as "account".
func Seed(family string, i int) crypto.Seed {
	return crypto.Seed(crypto.Sum(fmt.Appendf(nil, "%s %d", family, i)))
}

// Key returns the Ed25519 key of Seed(family, i).
func Key(family string, i int) crypto.PrivateKey { return crypto.NewPrivateKey(Seed(family, i)) }

// Equal returns the powers of n validators that have 1 each.
func Equal(n int) []chain.Power { return slices.Repeat([]chain.Power{1}, n) }

// Options describe a chain. The zero value has four equal validators and no account.
type Options struct {
	// Name tells chains with the same keys apart.
	Name string
	// Powers has one entry for each member; 0 makes a follower.
	Powers []chain.Power
	// Accounts is how many are funded, each with Balance. Account 0 is an issuer.
	Accounts  int
	Balance   chain.Amount
	Consensus chain.Engine
	Limits    chain.Limits
	// RealBLS uses crypto.BLS, with the keys of Seed("bls", i), instead of the stand-in Scheme.
	RealBLS bool
}

// Identity is a member with its secrets.
type Identity struct {
	chain.Member
	Node, Admin crypto.PrivateKey
	Signer      crypto.Signer
}

// Network is a chain with all of its keys.
type Network struct {
	Genesis *chain.Genesis
	Hash    crypto.Hash
	Scheme  crypto.Scheme
	// Committee is that of epoch 0.
	Committee *chain.Committee
	// Members are the founders, named node0, node1, …, and then those of Recruit.
	// With followers among them, a member's index is not its seat.
	Members  []Identity
	Accounts []crypto.PrivateKey
}

// New founds the chain that o describes, with the built-in application.
func New(o Options) *Network {
	n := &Network{Scheme: Scheme{}, Genesis: &chain.Genesis{
		Name:        cmp.Or(o.Name, "test"),
		Consensus:   cmp.Or(o.Consensus, chain.PBFT),
		Version:     chain.ProtocolVersion,
		Limits:      cmp.Or(o.Limits, chain.DefaultLimits()),
		Application: chain.Opening{Name: accounts.Name},
	}}
	if o.RealBLS {
		n.Scheme = crypto.BLS{}
	}
	if o.Powers == nil {
		o.Powers = Equal(4)
	}
	for i, power := range o.Powers {
		n.Recruit()
		n.Members[i].Power = power
		n.Genesis.Members = append(n.Genesis.Members, chain.Founder{Member: n.Members[i].Member})
	}
	opening := &n.Genesis.Application
	for i := range o.Accounts {
		n.Accounts = append(n.Accounts, Key("account", i))
		opening.Balances = append(opening.Balances, chain.Balance{Address: n.Address(i), Amount: cmp.Or(o.Balance, DefaultBalance)})
	}
	if o.Accounts > 0 {
		opening.Issuers = []chain.Address{n.Address(0)}
	}
	n.Reseal()
	return n
}

// Reseal brings Hash and Committee up to date after a change to Genesis.
func (n *Network) Reseal() {
	n.Hash = n.Genesis.Hash()
	n.Committee = chain.NewCommittee(n.Scheme, n.Hash, n.Genesis.Charter())
}

// Recruit adds the next identity to Members, with power 0 and in no charter. Its
// keys can join by governance, or replace another member's.
func (n *Network) Recruit() Identity {
	i := len(n.Members)
	id := Identity{Node: Key("node", i), Admin: Key("admin", i), Signer: NewSigner(Seed("bls", i))}
	if n.Scheme == (crypto.BLS{}) {
		id.Signer = crypto.NewBLSPrivateKey(Seed("bls", i))
	}
	id.Member = chain.Member{Name: fmt.Sprint("node", i), NodeKey: id.Node.Public(), AdminKey: id.Admin.Public(),
		BLSKey: id.Signer.Public(), Possession: crypto.ProvePossession(id.Signer)}
	n.Members = append(n.Members, id)
	return id
}

// Address is that of the i-th funded account.
func (n *Network) Address(i int) chain.Address { return n.Accounts[i].Public() }

// Transfer pays amount from one funded account to another.
func (n *Network) Transfer(from, to int, nonce uint64, amount chain.Amount) chain.Tx {
	return n.Tx(n.Accounts[from], nonce, accounts.Transfer(n.Address(to), amount, nil))
}

// Tx signs operations of the built-in application.
func (n *Network) Tx(sender crypto.PrivateKey, nonce uint64, ops ...accounts.Op) chain.Tx {
	payload, err := accounts.Encode(ops...)
	if err != nil {
		panic(err)
	}
	return n.Sign(sender, chain.ApplicationTx, nonce, payload)
}

// Sign signs any payload, such as one of governance.
func (n *Network) Sign(sender crypto.PrivateKey, kind chain.TxKind, nonce uint64, payload []byte) chain.Tx {
	return chain.Draft{Genesis: n.Hash, Kind: kind, Nonce: nonce, Payload: payload}.Sign(sender)
}

// SignerAt returns the voting key of a seat in c, which may be of any epoch.
func (n *Network) SignerAt(c *chain.Committee, seat chain.Seat) crypto.Signer {
	for i := range n.Members {
		if n.Members[i].BLSKey == c.Validators[seat].BLSKey {
			return n.Members[i].Signer
		}
	}
	panic(fmt.Sprintf("chaintest: the key of %s is not one of this network's", c.Validators[seat].Name))
}

// Vote signs s for a seat in c.
func (n *Network) Vote(c *chain.Committee, seat chain.Seat, s chain.Statement) chain.Vote {
	return c.Sign(n.SignerAt(c, seat), s)
}

// Certify aggregates the votes of seats for s, a quorum or not. Without seats it
// takes the lowest ones that make a quorum.
func (n *Network) Certify(c *chain.Committee, s chain.Statement, seats ...chain.Seat) chain.Certificate {
	var signers chain.Seats
	for _, seat := range seats {
		signers.Add(seat)
	}
	for seat := chain.Seat(0); len(seats) == 0 && !c.Quorum(signers); seat++ {
		signers.Add(seat)
	}
	cert, ok := c.Combine(s, signers, func(seat chain.Seat) crypto.BLSSignature { return n.Vote(c, seat, s).Signature })
	if !ok {
		panic("chaintest: the committee does not use this network's scheme")
	}
	return cert
}

// Commit certifies header in view 0, with seats as for Certify.
func (n *Network) Commit(c *chain.Committee, header chain.Header, seats ...chain.Seat) chain.Certified {
	s := chain.Statement{Kind: chain.Commit, Epoch: header.Epoch, Height: header.Height, Digest: header.Hash()}
	return chain.Certified{Header: header, Certificate: n.Certify(c, s, seats...)}
}
