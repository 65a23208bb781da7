package kube

import (
	"strings"

	"github.com/polypod/polypod/test/lab"
)

// Commands returns the first block of shell commands in a section of a page.
func Commands(t lab.T, page, heading string) string {
	t.Helper()
	_, section, _ := strings.Cut(Source(t, page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "\n```")
	if !found {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return commands
}
