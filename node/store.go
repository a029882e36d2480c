package node

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/pebbledisk"
	"github.com/tagma-ledger/tagma/node/home"
)

// StoreFolder is where Pebble's files lie within a home's data folder.
const StoreFolder = "store"

// Store is a home's ledger on Pebble. Only one process can have it open.
type Store struct {
	*ledger.Ledger
	Disk *pebbledisk.Disk
}

// OpenStore opens the home's ledger, and starts it from genesis if there is none.
// log may be nil.
func OpenStore(h *home.Home, application app.Application, log *slog.Logger) (*Store, error) {
	s, err := openStore(h.DataDir(), h, application, log, ledger.Create)
	if err != nil {
		return nil, err
	}
	if err := s.claimFirstStart(h.DataDir()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenExistingStore opens a ledger of the home's chain in any data folder.
func OpenExistingStore(dataDir string, h *home.Home, application app.Application) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dataDir, StoreFolder)); err != nil {
		return nil, err
	}
	return openStore(dataDir, h, application, nil, func(disk.Disk, *chain.Genesis, app.Application) error { return ledger.ErrEmpty })
}

func openStore(dataDir string, h *home.Home, application app.Application, log *slog.Logger,
	ifEmpty func(disk.Disk, *chain.Genesis, app.Application) error) (*Store, error) {
	d, err := pebbledisk.Open(filepath.Join(dataDir, StoreFolder), pebbledisk.Options{Logger: log})
	if err != nil {
		return nil, err
	}
	options := ledger.Options{Retain: h.Config.Storage.Retain, StateMemoryBytes: int(h.Config.Storage.StateMemoryMB << 20)}
	l, err := ledger.Open(d, h.Genesis, application, options)
	if errors.Is(err, ledger.ErrEmpty) {
		if err = ifEmpty(d, h.Genesis, application); err == nil {
			l, err = ledger.Open(d, h.Genesis, application, options)
		}
	}
	if err != nil {
		_ = d.Close() // its error would repeat err
		return nil, fmt.Errorf("%s: %w", dataDir, err)
	}
	return &Store{l, d}, nil
}

// claimFirstStart turns a new home's marker into its first vote record. The marker
// is gone for good before the first vote, so it cannot vouch for a store that is
// lost later.
func (s *Store) claimFirstStart(dataDir string) error {
	marker := filepath.Join(dataDir, home.FirstStart)
	if _, err := os.Stat(marker); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, _, found := s.VoteRecord(); !found {
		s.SetVoteRecord(0, nil)
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if err := os.Remove(marker); err != nil {
		return err
	}
	return SyncPath(dataDir)
}

// SyncPath makes a file's content, or a folder's list of names, durable.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Close writes what is behind, so that the next start is quick, and closes the disk.
func (s *Store) Close() error { return errors.Join(s.Flush(), s.Disk.Close()) }
