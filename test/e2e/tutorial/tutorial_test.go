//go:build e2e

// Package tutorial does what a newcomer does: it runs the README's commands, and types the tutorial into "make cluster".
package tutorial

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/polypod/polypod/test/lab"
)

const repository = "../../.."

// step is a block of commands, and the output that the page shows for it, if any.
type step struct{ commands, shown string }

var fence = regexp.MustCompile("(?s)\n```(sh|text)\n(.*?)\n```")

func readSteps(t *testing.T, name string) (steps []step) {
	page, err := os.ReadFile(filepath.Join(repository, name))
	lab.Check(t, err)
	for _, block := range fence.FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sh" {
			steps = append(steps, step{commands: block[2]})
		} else {
			steps[len(steps)-1].shown += block[2] + "\n"
		}
	}
	return steps
}

// asNewcomer returns a command for root in the repository, on a machine with no sudo. It must leave nothing behind.
func asNewcomer(t *testing.T, commands string) *exec.Cmd {
	if os.Geteuid() != 0 {
		lab.Skip(t, lab.ErrNotRoot.Error())
	}
	bin := t.TempDir()
	lab.Check(t, os.WriteFile(filepath.Join(bin, "sudo"), []byte("#!/bin/sh\necho there is no sudo >&2\nexit 127\n"), 0o755))
	before := traces(t, bin)
	t.Cleanup(func() {
		for _, trace := range traces(t, bin) {
			if !slices.Contains(before, trace) {
				t.Errorf("it has left %s", trace)
			}
		}
	})
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", commands)
	cmd.Dir, cmd.Env = repository, append(os.Environ(), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	return cmd
}

// TestREADME runs its lines that start with "make", but for the two that other tests are. TestSets runs the rest.
func TestREADME(t *testing.T) {
	var commands string
	for _, s := range readSteps(t, "README.md") {
		for _, line := range regexp.MustCompile(`(?m)^make (\S+).*`).FindAllStringSubmatch(s.commands, -1) {
			if target := line[1]; target != "cluster" && target != "test" {
				commands += line[0] + "\n"
			}
		}
	}
	out := lab.Output(t, asNewcomer(t, commands))
	for _, want := range []string{"Installed in ", "failed requests  0 of "} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is missing from:\n%s", want, out)
		}
	}
}

const separator = "=== next block ==="

func TestTutorial(t *testing.T) {
	steps := readSteps(t, "docs/tutorial.md")
	script := "set -e\n"
	for _, s := range steps[1:] {
		script += "echo " + separator + "\n" + s.commands + "\n"
	}
	cmd := asNewcomer(t, steps[0].commands)
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	outputs := strings.Split(string(out), separator)
	if err != nil || len(outputs) != len(steps) {
		t.Fatalf("%v, in block %d of %d:\n%s", err, len(outputs), len(steps), lab.Tail(string(out), 200))
	}
	for i, s := range steps {
		for line := range strings.Lines(s.shown) {
			if !pattern(line).MatchString(outputs[i]) {
				t.Errorf("the page shows %q, but\n%s\nprinted:%s", line, s.commands, outputs[i])
			}
		}
	}
}

// variable is what differs from run to run: what the page leaves out, a word of its own that ends
// in a generated name, an age, and a count of requests.
var variable = regexp.MustCompile(`…|(hello|twin|stable)-\S+|node\d|\b\d+s\b|^ *\d\d+ `)

// pattern returns what a line of the page stands for.
func pattern(line string) *regexp.Regexp {
	var parts []string
	for _, fixed := range variable.Split(strings.TrimSpace(line), -1) {
		var words []string
		for word := range strings.FieldsSeq(fixed) {
			words = append(words, regexp.QuoteMeta(word))
		}
		parts = append(parts, strings.Join(words, " +"))
	}
	return regexp.MustCompile(strings.Join(parts, ".*"))
}

// traces lists the mounts, the network's devices, the changes to the repository, the processes that have a mark in
// their environment, and the directories and cgroups of labs that have ended. Other labs may be running meanwhile.
func traces(t *testing.T, mark string) []string {
	sites, err := filepath.Glob("/var/tmp/polypod*")
	lab.Check(t, err)
	lab.Check(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(path, "polypod") {
			sites = append(sites, path)
			return fs.SkipDir
		}
		return nil
	}))
	all := slices.DeleteFunc(sites, func(site string) bool { return !isAbandoned(site) })
	commands := []string{
		"cat /proc/self/mounts", "ls /sys/class/net", "git status --short", "grep -lsF '" + mark + "' /proc/[0-9]*/environ || true",
	}
	for _, command := range commands {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir = repository
		for line := range strings.Lines(lab.Output(t, cmd)) {
			all = append(all, fmt.Sprintf("%q in the output of %q", line, command))
		}
	}
	return all
}

// isAbandoned reports whether a lab's directory or cgroup has outlived its owner, whose pid ends its name.
func isAbandoned(site string) bool {
	_, ownerErr := os.Stat("/proc/" + site[strings.LastIndex(site, "-")+1:])
	_, siteErr := os.Stat(site) // an owner that has just ended has removed it
	return ownerErr != nil && siteErr == nil
}
