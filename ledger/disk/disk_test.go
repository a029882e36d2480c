package disk_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
)

var anyKey = rapid.SliceOfN(rapid.SampledFrom([]byte{1, 2, 0xff}), 1, 3)

func TestMemdiskAgainstAMap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) { checkAgainstAMap(t, memdisk.New()) })
}

func TestPebbleAgainstAMap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		d, err := pebbledisk.Open("db", pebbledisk.Options{FS: vfs.NewMem(), WriteBufferBytes: 64 << 10})
		require.NoError(t, err)
		checkAgainstAMap(t, d)
		require.NoError(t, d.Close())
	})
}

func checkAgainstAMap(t *rapid.T, d disk.Disk) {
	model, frozen, snapshot := map[string]string{}, map[string]string{}, d.Snapshot()
	t.Repeat(map[string]func(*rapid.T){
		"write": func(t *rapid.T) {
			var batch disk.Batch
			for range rapid.IntRange(1, 5).Draw(t, "ops") {
				key, other := anyKey.Draw(t, "key"), anyKey.Draw(t, "other")
				switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
				case kind == 0:
					batch.Delete(key)
					delete(model, string(key))
				case kind == 1 && string(key) < string(other):
					batch.DeleteRange(key, other)
					maps.DeleteFunc(model, func(k, _ string) bool { return string(key) <= k && k < string(other) })
				default:
					batch.Set(key, other[1:])
					model[string(key)] = string(other[1:])
				}
			}
			require.NoError(t, d.Write(&batch, disk.Durability(rapid.Bool().Draw(t, "sync"))))
		},
		"snapshot": func(*rapid.T) {
			snapshot.Release()
			frozen, snapshot = maps.Clone(model), d.Snapshot()
		},
		"": func(t *rapid.T) {
			checkReader(t, d, model)
			checkReader(t, snapshot, frozen)
		},
	})
}

func checkReader(t *rapid.T, r disk.Reader, model map[string]string) {
	from := anyKey.Draw(t, "from")
	value, found, err := r.Get(from)
	require.NoError(t, err)
	want, present := model[string(from)]
	require.Equal(t, []any{want, present}, []any{string(value), found})

	to, order := disk.PrefixEnd(anyKey.Draw(t, "to")), disk.Order(rapid.Bool().Draw(t, "order"))
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < string(from) || to != nil && k >= string(to) })
	if order == disk.Descending {
		slices.Reverse(keys)
	}
	var seen []string
	require.NoError(t, r.Scan(from, to, order, func(key, value []byte) bool {
		require.Equal(t, model[string(key)], string(value))
		seen = append(seen, string(key))
		return len(seen) < 4
	}))
	require.True(t, slices.Equal(keys[:min(4, len(keys))], seen), "want %q, got %q", keys, seen)
}

func TestPrefixEnd(t *testing.T) {
	require.Equal(t, []byte{1, 3}, disk.PrefixEnd([]byte{1, 2}))
	require.Equal(t, []byte{2}, disk.PrefixEnd([]byte{1, 0xff}))
	require.Nil(t, disk.PrefixEnd([]byte{0xff}))
}
