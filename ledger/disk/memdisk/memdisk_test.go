package memdisk_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

func set(d *memdisk.Disk, key string, durability disk.Durability) error {
	var batch disk.Batch
	batch.Set([]byte(key), nil)
	return d.Write(&batch, durability)
}

func keys(t *testing.T, d *memdisk.Disk) (all string) {
	require.NoError(t, d.Scan(nil, nil, disk.Ascending, func(key, _ []byte) bool {
		all += string(key)
		return true
	}))
	return all
}

func TestCrashLosesOnlyTheBufferedTail(t *testing.T) {
	for keep, want := range []string{"ab", "abc", "abcd", "abcd"} {
		d := memdisk.New()
		for _, key := range []string{"a", "b", "c", "d"} {
			require.NoError(t, set(d, key, key == "b"))
		}
		clone := d.Clone()
		d.CrashKeeping(keep)
		require.Equal(t, want, keys(t, d))
		clone.Crash()
		require.Equal(t, "abcd", keys(t, clone))
	}
}

func TestFailureLastsUntilTheCrash(t *testing.T) {
	d, full := memdisk.New(), errors.New("full")
	d.Fail(full)
	require.ErrorIs(t, set(d, "a", disk.Synced), full)
	_, _, err := d.Get([]byte("a"))
	require.ErrorIs(t, err, full)
	d.Crash()
	require.NoError(t, set(d, "b", disk.Synced))
	require.Equal(t, "b", keys(t, d))
}
