// Package results holds the benchmark's figures, and writes them as Markdown, JSON
// and a chart. It imports no other Tagma package.
package results

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// System is what was measured.
type System string

// The systems. The machine alone is measured for the cost of signatures.
const (
	Tagma    System = "Tagma"
	CometBFT System = "CometBFT"
	Machine  System = "machine"
)

// Row is one quantity.
type Row struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
}

// more reports whether a greater value is the better one, as it is for rates alone.
func (r Row) more() bool { return strings.HasSuffix(r.Unit, "/s") }

// Advantage is how many times better a is than b.
func (r Row) Advantage(a, b float64) float64 {
	if r.more() {
		return a / b
	}
	return b / a
}

// Figure is the samples of a row for one system in one setting.
type Figure struct {
	Row
	System  System    `json:"system"`
	Setting string    `json:"setting,omitempty"`
	Samples []float64 `json:"samples"`
}

// Median is that of the samples.
func (f Figure) Median() float64 { return Median(f.Samples) }

// Median returns the middle of values, of which there must be one at least.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// String gives the median and the range.
func (f Figure) String() string {
	text := strings.TrimSpace(number(f.Median()) + " " + f.Unit)
	if len(f.Samples) > 1 {
		text += fmt.Sprintf(" (%s–%s)", number(slices.Min(f.Samples)), number(slices.Max(f.Samples)))
	}
	return text
}

// number keeps three significant digits, which is more than runs agree on.
func number(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return humanize.Commaf(rounded)
}

// Point is the latency at one fixed rate.
type Point struct {
	System  System  `json:"system"`
	Setting string  `json:"setting,omitempty"`
	Rate    float64 `json:"rate"`
	P50     float64 `json:"p50Ms"`
	P99     float64 `json:"p99Ms"`
}

// Results are those of one invocation.
type Results struct {
	// Method names the machine and the flags.
	Method  string   `json:"method"`
	Figures []Figure `json:"figures"`
	Curve   []Point  `json:"curve,omitempty"`
	// Problems are the measurements that failed, and the checks that did not hold.
	Problems []string `json:"problems,omitempty"`
}

// Best returns the figure of the setting in which system did best.
func (r *Results) Best(row Row, system System) (best Figure, found bool) {
	for _, f := range r.Figures {
		if f.Row == row && f.System == system && (!found || row.Advantage(f.Median(), best.Median()) > 1) {
			best, found = f, true
		}
	}
	return best, found
}

// Markdown returns the comparison, the figures without a counterpart, and every
// setting of CometBFT that was tried.
func (r *Results) Markdown() string {
	var compared, alone, settings []string
	for _, f := range r.Figures {
		rival, found := r.Best(f.Row, CometBFT)
		switch {
		case f.System == CometBFT:
			settings = append(settings, line(f.Name, "`"+f.Setting+"`", f.String(), strconv.Itoa(len(f.Samples))))
		case found:
			compared = append(compared, line(f.Name, f.String(), rival.String(), "`"+rival.Setting+"`", ratio(f, rival)))
		default:
			alone = append(alone, line(f.Name, f.String()))
		}
	}
	text := r.Method + "\n" +
		table(compared, "Same work, same machine", "Tagma", "CometBFT at its best", "Its setting", "Tagma ÷ CometBFT") +
		table(alone, "Figure", "Median (range)") +
		table(settings, "CometBFT in every setting tried", "Setting", "Median (range)", "Samples")
	for _, problem := range r.Problems {
		first, _, _ := strings.Cut(problem, "\n")
		text += "\n**Problem:** " + first + "\n"
	}
	return text
}

// ratio writes a cost that is below the rival's as a fraction.
func ratio(f, rival Figure) string {
	quotient := f.Median() / rival.Median()
	if !f.more() && quotient < 1 {
		return fmt.Sprintf("1/%.1f", math.Floor(10/quotient)/10)
	}
	return fmt.Sprintf("%.2f×", quotient)
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func table(lines []string, heads ...string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + line(heads...) + strings.Repeat("|---", len(heads)) + "|\n" + strings.Join(lines, "")
}

// Label names a system in a setting.
func Label(system System, setting string) string {
	if setting == "" {
		return string(system)
	}
	return fmt.Sprintf("%s (%s)", system, setting)
}
