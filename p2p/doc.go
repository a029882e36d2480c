// Package p2p carries bytes between the nodes of one chain, and knows no ledger.
//
// Two nodes share one link: a TCP connection with TLS, which opens only if each
// admits the other's key and both have the same genesis. On it run a direct
// stream for each Lane, gossipsub for each Topic, and a private Kademlia DHT.
// Delivery is best effort: what a full queue or a broken link loses is counted,
// and never sent again here.
//
// Of Tagma's packages it imports only crypto and p2p/endpoint.
package p2p
