package p2p

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A frame is its length, in four big-endian bytes, and then its data.
const (
	frameHeaderBytes = 4
	coalesceBytes    = 64 << 10
)

var errFrameTooLarge = errors.New("the frame is over the size limit")

// Buffers are shared by all lanes, because most lanes are idle at any moment.
var frameWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, coalesceBytes) }}

// writeFrames joins small frames into one write, and passes most of a large one through uncopied.
func writeFrames(w io.Writer, frames [][]byte) error {
	buffer := frameWriters.Get().(*bufio.Writer)
	buffer.Reset(w)
	defer func() {
		buffer.Reset(nil)
		frameWriters.Put(buffer)
	}()
	for _, data := range frames {
		// The first error sticks, and Flush returns it.
		_, _ = buffer.Write(binary.BigEndian.AppendUint32(buffer.AvailableBuffer(), uint32(len(data))))
		_, _ = buffer.Write(data)
	}
	return buffer.Flush()
}

// readFrame returns the next frame's data in a slice of its own.
func readFrame(r *bufio.Reader, limitBytes int) ([]byte, error) {
	header, err := r.Peek(frameHeaderBytes)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header)
	if int64(size) > int64(limitBytes) {
		return nil, fmt.Errorf("%w: %d bytes, of %d", errFrameTooLarge, size, limitBytes)
	}
	_, _ = r.Discard(frameHeaderBytes)
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}
