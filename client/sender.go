package client

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Message is a transaction before a Sender gives it a nonce and signs it.
type Message struct {
	Kind       chain.TxKind // 0 for chain.ApplicationTx
	ValidUntil chain.Time   // 0 for never
	Payload    []byte
}

// Never is a random validUntil after the year 5000, for a transaction whose nonce
// came from a node. Two programs that get the same nonce for the same payment then
// sign different bytes, so one is refused, and not told of the other's success.
func Never() chain.Time { return FarFuture + rand.N(FarFuture) }

// FarFuture is the least value of Never.
const FarFuture chain.Time = 1e14

// Sender sends the transactions of one key. It keeps the nonce, gathers concurrent
// calls into batches, and signs each message only once, so that no retry can pay
// twice. Nothing else should send with the key meanwhile; if something does, the
// messages that lose their nonce are refused and the Sender carries on.
type Sender struct {
	client *Client
	key    crypto.PrivateKey

	// turn is held by the caller that sends for all, and guards the fields below it.
	turn   chan struct{}
	next   uint64
	synced bool      // next is the account's next free nonce
	open   []*parcel // signed and not settled, in nonce order

	mu    sync.Mutex // guards queue, and each parcel's outcome and group
	queue []*parcel  // not signed yet
}

// parcel is a message on its way.
type parcel struct {
	Message
	tx      chain.Tx
	outcome Outcome
	group   *group // nil for the filler of a gap
}

// group is the parcels of one call. It is done when none is left unsettled.
type group struct {
	left int
	done chan struct{}
}

func (g *group) settleOne() {
	if g.left--; g.left == 0 {
		close(g.done)
	}
}

// NewSender sends through c for the account of key.
func NewSender(c *Client, key crypto.PrivateKey) *Sender {
	return &Sender{client: c, key: key, turn: make(chan struct{}, 1)}
}

// Address is the account that sends.
func (s *Sender) Address() chain.Address { return s.key.Public() }

// Send sends one application payload, and waits until it is final. A failed
// transaction is no error: look at the receipt's status. The receipt is never nil.
// If ctx ends after the signing, it holds the hash of what may still commit.
func (s *Sender) Send(ctx context.Context, payload []byte) (*Receipt, error) {
	out, err := s.SendAll(ctx, Message{Payload: payload})
	if err == nil {
		err = out[0].Err()
	}
	return &out[0].Receipt, err
}

// SendAll sends messages in order, and waits until each is final or refused. The
// outcomes are valid even with an error: one with a zero hash was never signed,
// and any other that is not final or refused goes out again with the next call.
func (s *Sender) SendAll(ctx context.Context, messages ...Message) ([]Outcome, error) {
	g := &group{left: len(messages), done: make(chan struct{})}
	parcels := make([]parcel, len(messages))
	s.mu.Lock()
	for i := range messages {
		parcels[i] = parcel{Message: messages[i], group: g, outcome: Outcome{Receipt: Receipt{Status: Unknown}}}
		s.queue = append(s.queue, &parcels[i])
	}
	s.mu.Unlock()

	var err error
	for err == nil && !s.finished(g) {
		select {
		case <-g.done:
		case <-ctx.Done():
			err = giveUp(ctx, nil)
		case s.turn <- struct{}{}:
			if !s.finished(g) {
				err = s.round(ctx)
			}
			<-s.turn
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if g.left == 0 {
		err = nil
	} else {
		s.queue = slices.DeleteFunc(s.queue, func(p *parcel) bool { return p.group == g })
	}
	out := make([]Outcome, len(parcels))
	for i := range parcels {
		out[i] = parcels[i].outcome
	}
	return out, err
}

func (s *Sender) finished(g *group) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return g.left == 0
}

// round signs what is queued, and delivers it after what earlier rounds left open.
func (s *Sender) round(ctx context.Context) error {
	genesis, err := s.client.GenesisHash(ctx)
	if err != nil {
		return fmt.Errorf("asking for the genesis hash: %w", err)
	}
	if !s.synced && len(s.open) == 0 {
		account, err := s.client.Account(ctx, s.Address(), false)
		if err != nil {
			return fmt.Errorf("asking for the nonce: %w", err)
		}
		s.next, s.synced = account.NextNonce(), true
	}
	if s.synced {
		s.signQueued(genesis)
	}
	txs := make(chain.Txs, len(s.open))
	for i, p := range s.open {
		txs[i] = p.tx
	}
	out, err := s.client.Deliver(ctx, txs)
	s.settle(genesis, out)
	return err
}

func (s *Sender) signQueued(genesis crypto.Hash) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.queue), MaxBatch-len(s.open))
	for _, p := range s.queue[:n] {
		s.sign(p, genesis, s.next)
		s.next++
	}
	s.open, s.queue = append(s.open, s.queue[:n]...), s.queue[n:]
}

func (s *Sender) sign(p *parcel, genesis crypto.Hash, nonce uint64) {
	p.tx = chain.Draft{Genesis: genesis, Kind: max(p.Kind, chain.ApplicationTx), Nonce: nonce, ValidUntil: cmp.Or(p.ValidUntil, Never()), Payload: p.Payload}.Sign(s.key)
	p.outcome.Hash = p.tx.Hash()
}

// settle hands out the outcomes of the open parcels. Where a refusal left a gap
// before one that is still open, it fills the gap with an expired copy of that
// one, which uses the nonce and does nothing else.
func (s *Sender) settle(genesis crypto.Hash, out []Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var open []*parcel // from the last to the first
	for i, p := range slices.Backward(s.open) {
		if p.outcome = out[i]; !p.outcome.settled() {
			open = append(open, p)
			continue
		}
		s.synced = s.synced && p.outcome.Refusal == nil
		if p.group != nil {
			p.group.settleOne()
		}
		if p.outcome.leavesGap() && len(open) > 0 {
			filler := &parcel{Message: open[len(open)-1].Message}
			filler.ValidUntil = 1
			s.sign(filler, genesis, p.tx.Nonce())
			open = append(open, filler)
		}
	}
	slices.Reverse(open)
	s.open = open
}
