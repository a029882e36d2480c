package chain

import (
	"errors"
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
)

// Committee is the validators of one epoch of one chain, and judges what they
// sign. It is immutable.
type Committee struct {
	Genesis crypto.Hash
	Charter *Charter
	// Validators are the members with power, in the charter's order. A Seat indexes it.
	Validators []Member

	scheme       crypto.Scheme
	quorum, weak Power
}

// NewCommittee seats the validators of a valid charter.
func NewCommittee(scheme crypto.Scheme, genesis crypto.Hash, charter *Charter) *Committee {
	c := &Committee{Genesis: genesis, Charter: charter, scheme: scheme, quorum: charter.Quorum(), weak: charter.WeakQuorum()}
	for _, m := range charter.Members {
		if m.Power > 0 {
			c.Validators = append(c.Validators, m)
		}
	}
	return c
}

// Size is n, the number of validators.
func (c *Committee) Size() int { return len(c.Validators) }

// Epoch is the charter's.
func (c *Committee) Epoch() Epoch { return c.Charter.Epoch }

// Primary is the validator that proposes in view.
func (c *Committee) Primary(view View) Seat {
	n := uint64(c.Size())
	return Seat((uint64(c.Epoch())%n + uint64(view)%n) % n)
}

// SeatOf finds the validator whose node has that key.
func (c *Committee) SeatOf(node crypto.PublicKey) (Seat, bool) {
	for i := range c.Validators {
		if c.Validators[i].NodeKey == node {
			return Seat(i), true
		}
	}
	return 0, false
}

// Seated reports whether seat is one of this committee's.
func (c *Committee) Seated(seat Seat) bool { return seat >= 0 && int(seat) < c.Size() }

// Power adds up the power of seats, which must all be this committee's.
func (c *Committee) Power(seats Seats) (sum Power) {
	for seat := range seats.All() {
		sum += c.Validators[seat].Power
	}
	return sum
}

// Quorum reports whether seats hold more than two thirds of the power.
func (c *Committee) Quorum(seats Seats) bool { return c.Power(seats) >= c.quorum }

// WeakQuorum reports whether seats hold at least a third of the power.
func (c *Committee) WeakQuorum(seats Seats) bool { return c.Power(seats) >= c.weak }

// Sign makes signer's vote for s.
func (c *Committee) Sign(signer crypto.Signer, s Statement) Vote {
	return Vote{s, signer.Sign(s.Message(c.Genesis))}
}

// VerifyVote reports whether the validator in seat signed vote in this epoch.
func (c *Committee) VerifyVote(seat Seat, vote Vote) bool {
	return c.Seated(seat) && vote.Epoch == c.Epoch() &&
		c.scheme.Verify([]crypto.BLSPublicKey{c.Validators[seat].BLSKey}, vote.Message(c.Genesis), vote.Signature)
}

// Combine aggregates the shares of signers on s, and reports whether the result
// is valid. It does not ask that the signers be a quorum.
func (c *Committee) Combine(s Statement, signers Seats, share func(Seat) crypto.BLSSignature) (Certificate, bool) {
	var shares []crypto.BLSSignature
	for seat := range signers.All() {
		shares = append(shares, share(seat))
	}
	sig, ok := c.scheme.Combine(c.keys(signers), s.Message(c.Genesis), shares)
	return Certificate{s, signers, sig}, ok
}

func (c *Committee) keys(seats Seats) (keys []crypto.BLSPublicKey) {
	for seat := range seats.All() {
		keys = append(keys, c.Validators[seat].BLSKey)
	}
	return keys
}

// Verify checks that a quorum of this committee signed cert as a vote of that kind.
func (c *Committee) Verify(cert *Certificate, kind VoteKind) error {
	if cert.Kind != kind || cert.Epoch != c.Epoch() {
		return fmt.Errorf("the certificate is for %s, not for a %s of epoch %d", cert.Statement, kind, c.Epoch())
	}
	for seat := range cert.Signers.All() {
		if !c.Seated(seat) {
			return fmt.Errorf("the certificate names seat %d of %d", seat, c.Size())
		}
	}
	if !c.Quorum(cert.Signers) {
		return fmt.Errorf("the certificate's signers hold power %d, and a quorum is %d", c.Power(cert.Signers), c.quorum)
	}
	if !c.scheme.Verify(c.keys(cert.Signers), cert.Message(c.Genesis), cert.Signature) {
		return errors.New("the certificate's signature is not that of its signers")
	}
	return nil
}

// VerifyCertified checks that this committee committed the header.
func (c *Committee) VerifyCertified(block *Certified) error {
	header, cert := &block.Header, &block.Certificate
	if cert.Digest != header.Hash() || cert.Height != header.Height || cert.Epoch != header.Epoch {
		return fmt.Errorf("the certificate is not for this header of height %d", header.Height)
	}
	return c.Verify(cert, Commit)
}

// Next checks that this committee handed over as h says, and seats the next one.
func (c *Committee) Next(h *Handover) (*Committee, error) {
	if h.Next.Epoch != c.Epoch()+1 || h.Last.Header.NextCharter != h.Next.Hash() {
		return nil, fmt.Errorf("the header at height %d does not end epoch %d with this member list", h.Last.Header.Height, c.Epoch())
	}
	if err := errors.Join(c.VerifyCertified(&h.Last), h.Next.Validate()); err != nil {
		return nil, fmt.Errorf("end of epoch %d: %w", c.Epoch(), err)
	}
	return NewCommittee(c.scheme, c.Genesis, &h.Next), nil
}

// CheckProposal applies the limits, which need no state and no signature check.
func (c *Committee) CheckProposal(p *Proposal) error {
	limits, id := c.Charter.Limits, IDOf(c.Genesis)
	if p.Epoch != c.Epoch() {
		return fmt.Errorf("the proposal is for epoch %d, not %d", p.Epoch, c.Epoch())
	}
	if n, size := len(p.Txs), p.Txs.Size(); n == 0 || n > int(limits.BlockTxs) || size > int(limits.BlockBytes) {
		return fmt.Errorf("the proposal has %d transactions and %d bytes, outside the limits", n, size)
	}
	for i, tx := range p.Txs {
		if len(tx.raw) > int(limits.TxBytes) || tx.Chain() != id {
			return fmt.Errorf("transaction %d of the proposal is too large or for another chain", i)
		}
	}
	return nil
}
