package view

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
)

// This file is the two ways in which "status --watch" prints.

type statusView interface {
	// show is called with each change, and every second. problem says why the report may be out of date.
	show(r statusReport, problem error) error
	close() error
}

func newStatusView(a *app.App) statusView {
	if output.IsTerminal(a.Stdout) && !a.Format.IsData() && os.Getenv("TERM") != "dumb" {
		return &screen{terminal: a.Stdout.(*os.File), isWide: a.Format == output.Wide}
	}
	return &journal{App: a}
}

// briefState is how long a state must last to get a line. A healthy release passes through dozens that are shorter.
const briefState = time.Second

// journal prints once for each change that matters. As data, every change does.
type journal struct {
	*app.App
	// state and next were printed last.
	state, next string
	// seen is the latest state, and since is when that was first seen.
	seen  string
	since time.Time
}

func (j *journal) show(r statusReport, _ error) error {
	state := fmt.Sprint(r.Outcome, r.State, r.Message, r.UpdatedUsers, r.DesiredUsers, r.Next)
	if state != j.seen {
		j.seen, j.since = state, r.time
	}
	mayPass := r.Outcome == release.Progressing && r.time.Sub(j.since) < briefState
	if state == j.state || mayPass && j.state != "" && !j.Format.IsData() {
		return nil
	}
	if j.state = state; j.Format.IsData() {
		return j.PrintNext(r)
	}
	t := output.NewTable(j.Stdout)
	line := fmt.Sprintf("%s  %d/%d users  %s", j.since.Format(time.TimeOnly), r.UpdatedUsers, r.DesiredUsers, r.State)
	switch {
	case r.Outcome == release.Released:
		line += ": " + r.name + " is released"
	case r.Message != "":
		line += ": " + r.Message
	}
	if r.Estimate != nil {
		line += " (" + describeEstimate(r.Estimate) + ")"
	}
	t.Row(line)
	if r.Next != j.next && r.Next != "" && !strings.HasPrefix(r.Next, release.NothingToDo) {
		t.Row("Next: " + r.Next)
	}
	j.next = r.Next
	return t.Flush()
}

func (*journal) close() error { return nil }

// The control sequences of a terminal.
const (
	clearScreen      = "\x1b[H\x1b[2J"
	cursorHome       = "\x1b[H"
	clearRestOfLine  = "\x1b[K"
	clearBelow       = "\x1b[J"
	enterOtherScreen = "\x1b[?1049h"
	leaveOtherScreen = "\x1b[?1049l"
)

// screen redraws the tree in place, and leaves the last one in the scrollback.
type screen struct {
	terminal *os.File
	isWide   bool
	last     string
}

func (s *screen) show(r statusReport, problem error) error {
	var frame bytes.Buffer
	t := output.NewTable(&frame)
	drawStatus(t, r, s.isWide)
	if problem != nil {
		t.Line("This may be out of date: %v", problem)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	start := cursorHome
	if s.last == "" {
		start = enterOtherScreen + clearScreen
	}
	s.last = frame.String()
	width, height, _ := term.GetSize(int(s.terminal.Fd()))
	lines := fit(strings.Split(strings.TrimSuffix(s.last, "\n"), "\n"), width, height)
	_, err := io.WriteString(s.terminal, start+clearRestOfLine+strings.Join(lines, "\n"+clearRestOfLine)+"\n"+clearBelow)
	return err
}

func (s *screen) close() (err error) {
	if s.last != "" {
		_, err = io.WriteString(s.terminal, leaveOtherScreen+s.last)
	}
	return err
}

// fit breaks lines at a terminal's width, and leaves out the middle of what is too tall for it,
// since the progress is at the top and the next action at the bottom. A size of 0 is unknown.
func fit(lines []string, width, height int) (rows []string) {
	if width <= 0 || height <= 2 {
		return lines
	}
	for _, line := range lines {
		rest := []rune(line)
		for ; len(rest) > width; rest = rest[width:] {
			rows = append(rows, string(rest[:width]))
		}
		rows = append(rows, string(rest))
	}
	if room := height - 2; len(rows) > room+1 { // one row is for the cursor
		rows = slices.Concat(rows[:room/2], []string{"…"}, rows[len(rows)-(room-room/2):])
	}
	return rows
}
