package procnet

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that systems give to outgoing connections, so
// that a node finds its own still free when it restarts.
const (
	lowestPort  = 10_000
	highestPort = 32_000
)

// FreePorts returns the first of n consecutive loopback ports that are free now.
func FreePorts(n int) (int, error) {
	for range 100 {
		if base := lowestPort + rand.IntN(highestPort-lowestPort-n); allFree(base, n) {
			return base, nil
		}
	}
	return 0, errors.New("found no run of free loopback ports")
}

func allFree(base, n int) bool {
	for port := base; port < base+n; port++ {
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

// Loopback returns the host:port of a local port.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
