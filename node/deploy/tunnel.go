package deploy

import (
	"context"
	"net"
	"sync"
)

// tunnel is a loopback port here that leads to an address as a host sees it. So a
// node's RPC is never open to the network, and the keys that sign stay here.
type tunnel struct {
	listener *net.TCPListener
	cancel   context.CancelFunc
	work     sync.WaitGroup
}

func openTunnel(l link, to string) (*tunnel, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &tunnel{listener: listener, cancel: cancel}
	t.work.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			t.work.Go(func() { forward(ctx, conn, l, to) })
		}
	})
	return t, nil
}

// forward hands ssh the socket itself. Its client sees any failure as a closed connection.
func forward(ctx context.Context, conn *net.TCPConn, l link, to string) {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer socket.Close()
	cmd := l.command(ctx, []string{"-W", to})
	cmd.Stdin, cmd.Stdout = socket, socket
	_ = cmd.Run()
	_ = conn.CloseWrite() // the shared connection may hold the socket too
}

func (t *tunnel) url() string { return "http://" + t.listener.Addr().String() }

func (t *tunnel) close() {
	_ = t.listener.Close()
	t.cancel()
	t.work.Wait()
}
