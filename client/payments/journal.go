package payments

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// entry is one line of a journal: a signed transaction, or the end of an earlier one.
type entry struct {
	Signed crypto.Hex `json:"signed,omitempty"`
	// Paid committed. Void never will: it failed, or another transaction took its nonce.
	Paid crypto.Hash `json:"paid,omitzero"`
	Void crypto.Hash `json:"void,omitzero"`
	// Height is the chain's at the signing, or that of the receipt.
	Height chain.Height `json:"height"`
}

// attempt is a transaction that was signed for a row.
type attempt struct {
	tx         chain.Tx
	height     chain.Height // as in its last entry
	paid, void bool
}

// journal is an append-only file of JSON lines. A transaction is synced to it
// before it is sent, so one that is not in it has paid nobody.
type journal struct {
	file     *os.File
	lock     *flock.Flock
	attempts []*attempt // in the order of signing
	byHash   map[crypto.Hash]*attempt
}

func openJournal(path string) (*journal, error) {
	j := &journal{lock: flock.New(path), byHash: map[crypto.Hash]*attempt{}}
	locked, err := j.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("opening the journal: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another run is paying this file: it holds %s", path)
	}
	if j.file, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0); err == nil {
		err = j.load()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("journal %s: %w", path, err), j.lock.Unlock(), j.file.Close())
	}
	return j, nil
}

func (j *journal) load() error {
	text, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	whole := bytes.LastIndexByte(text, '\n') + 1
	number := 0
	for line := range bytes.Lines(text[:whole]) {
		number++
		var e entry
		if err = json.Unmarshal(line, &e); err == nil {
			err = j.apply(e)
		}
		if err != nil {
			return fmt.Errorf("line %d is damaged, so what was paid is not known: %w", number, err)
		}
	}
	// A last line without its end is one whose write a crash cut short, unless an
	// editor dropped just the line feed.
	var last entry
	if json.Unmarshal(text[whole:], &last) == nil && j.apply(last) == nil {
		_, err = j.file.WriteString("\n")
	} else {
		err = j.file.Truncate(int64(whole))
	}
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(j.file.Name()))
	if err != nil {
		return err
	}
	// The last run may have died between a write and its sync.
	return errors.Join(j.file.Sync(), dir.Sync(), dir.Close())
}

func (j *journal) apply(e entry) error {
	switch paid, void := j.byHash[e.Paid], j.byHash[e.Void]; {
	case paid != nil:
		paid.paid, paid.height = true, e.Height
	case void != nil:
		void.void = true
	default:
		tx, err := chain.ParseTx(e.Signed)
		if err != nil {
			return err
		}
		j.byHash[tx.Hash()] = &attempt{tx: tx, height: e.Height}
		j.attempts = append(j.attempts, j.byHash[tx.Hash()])
	}
	return nil
}

// append returns once entries are on disk.
func (j *journal) append(entries []entry) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, e := range entries {
		if err := errors.Join(j.apply(e), encoder.Encode(e)); err != nil {
			return err
		}
	}
	_, err := j.file.Write(text.Bytes())
	if err := errors.Join(err, j.file.Sync()); err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	return nil
}

func (j *journal) close() error { return errors.Join(j.file.Close(), j.lock.Unlock()) }
