package state

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	ics23 "github.com/cosmos/ics23/go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/state/icsproof"
	"github.com/tagma-ledger/tagma/ledger/state/proof"
)

type model map[string]string

// root is the definition of the hash, with none of the package's code.
func (m model) root() crypto.Hash {
	var subtree func(keys []string, depth int) [32]byte
	subtree = func(keys []string, depth int) [32]byte {
		switch len(keys) {
		case 0:
			return [32]byte{}
		case 1:
			path, value := sha256.Sum256([]byte(keys[0])), sha256.Sum256([]byte(m[keys[0]]))
			value = sha256.Sum256(value[:])
			return sha256.Sum256(slices.Concat([]byte{0}, path[:], value[:]))
		}
		var sides [2][]string
		for _, key := range keys {
			bit := sha256.Sum256([]byte(key))[depth/8] >> (7 - depth%8) & 1
			sides[bit] = append(sides[bit], key)
		}
		left, right := subtree(sides[0], depth+1), subtree(sides[1], depth+1)
		return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
	}
	return subtree(slices.Collect(maps.Keys(m)), 0)
}

func save(t require.TestingT, d disk.Disk, tree, saved *Tree) {
	var batch disk.Batch
	require.NoError(t, tree.Save(d, saved, &batch))
	require.NoError(t, d.Write(&batch, disk.Synced))
}

func resident(n *node) int {
	if n == nil {
		return 0
	}
	return len(n.entries) + resident(n.children[0]) + resident(n.children[1])
}

func TestTreeAgainstAMap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		budget := rapid.SampledFrom([]int{0, 500, 20_000, 1 << 30}).Draw(t, "budget")
		keyCount := rapid.SampledFrom([]int{3, 30, 300}).Draw(t, "keys")
		area, d := Area(rapid.Bool().Draw(t, "area")), memdisk.New()
		tree, m := New(area, budget), model{}
		saved, lagging := tree, tree // as in a ledger, the tree that is saved is not the newest
		old, oldDisk, oldModel := tree, d.Snapshot(), model{}
		anyKey := rapid.Map(rapid.IntRange(0, keyCount), func(i int) string { return fmt.Sprint("k", i) })
		t.Repeat(map[string]func(*rapid.T){
			"update": func(t *rapid.T) {
				var changes []Change
				deleting := rapid.IntRange(0, 4).Draw(t, "deleting")
				for _, key := range rapid.SliceOfNDistinct(anyKey, keyCount/10, keyCount, rapid.ID).Draw(t, "changed") {
					size := rapid.SampledFrom([]int{0, 1, 2, inlineBytes, inlineBytes + 1, 200}).Draw(t, "size")
					change := Change{[]byte(key), bytes.Repeat([]byte{7}, size), rapid.IntRange(0, 3).Draw(t, "delete") < deleting}
					if m[key] = string(change.Value); change.Delete {
						delete(m, key)
					}
					changes = append(changes, change)
				}
				var err error
				lagging = tree
				tree, err = tree.Update(d, changes)
				require.NoError(t, err)
				require.Equal(t, m.root(), tree.Root())
			},
			"save": func(t *rapid.T) {
				save(t, d, lagging, saved)
				saved = lagging
			},
			"trim": func(*rapid.T) { tree = tree.Trim(saved) },
			"hold": func(*rapid.T) { old, oldDisk, oldModel = tree, d.Snapshot(), maps.Clone(m) },
			"restart": func(t *rapid.T) {
				save(t, d, tree, saved)
				loaded, err := Load(d, area, budget)
				require.NoError(t, err)
				require.Equal(t, tree.Root(), loaded.Root())
				require.LessOrEqual(t, resident(loaded.root), budget)
				tree, saved, lagging = loaded, loaded, loaded
			},
			"copy by chunks": func(t *rapid.T) { checkChunks(t, tree, d, m) },
			"": func(t *rapid.T) {
				require.Equal(t, resident(tree.root), tree.residentBytes)
				key := anyKey.Draw(t, "key")
				checkKey(t, tree, d, m, key)
				checkKey(t, old, oldDisk, oldModel, key)
				checkList(t, tree, d, m, key[:rapid.IntRange(0, 2).Draw(t, "prefix")], anyKey.Draw(t, "after"))
			},
		})
	})
}

func checkKey(t require.TestingT, tree *Tree, r disk.Reader, m model, name string) {
	key, root := []byte(name), tree.Root()
	value, found, err := tree.Get(r, key)
	require.NoError(t, err)
	want, present := m[name]
	require.Equal(t, []any{want, present}, []any{string(value), found})
	if len(m) == 0 {
		return
	}
	p, err := tree.Prove(r, key)
	require.NoError(t, err)
	encoded, err := p.MarshalBinary()
	require.NoError(t, err)
	var decoded proof.Proof
	require.NoError(t, decoded.UnmarshalBinary(encoded))
	require.NoError(t, decoded.Verify(root, key, value, found))
	require.Error(t, decoded.Verify(root, key, value, !found))

	if valueHash := crypto.Sum(value); found {
		require.True(t, ics23.VerifyMembership(ics23.SmtSpec, root[:], icsproof.Convert(p, key, value), key, valueHash[:]))
	} else {
		require.True(t, ics23.VerifyNonMembership(ics23.SmtSpec, root[:], icsproof.Convert(p, key, nil), key))
	}
}

