package load

import (
	"encoding/binary"
	"runtime"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Payload makes the payload of a stream's k-th transaction. It is called concurrently.
type Payload func(k uint64) []byte

// Stream is an endless run of transactions whose senders take turns. Whoever takes
// one must see it to a block, or its sender's later ones wait for that nonce.
type Stream struct {
	genesis    crypto.Hash
	senders    []crypto.PrivateKey
	firstNonce uint64

	mu      sync.Mutex
	payload Payload
	next    uint64
	ahead   chain.Txs // signed already, from next on
	late    int
}

// NewStream returns a stream in which every sender starts at firstNonce.
func NewStream(genesis crypto.Hash, senders []crypto.PrivateKey, firstNonce uint64, payload Payload) *Stream {
	return &Stream{genesis: genesis, senders: senders, firstNonce: firstNonce, payload: payload}
}

// SetPayload changes what the transactions that are not yet taken do.
func (s *Stream) SetPayload(payload Payload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.payload, s.ahead = payload, nil
}

// SignAhead has the next n transactions ready, so that a run does not pay for signing.
func (s *Stream) SignAhead(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, more := s.next+uint64(len(s.ahead)), make(chain.Txs, max(0, n-len(s.ahead)))
	inParallel(len(more), func(i int) { more[i] = s.sign(from+uint64(i), s.payload) })
	s.ahead = append(s.ahead, more...)
}

// Take returns the next n transactions, and signs those that are not ready.
func (s *Stream) Take(n int) chain.Txs {
	txs := make(chain.Txs, n)
	s.mu.Lock()
	from, payload, ready := s.next, s.payload, copy(txs, s.ahead)
	s.next, s.ahead, s.late = from+uint64(n), s.ahead[ready:], s.late+n-ready
	s.mu.Unlock()
	for i := ready; i < n; i++ {
		txs[i] = s.sign(from+uint64(i), payload)
	}
	return txs
}

// SignedLate counts the transactions that Take had to sign.
func (s *Stream) SignedLate() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.late
}

func (s *Stream) sign(k uint64, payload Payload) chain.Tx {
	senders := uint64(len(s.senders))
	draft := chain.Draft{Genesis: s.genesis, Kind: chain.ApplicationTx, Nonce: s.firstNonce + k/senders, Payload: payload(k)}
	return draft.Sign(s.senders[k%senders])
}

// Keys derives n keys from seed.
func Keys(seed crypto.Seed, n int) []crypto.PrivateKey {
	keys := make([]crypto.PrivateKey, n)
	inParallel(n, func(i int) {
		keys[i] = crypto.NewPrivateKey(crypto.Seed(crypto.Sum(binary.BigEndian.AppendUint64(seed[:], uint64(i)))))
	})
	return keys
}

// Addresses returns the accounts of keys.
func Addresses(keys []crypto.PrivateKey) []chain.Address {
	addresses := make([]chain.Address, len(keys))
	for i, key := range keys {
		addresses[i] = key.Public()
	}
	return addresses
}

// inParallel calls do for 0 to n-1, on every core.
func inParallel(n int, do func(i int)) {
	var wg sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for core := range cores {
		wg.Go(func() {
			for i := n * core / cores; i < n*(core+1)/cores; i++ {
				do(i)
			}
		})
	}
	wg.Wait()
}
