// Command polypod-anchor is the process of an anchor Pod, and as "polypod-anchor wait" its preStop
// hook. It only waits, and there is one for each replica, so it links next to nothing.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/polypod/polypod/internal/hold"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "polypod-anchor:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0:
		return hold.Anchor(os.Stdout)
	case slices.Equal(args, []string{hold.HookArgument}):
		return hold.Hook()
	}
	return errors.New("give no argument, or in the preStop hook, " + hold.HookArgument)
}
