package steer

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
)

const restartPollInterval = 250 * time.Millisecond

// Restart returns "polypod restart".
func Restart(a *app.App) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "restart NAME", SuggestFor: []string{"rollout"},
		Short: "Release a PolyPodSet again, with the templates that it has",
		Long: "Make a new revision of every version of a PolyPodSet, and so move all its users to new Pods.\n" +
			"It returns once the controller has seen the request, so that \"kubectl wait\" then waits for the release.",
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait for the controller to see the request")
	const whyNot = "only a PolyPodSet can be restarted; add a version to it, and move the users there"
	return a.WithSet(cmd, whyNot, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		if timeout <= 0 {
			return exit.BadInput("--timeout: give a time of more than 0, such as 30s")
		}
		if err := c.Annotate(ctx, r, v1alpha1.AnnotationRestartedAt, requestID()); err != nil {
			return err
		}
		name := r.Set.Name
		r, err := awaitRestartSeen(ctx, c, name, timeout)
		if err != nil {
			return err
		}
		if meta.IsStatusConditionTrue(r.Conditions(), v1alpha1.ConditionStalled) {
			a.Warn("%s is stalled: %s", name, meta.FindStatusCondition(r.Conditions(), v1alpha1.ConditionStalled).Message)
		} else {
			warnIfPaused(a, r)
		}
		a.Say("restart of %s requested; %s follows the release", name, a.CommandLine("status --watch", c.Namespace, name))
		return nil
	})
}

// awaitRestartSeen returns the set once its status describes the latest restart,
// which may be somebody else's. An annotation does not raise the generation, so
// until then the conditions pass for current.
func awaitRestartSeen(ctx context.Context, c cluster.Client, name string, timeout time.Duration) (release.Resource, error) {
	const grace = 5 * time.Second // for the last call
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(grace))
	defer cancel()
	for {
		found, err := c.Get(ctx, cluster.Target{Kind: v1alpha1.SetKind, Name: name})
		if err != nil {
			return release.Resource{}, fmt.Errorf("the restart of %s is requested, but its status cannot be read: %w", name, err)
		}
		r := found[0]
		requested, isThere := r.Set.Annotations[v1alpha1.AnnotationRestartedAt]
		switch {
		case !isThere:
			return r,
				fmt.Errorf("something removed the annotation %s from %s, which undoes the restart", v1alpha1.AnnotationRestartedAt, name)
		case r.Set.Status.RestartedAt == requested:
			return r, nil
		case time.Now().After(deadline):
			return r,
				fmt.Errorf("the controller has not seen the restart of %s after %v; "+
					"check that it is running. The request stands, and the set's conditions do not describe it yet", name, timeout)
		}
		time.Sleep(restartPollInterval)
	}
}