func checkList(t *rapid.T, tree *Tree, r disk.Reader, m model, prefix, after string) {
	limit := rapid.SampledFrom([]int{1, 5, 1000}).Draw(t, "limit")
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(key, prefix) && key > after && len(want) < limit {
			want = append(want, key+"="+m[key])
		}
	}
	items, err := tree.List(r, []byte(prefix), []byte(after), limit)
	require.NoError(t, err)
	for _, item := range items {
		got = append(got, fmt.Sprintf("%s=%s", item.Key, item.Value))
	}
	require.Equal(t, want, got)
}

func checkChunks(t *rapid.T, tree *Tree, r disk.Reader, m model) {
	if len(m) == 0 {
		return
	}
	maxBytes, target := rapid.SampledFrom([]int{0, 700, 1 << 20}).Draw(t, "chunk"), memdisk.New()
	for missing := []Span{{}}; len(missing) > 0; missing = missing[1:] {
		span, err := ParseSpan(missing[0].Bytes())
		require.NoError(t, err)
		sent, err := tree.Chunk(r, span, maxBytes)
		require.NoError(t, err)
		require.True(t, len(sent.Items) == 1 || len((&Chunk{Items: sent.Items}).Bytes()) <= maxBytes+2)
		chunk, err := ParseChunk(sent.Bytes())
		require.NoError(t, err)
		checked, err := chunk.Check(tree.Root())
		require.NoError(t, err)
		require.True(t, span.Contains(checked.Span()))
		var batch disk.Batch
		checked.Save(false, &batch)
		require.NoError(t, target.Write(&batch, disk.Synced))
		missing = append(missing, checked.Rest(span)...)
	}
	copied, err := Load(target, false, 1<<20)
	require.NoError(t, err)
	require.Equal(t, tree.Root(), copied.Root())
	checkList(t, copied, target, m, "", "")
}

func filled(t require.TestingT, keys, budget int) (*Tree, *memdisk.Disk) {
	changes := make([]Change, keys)
	for i := range changes {
		changes[i] = Change{Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, i)}
	}
	d, empty := memdisk.New(), New(false, budget)
	tree, err := empty.Update(d, changes)
	require.NoError(t, err)
	save(t, d, tree, empty)
	return tree, d
}

func TestLargeStateKeepsToItsBudget(t *testing.T) {
	const budget = 100_000
	tree, d := filled(t, 40_000, budget)
	loaded, err := Load(d, false, budget)
	require.NoError(t, err)
	for _, within := range []*Tree{tree.Trim(tree), loaded} {
		require.Equal(t, tree.Root(), within.Root())
		require.InDelta(t, budget-500, resident(within.root), 500)
		for i := 0; i < 40_000; i += 997 {
			checkKey(t, within, d, model{fmt.Sprint("k", i): fmt.Sprint(i)}, fmt.Sprint("k", i))
		}
	}
}

func TestNoByteOfAProofOrAChunkCanChange(t *testing.T) {
	tree, d := filled(t, 50, 1<<20)
	chunk, err := tree.Chunk(d, Span{}, 100)
	require.NoError(t, err)
	accepts := map[string]func([]byte) bool{string(chunk.Bytes()): func(data []byte) bool {
		chunk, err := ParseChunk(data)
		if err == nil {
			_, err = chunk.Check(tree.Root())
		}
		return err == nil
	}}
	for key, present := range map[string]bool{"k7": true, "absent": false} {
		p, err := tree.Prove(d, []byte(key))
		require.NoError(t, err)
		encoded, err := p.MarshalBinary()
		require.NoError(t, err)
		accepts[string(encoded)] = func(data []byte) bool {
			return p.UnmarshalBinary(data) == nil && p.Verify(tree.Root(), []byte(key), []byte("7"), present) == nil
		}
	}
	for good, accept := range accepts {
		require.True(t, accept([]byte(good)))
		for bit := range 8 * len(good) {
			bad := []byte(good)
			bad[bit/8] ^= 1 << (bit % 8)
			require.False(t, accept(bad), "bit %d", bit)
			require.False(t, accept(bad[:bit/8]), "length %d", bit/8)
		}
	}
}

func TestTrueLeavesCannotProveAPresentKeyAbsent(t *testing.T) {
	tree, d := filled(t, 24, 1<<20)
	leaves := []*proof.Neighbor{nil}
	require.NoError(t, tree.Each(d, func(key, value []byte) error {
		p, err := tree.Prove(d, key)
		leaves = append(leaves, &proof.Neighbor{Key: key, ValueHash: crypto.Sum(value), Siblings: p.Siblings})
		return err
	}))
	for _, victim := range leaves[1:] {
		for _, left := range leaves {
			for _, right := range leaves {
				require.Error(t, (&proof.Proof{Left: left, Right: right}).Verify(tree.Root(), victim.Key, nil, false))
			}
		}
	}
}

func FuzzChunk(f *testing.F) {
	tree, d := filled(f, 20, 1<<20)
	chunk, err := tree.Chunk(d, Span{}, 100)
	require.NoError(f, err)
	f.Add(chunk.Bytes())
	f.Add(Span{}.child(1).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if span, err := ParseSpan(data); err == nil {
			if _, err := tree.Chunk(d, span, 100); err != nil {
				require.ErrorIs(t, err, ErrNoSpan)
			}
		}
		if chunk, err := ParseChunk(data); err == nil {
			require.Equal(t, data, chunk.Bytes())
			_, _ = chunk.Check(tree.Root())
		}
	})
}
