package ledger

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

// A key on disk costs microseconds, and a byte in a value next to nothing. So
// the indexes have no key per transaction. They are made of segments: rising
// positions under one prefix, from one flush.
//
// The history has a prefix for each address. The index of hashes has two tiers,
// and a tag of a few more hash bytes beside each position. New entries go under
// the first byte of their hash. In turn, each of these 256 shards is dealt out
// under two bytes, so that a lookup reads two short runs of segments.
const (
	tagBytes = 5
	// dealTxs is how many transactions are indexed for each shard that is dealt out.
	dealTxs = 8192
	// segmentBytes is the size at which a segment ends and another begins.
	segmentBytes = 1024
	// historyPrefixBytes of an address's hash tell it from all others.
	historyPrefixBytes = 12

	indexBits   = 16
	maxBlockTxs = 1 << indexBits
)

// Position is the place of a transaction in the chain. Skipped ones have none.
type Position struct {
	Height chain.Height
	Index  int
}

// place is a Position as one number, in the same order.
type place uint64

func (p Position) place() place { return place(p.Height)<<indexBits + place(p.Index) }

func (p place) position() Position {
	return Position{chain.Height(p >> indexBits), int(p % maxBlockTxs)}
}

// fingerprint is the start of a transaction's hash: its shard, then its tag.
type fingerprint [1 + tagBytes]byte

// blockIndex is what a block will add to the indexes. Until then, views search it.
type blockIndex struct {
	height    chain.Height
	bodyBytes int
	hashes    []fingerprint // by index
	mentions  []mention     // in rising order of index
}

type mention struct {
	address chain.Address
	index   uint16
}

func indexBlock(block *Executed) *blockIndex {
	count := block.Header.TxCount
	b := &blockIndex{block.Header.Height, block.Proposal.Txs.Size(), make([]fingerprint, 0, count), make([]mention, 0, 2*count)}
	for i := range block.Results {
		tx, result, index := &block.Proposal.Txs[i], &block.Results[i], uint16(len(b.hashes))
		if result.Code == chain.CodeSkipped {
			continue
		}
		hash := tx.Hash()
		b.hashes, b.mentions = append(b.hashes, fingerprint(hash[:])), append(b.mentions, mention{tx.Sender(), index})
		for _, party := range result.Parties {
			b.mentions = append(b.mentions, mention{party, index})
		}
	}
	return b
}

// above is the part of a backlog that is higher than height.
func above(backlog []*blockIndex, height chain.Height) []*blockIndex {
	if len(backlog) == 0 || height < backlog[0].height {
		return backlog
	}
	return backlog[min(len(backlog), int(height-backlog[0].height)+1):]
}

func historyPrefix(address chain.Address) (prefix [1 + historyPrefixBytes]byte) {
	hash := crypto.Sum(address[:])
	prefix[0] = byte(historySpace)
	copy(prefix[1:], hash[:])
	return prefix
}

// run collects the entries of one prefix: each a tag, then the distance from the
// place before. A segment is a piece of a run, keyed by its first place.
type run struct {
	packed []byte
	last   place
}

func (r *run) add(tag []byte, at place) {
	if len(r.packed) == 0 || at != r.last {
		r.packed, r.last = binary.AppendUvarint(append(r.packed, tag...), uint64(at-r.last)), at
	}
}

// entries yields the tags and places in packed, counting on from a place.
func entries(packed []byte, tagSize int, at place) iter.Seq2[[]byte, place] {
	return func(yield func([]byte, place) bool) {
		for len(packed) > tagSize {
			distance, n := binary.Uvarint(packed[tagSize:])
			if at += place(distance); n <= 0 || !yield(packed[:tagSize], at) {
				return
			}
			packed = packed[tagSize+n:]
		}
	}
}

// segment yields the entries under a key of an index.
func segment(key, value []byte) iter.Seq2[[]byte, place] {
	tagSize := tagBytes
	if space(key[0]) == historySpace {
		tagSize = 0
	}
	return entries(value, tagSize, place(binary.BigEndian.Uint64(key[len(key)-8:])))
}

