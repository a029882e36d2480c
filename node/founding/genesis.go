// Package founding reads, checks and writes the files from which a chain starts:
// genesis, member files and balances. It links neither libp2p nor Pebble.
package founding

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/apptest"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// New returns a PBFT genesis with default limits, and no members yet.
func New(name string, application app.Application) *chain.Genesis {
	return &chain.Genesis{
		Name: name, Consensus: chain.PBFT, Version: chain.ProtocolVersion, Limits: chain.DefaultLimits(),
		Application: chain.Opening{Name: application.Name()},
	}
}

// ReadGenesis reads a genesis file and checks all but the application's part.
func ReadGenesis(path string) (*chain.Genesis, error) {
	genesis := new(chain.Genesis)
	if err := textfile.ReadJSON(path, genesis); err != nil {
		return nil, err
	}
	genesis.Consensus = chain.Engine(strings.ToLower(string(genesis.Consensus)))
	genesis.Application = *genesis.Application.Sorted() // once, and not for each use
	if err := genesis.Validate(crypto.BLS{}); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return genesis, nil
}

// Check reports what would keep a node that runs application from starting on genesis.
func Check(genesis *chain.Genesis, application app.Application) error {
	if err := genesis.Validate(crypto.BLS{}); err != nil {
		return err
	}
	if err := checkAddresses(genesis.Members); err != nil {
		return err
	}
	opening := genesis.Application.Sorted()
	if opening.Name != application.Name() {
		return fmt.Errorf("genesis is for the application %.80q, and this program runs %q", opening.Name, application.Name())
	}
	store := apptest.NewStore()
	for _, entry := range opening.State {
		if len(entry.Key) == 0 {
			return errors.New("an entry of the exported state has no key")
		}
		switch space, key := chain.Space(entry.Key[0]), entry.Key[1:]; space {
		case chain.ApplicationSpace:
			store.Set(key, entry.Value)
		case chain.AccountSpace:
			account, ok := chain.ParseAccountEntry(entry.Value)
			if !ok || len(key) != len(chain.Address{}) {
				return fmt.Errorf("exported account %.64s is malformed", key)
			}
			store.SetAccount(chain.Address(key), account.Data)
		}
	}
	return application.Load(store, opening)
}

// Encode returns the text of a genesis file, with its lists in the order in which
// ReadGenesis gives them, or of a member file.
func Encode[T chain.Genesis | chain.Founder](value *T) ([]byte, error) {
	written := any(value)
	if genesis, ok := written.(*chain.Genesis); ok {
		sorted := *genesis
		sorted.Application, written = *genesis.Application.Sorted(), &sorted
	}
	text, err := json.Marshal(written, jsontext.WithIndent("  "), json.Deterministic(true))
	return append(text, '\n'), err
}

// Write creates a genesis file or a member file, and never replaces one.
func Write[T chain.Genesis | chain.Founder](path string, value *T) error {
	text, err := Encode(value)
	if err != nil {
		return err
	}
	return textfile.Create(path, text, 0o644)
}
