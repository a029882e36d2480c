package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// print writes a command's result to standard output: as JSON with --json, and
// otherwise by calling text, whose tab-separated cells are aligned.
func (p *program) print(cmd *cobra.Command, result any, text func(w io.Writer)) error {
	if p.json {
		return printJSON(cmd.OutOrStdout(), result)
	}
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

func printJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// row writes one line of cells for print to align.
func row(w io.Writer, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = plain(fmt.Sprint(cell))
	}
	fmt.Fprintln(w, strings.Join(texts, "\t"))
}

// note tells the user something that is not the result, on standard error.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), plain(fmt.Sprintf(format, args...)))
}

// plain quotes text that would otherwise move the cursor or command a terminal.
func plain(text string) string { return textfile.Printable(text) }

func oneLine(text string) string { return plain(strings.Join(strings.Fields(text), " ")) }

// progress notes how far a long job is, at most every few seconds.
type progress struct {
	cmd  *cobra.Command
	last time.Time
}

func newProgress(cmd *cobra.Command) *progress { return &progress{cmd, time.Now()} }

func (p *progress) report(format string, args ...any) {
	if time.Since(p.last) >= 2*time.Second {
		p.last = time.Now()
		note(p.cmd, format, args...)
	}
}

// when shows a block's time.
func when(t chain.Time) string { return t.Std().Format("2006-01-02 15:04:05.000Z") }
