package recovery

import (
	"errors"

	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/replica"
)

// Risk is what an operator must accept before Recover.
const Risk = `This validator has lost the record of what it voted for. If it votes without one,
it may contradict an earlier vote, which makes it a faulty validator. If a third of the
power does so, the chain can fork, and a block that was reported final can be lost.

Do this only if the others are no quorum without it. First let it run until it has the
highest block that any member holds, and make sure that no other node has its key.`

// Recover lets a stopped validator that has no vote record vote as if it had
// promised nothing. It calls confirm with the last block held before it changes anything.
func Recover(h *home.Home, application app.Application, confirm func(head *chain.Header) error) (err error) {
	store, err := node.OpenStore(h, application, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, _, found := store.VoteRecord(); found {
		return errors.New("this node has its vote record, so there is nothing to recover")
	}
	if err := confirm(&store.Head().Header); err != nil {
		return err
	}
	store.SetVoteRecord(store.Charter().Epoch, []byte(replica.RecoveredRecord))
	return store.Sync()
}

// Export reads the state of a stopped node as the opening of a new chain, and
// returns the header at which it held.
func Export(h *home.Home, application app.Application) (opening *chain.Opening, head *chain.Header, err error) {
	store, err := node.OpenExistingStore(h.DataDir(), h, application)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	view := store.View()
	defer view.Release()
	opening, err = view.Export()
	return opening, &view.Head().Header, err
}
