package main

import (
	"fmt"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/polypod/polypod/bench/internal/charts"
	"github.com/polypod/polypod/cli/figure"
)

// chart has a panel for each service, with the memory that each way reserves around its first release.
func chart(all []comparison) ([]byte, error) {
	var plots []*plot.Plot
	for _, c := range all {
		p, err := c.panel()
		if err != nil {
			return nil, err
		}
		plots = append(plots, p)
	}
	return charts.Grid("svg", 2, 4.4*vg.Inch, 3*vg.Inch, plots...)
}

func (c comparison) panel() (*plot.Plot, error) {
	p := figure.NewPlot(c.title, "seconds from the edit", "memory reserved")
	var longest float64
	for _, all := range c.results {
		samples := all.releases[0].samples
		longest = max(longest, samples[len(samples)-1].at.Seconds())
	}
	p.X.Min, p.X.Max = -0.06*longest, 1.06*longest
	for i, all := range c.results {
		// Each line is thinner than the one before, so that none hides another.
		if err := c.draw(p, all.way, all.releases[0], vg.Length(len(c.results)-i)); err != nil {
			return nil, err
		}
	}
	var ticks plot.ConstantTicks
	for times := 0.0; times <= 2; times += 0.5 {
		ticks = append(ticks, plot.Tick{Value: times, Label: fmt.Sprint(times, "×")})
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, max(2.1, p.Y.Max), ticks
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = false, true, 1
	return p, nil
}

// draw adds a line for a release, and a dot where its old Pods have gone and it reserves what it did before.
func (c comparison) draw(p *plot.Plot, w way, r release, thickness vg.Length) error {
	var points plotter.XYs
	for _, s := range r.samples {
		_, memory := c.times(s.reserved)
		points = append(points, plotter.XY{X: s.at.Seconds(), Y: memory})
	}
	last := points[len(points)-1].Y
	points[0].X = p.X.Min
	line, err := plotter.NewLine(append(points, plotter.XY{X: p.X.Max, Y: last}))
	if err != nil {
		return err
	}
	end, err := plotter.NewScatter(plotter.XYs{{X: r.samples[len(r.samples)-1].at.Seconds(), Y: last}})
	if err != nil {
		return err
	}
	line.StepStyle, line.Color, line.Width = plotter.PostStep, w.color, 0.6+0.9*thickness
	end.Color, end.Shape, end.Radius = w.color, draw.CircleGlyph{}, 3+0.5*thickness
	p.Add(line, end)
	p.Legend.Add(w.title, line)
	return nil
}
