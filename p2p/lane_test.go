package p2p

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/stretchr/testify/require"
)

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	var want []delivery
	send := func(data string) {
		require.True(t, a.Send(b.key, Bodies, []byte(data)))
		want = append(want, delivery{a.key, Bodies, data})
	}
	for i := range 2000 {
		send(fmt.Sprint(i))
	}
	for _, size := range []int{0, coalesceBytes - frameHeaderBytes - 1, coalesceBytes, DefaultMaxMessageBytes, 1} {
		send(strings.Repeat("x", size))
	}
	require.False(t, a.Send(b.key, Bodies, make([]byte, DefaultMaxMessageBytes+1)))
	require.False(t, a.Send(b.key, laneCount, nil))
	require.False(t, a.Send(a.key, Bodies, nil))
	b.awaitCount(len(want))
	for i, got := range b.deliveries() {
		require.True(t, got == want[i], "frame %d", i)
	}
}

func TestStalledLaneIsBoundedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	release := b.blockLane(Bulk)
	chunk := make([]byte, 1<<20)
	traffic := &a.metrics.lanes[Bulk]

	// A whole window leaves with no acknowledgement, where yamux's default would stop at 256 KiB.
	queued := streamWindowBytes/len(chunk) - 1
	for range queued {
		require.True(t, a.Send(b.key, Bulk, chunk))
	}
	a.await("the window to fill", func() bool { return count(traffic.sent.messages) == queued })

	for a.Send(b.key, Bulk, chunk) {
		queued++
		require.LessOrEqual(t, queued*len(chunk), a.config.budget(laneBudgets[Bulk])+streamWindowBytes+2*len(chunk))
	}
	require.Equal(t, 1, count(traffic.dropped[queueFull]))
	require.True(t, a.Send(b.key, Votes, []byte("vote")))
	b.awaitDelivery(a, Votes, "vote")
	release()
	b.awaitCount(queued + 1)
}

func TestQueueBoundsItsCount(t *testing.T) {
	q := newQueue(1)
	for range queueMessages {
		require.True(t, q.push(nil))
	}
	require.False(t, q.push(nil))
}

func TestDroppedStreamIsOpenedAgain(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	b.locked(func() { b.onReceive = func(Lane, []byte) error { return errors.New("bad frame") } })
	for round := range 2 * streamsPerPeer {
		require.True(t, a.Send(b.key, Votes, fmt.Append(nil, round)))
		b.await("the stream to be dropped", func() bool {
			return count(b.metrics.lanes[Votes].dropped[rejected]) == round+1 && len(b.streams(a, Votes.protocol(), network.DirInbound)) == 0
		})
		// This frame follows the reset on the connection, so A has seen that too.
		require.True(t, b.Send(a.key, Bulk, fmt.Append(nil, round)))
		a.awaitDelivery(b, Bulk, fmt.Sprint(round))
	}
	require.Len(t, b.deliveries(), 2*streamsPerPeer)
	require.Equal(t, 1, a.linkEvents(b.key))
}

func TestFrameOverTheReceiversLimitIsRefused(t *testing.T) {
	t.Parallel()
	b := startNode(t, 1, func(c *Config) { c.MaxMessageBytes = 4 })
	a := startNode(t, 0, dialing(b.peer()))
	awaitMesh(a, b)
	require.True(t, a.Send(b.key, Votes, []byte("12345")))
	a.Publish(Blocks, []byte("12345"))
	// A refused message is not marked as seen, so it may be asked for and refused again.
	b.await("both refusals", func() bool {
		return count(b.metrics.lanes[Votes].dropped[tooLarge]) == 1 && count(b.metrics.topics[Blocks].dropped[tooLarge]) > 0
	})
	require.Empty(t, b.deliveries())
}

func TestPeerCannotHoldManyStreams(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	var last network.Stream
	for range streamsPerPeer + 1 {
		var err error
		last, err = a.host.Network().NewStream(t.Context(), b.host.ID())
		require.NoError(t, err)
	}
	_, err := last.Read(make([]byte, 1))
	require.ErrorIs(t, err, network.ErrReset)
}

type countingWriter struct{ writes int }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.writes++
	return len(p), nil
}

func TestSmallFramesShareOneWrite(t *testing.T) {
	var w countingWriter
	require.NoError(t, writeFrames(&w, bytes.Fields(bytes.Repeat([]byte("vote "), 1000))))
	require.Equal(t, 1, w.writes)
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02hi\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		const limit = 1000
		var frames [][]byte
		reader := bufio.NewReader(bytes.NewReader(input))
		for {
			data, err := readFrame(reader, limit)
			if err != nil {
				require.True(t, errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errFrameTooLarge))
				break
			}
			require.LessOrEqual(t, len(data), limit)
			frames = append(frames, data)
		}
		var again bytes.Buffer
		require.NoError(t, writeFrames(&again, frames))
		require.True(t, bytes.HasPrefix(input, again.Bytes()))
	})
}
