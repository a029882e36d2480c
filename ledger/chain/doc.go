// Package chain is Tagma's vocabulary, with the bytes that are hashed and signed:
// transactions, proposals, headers, votes, certificates, members and genesis. It
// does no I/O, and imports only crypto and the address types of p2p/endpoint.
package chain
