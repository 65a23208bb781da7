// Package steer has the commands that start a release in a cluster, steer it, or take it back.
package steer

import (
	"fmt"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
)

// notNow refuses a command for which the release is in the wrong state.
func notNow(a *app.App, r release.Resource, format string, args ...any) error {
	return exit.Refused("%s; %s says what it is doing",
		fmt.Sprintf(format, args...), a.CommandLine("status", r.Meta().Namespace, r.Meta().Name))
}

func warnIfPaused(a *app.App, r release.Resource) {
	if r.Spec().Paused {
		a.Warn("%s is paused; no step begins until you run %s", r.Meta().Name, a.CommandLine("resume", r.Meta().Namespace, r.Meta().Name))
	}
}
