package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const dialTimeout = 3 * time.Second

// stopped looks for what would keep the home's node from starting or from voting.
// It leaves the store closed: opening it writes files, perhaps as another user.
func (f *Findings) stopped(ctx context.Context, h *home.Home) {
	f.ports(ctx, "rpc.listen", h.Config.RPC.Listen)
	f.ports(ctx, "p2p.listen", h.Config.P2P.Listen...)
	if address := h.Config.RPC.MetricsListen; address != nil {
		f.ports(ctx, "rpc.metrics_listen", *address)
	}
	dir := h.DataDir()
	if entries, err := os.ReadDir(dir); len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		f.add(Warning, Home, "mount the data volume, or `tagma restore` a backup; otherwise the node fetches the chain, and a validator votes after its REJOIN",
			"%s is missing or empty", dir)
		dir = h.Dir
	}
	f.probeDisk(dir)
	f.founders(ctx, h)
}

func (f *Findings) ports(ctx context.Context, setting string, addresses ...endpoint.Address) {
	for _, address := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			f.add(Fault, Port, "if this node holds the port, it is still starting or it hangs; otherwise stop what does, or change "+setting,
				"%s cannot be used: %v", setting, err)
		}
	}
}

// founders tries the addresses that the node would dial first. Only the store knows
// what governance has changed since genesis, so these are warnings.
func (f *Findings) founders(ctx context.Context, h *home.Home) {
	errs := make([]error, len(h.Genesis.Members))
	var dials sync.WaitGroup
	for i := range h.Genesis.Members {
		founder := &h.Genesis.Members[i]
		addresses := founder.Addresses
		for _, peer := range h.Config.P2P.Peers {
			if peer.Key == founder.NodeKey {
				addresses = peer.Addresses
			}
		}
		if founder.NodeKey != h.NodeKey.Public() {
			dials.Go(func() { errs[i] = reach(ctx, addresses) })
		}
	}
	dials.Wait()
	for i, err := range errs {
		if err != nil {
			link := client.Link{Name: h.Genesis.Members[i].Name, LastError: err.Error()}
			f.missingLink(&link)
		}
	}
}

// reach fails if there are addresses and none takes a connection.
func reach(ctx context.Context, addresses []endpoint.Address) (err error) {
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address.String()); err == nil {
			return conn.Close()
		}
	}
	return err
}
