// Package recovery holds what an operator does to a home after a loss, or against
// one: backup, restore, recover and export. It imports node.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
)

// Backup copies the data of a home, whose node may be running, into the new folder
// out, and returns the header that the copy ends with. The copy holds the genesis
// file and the store. It holds no key and no vote record.
func Backup(ctx context.Context, h *home.Home, application app.Application, out string) (*chain.Header, error) {
	if err := textfile.Absent(out); err != nil {
		return nil, err
	}
	checkpoint, discard, err := node.Checkpoint(ctx, h.DataDir())
	if err != nil {
		return nil, err
	}
	defer discard()
	return install(h, application, checkpoint, out, func(folder string) error {
		return founding.Write(filepath.Join(folder, home.GenesisFile), h.Genesis)
	})
}

// Restore gives a home that has keys and no store the data of a backup, and its
// genesis file if the home lacks one.
func Restore(dir string, application app.Application, backup string) (*chain.Header, error) {
	genesis, err := founding.ReadGenesis(filepath.Join(backup, home.GenesisFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not a backup: %w", backup, err)
	}
	if _, err := home.LoadConfig(dir); err != nil {
		return nil, err
	}
	if path := filepath.Join(dir, home.GenesisFile); textfile.Absent(path) == nil {
		if err := founding.Write(path, genesis); err != nil {
			return nil, err
		}
	}
	h, err := home.Load(dir)
	if err != nil {
		return nil, err
	}
	store := filepath.Join(h.DataDir(), node.StoreFolder)
	if textfile.Absent(store) != nil {
		return nil, fmt.Errorf("%s exists: stop the node and move its data folder away first", store)
	}
	staging := filepath.Join(h.DataDir(), "restored")
	defer os.RemoveAll(staging)
	if err := errors.Join(os.MkdirAll(h.DataDir(), 0o700), os.RemoveAll(staging)); err != nil {
		return nil, err
	}
	head, err := install(h, application, filepath.Join(backup, node.StoreFolder), staging, nil)
	if err != nil {
		return nil, err
	}
	return head, errors.Join(os.Rename(filepath.Join(staging, node.StoreFolder), store), node.SyncPath(h.DataDir()))
}

// install copies a store into a folder beside out, checks that it opens whole,
// takes out its vote record, and only then names the folder out. A vote record in a
// copy is older than the validator's promises, so it must never be voted on.
func install(h *home.Home, application app.Application, store, out string, add func(folder string) error) (*chain.Header, error) {
	folder, err := os.MkdirTemp(filepath.Dir(filepath.Clean(out)), filepath.Base(out)+".partial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if err := os.CopyFS(filepath.Join(folder, node.StoreFolder), os.DirFS(store)); err != nil {
		return nil, fmt.Errorf("copying %s: %w", store, err)
	}
	if add != nil {
		err = add(folder)
	}
	if err == nil {
		err = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, node.SyncPath(path)) })
	}
	if err != nil {
		return nil, err
	}
	copied, err := node.OpenExistingStore(folder, h, application)
	if err != nil {
		return nil, err
	}
	head := copied.Head().Header
	copied.DeleteVoteRecord()
	if err := errors.Join(copied.Sync(), copied.Close()); err != nil {
		return nil, err
	}
	if err := os.Rename(folder, out); err != nil {
		return nil, err
	}
	return &head, node.SyncPath(filepath.Dir(folder))
}
