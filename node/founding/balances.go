package founding

import (
	"fmt"
	"math"

	"github.com/tagma-ledger/tagma/internal/sheet"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var balanceColumns = []sheet.Column{
	{Names: []string{"address", "account"}},
	{Names: []string{"amount", "balance"}},
}

// ReadBalances reads a CSV file of address,amount rows.
func ReadBalances(path string) ([]chain.Balance, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var (
		balances []chain.Balance
		supply   chain.Amount
		lines    = map[chain.Address]int{}
	)
	_, err = sheet.Parse(text, balanceColumns, func(row sheet.Row) error {
		address, err := sheet.Address(row.Cells[0])
		if err != nil {
			return err
		}
		amount, err := sheet.Amount(row.Cells[1])
		switch {
		case err != nil:
			return err
		case lines[address] != 0:
			return fmt.Errorf("address %s already has a balance, on line %d", address, lines[address])
		case amount > math.MaxUint64-supply:
			return fmt.Errorf("the balances add up to more than the largest supply, %d", uint64(math.MaxUint64))
		}
		lines[address], supply = row.Line, supply+amount
		balances = append(balances, chain.Balance{Address: address, Amount: amount})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if len(balances) == 0 {
		return nil, fmt.Errorf("%s has no row of address,amount", path)
	}
	return balances, nil
}
