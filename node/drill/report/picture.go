package report

import (
	"fmt"
	"image/color"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/internal/figure"
)

// Measures of a picture.
const (
	maxPictureSteps = 1000
	maxLabelRunes   = 70

	rowHeight    vg.Length = 20
	boxPadding   vg.Length = 6
	columnGap    vg.Length = 30
	margin       vg.Length = 14
	headerHeight vg.Length = 62
)

var (
	fills = map[generals.Value]color.Color{
		generals.Attack:  color.RGBA{0xfd, 0xdb, 0xb0, 0xff},
		generals.Retreat: color.RGBA{0xc6, 0xe0, 0xf5, 0xff},
	}
	otherFill   = color.Gray{0xe6}
	loyalLine   = draw.LineStyle{Color: color.Gray{0x80}, Width: 0.8}
	traitorLine = draw.LineStyle{Color: color.RGBA{0xc0, 0x1c, 0x28, 0xff}, Width: 1.2, Dashes: []vg.Length{3, 2}}
)

// box is a step's place in a picture: a column for each level, and a row for each leaf.
type box struct {
	step     *Step
	label    string
	column   int
	row      float64
	children []*box
}

type layout struct {
	style  text.Style
	widths []vg.Length
	rows   int
}

func (l *layout) place(step *Step, column int) *box {
	b := &box{step: step, column: column, row: float64(l.rows)}
	b.label = strings.TrimSpace(fmt.Sprintf("%s   %.*s %.*s", step.name(), maxLabelRunes, step.held(), maxLabelRunes, step.verdict()))
	if column == len(l.widths) {
		l.widths = append(l.widths, 0)
	}
	l.widths[column] = max(l.widths[column], l.style.Width(b.label)+2*boxPadding)
	for _, child := range step.Children {
		b.children = append(b.children, l.place(child, column+1))
	}
	if len(b.children) == 0 {
		l.rows++
	} else {
		b.row = (b.children[0].row + b.children[len(b.children)-1].row) / 2
	}
	return b
}

// left is where column begins.
func (l *layout) left(column int) vg.Length {
	x := margin
	for _, width := range l.widths[:column] {
		x += width + columnGap
	}
	return x
}

func (l *layout) middle(b *box) vg.Length {
	return margin + vg.Length(float64(l.rows)-b.row-0.5)*rowHeight
}

func (l *layout) draw(c draw.Canvas, b *box) {
	left, y := l.left(b.column), l.middle(b)
	right, top, bottom := left+l.widths[b.column], y+rowHeight/2-2, y-rowHeight/2+2
	fill, known := fills[b.step.Resolved]
	if !known {
		fill = otherFill
	}
	corners := []vg.Point{{X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}, {X: left, Y: bottom}, {X: left, Y: top}}
	c.FillPolygon(fill, corners)
	if b.step.Traitor {
		c.StrokeLines(traitorLine, corners)
	}
	c.FillText(l.style, vg.Point{X: left + boxPadding, Y: y}, b.label)
	for _, child := range b.children {
		bend, to := right+columnGap/2, l.middle(child)
		c.StrokeLines(loyalLine, []vg.Point{{X: right, Y: y}, {X: bend, Y: y}, {X: bend, Y: to}, {X: right + columnGap, Y: to}})
		l.draw(c, child)
	}
}

// SavePicture draws the tree into a file, each step in the colour of what it
// resolves to. The file's name picks the format, as in figure.Save.
func (t *Trace) SavePicture(name string) error {
	if steps := t.Root.size(); steps > maxPictureSteps {
		return fmt.Errorf("the tree has %d paths, and a picture holds %d: ask for less depth", steps, maxPictureSteps)
	}
	l := &layout{style: figure.Text(10)}
	l.style.YAlign = text.YCenter
	root := l.place(t.Root, 0)
	title, legend := figure.Text(13), figure.Text(10)
	title.YAlign, legend.YAlign = text.YTop, text.YTop
	width := max(l.left(len(l.widths))-columnGap, margin+legend.Width(t.legend())) + margin
	height := vg.Length(l.rows)*rowHeight + headerHeight + margin
	return figure.Save(name, width, height, func(c draw.Canvas) {
		c.FillText(title, vg.Point{X: margin, Y: height - 8}, t.title())
		c.FillText(legend, vg.Point{X: margin, Y: height - 28}, t.legend())
		l.draw(c, root)
	})
}
