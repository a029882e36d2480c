package pebbledisk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// witnessFile lies in the store's folder.
	witnessFile  = "WRITES"
	witnessBytes = 8 + crc32.Size
)

// writesKey holds the number of writes. No caller's key starts with 0.
var writesKey = []byte{0}

// witness notices the loss of synced writes. Pebble does not: it takes a newest
// log that is cut short or damaged for one that a crash tore, it does not miss a
// log that is gone, and a node would start without its last votes.
//
// Each write adds 1 to a key, and when a synced one has ended the count is copied
// to a file. That file is never synced, so it costs no wait, and after a power cut
// it may be behind. It is never ahead of an intact store.
type witness struct {
	file  vfs.File
	ended atomic.Uint64 // writes
}

func openWitness(fs vfs.FS, dir string, db *pebble.DB) (*witness, error) {
	var held tally
	value, closer, err := db.Get(writesKey)
	if err == nil {
		err = errors.Join(held.MergeOlder(value), closer.Close())
	}
	if err != nil && !errors.Is(err, pebble.ErrNotFound) {
		return nil, err
	}
	w := new(witness)
	w.ended.Store(uint64(held))
	if w.file, err = fs.OpenReadWrite(fs.PathJoin(dir, witnessFile), vfs.WriteCategoryUnspecified); err != nil {
		return nil, err
	}
	var record [witnessBytes]byte
	_, err = w.file.ReadAt(record[:], 0)
	synced := binary.BigEndian.Uint64(record[:])
	if err == nil && record == witnessRecord(synced) && synced > uint64(held) {
		err = fmt.Errorf("%w: it holds %d of %d synced writes", ErrDamaged, held, synced)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		_ = w.file.Close()
		return nil, err
	}
	return w, nil
}

func witnessRecord(writes uint64) (record [witnessBytes]byte) {
	binary.BigEndian.PutUint64(record[:], writes)
	binary.BigEndian.PutUint32(record[8:], crc32.ChecksumIEEE(record[:8]))
	return record
}

// confirm notes that a number of writes are durable.
func (w *witness) confirm(writes uint64) error {
	record := witnessRecord(writes)
	_, err := w.file.WriteAt(record[:], 0)
	return err
}

// tally is the pebble.ValueMerger that adds up the operands of writesKey.
type tally uint64

var (
	oneWrite = binary.AppendUvarint(nil, 1)
	tallying = &pebble.Merger{Name: "tagma.tally", Merge: func(_, value []byte) (pebble.ValueMerger, error) {
		t := new(tally)
		return t, t.MergeNewer(value)
	}}
)

func (t *tally) MergeOlder(value []byte) error { return t.MergeNewer(value) }

func (t *tally) MergeNewer(value []byte) error {
	writes, _ := binary.Uvarint(value)
	*t += tally(writes)
	return nil
}

func (t *tally) Finish(bool) ([]byte, io.Closer, error) {
	return binary.AppendUvarint(nil, uint64(*t)), nil, nil
}
