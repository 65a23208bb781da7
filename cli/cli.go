// Package cli is the polypod command. It assembles the commands, each of which is under
// internal/command, and turns their errors into messages and exit codes.
package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/command/convert"
	"github.com/polypod/polypod/cli/internal/command/node"
	"github.com/polypod/polypod/cli/internal/command/planning"
	"github.com/polypod/polypod/cli/internal/command/sizing"
	"github.com/polypod/polypod/cli/internal/command/steer"
	"github.com/polypod/polypod/cli/internal/command/view"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/specfile"
	"github.com/polypod/polypod/internal/units"
	"github.com/polypod/polypod/internal/validation"
	"github.com/polypod/polypod/internal/version"
)

// Main runs the command and returns its exit code. argv begins with the name that it was started
// by: kubectl looks for a plugin, and for its completion, under names of its own.
func Main(argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a, args := &app.App{Printer: output.Printer{Stdout: stdout, Stderr: stderr}, Stdin: stdin, Program: "polypod"}, argv[1:]
	switch filepath.Base(argv[0]) {
	case "kubectl-polypod":
		a.Program = app.Plugin
	case "kubectl_complete-polypod":
		a.Program, args = app.Plugin, append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := rootCommand(a)
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !a.HasRun { // cobra's suggestions take several lines
		for line := range strings.Lines("error: " + err.Error()) {
			fmt.Fprintln(stderr, units.Text(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
		}
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exit.CodeBadInput
	}
	code, label := exit.Classify(err)
	for _, one := range split(err) {
		fmt.Fprintf(stderr, "%s: %s\n", label, units.Text(a.Explain(one)))
	}
	return code
}

// split returns each fault in the input that err reports, or else err.
func split(err error) (faults []error) {
	for _, fault := range specfile.Errors(err) {
		faults = append(faults, fault)
	}
	for _, fault := range validation.FieldErrors(err) {
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		return []error{err}
	}
	return faults
}

const rootHelp = `Adopt Deployments as PolyPodSets, and plan, follow and steer their releases.

It talks to the cluster as kubectl does, and with the rights of a namespace: the role view to
look, and the role edit to make a change. If a set and a lone PolyPod have the same name, write
polypodset/NAME or polypod/NAME.

On a node, get, describe, top and recommend can ask its agent instead. They do so if you give
--socket, set $POLYPOD_SOCKET, are root there, or have no kubeconfig. To ask the cluster all the
same, give --context or --kubeconfig, or run them as "kubectl polypod".

It exits 0 on success, 1 on a failure, 2 on bad input, and 3 if a change is refused, has no plan,
stalls or is rolled back.`

func rootCommand(a *app.App) *cobra.Command {
	root := &cobra.Command{
		Use:           "polypod",
		Short:         "Adopt Deployments as PolyPodSets, and release those",
		Long:          rootHelp,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.Program},
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	a.AddGlobalFlags(root)
	group := func(title string, commands ...func(*app.App) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, newCommand := range commands {
			cmd := newCommand(a)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Prepare a release:", convert.Command, planning.Command)
	group("Start one, or go back:", steer.Set, steer.Restart, steer.History, steer.Undo)
	group("Follow it:", view.Status, view.Get, view.Describe, view.Logs, view.Top, view.Recommend)
	group("Steer it:", steer.Pause, steer.Resume, steer.Approve, steer.Promote, steer.Retry)
	group("Size a lone PolyPod:", sizing.Capacity, sizing.Plot)
	group("On a node, as root:", node.Doctor, node.Measure)
	group("On a node, without the controller:", node.Apply, node.Delete, node.Migrate, node.Step, node.SetUsers)
	return root
}