// indexWriter adds the changes of the indexes to a batch.
type indexWriter struct {
	disk       disk.Reader
	batch      *disk.Batch
	earliest   place // entries before it are not wanted
	keys       int   // written so far
	key, value []byte
}

// writeIndexes indexes blocks of rising, consecutive heights.
func writeIndexes(r disk.Reader, batch *disk.Batch, m *mark, blocks []*blockIndex) error {
	w := &indexWriter{disk: r, batch: batch}
	if m.pruned {
		w.earliest, blocks = Position{Height: m.earliest}.place(), above(blocks, m.earliest-1)
	}
	dealt := m.indexed / dealTxs
	m.indexed += w.addHashes(blocks)
	for turn := dealt; turn < min(m.indexed/dealTxs, dealt+256); turn++ {
		if err := w.deal(byte(turn)); err != nil {
			return err
		}
	}
	if w.addHistory(blocks); m.pruned {
		return w.sweep(m)
	}
	return nil
}

func (w *indexWriter) write(prefix []byte, r *run, tagSize int) {
	var last place
	w.value = w.value[:0]
	for tag, at := range entries(r.packed, tagSize, 0) {
		if len(w.value) == 0 {
			w.key, last = binary.BigEndian.AppendUint64(append(w.key[:0], prefix...), uint64(at)), at
		}
		w.value, last = binary.AppendUvarint(append(w.value, tag...), uint64(at-last)), at
		if len(w.value) >= segmentBytes || at == r.last {
			w.batch.Set(w.key, w.value)
			w.value = w.value[:0]
			w.keys++
		}
	}
}

func (w *indexWriter) addHashes(blocks []*blockIndex) (count uint64) {
	var shards [256]run
	for _, block := range blocks {
		for i := range block.hashes {
			shards[block.hashes[i][0]].add(block.hashes[i][1:], Position{block.height, i}.place())
		}
		count += uint64(len(block.hashes))
	}
	for shard := range shards {
		w.write([]byte{byte(recentSpace), byte(shard)}, &shards[shard], tagBytes)
	}
	return count
}

// deal moves what the disk holds of one shard to the second tier.
func (w *indexWriter) deal(shard byte) error {
	var runs [256]run
	err := scanPrefix(w.disk, []byte{byte(recentSpace), shard}, func(key, value []byte) bool {
		for tag, at := range segment(key, value) {
			if at >= w.earliest {
				runs[tag[0]].add(tag, at)
			}
		}
		w.batch.Delete(key)
		return true
	})
	for second := range runs {
		w.write([]byte{byte(olderSpace), shard, byte(second)}, &runs[second], tagBytes)
	}
	return err
}

func (w *indexWriter) addHistory(blocks []*blockIndex) {
	type history struct {
		prefix [1 + historyPrefixBytes]byte
		run    run
	}
	var histories []history
	known := map[chain.Address]int{}
	for _, block := range blocks {
		for i := range block.mentions {
			m := &block.mentions[i]
			at, ok := known[m.address]
			if !ok {
				at = len(histories)
				known[m.address] = at
				histories = append(histories, history{prefix: historyPrefix(m.address)})
			}
			histories[at].run.add(nil, Position{block.height, int(m.index)}.place())
		}
	}
	slices.SortFunc(histories, func(a, b history) int { return bytes.Compare(a.prefix[:], b.prefix[:]) })
	for i := range histories {
		w.write(histories[i].prefix[:], &histories[i].run, 0)
	}
}

// sweep goes on round the indexes, several times as fast as they grow, and
// deletes the segments that lie wholly in pruned blocks.
func (w *indexWriter) sweep(m *mark) error {
	from, left := m.sweep, 4*w.keys+1024
	if from == nil {
		from = recentSpace.key()
	}
	m.sweep = nil
	return w.disk.Scan(from, (historySpace + 1).key(), disk.Ascending, func(key, value []byte) bool {
		if left--; left < 0 {
			m.sweep = bytes.Clone(key)
			return false
		}
		for _, at := range segment(key, value) {
			if at >= w.earliest {
				return true
			}
		}
		w.batch.Delete(key)
		return true
	})
}
