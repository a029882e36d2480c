package state

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

// itemHeaderBytes is what an item takes in an encoded chunk, beside its key and value.
const itemHeaderBytes = 8

var (
	// ErrNoSpan means that the tree has no subtree at a span.
	ErrNoSpan = errors.New("the state has no such span")
	// ErrBadChunk means that a chunk is not part of the state it should belong to.
	ErrBadChunk = errors.New("the chunk is not part of this state")

	errChunkFull = errors.New("chunk is full")
)

// Chunk is all the keys of one subtree, with the siblings above it: enough to
// check it against the root alone. Its siblings also name what else there is to
// fetch, so a whole state is copied by asking for the zero Span, and then for
// each span that Rest gives, in any order and from anyone.
type Chunk struct {
	Siblings proof.Siblings
	Items    []Item // in the order of their paths, and at least one
}

// Chunk returns the leftmost subtree of span that is as large as fits in about
// maxBytes. One item always fits.
func (t *Tree) Chunk(r disk.Reader, span Span, maxBytes int) (*Chunk, error) {
	var above []cursor // the inner nodes from the span down to its leftmost leaf
	at, err := cursor{tree: t, node: t.root}.descend(r, func(c cursor) int {
		if c.span.depth < span.depth {
			return span.first.Bit(c.span.depth)
		}
		above = append(above, c)
		return c.outermost(0)
	})
	if err != nil {
		return nil, err
	}
	if at.node == nil || at.span.depth < span.depth {
		return nil, ErrNoSpan
	}
	var leaves []leaf
	size := 0
	collect := func(l leaf) error {
		f := l.fields()
		if size += itemHeaderBytes + len(f.key) + f.valueSize; size > maxBytes && len(leaves) > 0 {
			return errChunkFull
		}
		leaves = append(leaves, l)
		return nil
	}
	if err := t.walk(r, at.node, at.span, collect); err != nil {
		return nil, err
	}
	for i := len(above) - 1; i >= 0; i-- {
		if parent, fitted := above[i], len(leaves); parent.node.children[0] != nil {
			if err := t.walk(r, parent.node.children[1], parent.span.child(1), collect); errors.Is(err, errChunkFull) {
				leaves = leaves[:fitted]
				break
			} else if err != nil {
				return nil, err
			}
		}
		at = above[i]
	}
	chunk := &Chunk{Siblings: at.siblings, Items: make([]Item, len(leaves))}
	for i := range leaves {
		f := leaves[i].fields()
		chunk.Items[i].Key = f.key
		if chunk.Items[i].Value, err = t.value(r, leaves[i].path, f); err != nil {
			return nil, err
		}
	}
	return chunk, nil
}

// Checked is a chunk that belongs to the state under a root.
type Checked struct {
	root   crypto.Hash
	span   Span
	chunk  *Chunk
	leaves []leaf
}

// Check verifies the chunk against a state root. Any goroutine may call it.
func (c *Chunk) Check(root crypto.Hash) (*Checked, error) {
	depth := len(c.Siblings)
	if len(c.Items) == 0 || depth > proof.PathBits {
		return nil, ErrBadChunk
	}
	leaves := make([]leaf, len(c.Items))
	for i, item := range c.Items {
		leaves[i] = leaf{proof.PathOf(item.Key), newEntry(item.Key, item.Value)}
		if i > 0 && (leaves[i-1].path.Compare(&leaves[i].path) >= 0 || leaves[i].path.Shared(&leaves[0].path) < depth) {
			return nil, ErrBadChunk
		}
	}
	if c.Siblings.Root(leaves[0].path, hashLeaves(leaves, depth)) != root {
		return nil, ErrBadChunk
	}
	return &Checked{root, spanAt(leaves[0].path, depth), c, leaves}, nil
}

// Root is the state root that the chunk was checked against.
func (c *Checked) Root() crypto.Hash { return c.root }

// Span is the subtree that the chunk holds.
func (c *Checked) Span() Span { return c.span }

// Rest is the subtrees that, with the chunk, make up a span that contains it.
func (c *Checked) Rest(within Span) []Span {
	var rest []Span
	for depth := c.span.depth - 1; depth >= within.depth; depth-- {
		if c.chunk.Siblings[depth] != (crypto.Hash{}) {
			rest = append(rest, spanAt(c.span.first, depth).child(1-c.span.first.Bit(depth)))
		}
	}
	return rest
}

// Save adds the chunk's keys to the batch. Load reads a state once all its
// chunks are saved.
func (c *Checked) Save(area Area, batch *disk.Batch) {
	for i := range c.leaves {
		area.store(batch, &c.leaves[i], c.chunk.Items[i].Value, true)
	}
}

// Bytes encodes the chunk.
func (c *Chunk) Bytes() []byte {
	var b cryptobyte.Builder
	c.Siblings.Write(&b)
	for _, item := range c.Items {
		b.AddUint32(uint32(len(item.Key)))
		b.AddUint32(uint32(len(item.Value)))
		b.AddBytes(item.Key)
		b.AddBytes(item.Value)
	}
	return b.BytesOrPanic()
}

// ParseChunk decodes what Bytes gave. The chunk refers to data.
func ParseChunk(data []byte) (*Chunk, error) {
	var c Chunk
	s := cryptobyte.String(data)
	ok := c.Siblings.Read(&s)
	for ok && !s.Empty() {
		var item Item
		var keySize, valueSize uint32
		ok = s.ReadUint32(&keySize) && s.ReadUint32(&valueSize) && s.ReadBytes(&item.Key, int(keySize)) && s.ReadBytes(&item.Value, int(valueSize))
		c.Items = append(c.Items, item)
	}
	if !ok {
		return nil, errors.New("malformed chunk of the state")
	}
	return &c, nil
}
