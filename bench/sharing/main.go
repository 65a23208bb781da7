// Command sharing repeats the paper's experiment on shared memory with real
// containers, and then with larger runtimes and more members.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
)

// results is the JSON that it writes.
type results struct {
	Machine  string    `json:"machine"`
	Paper    table1    `json:"paper"`
	GSL      table1    `json:"gsl"`
	Runtimes []scaling `json:"runtimes"`
}

func main() {
	jsonPath := flag.String("json", "dist/sharing.json", "where to write the figures")
	chartPath := flag.String("chart", "dist/sharing.svg", "where to draw the chart, as SVG or PNG")
	flag.Parse()
	lab.Program("bench-sharing", func(t lab.T) {
		r := results{Machine: run.Machine(t), Paper: paper}
		run.Part(t, "the GSL program", func(t lab.T) { r.GSL = measureGSL(t) })
		for _, rt := range runtimes {
			if _, err := exec.LookPath(rt.needs); err != nil {
				t.Logf("leaving out %s: %v", rt.name, err)
				continue
			}
			run.Part(t, rt.name, func(t lab.T) { r.Runtimes = append(r.Runtimes, rt.measure(t)) })
		}

		fmt.Printf("\nMeasured on %s.\n", r.Machine)
		printTable1(r.Paper, r.GSL)
		printScaling(r.Runtimes)

		data, err := json.MarshalIndent(r, "", "  ")
		lab.Check(t, err)
		chart, err := r.chart(filepath.Ext(*chartPath))
		lab.Check(t, err)
		for path, content := range map[string][]byte{*jsonPath: append(data, '\n'), *chartPath: chart} {
			lab.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
			lab.Check(t, os.WriteFile(path, content, 0o644))
		}
		t.Logf("\nwrote %s and %s", *jsonPath, *chartPath)
	})
}

// measure waits until the agent knows of so many members, and measures them.
func measure(t lab.T, agent *lab.Agent, name string, members int) (m *pb.Measurement) {
	agent.Await("all members run", func() error {
		resp, err := agent.API.Measure(lab.Context(t), &pb.MeasureRequest{Ref: &pb.Ref{Name: name}, Duplicates: true})
		lab.Check(t, err)
		if m = resp.GetMeasurement(); len(m.GetMembers()) != members {
			return fmt.Errorf("%d of %d do", len(m.GetMembers()), members)
		}
		return nil
	})
	if len(m.GetMissing()) > 0 {
		t.Fatalf("missing: %q", m.GetMissing())
	}
	return m
}

// exact is the exact view of all members, anonymous memory included.
type exact struct {
	Members int `json:"members"`
	// Apart is what they would take on a node each, and Together what they do.
	ApartBytes    int64 `json:"apartBytes"`
	TogetherBytes int64 `json:"togetherBytes"`
	SharedBytes   int64 `json:"sharedBytes"`
	// ChargedBytes is the part of SharedBytes that the shared cgroup pays for.
	ChargedBytes int64 `json:"chargedBytes"`
}

func exactView(m *pb.Measurement) exact {
	e := exact{Members: len(m.GetMembers()), SharedBytes: m.GetSharedBytes(), ChargedBytes: m.GetSharedChargedBytes()}
	for _, member := range m.GetMembers() {
		e.ApartBytes += member.GetSharedBytes() + member.GetPrivateBytes()
	}
	e.TogetherBytes = e.ApartBytes - m.GetSavedBytes()
	return e
}

func percent(part, whole int64) string {
	if whole == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}
