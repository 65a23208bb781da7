package steer

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/release"
)

// Pause returns "polypod pause".
func Pause(a *app.App) *cobra.Command {
	return a.WithResource(&cobra.Command{
		Use: "pause NAME", SuggestFor: []string{"rollout"},
		Short: "Stop a release after the step that is under way",
		Long: "Set spec.paused of a PolyPodSet or a lone PolyPod. " +
			"A step that has begun still ends, and all users are served where they then are.",
	}, setPaused(a, true, "paused"))
}

// Resume returns "polypod resume".
func Resume(a *app.App) *cobra.Command {
	return a.WithResource(&cobra.Command{
		Use: "resume NAME", SuggestFor: []string{"rollout"},
		Short: "Let a paused release go on",
		Long:  "Remove spec.paused from a PolyPodSet or a lone PolyPod.",
	}, setPaused(a, false, "resumed"))
}

// setPaused succeeds if there is nothing to do, so that a pipeline may repeat it.
func setPaused(a *app.App, paused bool, done string) func(context.Context, cluster.Client, []release.Resource) error {
	return func(ctx context.Context, c cluster.Client, found []release.Resource) error {
		r, err := app.OnlyOne(found)
		if err != nil {
			return err
		}
		if err := c.SetPaused(ctx, r, paused); err != nil {
			return err
		}
		switch wasPaused := r.Spec().Paused; {
		case paused && wasPaused:
			a.Say("%s was paused already", r)
		case !paused && !wasPaused:
			a.Say("%s was not paused", r)
		case paused && r.Order() != nil:
			a.Say("%s %s; step %s ends first", r, done, r.Order().ID)
		default:
			a.Say("%s %s", r, done)
		}
		return nil
	}
}
