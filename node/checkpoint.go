package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
)

// A running node holds the lock on its store, so only it can make a consistent
// copy. It is asked through its data folder, which takes the operator's rights and
// no port: the asker makes checkpointFolder, and the node puts the copy or the
// reason for its failure there.
const (
	checkpointFolder = "checkpoint"
	checkpointWanted = "wanted"
	checkpointFailed = "failed"
	checkpointPoll   = 250 * time.Millisecond
)

// Checkpoint makes a consistent copy of the store in a data folder, whether or not
// its node runs. The copy shares its files with the store until discard is called.
func Checkpoint(ctx context.Context, dataDir string) (store string, discard func(), err error) {
	info, err := os.Stat(filepath.Join(dataDir, StoreFolder))
	if err != nil {
		return "", nil, fmt.Errorf("there is no store to copy: %w", err)
	}
	// Another user's node could neither answer, nor use files that this process left in its store.
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return "", nil, fmt.Errorf("%s belongs to user %d: run this as that user", dataDir, owner)
	}
	folder := filepath.Join(dataDir, checkpointFolder)
	if err := os.Mkdir(folder, 0o700); errors.Is(err, fs.ErrExist) {
		return "", nil, fmt.Errorf("%s exists: another backup is running, or one was killed and the folder can be removed", folder)
	} else if err != nil {
		return "", nil, err
	}
	discard = func() { _ = os.RemoveAll(folder) } // what is left is named by the next call
	if err := requestCheckpoint(ctx, dataDir, folder); err != nil {
		discard()
		return "", nil, err
	}
	return filepath.Join(folder, StoreFolder), discard, nil
}

func requestCheckpoint(ctx context.Context, dataDir, folder string) error {
	if err := os.WriteFile(filepath.Join(folder, checkpointWanted), nil, 0o600); err != nil {
		return err
	}
	for {
		if _, err := os.Stat(filepath.Join(folder, checkpointWanted)); errors.Is(err, fs.ErrNotExist) {
			if reason, err := os.ReadFile(filepath.Join(folder, checkpointFailed)); err == nil {
				return fmt.Errorf("copying the store: %s", reason)
			}
			return nil
		}
		disk, err := pebbledisk.Open(filepath.Join(dataDir, StoreFolder), pebbledisk.Options{})
		if err == nil {
			answerCheckpoint(disk, folder)
			err = disk.Close()
		}
		if err != nil && !errors.Is(err, pebbledisk.ErrLocked) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(checkpointPoll / 5):
		}
	}
}

func answerCheckpoint(disk *pebbledisk.Disk, folder string) {
	wanted, copied := filepath.Join(folder, checkpointWanted), filepath.Join(folder, StoreFolder)
	if _, err := os.Stat(wanted); err != nil {
		return
	}
	if err := errors.Join(os.RemoveAll(copied), disk.Checkpoint(copied)); err != nil {
		// With no copy there, the asker fails even if the reason cannot be written.
		_ = os.RemoveAll(copied)
		_ = os.WriteFile(filepath.Join(folder, checkpointFailed), []byte(err.Error()), 0o600)
	}
	_ = os.Remove(wanted) // if it stays, the next poll tries again
}

func (n *Node) serveCheckpoints() {
	n.repeat(checkpointPoll, func() { answerCheckpoint(n.store.Disk, filepath.Join(n.home.DataDir(), checkpointFolder)) })
}
