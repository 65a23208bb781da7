package view

import (
	"strings"
	"testing"
	"time"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
)

func TestAFrameFitsItsTerminal(t *testing.T) {
	lines := []string{"top", "├─ long line", "a", "b", "c", "next"}
	for size, want := range map[[2]int]string{
		{80, 24}: "top|├─ long line|a|b|c|next", {0, 0}: "top|├─ long line|a|b|c|next",
		{7, 24}: "top|├─ long| line|a|b|c|next", {7, 6}: "top|├─ long|…|c|next",
	} {
		if got := strings.Join(fit(lines, size[0], size[1]), "|"); got != want {
			t.Errorf("at %v: %q, want %q", size, got, want)
		}
	}
}

func TestAJournalLeavesOutBriefStates(t *testing.T) {
	var printed strings.Builder
	j, start := &journal{App: &app.App{Printer: output.Printer{Stdout: &printed}}}, time.Now()
	for i, state := range []string{"First", "Brief", "Lasting", "Lasting", "Lasting", "Lasting", "Brief", "Last"} {
		status := release.Status{Outcome: release.Progressing, State: state}
		if state == "Last" {
			status.Outcome = release.Stalled
		}
		if err := j.show(statusReport{Status: status, time: start.Add(time.Duration(i) * briefState / 2)}, nil); err != nil {
			t.Fatal(err)
		}
	}
	var states []string
	for line := range strings.Lines(printed.String()) {
		states = append(states, strings.Fields(line)[3])
	}
	if got := strings.Join(states, " "); got != "First Lasting Last" {
		t.Errorf("it has printed:\n%s", &printed)
	}
}
