package p2p

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/stretchr/testify/require"
)

// scriptedConn is a secured connection on which the peer says what the test wrote.
type scriptedConn struct {
	sec.SecureConn
	id      peer.ID
	script  io.Reader
	written bytes.Buffer
}

func (c *scriptedConn) RemotePeer() peer.ID         { return c.id }
func (c *scriptedConn) Read(p []byte) (int, error)  { return c.script.Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error) { return c.written.Write(p) }

func FuzzHello(f *testing.F) {
	n := startNode(f, 0)
	good, err := binary.Append(nil, binary.BigEndian, hello{wireVersion, testChain, 7})
	require.NoError(f, err)
	for _, member := range []bool{true, false} {
		f.Add(good, member)
		f.Add(good[:20], member)
		f.Add(append([]byte{wireVersion + 1}, good[1:]...), member)
	}
	member, outsider := peerID(testKey(1).Public()), peerID(testKey(99).Public())
	f.Fuzz(func(t *testing.T, input []byte, isMember bool) {
		conn := &scriptedConn{id: outsider, script: bytes.NewReader(input)}
		if isMember {
			conn.id = member
		}
		socket, _ := net.Pipe()
		w := &wire{SecureConn: conn, socket: socket}
		defer w.Close()
		err := gate{net: n.Network}.admit(t.Context(), w)
		whole := len(input) >= len(good)
		require.Equal(t, isMember && whole && bytes.HasPrefix(input, good[:1+len(testChain)]), err == nil)
		if whole {
			require.Equal(t, err, outcome(conn.written.Bytes()[0]).err())
			require.Equal(t, input[0] != wireVersion, errors.Is(err, ErrOtherVersion))
		}
	})
}
