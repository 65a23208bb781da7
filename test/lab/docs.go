package lab

import (
	"os"
	"strings"
)

// Commands returns the first block of shell commands in a section of a page.
func Commands(t T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile(Source(page))
	Check(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "\n```")
	if !found {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return commands
}
