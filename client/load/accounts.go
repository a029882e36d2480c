package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// opensPerTx keeps a transaction of OpenAccounts under the lowest size limit that a chain can have.
const opensPerTx = 100

// Pick returns a uniformly random one of addresses, the same one for the same k.
func Pick(addresses []chain.Address, k uint64) chain.Address {
	return addresses[rand.NewPCG(k, k).Uint64()%uint64(len(addresses))]
}

// Ops encodes operations of the built-in application. They must be well-formed.
func Ops(ops ...accounts.Op) []byte {
	payload, err := accounts.Encode(ops...)
	if err != nil {
		panic(fmt.Errorf("encoding a load's operations: %w", err))
	}
	return payload
}

// Transfers pays amount to a random one of recipients.
func Transfers(recipients []chain.Address, amount chain.Amount) Payload {
	return func(k uint64) []byte { return Ops(accounts.Transfer(Pick(recipients, k), amount, nil)) }
}

// OpenAccounts has an issuer open empty accounts at addresses.
func OpenAccounts(ctx context.Context, issuer *client.Sender, addresses []chain.Address) error {
	var messages []client.Message
	for some := range slices.Chunk(addresses, opensPerTx) {
		var ops []accounts.Op
		for _, address := range some {
			ops = append(ops, accounts.Open(address))
		}
		messages = append(messages, client.Message{Payload: Ops(ops...)})
	}
	outcomes, err := issuer.SendAll(ctx, messages...)
	for i := 0; err == nil && i < len(outcomes); i++ {
		if err = outcomes[i].Err(); err == nil && outcomes[i].Status != client.Committed {
			err = errors.New(outcomes[i].Reason)
		}
	}
	if err != nil {
		return fmt.Errorf("opening %d accounts: %w", len(addresses), err)
	}
	return nil
}
