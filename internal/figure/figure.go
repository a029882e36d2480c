// Package figure writes drawings made with gonum/plot to files. It imports no
// other Tagma package.
package figure

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Text is the style of black lettering of that size.
func Text(size vg.Length) text.Style {
	return text.Style{
		Color:   color.Black,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: plot.DefaultTextHandler,
	}
}

// Format returns the format that a file's name asks for: svg or png.
func Format(name string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	if format != "svg" && format != "png" {
		return "", fmt.Errorf("the name of a picture ends in .svg or .png, and %q does not", name)
	}
	return format, nil
}

// Save lets paint draw on a white canvas, and writes that to the named file.
func Save(name string, width, height vg.Length, paint func(draw.Canvas)) error {
	format, err := Format(name)
	if err != nil {
		return err
	}
	target, err := draw.NewFormattedCanvas(width, height, format)
	if err != nil {
		return fmt.Errorf("drawing %s: %w", name, err)
	}
	canvas := draw.New(target)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	paint(canvas)
	var encoded bytes.Buffer
	if _, err := target.WriteTo(&encoded); err != nil {
		return fmt.Errorf("drawing %s: %w", name, err)
	}
	return os.WriteFile(name, encoded.Bytes(), 0o644)
}
