package compare

import (
	"fmt"
	"image/color"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/tagma-ledger/tagma/internal/figure"
)

// panel is one measure against n. On a logarithmic axis a zero cannot be drawn.
type panel struct {
	title    string
	scenario Scenario
	log      bool
	measure  func(Row) float64
}

var panels = [][]panel{{
	{"Orders (PBFT: messages)", Healthy, true, func(r Row) float64 {
		if r.Protocol == PBFT {
			return float64(r.Messages)
		}
		return float64(r.Orders)
	}},
	{"Messages on the wire", Healthy, false, func(r Row) float64 { return float64(r.Messages) }},
	{"Bytes", Healthy, true, func(r Row) float64 { return float64(r.Bytes) }},
}, {
	{"Signatures made and checked", Healthy, false, func(r Row) float64 { return float64(r.Signs + r.Verifies) }},
	{"Milliseconds to decide, healthy", Healthy, false, func(r Row) float64 { return r.Milliseconds }},
	{"Milliseconds to decide, m nodes silent", Silent, true, func(r Row) float64 { return r.Milliseconds }},
}}

// Lines often coincide, so each differs in dash and mark as well as in colour.
var looks = map[Protocol]struct {
	color  color.Color
	dashes []vg.Length
	mark   draw.GlyphDrawer
}{
	OM:       {color.RGBA{0xd5, 0x5e, 0x00, 0xff}, nil, draw.RingGlyph{}},
	SM:       {color.RGBA{0x00, 0x9e, 0x73, 0xff}, []vg.Length{6, 4}, draw.CrossGlyph{}},
	PBFT:     {color.RGBA{0x00, 0x72, 0xb2, 0xff}, nil, draw.BoxGlyph{}},
	OMLedger: {color.RGBA{0x88, 0x44, 0x99, 0xff}, []vg.Length{2, 3}, draw.TriangleGlyph{}},
}

// SaveChart draws the result into a file, whose name picks the format as in figure.Save.
func (r *Result) SaveChart(name string) error {
	plots := make([][]*plot.Plot, len(panels))
	for i, line := range panels {
		for j, panel := range line {
			p, err := r.plot(panel, i+j == 0)
			if err != nil {
				return fmt.Errorf("drawing %q: %w", panel.title, err)
			}
			plots[i] = append(plots[i], p)
		}
	}
	const gap = 16
	tiles := draw.Tiles{Rows: len(plots), Cols: len(plots[0]), PadX: gap, PadY: gap, PadTop: gap, PadBottom: gap, PadLeft: gap, PadRight: gap}
	return figure.Save(name, 780, 460, func(c draw.Canvas) {
		for i, line := range plot.Align(plots, tiles, c) {
			for j, canvas := range line {
				plots[i][j].Draw(canvas)
			}
		}
	})
}

func (r *Result) plot(panel panel, legend bool) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Legend.Top, p.Legend.Left = panel.title, "nodes", true, true
	p.Title.TextStyle.Font = figure.Text(11).Font
	small := figure.Text(9).Font
	p.X.Label.TextStyle.Font, p.X.Tick.Label.Font, p.Y.Tick.Label.Font, p.Legend.TextStyle.Font = small, small, small, small
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{0xe0}
	p.Add(grid)

	var sizes plot.ConstantTicks
	for _, protocol := range protocols {
		var points plotter.XYs
		for _, row := range r.Rows {
			if row.Protocol != protocol || row.Scenario != panel.scenario || (panel.log && panel.measure(row) <= 0) {
				continue
			}
			points = append(points, plotter.XY{X: float64(row.N), Y: panel.measure(row)})
			if protocol == PBFT {
				sizes = append(sizes, plot.Tick{Value: float64(row.N), Label: strconv.Itoa(row.N)})
			}
		}
		if len(points) == 0 {
			continue
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return nil, err
		}
		look := looks[protocol]
		line.LineStyle = draw.LineStyle{Color: look.color, Width: 1.5, Dashes: look.dashes}
		marks.GlyphStyle = draw.GlyphStyle{Color: look.color, Radius: 3.5, Shape: look.mark}
		p.Add(line, marks)
		if legend {
			p.Legend.Add(string(protocol), line, marks)
		}
	}
	p.X.Tick.Marker = sizes
	if !panel.log {
		p.Y.Min, p.Y.Tick.Marker = 0, plot.TickerFunc(plainTicks)
		return p, nil
	}
	var decades plot.ConstantTicks
	for power := math.Floor(math.Log10(p.Y.Min)); power <= math.Ceil(math.Log10(p.Y.Max)); power++ {
		value := math.Pow(10, power)
		decades = append(decades, plot.Tick{Value: value, Label: humanize.Commaf(value)})
	}
	p.Y.Scale, p.Y.Tick.Marker, p.Y.Min, p.Y.Max = plot.LogScale{}, decades, decades[0].Value, decades[len(decades)-1].Value
	return p, nil
}

// plainTicks are the default ones without trailing zeros.
func plainTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = humanize.CommafWithDigits(tick.Value, 3)
		}
	}
	return ticks
}
