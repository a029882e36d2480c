package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// Write saves results.md, results.json and, if there is a curve, latency.svg and latency.png.
func (r *Results) Write(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	err = errors.Join(err,
		os.WriteFile(filepath.Join(dir, "results.json"), append(text, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.Markdown()), 0o644))
	if err != nil || len(r.Curve) == 0 {
		return err
	}
	chart, err := r.chart()
	if err != nil {
		return fmt.Errorf("drawing the chart: %w", err)
	}
	const width, height = 9 * vg.Inch, 5 * vg.Inch
	return errors.Join(chart.Save(width, height, filepath.Join(dir, "latency.svg")), chart.Save(width, height, filepath.Join(dir, "latency.png")))
}

func (r *Results) chart() (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = "Latency against load, 4 validators (solid: median; dashed: 99th percentile)"
	p.X.Label.Text, p.Y.Label.Text = "Transfers offered a second", "Milliseconds to a receipt"
	p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	p.Add(plotter.NewGrid())
	var labels []string
	medians, tails := map[string]plotter.XYs{}, map[string]plotter.XYs{}
	for _, point := range r.Curve {
		label := Label(point.System, point.Setting)
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
		medians[label] = append(medians[label], plotter.XY{X: point.Rate, Y: point.P50})
		tails[label] = append(tails[label], plotter.XY{X: point.Rate, Y: point.P99})
	}
	for i, label := range labels {
		median, marks, medianErr := plotter.NewLinePoints(medians[label])
		tail, tailErr := plotter.NewLine(tails[label])
		if err := errors.Join(medianErr, tailErr); err != nil {
			return nil, err
		}
		colour := plotutil.DarkColors[(i+2)%len(plotutil.DarkColors)]
		median.Color, marks.Color, tail.Color = colour, colour, colour
		median.Width, marks.Shape, tail.Dashes = 2, plotutil.Shape(i), plotutil.Dashes(1)
		p.Add(median, marks, tail)
		p.Legend.Add(label, median, marks)
	}
	p.X.Min, p.Y.Min, p.Y.Max = 0, 1, 1.5*p.Y.Max
	return p, nil
}
