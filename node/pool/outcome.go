package pool

import (
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Verdict is what became of a transaction that a client sent.
type Verdict uint8

// The verdicts. All but the first two are refusals.
const (
	Pending       Verdict = iota // in the pool
	Final                        // in a block that is on this node's disk
	TooLarge                     // past the charter's limit
	WrongChain                   // its chain ID is not this chain's
	BadSignature                 // its sender did not sign it
	UnknownSender                // its sender has no account
	NonceUsed                    // a committed transaction has its nonce: another, or this very one
	NonceHeld                    // another pending transaction has its nonce
	NonceTooFar                  // more than MaxNonceGap ahead
	Busy                         // the pool is full
	Syncing                      // the node is too far behind to judge it
)

// MaxNonceGap is how far a nonce may run ahead of its sender's next.
const MaxNonceGap = 1 << 16

// Outcome is a verdict with its facts.
type Outcome struct {
	Verdict Verdict

	// For Final: the receipt's place, and the result, which must not be changed.
	Index  uint32
	Height chain.Height
	Result *chain.Result

	// For NonceUsed and NonceTooFar: the sender's next nonce to commit.
	NextNonce uint64
	// For NonceHeld: the transaction that holds the nonce.
	Holder crypto.Hash
}
