// Package figure draws migrations, after Figures 3 to 5 of the paper.
package figure

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/units"
)

// maxPathPoints is the most states of a plan that are marked.
const maxPathPoints = 60

var (
	regionColor = color.RGBA{R: 0xbf, G: 0xdb, B: 0xf7, A: 0xff}
	pathColor   = color.RGBA{R: 0x1a, G: 0x1a, B: 0x1a, A: 0xff}
	stuckColor  = color.RGBA{R: 0xd5, G: 0x1f, B: 0x1f, A: 0xff}
	upColor     = color.RGBA{R: 0x00, G: 0x72, B: 0xb2, A: 0xff}
	downColor   = color.RGBA{R: 0xe6, G: 0x8a, B: 0x00, A: 0xff}
)

// Migration is a figure with the source's users along x and the destination's
// along y. It shades the states from which a step of StepSize passes formulas
// 3 and 4, draws the line at which each cost meets the budget, and lays the
// plan over them.
type Migration struct {
	PolyPod  costmodel.PolyPod
	From, To string
	StepSize int64
	Plan     costmodel.Plan
}

// Write draws the figure as "svg" or "png".
func (m Migration) Write(w io.Writer, kind string) error {
	p, err := m.Plot()
	if err != nil {
		return err
	}
	picture, err := p.WriterTo(6.5*vg.Inch, 6*vg.Inch, kind)
	if err == nil {
		_, err = picture.WriteTo(w)
	}
	return err
}

// NewPlot returns an empty plot in the project's typeface.
func NewPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.Title.TextStyle.Font.Size, p.Title.Padding, p.Legend.Top = 12, 6, true
	return p
}

// Plot returns the figure.
func (m Migration) Plot() (*plot.Plot, error) {
	a, b := m.version(m.From), m.version(m.To)
	bounds := m.bounds()
	region, extent := shape(bounds, float64(a.Users+b.Users))

	p := NewPlot(m.title(), "users on "+m.From, "users on "+m.To)
	p.X.Tick.Marker, p.Y.Tick.Marker = countTicks{}, countTicks{}
	if len(region) > 2 {
		area, err := plotter.NewPolygon(region)
		if err != nil {
			return nil, err
		}
		area.Color, area.Width = regionColor, 0
		p.Add(area)
		p.Legend.Add(fmt.Sprintf("a step of %d fits", m.StepSize), area)
	}
	p.Add(plotter.NewGrid())
	for _, bound := range bounds {
		if edge := bound.edge(extent); edge != nil {
			line := &plotter.Line{XYs: edge, LineStyle: bound.style}
			p.Add(line)
			p.Legend.Add(bound.name, line)
		}
	}
	m.addPath(p, float64(a.Users), float64(b.Users))
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, extent, 0, extent
	return p, nil
}

func (m Migration) version(name string) costmodel.Version {
	for _, v := range m.PolyPod.Versions {
		if v.Name == name {
			return v
		}
	}
	return costmodel.Version{}
}

func (m Migration) title() string {
	amount := func(r costmodel.Resources) string {
		if m.PolyPod.Budget.MemoryBytes == 0 {
			return units.CPU(r.MilliCPU)
		}
		return units.Size(r)
	}
	return fmt.Sprintf("%s → %s a user in %s, %s", amount(m.version(m.From).PerUser), amount(m.version(m.To).PerUser),
		amount(m.PolyPod.Budget), [...]string{"InPlace", "Restart"}[m.PolyPod.Resize])
}

func (m Migration) addPath(p *plot.Plot, x, y float64) {
	at := func(moved int64) plotter.XY { return plotter.XY{X: x - float64(moved), Y: y + float64(moved)} }
	path, label := plotter.XYs{at(0)}, fmt.Sprintf("%s in %s", units.Count(m.Plan.Users, "user"), units.Count(m.Plan.Len(), "step"))
	var moved, steps int64
	every, last := m.Plan.Len()/maxPathPoints+1, m.Plan.Len()
	for users := range m.Plan.Steps() {
		if moved, steps = moved+users, steps+1; steps%every == 0 || steps == last {
			path = append(path, at(moved))
		}
	}
	if o := m.Plan.Obstacle; o != nil {
		path, label = append(path, at(o.Moved)), "no plan for "+units.Count(m.Plan.Users, "user")
	}
	line := &plotter.Line{XYs: path, LineStyle: draw.LineStyle{Color: pathColor, Width: 1.2}}
	dots := &plotter.Scatter{XYs: path, GlyphStyle: draw.GlyphStyle{Color: pathColor, Radius: 2.5, Shape: draw.CircleGlyph{}}}
	p.Add(line, dots)
	p.Legend.Add(label, line, dots)
	if o := m.Plan.Obstacle; o != nil {
		stuck := &plotter.Scatter{XYs: path[1:], GlyphStyle: draw.GlyphStyle{Color: stuckColor, Radius: 5, Shape: draw.BoxGlyph{}}}
		p.Add(stuck)
		p.Legend.Add(fmt.Sprintf("a step of %d is refused", o.Users), stuck)
	}
}

// countTicks marks round whole numbers.
type countTicks struct{}

func (countTicks) Ticks(_, most float64) (ticks []plot.Tick) {
	step := math.Max(1, math.Pow10(int(math.Floor(math.Log10(most/10)))))
	for _, factor := range []float64{2, 2.5, 2} {
		if most/step > 11 {
			step *= factor
		}
	}
	for value := 0.0; value <= most; value += step {
		ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', 0, 64)})
	}
	return ticks
}
