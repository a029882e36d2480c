// Package ledger executes blocks and stores them with all that follows from
// them: results, the authenticated state and the indexes.
//
// One goroutine, the writer, owns a Ledger. Its changes are staged, and Sync
// makes them durable in one write and publishes a View, which any goroutine may
// read. Only blocks, results and votes are in that write. The state and the
// indexes stay in memory until Flush writes them behind, and Open executes
// again the blocks that they lack.
//
// It imports crypto and the packages below ledger/, but no Pebble, and it
// starts no goroutine and reads no clock.
package ledger
