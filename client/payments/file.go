// Package payments pays the rows of a CSV file, each at most once however often it
// is interrupted and run again. It imports client and the built-in application.
package payments

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/tagma-ledger/tagma/internal/sheet"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var columns = []sheet.Column{
	{Names: []string{"to", "address", "recipient", "account"}},
	{Names: []string{"amount"}},
	{Names: []string{"reference", "ref", "memo"}, Optional: true},
}

// Payment is one row.
type Payment struct {
	Line      int           `json:"line"`
	To        chain.Address `json:"to"`
	Amount    chain.Amount  `json:"amount"`
	Reference string        `json:"reference"`

	payload []byte
}

// File is a file of payments, read.
type File struct {
	Payments []Payment
	Total    chain.Amount
	// Unused has the headings of the columns that mean nothing here.
	Unused []string
}

// Read reads a CSV file of to,amount,reference rows, and refuses all of it for one bad row.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	f := new(File)
	if f.Unused, err = sheet.Parse(text, columns, f.add); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if len(f.Payments) == 0 {
		return nil, fmt.Errorf("%s has no row of to,amount,reference", path)
	}
	return f, nil
}

func (f *File) add(row sheet.Row) (err error) {
	p := Payment{Line: row.Line, Reference: row.Cells[2]}
	if p.To, err = sheet.Address(row.Cells[0]); err != nil {
		return err
	}
	if p.Amount, err = sheet.Amount(row.Cells[1]); err != nil {
		return err
	}
	if p.Amount > math.MaxUint64-f.Total {
		return errors.New("the amounts add up to more than any balance can hold")
	}
	if !utf8.ValidString(p.Reference) {
		return errors.New("the reference is not UTF-8, so its letters are ambiguous: save the file as CSV UTF-8")
	}
	if p.payload, err = accounts.Encode(accounts.Transfer(p.To, p.Amount, []byte(p.Reference))); err != nil {
		return err
	}
	f.Payments, f.Total = append(f.Payments, p), f.Total+p.Amount
	return nil
}
