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
func OpenStore(h *home.Home, application app.Application, log *slog.Logger) (*Store, error) {
	disk, err := pebbledisk.Open(filepath.Join(h.DataDir(), StoreFolder), pebbledisk.Options{Logger: log})
	if err != nil {
		return nil, err
	}
	s := &Store{Disk: disk}
	options := ledger.Options{Retain: h.Config.Storage.Retain, StateMemoryBytes: int(h.Config.Storage.StateMemoryMB << 20)}
	if s.Ledger, err = ledger.Open(disk, h.Genesis, application, options); errors.Is(err, ledger.ErrEmpty) {
		if err = ledger.Create(disk, h.Genesis, application); err == nil {
			s.Ledger, err = ledger.Open(disk, h.Genesis, application, options)
		}
	}
	if err == nil {
		err = s.claimFirstStart(h.DataDir())
	}
	if err != nil {
		_ = disk.Close() // its error would repeat err
		return nil, fmt.Errorf("%s: %w", h.DataDir(), err)
	}
	return s, nil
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
	dir, err := os.Open(dataDir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close writes what is behind, so that the next start is quick, and closes the disk.
func (s *Store) Close() error { return errors.Join(s.Flush(), s.Disk.Close()) }
