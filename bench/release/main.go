// Command release releases the same services under the same load by rolling updates, as blue-green
// Deployments and as PolyPodSets. It compares what each reserves, how long it takes, and what requests it fails.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/apps"
	"github.com/polypod/polypod/test/lab/kube"
)

func main() {
	rounds := flag.Int("rounds", 3, "how often to release each service in each way")
	chartFile := flag.String("chart", "", "where to draw the reservations, as SVG")
	flag.Parse()
	lab.Program("bench-release", func(t lab.T) {
		fmt.Println("Measured on", run.Machine(t)+".")
		c := kube.Start(t, 3, kube.Images(), lab.Archive(t, apps.Cache()))
		c.Install(t)
		c.StartGateway(t)
		c.KeepApart(t)
		in := cluster{c, c.Watched(t)}

		var all []comparison
		for _, s := range allServices() {
			if flag.NArg() == 0 || slices.Contains(flag.Args(), s.name) {
				all = append(all, compare(t, in, s, *rounds))
			}
		}
		if *chartFile != "" {
			svg, err := chart(all)
			lab.Check(t, err)
			lab.Check(t, os.WriteFile(*chartFile, svg, 0o644))
		}
	})
}

// compare measures a service in each way, and prints the results.
func compare(t lab.T, in cluster, s service, rounds int) comparison {
	c := comparison{service: s}
	for _, w := range s.ways() {
		run.Part(t, s.name+", "+w.name, func(t lab.T) { c.results = append(c.results, measure(t, in, s, w, rounds)) })
	}
	if c.reportReleases(); s.isAlsoOnFullNodes {
		c.reportFullNodes()
	}
	if s.isAlsoUndone {
		c.reportUndo()
	}
	return c
}
