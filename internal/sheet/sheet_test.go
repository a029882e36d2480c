package sheet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

var (
	testColumns = []Column{{Names: []string{"to", "address"}}, {Names: []string{"amount"}}, {Names: []string{"ref"}, Optional: true}}
	// In these tests @ and & stand for two addresses.
	addresses = strings.NewReplacer("@", strings.Repeat("ab", 32), "&", strings.Repeat("12", 32))
)

// read returns the rows of text as "first byte of the address/amount/ref".
func read(text string) (rows []string, err error) {
	_, err = Parse([]byte(addresses.Replace(text)), testColumns, func(row Row) error {
		address, err := Address(row.Cells[0])
		if err != nil {
			return err
		}
		amount, err := Amount(row.Cells[1])
		rows = append(rows, fmt.Sprintf("%x/%d/%s", address[0], amount, row.Cells[2]))
		return err
	})
	return rows, err
}

func TestEveryWayOfSavingATableReadsTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"clean":               "to,amount,ref\n@,1000,a b\n&,7,\n",
		"no header":           "@,1000,a b\n&,7",
		"semicolons":          "to;amount;ref\n@;1000,00;a b\n&;7;\n",
		"separator hint":      "sep=;\nto;amount;ref\n@;1 000;a b\n&;7;\n",
		"tabs":                "to\tamount\tref\n@\t1000\ta b\n&\t7\t\n",
		"quotes and spaces":   "\"To\", \"Amount (EUR)\", Ref:\n\"0x@\", \"1,000.00\", a b \n& ,7\n",
		"title and blanks":    "Payroll, May,2027\n,,\n\nto,amount,ref\n\n@,1000,a b\n,,\n&,7,,,\n\n",
		"title, no header":    "Payroll\n@,1000,a b\n&,7\n",
		"a date as title":     "20270501\n@,1000,a b\n&,7\n",
		"other order":         "ref,amount,address\na b,1000,@\n,7,&\n",
		"more columns":        ",name,to,amount,ref\n1,x,@,1000,a b\n2,y,&,7,\n",
		"header on each page": "to,amount,ref\n@,1000,a b\nto,amount,ref\n&,7\n",
	} {
		rows, err := read(text)
		require.NoError(t, err, name)
		require.Equal(t, []string{"ab/1000/a b", "12/7/"}, rows, name)
	}
}

func TestABadRowIsRefusedByItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"to,amount\n\n@,5\n\n&,x\n":        `line 5: amount "x"`,
		"@,5,\"two\nlines\"\n&,-1\n":       `line 3: amount "-1"`,
		"nobody,5\n@,5\n":                  `line 1: "nobody" (6 characters) is not an address`,
		"nobody,5\n":                       `line 1: "nobody"`,
		"8a88e3dd7409\n@,5\n":              `line 1: the row has no "amount"`,
		"0x8a88,five\n@,5\n":               `line 1: "0x8a88"`,
		"@0,5\n":                           "line 1: \"" + addresses.Replace("@") + `0" (65 characters)`,
		"@,5\nTotal,5\n":                   `line 2: "Total"`,
		"@\n":                              `line 1: the row has no "amount"`,
		"@,1,000\n":                        "line 1: 1,000 is ambiguous",
		"to,amount\n@,12,500\n":            "line 2: 12,500 is ambiguous",
		"to,amount\n@,12,5\n":              "line 2: the row has 3 cells, and the header has 2",
		"@,5,a,b\n":                        "line 1: the row has 4 cells",
		"to,fee,total\n@,1,50\n":           "line 1: the header must name the columns to,amount,ref",
		"to,address,amount\n@,&,5\n":       `line 1: both "to" and "address"`,
		"to,amount,ref\n@,5,\"open\n&,5\n": "line 2: extraneous or missing \"",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestAnAmountHasOneMeaningOrIsRefused(t *testing.T) {
	for cell, want := range map[string]chain.Amount{
		"0": 0, "007": 7, "25.0": 25, "25,00": 25, "1'000": 1000, "1\u00a0000": 1000, "1,000,000": 1e6, "1.000.000,00": 1e6,
		"18446744073709551615": 1<<64 - 1,
	} {
		amount, err := Amount(cell)
		require.NoError(t, err, cell)
		require.Equal(t, want, amount, cell)
	}
	for _, cell := range []string{"1,000", "1.000", "1E+06", "1,23457e15"} {
		_, err := Amount(cell)
		require.ErrorContains(t, err, "ambiguous", cell)
	}
	for _, cell := range []string{"", "-5", "1.5", "1,50", "1,000.50", "1,000,00", "1000.000", "10 00", "$5", "18446744073709551616", "18,446,744,073,709,551,616"} {
		_, err := Amount(cell)
		require.ErrorContains(t, err, "not a whole number", cell)
	}
}

func TestTextIsNoFormulaOrNumber(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "rent, May": "rent, May", "Müller": "Müller", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)",
		"007": "'007", " =1": "' =1", "a;=1": "a;'=1", "\t=1": `'"\t=1"`, "a\n=1": `'"a\n=1"`, "\xff": `'"\xff"`,
	} {
		require.Equal(t, want, Text(text))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\nto;amount;ref\n@;1 000;\"a\"\n&;7\n")
	f.Add("@,1,000\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := read(text)
		if err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
		} else if strings.Contains(text, "@") {
			require.NotEmpty(t, rows, "a row with an address was dropped")
		}
	})
}
