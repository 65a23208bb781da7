// Package charts lays out the charts of the benchmarks.
package charts

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/polypod/polypod/cli/figure"
)

// Grid draws plots of one size in rows of some length, as "svg" or "png".
func Grid(kind string, columns int, width, height vg.Length, plots ...*plot.Plot) ([]byte, error) {
	plots = append(plots, make([]*plot.Plot, (columns-len(plots)%columns)%columns)...)
	rows := slices.Collect(slices.Chunk(plots, columns))
	canvas, err := draw.NewFormattedCanvas(vg.Length(columns)*width, vg.Length(len(rows))*height, kind)
	if err != nil {
		return nil, err
	}
	sheet := draw.New(canvas)
	sheet.SetColor(color.White) // or a dark theme would hide the text
	sheet.Fill(sheet.Path())
	tiles := draw.Tiles{Rows: len(rows), Cols: columns, PadX: 14, PadY: 14, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 8}
	for i, tile := range slices.Concat(plot.Align(rows, tiles, sheet)...) {
		if plots[i] != nil {
			plots[i].Draw(tile)
		}
	}
	return figure.Encode(canvas, kind)
}
