package main

import (
	"fmt"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/polypod/polypod/bench/internal/charts"
	"github.com/polypod/polypod/cli/figure"
)

var (
	apartColor    = color.RGBA{R: 0xc4, G: 0xc9, B: 0xd0, A: 0xff}
	togetherColor = color.RGBA{R: 0x00, G: 0x72, B: 0xb2, A: 0xff}
)

// pair is two bars, in MiB.
type pair struct {
	label           string
	apart, together float64
}

// chart draws a panel for the paper's experiment and one for each runtime.
func (r results) chart(extension string) ([]byte, error) {
	gsl := func(label string, t table1) pair {
		twoNodes, oneNode := t.costs()
		return pair{label, mebibytes(twoNodes << 10), mebibytes(oneNode << 10)}
	}
	first, err := panel("GSL program", "two Pods' mapped files", []pair{gsl("paper", r.Paper), gsl("here", r.GSL)}, len(r.Runtimes) == 0)
	if err != nil {
		return nil, err
	}
	first.Y.Label.Text = "memory, MiB"
	panels := []*plot.Plot{first}
	for i, s := range r.Runtimes {
		var pairs []pair
		for _, p := range s.Points {
			pairs = append(pairs, pair{fmt.Sprint(p.Members), mebibytes(p.ApartBytes), mebibytes(p.TogetherBytes)})
		}
		p, err := panel(s.Name, "versions running", pairs, i == 0)
		if err != nil {
			return nil, err
		}
		panels = append(panels, p)
	}

	return charts.Grid(strings.TrimPrefix(extension, "."), len(panels), 2.6*vg.Inch, 2.9*vg.Inch, panels...)
}

func panel(title, x string, pairs []pair, legend bool) (*plot.Plot, error) {
	const width = 13
	p := figure.NewPlot(title, x, "")
	var names []string
	var apart, together plotter.Values
	var savings plotter.XYLabels
	for i, pair := range pairs {
		names, apart, together = append(names, pair.label), append(apart, pair.apart), append(together, pair.together)
		if pair.together < pair.apart {
			savings.XYs = append(savings.XYs, plotter.XY{X: float64(i), Y: pair.together})
			savings.Labels = append(savings.Labels, fmt.Sprintf("−%.0f%%", 100*(1-pair.together/pair.apart)))
		}
	}
	for i, series := range []struct {
		name   string
		values plotter.Values
		color  color.Color
	}{{"a node each", apart, apartColor}, {"one PolyPod", together, togetherColor}} {
		bars, err := plotter.NewBarChart(series.values, width)
		if err != nil {
			return nil, err
		}
		bars.Color, bars.LineStyle.Width, bars.Offset = series.color, 0, (vg.Length(i)-0.5)*width
		if p.Add(bars); legend {
			p.Legend.Add(series.name, bars)
		}
	}
	labels, err := plotter.NewLabels(savings)
	if err != nil {
		return nil, err
	}
	labels.Offset = vg.Point{X: 0.5, Y: 3}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font, labels.TextStyle[i].Color = p.Legend.TextStyle.Font, togetherColor
		labels.TextStyle[i].Font.Size = 7.5
	}
	p.Add(labels)
	p.NominalX(names...)
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	p.Legend.Left, p.Legend.XOffs, p.Legend.Padding, p.Legend.ThumbnailWidth = true, 4, 4, width
	p.X.Min, p.X.Max, p.Y.Max = -0.5, float64(len(pairs))-0.4, 1.05*p.Y.Max
	return p, nil
}

// roundTicks returns up to six ticks from zero, at round numbers.
func roundTicks(_, top float64) (ticks []plot.Tick) {
	unit := math.Pow(10, math.Floor(math.Log10(top)))
	step := unit
	for _, factor := range []float64{2, 1, 0.5} {
		if top/(unit*factor) < 6 {
			step = unit * factor
		}
	}
	for value := 0.0; value <= top; value += step {
		ticks = append(ticks, plot.Tick{Value: value, Label: fmt.Sprintf("%.4g", value)})
	}
	return ticks
}
