package p2p

import (
	"bufio"
	"errors"
	"io"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// waitingStreams is how many streams of a lane may wait for its reader. An
// honest peer opens the next only when the last has failed.
const waitingStreams = 2

// laneBudgets is the size of each lane's queue, in largest messages.
var laneBudgets = [laneCount]int{Votes: 1, Bodies: 4, Bulk: 2}

func (l Lane) protocol() protocol.ID { return protocolPrefix + protocol.ID("/lane/"+l.String()) }

func (n *Network) serveLanes() {
	for lane := range laneCount {
		n.host.SetStreamHandler(lane.protocol(), func(stream network.Stream) {
			if l := n.remote(stream.Conn().RemotePeer()).alive(); l != nil {
				select {
				case l.incoming[lane] <- stream:
					return
				default:
				}
			}
			_ = stream.Reset()
		})
	}
}

// readLane feeds the Handler from the peer's streams for lane, one after another.
func (l *link) readLane(lane Lane) {
	select {
	case l.remote.receiving[lane] <- struct{}{}:
		defer func() { <-l.remote.receiving[lane] }()
	case <-l.ctx.Done():
		return
	}
	for {
		select {
		case stream := <-l.incoming[lane]:
			err := l.readStream(lane, stream)
			_ = stream.Reset()
			l.remote.net.config.Logger.Debug("stream ended", "peer", l.remote.key, "lane", lane, "cause", err)
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) readStream(lane Lane, stream io.Reader) error {
	n := l.remote.net
	traffic := &n.metrics.lanes[lane]
	reader := bufio.NewReader(stream)
	for {
		data, err := readFrame(reader, n.config.MaxMessageBytes)
		if errors.Is(err, errFrameTooLarge) {
			traffic.drop(tooLarge, 1)
		}
		if err != nil {
			return err
		}
		if err := l.ctx.Err(); err != nil {
			return err
		}
		traffic.received.add(1, len(data))
		if err := n.handler.Receive(l.remote.key, lane, data); err != nil {
			traffic.drop(rejected, 1)
			return err
		}
	}
}

// writeLane sends what is queued for lane until the link ends.
func (l *link) writeLane(lane Lane) {
	traffic := &l.remote.net.metrics.lanes[lane]
	writer := laneWriter{link: l, lane: lane}
	left := l.outgoing[lane].drain(l.ctx, func(frames [][]byte, bytes int) {
		if writer.send(frames) == nil {
			traffic.sent.add(len(frames), bytes)
		} else {
			traffic.drop(streamBroken, len(frames))
		}
	})
	traffic.drop(notLinked, left)
}

// laneWriter keeps a lane's outgoing stream, and opens another when the peer has dropped it.
type laneWriter struct {
	link   *link
	lane   Lane
	stream network.Stream
	// wrote is whether any byte of the current batch has left.
	wrote bool
}

func (w *laneWriter) send(frames [][]byte) (err error) {
	if w.stream != nil {
		w.wrote = false
		// A stream that was dropped while idle takes no bytes, so the batch can go on the next without repeats.
		if err = w.write(frames); err == nil || w.wrote {
			return err
		}
	}
	r := w.link.remote
	if w.stream, err = r.net.host.NewStream(withoutDialing(w.link.ctx), r.id, w.lane.protocol()); err != nil {
		return err
	}
	return w.write(frames)
}

func (w *laneWriter) write(frames [][]byte) error {
	err := writeFrames(w, frames)
	if err != nil {
		_ = w.stream.Reset()
		w.stream = nil
	}
	return err
}

func (w *laneWriter) Write(p []byte) (int, error) {
	n, err := w.stream.Write(p)
	w.wrote = w.wrote || n > 0
	return n, err
}
