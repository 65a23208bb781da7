package main

import (
	"bytes"
	"testing"
)

func TestThePapersTableAddsUpAsItSays(t *testing.T) {
	twoNodes, oneNode := paper.costs()
	if one, two := paper.OnePod.total(), paper.TwoPods.total(); one != (usage{1096, 1436}) || two != (usage{2124, 384}) || twoNodes != 5064 || oneNode != 2892 {
		t.Errorf("totals of %v and %v, which cost %d and %d", one, two, twoNodes, oneNode)
	}
}

func TestChartShowsTheSavings(t *testing.T) {
	r := results{Paper: paper, GSL: paper, Runtimes: []scaling{{Name: "Forth", Points: []exact{{Members: 2, ApartBytes: 400, TogetherBytes: 300}}}}}
	svg, err := r.chart(".svg")
	for _, want := range []string{"Forth", "−43%", "−25%"} {
		if !bytes.Contains(svg, []byte(want)) {
			t.Errorf("the chart lacks %q: %v", want, err)
		}
	}
}
