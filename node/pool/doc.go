// Package pool holds checked transactions until their nonces are used. It is
// single-threaded and does no I/O, and imports only crypto and ledger/chain.
package pool
