// Command paper redraws Figures 3 to 5 of the paper, and prints the capacities
// of its example.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/polypod/polypod/cli/figure"
	"github.com/polypod/polypod/costmodel"
)

// scenario is one panel: users that move in the given steps, or else one by one.
type scenario struct {
	mode  costmodel.Resize
	users int64
	steps []int64
}

const inPlace, restart = costmodel.InPlace, costmodel.Restart

// figures has the cases that the paper's text gives for each figure. The last
// panels of Figures 4 and 5 are added, to show a refusal.
var figures = []struct {
	number  int
	perUser int64
	panels  []scenario
}{
	{3, 90, []scenario{{inPlace, 18, nil}, {inPlace, 10, []int64{9, 1}}, {restart, 9, nil}, {restart, 9, []int64{9}}}},
	{4, 65, []scenario{
		{inPlace, 18, nil},
		{inPlace, 11, []int64{11}},
		{restart, 9, nil},
		{restart, 9, []int64{9}},
		{restart, 11, []int64{10, 1}},
		{restart, 11, []int64{9, 2}},
	}},
	{5, 115, []scenario{
		{inPlace, 14, nil},
		{inPlace, 8, []int64{8}},
		{restart, 7, nil},
		{restart, 8, []int64{8}},
		{restart, 8, []int64{4, 4}},
		{inPlace, 15, nil},
	}},
}

// example is the paper's: 1750m, and 90m a user on the version that has them all.
func example(perUser int64, mode costmodel.Resize, users int64) costmodel.PolyPod {
	return costmodel.PolyPod{Budget: costmodel.Resources{MilliCPU: 1750}, Resize: mode, Versions: []costmodel.Version{
		{Name: "P1", PerUser: costmodel.Resources{MilliCPU: 90}, Users: users},
		{Name: "P2", PerUser: costmodel.Resources{MilliCPU: perUser}},
	}}
}

func main() {
	dir := flag.String("out", ".", "the folder for the figures")
	kind := flag.String("kind", "svg", "svg or png")
	flag.Parse()
	if err := drawFigures(*dir, *kind); err != nil {
		log.Fatal(err)
	}
	if err := printCapacities(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func drawFigures(dir, kind string) error {
	for _, f := range figures {
		var panels []figure.Migration
		for i, s := range f.panels {
			p, m := example(f.perUser, s.mode, s.users), costmodel.Migration{From: "P1", To: "P2", Steps: s.steps}
			if s.steps == nil {
				m.StepSize = 1
			}
			plan, err := costmodel.NewPlan(p, m)
			if err != nil {
				return err
			}
			panels = append(panels, figure.Migration{PolyPod: p, From: m.From, To: m.To, Plan: plan, Label: fmt.Sprintf("(%c) ", 'a'+i)})
		}
		picture, err := figure.Draw(kind, panels...)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("paper-%d.%s", f.number, kind)), picture, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// printCapacities prints the rows of the table in docs/formulas.md.
func printCapacities(w io.Writer) error {
	fmt.Fprintln(w, "| per user | resize | any plan | steps of 1 | one step | two steps |\n|---|---|---|---|---|---|")
	for _, f := range figures {
		for mode, name := range []string{inPlace: "InPlace", restart: "Restart"} {
			fmt.Fprintf(w, "| 90m → %dm | %s |", f.perUser, name)
			for _, q := range []costmodel.CapacityQuery{{}, {StepSize: 1}, {MaxSteps: 1}, {MaxSteps: 2}} {
				q.From, q.To = "P1", "P2"
				plan, err := costmodel.Capacity(example(f.perUser, costmodel.Resize(mode), 0), q)
				if err != nil {
					return err
				}
				fmt.Fprintf(w, " %d |", plan.Users)
			}
			fmt.Fprintln(w)
		}
	}
	return nil
}
