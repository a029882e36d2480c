package sheet

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

var (
	exponent = regexp.MustCompile(`^[0-9.,]+[eE][-+]?[0-9]+$`)
	oneMark  = regexp.MustCompile(`^[0-9]{1,3}[.,][0-9]{3}$`)
	// A whole number in groups of three, with no fraction or one of zeros. A mark
	// that groups is never the mark before the fraction.
	formatted = regexp.MustCompile(`^(?:([0-9]+|[1-9][0-9]{0,2}(?:[ '’_\x{a0}\x{202f}][0-9]{3})+)(?:[.,]00?)?` +
		`|([1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.00?)?|([1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,00?)?)$`)
)

// Amount reads a whole number. It takes formatting that has only one meaning,
// such as 1 000, 1,000,000 or 25.00, and refuses the rest.
func Amount(cell string) (amount chain.Amount, err error) {
	if err = amount.UnmarshalText([]byte(cell)); err == nil {
		return amount, nil
	}
	switch match := formatted.FindStringSubmatch(cell); {
	case oneMark.MatchString(cell):
		return 0, fmt.Errorf("amount %q is ambiguous, as thousands or as a fraction: write it in plain digits", cell)
	case exponent.MatchString(cell):
		return 0, fmt.Errorf("amount %.40q is ambiguous, because a spreadsheet rounds what it shows this way: format the column as text, and write it in plain digits", cell)
	case match != nil:
		digits := strings.Join(strings.FieldsFunc(strings.Join(match[1:], ""), func(r rune) bool { return !unicode.IsDigit(r) }), "")
		err = amount.UnmarshalText([]byte(digits))
	}
	return amount, err
}

// Address reads an account's address.
func Address(cell string) (address chain.Address, err error) {
	if address.UnmarshalText([]byte(cell)) != nil {
		return address, fmt.Errorf("%.80q (%d characters) is not an address, which is 64 hex digits", cell, utf8.RuneCountInString(cell))
	}
	return address, nil
}

// A spreadsheet that splits rows at semicolons starts a cell after each one.
var formulaAfterSemicolon = regexp.MustCompile(`;([ "]*[-=+@])`)

// Text makes a cell of a user's text. Escapes replace what is not printable, and
// an apostrophe goes before whatever does not start with a letter, so that no
// spreadsheet takes it for a formula or a number.
func Text(text string) string {
	text = formulaAfterSemicolon.ReplaceAllString(textfile.Printable(text), ";'$1")
	if first, _ := utf8.DecodeRuneInString(text); text == "" || unicode.IsLetter(first) {
		return text
	}
	return "'" + text
}
