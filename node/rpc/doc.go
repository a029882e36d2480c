// Package rpc serves a node to its clients: JSON-RPC 2.0 over HTTP and WebSocket,
// the explorer, metrics and health checks. It reads published ledger views and
// hands transactions to a Backend, so no client can hold up consensus.
//
// It imports client for the types of the results, and does not link libp2p.
package rpc
