// Package client is the Go SDK: the types of the JSON-RPC interface, a [Client]
// with one method for each call, a [Sender] that keeps an account's nonces, and a
// [Verifier] that checks answers with nothing but the genesis file.
//
// It imports the ledger's vocabulary, and links neither Pebble nor libp2p's host.
package client
