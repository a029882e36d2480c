// Package gov executes governance transactions. Members propose and approve
// changes with their admin keys, and a quorum of the present power passes one. A
// validator that lost its vote record rejoins with its node key.
//
// It imports only crypto, ledger/chain, ledger/app and p2p/endpoint.
package gov
