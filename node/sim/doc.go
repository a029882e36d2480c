// Package sim runs real replicas, with their pools, engines, ledgers and the
// built-in application, over a fake disk, network and clock. One seed decides a
// whole schedule: the network, the faults and what the Byzantine nodes do.
//
// A world holds one schedule. Faults and traitors act on it, the auditor judges
// it, and a failed check ends it with a panic that Run turns into a Violation.
//
// It may import every package that links neither Pebble nor libp2p's host.
package sim
