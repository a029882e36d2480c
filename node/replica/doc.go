// Package replica drives one node: its engine, pool, ledger and catch-up, from
// epoch to epoch. It has no goroutine, clock or socket, so that the node and the
// simulator run the same code. It links neither Pebble nor libp2p.
package replica
