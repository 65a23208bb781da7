package main

import (
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

var (
	// commandList is a paragraph of help that lists subcommands, and listedCommand is one of its lines.
	commandList   = regexp.MustCompile(`(?m)^[A-Z].*:\n(?:  [a-z-]+ +[A-Z].*\n)+`)
	listedCommand = regexp.MustCompile(`(?m)^  (\S+)`)
	// repeatedHelp is what every command says again.
	repeatedHelp = regexp.MustCompile(`(?m)^  -h, --help .*\n|\nGlobal Flags:\n(?:.+\n)+|\nUse ".* --help" .*\n`)
)

// commands has the help of every command, as a user gets it.
func commands() (string, error) {
	var page strings.Builder
	page.WriteString("# Commands\n\n`polypod` and `kubectl polypod` are the same program. " +
		"The chart runs [the agent](#polypod-agent) and [the controller](#polypod-controller).\n")
	for _, program := range []string{"polypod", "polypod-agent", "polypod-controller"} {
		if err := writeHelp(&page, program); err != nil {
			return "", err
		}
	}
	return page.String(), nil
}

// writeHelp writes that of a command, and then of its subcommands.
func writeHelp(page io.Writer, program string, words ...string) error {
	cmd := exec.Command("bin/"+program, append(slices.Clone(words), "--help")...)
	cmd.Env = []string{} // some defaults come from variables
	help, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	level, title := strings.Repeat("#", 2+len(words)), strings.Join(append([]string{program}, words...), " ")
	text := strings.TrimSuffix(strings.TrimSpace(repeatedHelp.ReplaceAllString(string(help), "")), "\n\nFlags:")
	fmt.Fprintf(page, "\n%s %s\n\n```text\n%s\n```\n", level, title, text)

	for _, list := range commandList.FindAllString(string(help), -1) {
		for _, line := range listedCommand.FindAllStringSubmatch(list, -1) {
			if name := line[1]; name != "help" && name != "completion" {
				if err := writeHelp(page, program, append(slices.Clone(words), name)...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
