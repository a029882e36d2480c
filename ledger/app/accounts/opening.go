package accounts

import (
	"fmt"
	"math"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// Load implements app.Application. On top of an exported state it adds issuers,
// and funds accounts that hold nothing there.
func (a Application) Load(store app.Store, opening *chain.Opening) error {
	supply, err := exportedSupply(opening.State)
	if err != nil {
		return err
	}
	if stated := Supply(store); stated != supply {
		return fmt.Errorf("the exported balances add up to %d, but the exported supply is %d", supply, stated)
	}
	buf := make([]byte, 0, amountBytes)
	for i, b := range opening.Balances {
		if i > 0 && b.Address == opening.Balances[i-1].Address {
			return fmt.Errorf("address %s is given a balance twice", b.Address)
		}
		if held, _ := BalanceOf(store, b.Address); held != 0 {
			return fmt.Errorf("address %s is given a balance, but already holds %d in the exported state", b.Address, held)
		}
		if supply, err = grow(supply, b.Amount); err != nil {
			return err
		}
		store.SetAccount(b.Address, codec.U64(buf, b.Amount))
	}
	store.Set(SupplyKey(), codec.U64(buf, supply))
	for i, issuer := range opening.Issuers {
		if i > 0 && issuer == opening.Issuers[i-1] {
			return fmt.Errorf("issuer %s is listed twice", issuer)
		}
		a.SetIssuer(store, issuer, true)
	}
	return nil
}

func exportedSupply(state []chain.StateEntry) (supply chain.Amount, err error) {
	for _, e := range state {
		if len(e.Key) == 0 || chain.Space(e.Key[0]) != chain.AccountSpace {
			continue
		}
		account, ok := chain.ParseAccountEntry(e.Value)
		if !ok || (len(account.Data) != 0 && len(account.Data) != amountBytes) {
			return 0, fmt.Errorf("exported account %.64s is not one of the %s application", e.Key[1:], Name)
		}
		if supply, err = grow(supply, Balance(account.Data)); err != nil {
			return 0, err
		}
	}
	return supply, nil
}

func grow(supply, by chain.Amount) (chain.Amount, error) {
	if by > math.MaxUint64-supply {
		return 0, fmt.Errorf("the balances add up to more than the largest supply, %d", uint64(math.MaxUint64))
	}
	return supply + by, nil
}
