// Package sheet reads and writes CSV files as spreadsheets do. A file is read as
// it was meant, or refused with its line and the cause. It imports only
// ledger/chain and internal/textfile.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Column is one column that a reader wants.
type Column struct {
	// Names are what a header may call it, in lower case. Messages use the first.
	Names    []string
	Optional bool
}

// Row is one row of data.
type Row struct {
	Line int
	// Cells has one trimmed cell for each wanted column. The next row reuses it.
	Cells []string
}

var (
	// Every row of data holds an address, and no title or header holds most of one.
	addressLike = regexp.MustCompile(`[0-9a-fA-F]{24}`)
	numberLike  = regexp.MustCompile(`^[-+]?[0-9][0-9.,]*$`)
	// An address that was cut short is no title, even in a row with no amount.
	cutAddress = regexp.MustCompile(`^(?i:0x[0-9a-f]+|[0-9a-f]{8,})$`)
	// The separator is what stands after the first address, or else before it.
	separatorAfter  = regexp.MustCompile(`[0-9a-fA-F]{24}[^,;\t|\n]*([,;\t|])`)
	separatorBefore = regexp.MustCompile(`([,;\t|])[^,;\t|\n]*[0-9a-fA-F]{24}`)
	threeDigits     = regexp.MustCompile(`^[0-9]{3}(\.[0-9]+)?$`)
)

// Parse calls visit for each row of data in text, as textfile.Read returns it.
// Columns are found by a header, and without one stand in the order given. Blank
// rows and titles above the data are passed over. It returns the headings of the
// columns that it did not use. Errors start with "line N".
func Parse(text []byte, columns []Column, visit func(Row) error) (unused []string, err error) {
	t := table{columns: columns, cells: make([]string, len(columns))}
	for i := range columns {
		t.places = append(t.places, i)
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator(text), -1, true
	reader.TrimLeadingSpace = reader.Comma != '\t'
	t.commas = reader.Comma == ','
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return t.unused, t.doubt
		} else if at, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", at.StartLine, at.Err)
		}
		line, _ := reader.FieldPos(0)
		if err := t.add(line, trim(record), visit); err != nil {
			return nil, err
		}
	}
}

func separator(text []byte) rune {
	at := addressLike.FindIndex(text)
	if at == nil {
		at = []int{0}
	}
	line, _, _ := bytes.Cut(text[bytes.LastIndexByte(text[:at[0]], '\n')+1:], []byte("\n"))
	for _, pattern := range []*regexp.Regexp{separatorAfter, separatorBefore} {
		if match := pattern.FindSubmatch(line); match != nil {
			return rune(match[1][0])
		}
	}
	return ','
}

// trim drops the spaces around cells, and the empty cells that end a row.
func trim(record []string) []string {
	end := 0
	for i := range record {
		if record[i] = strings.TrimSpace(record[i]); record[i] != "" {
			end = i + 1
		}
	}
	return record[:end]
}

// table is the progress of Parse.
type table struct {
	columns []Column
	commas  bool
	places  []int    // of each column in a record, or -1
	header  []string // nil if there is none
	unused  []string
	started bool // a row of data has been read
	// doubt is the error of a row that is wrong unless a header follows it.
	doubt error
	cells []string
}

func (t *table) add(line int, record []string, visit func(Row) error) error {
	if len(record) == 0 || (t.header != nil && slices.Equal(record, t.header)) {
		return nil
	}
	above := !t.started && t.header == nil && !slices.ContainsFunc(record, addressLike.MatchString)
	if above {
		if found, err := t.readHeader(record); found || err != nil {
			t.doubt = nil
			return atLine(line, err)
		}
		if t.doubt == nil && resemblesData(record) {
			t.doubt = atLine(line, t.visit(line, record, visit))
		} else if t.doubt == nil && len(record) > 2 {
			// An address and a number cannot be mistaken for each other, but more columns can.
			t.doubt = atLine(line, fmt.Errorf("the header must name the columns %s", t.names()))
		}
		return nil
	}
	if t.doubt != nil {
		return t.doubt
	}
	t.started = true
	return atLine(line, t.visit(line, record, visit))
}

// resemblesData tells a faulty row from a title, where neither holds an address.
func resemblesData(record []string) bool {
	if slices.ContainsFunc(record, numberLike.MatchString) {
		return len(record) > 1
	}
	return slices.ContainsFunc(record, cutAddress.MatchString)
}

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// readHeader takes record as the header if it names every required column.
func (t *table) readHeader(record []string) (found bool, err error) {
	places := slices.Repeat([]int{-1}, len(t.columns))
	var unused []string
	for at, heading := range record {
		name, _, _ := strings.Cut(heading, "(")
		name = strings.ToLower(strings.TrimFunc(name, func(r rune) bool { return !unicode.IsLetter(r) }))
		switch i := slices.IndexFunc(t.columns, func(c Column) bool { return slices.Contains(c.Names, name) }); {
		case i < 0 && heading != "":
			unused = append(unused, heading)
		case i >= 0 && places[i] >= 0:
			err = fmt.Errorf("both %.40q and %.40q could be the %s column: rename one", record[places[i]], heading, t.columns[i].Names[0])
		case i >= 0:
			places[i] = at
		}
	}
	for i, column := range t.columns {
		if places[i] < 0 && !column.Optional {
			return false, nil
		}
	}
	t.places, t.header, t.unused = places, slices.Clone(record), unused
	return true, err
}

func (t *table) visit(line int, record []string, visit func(Row) error) error {
	if t.commas && (t.header == nil || len(record) > len(t.header)) {
		for i := 1; i < len(record); i++ {
			if len(record[i-1]) <= 3 && numberLike.MatchString(record[i-1]) && threeDigits.MatchString(record[i]) {
				return fmt.Errorf("%s,%s is ambiguous, as one number or two cells: write amounts in plain digits, and name the columns in a header", record[i-1], record[i])
			}
		}
	}
	if t.header != nil && len(record) > len(t.header) {
		return fmt.Errorf("the row has %d cells, and the header has %d", len(record), len(t.header))
	} else if t.header == nil && len(record) > len(t.columns) {
		return fmt.Errorf("the row has %d cells: put a header above it that names the columns %s", len(record), t.names())
	}
	for i, at := range t.places {
		if t.cells[i] = ""; at >= 0 && at < len(record) {
			t.cells[i] = record[at]
		}
		if t.cells[i] == "" && !t.columns[i].Optional {
			return fmt.Errorf("the row has no %q (the columns are %s)", t.columns[i].Names[0], t.names())
		}
	}
	return visit(Row{Line: line, Cells: t.cells})
}

func (t *table) names() string {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = column.Names[0]
	}
	return strings.Join(names, ",")
}
