package node

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/explorer"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
	"github.com/tagma-ledger/tagma/node/rpc"
)

func (n *Node) serveClients(application app.Application) error {
	omitted := n.dropStartingState()
	c := n.home.Config.RPC
	n.server = rpc.New(rpc.Config{Listen: c.Listen, MetricsListen: c.MetricsListen, TLSCert: c.TLSCert, TLSKey: c.TLSKey,
		Tokens: c.Tokens, Public: c.Public, Hosts: c.Hosts, Origins: c.Origins,
		Genesis: n.home.Genesis, GenesisOmitted: omitted, GenesisHash: n.store.GenesisHash(), App: application, Registry: n.metrics.registry, Logger: n.log,
		Explorer: explorer.New(&n.metrics.activity, n.examine)}, n)
	n.metrics.registry.MustRegister(memberMetrics{n})
	if err := n.server.Start(); err != nil {
		return err
	}
	n.closers = append(n.closers, func() error { n.server.Close(); return nil })
	return nil
}

// dropStartingState frees a genesis's balances and state, which are in the store
// by now, if they are too many to serve. It returns how many it dropped.
func (n *Node) dropStartingState() int {
	slim, genesis := *n.home, *n.home.Genesis
	entries := genesis.Application.Entries()
	if entries <= rpc.MaxGenesisEntries {
		return 0
	}
	genesis.Application.Balances, genesis.Application.State = nil, nil
	slim.Genesis, n.home = &genesis, &slim
	return entries
}

// RPCURL is where the node serves clients.
func (n *Node) RPCURL() string { return n.server.URL() }

// Status is the replica's, as of its last Flush.
func (n *Node) Status() replica.Status { return *n.status.Load() }

// View returns the newest view whose blocks are on disk. The caller releases it.
func (n *Node) View() *ledger.View { return n.store.View() }

// Changed returns a channel that is closed when the next block is on disk.
func (n *Node) Changed() <-chan struct{} { return *n.changed.Load() }

// Submit implements rpc.Backend.
func (n *Node) Submit(ctx context.Context, txs chain.Txs, wait bool) ([]pool.Outcome, error) {
	s := pool.NewSubmission(txs, wait)
	if err := n.await(ctx, s, func(now consensus.Now) { n.replica.Submit(now, s) }); err != nil {
		return nil, err
	}
	return s.Outcomes, nil
}

// PendingTx implements rpc.Backend.
func (n *Node) PendingTx(ctx context.Context, hash crypto.Hash) (chain.Tx, bool) {
	tx, _ := ask(ctx, n, func(consensus.Now) chain.Tx {
		tx, _ := n.replica.Pool().Get(hash)
		return tx
	})
	return tx, tx.Bytes() != nil
}

// PendingNonce implements rpc.Backend.
func (n *Node) PendingNonce(ctx context.Context, address chain.Address) uint64 {
	nonce, _ := ask(ctx, n, func(consensus.Now) uint64 { return n.replica.Pool().PendingNonce(address) })
	return nonce
}

// Links implements rpc.Backend.
func (n *Node) Links() (links []rpc.Link) {
	for _, p := range n.network.Peers() {
		link := rpc.Link{Key: p.Key, Connected: p.Connected, RoundTrip: p.RoundTrip}
		if p.Address.Host != "" {
			link.Address = p.Address.String()
		}
		if p.LastError != nil {
			link.LastError = p.LastError.Error()
		}
		links = append(links, link)
	}
	return links
}

// Health implements rpc.Backend.
func (n *Node) Health() rpc.Health {
	usage := n.diskUsage()
	return rpc.Health{DiskFreeBytes: usage.AvailBytes, DiskTotalBytes: usage.TotalBytes, SyncTime: time.Duration(n.metrics.recentCommit.Load())}
}

// diskUsage is zero if the file system does not tell.
func (n *Node) diskUsage() vfs.DiskUsage {
	usage, _ := vfs.Default.GetDiskUsage(n.home.DataDir())
	return usage
}
