package steer

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/plan"
)

// This file is the commands that overrule a set's checks.

const onlySetsHaveChecks = "only a PolyPodSet has checks"

// Promote returns "polypod promote".
func Promote(a *app.App) *cobra.Command {
	var step string
	var full bool
	cmd := &cobra.Command{
		Use:   "promote NAME",
		Short: "Pass the check of a PolyPodSet's open step, or finish its release now",
		Long: "Pass the check of the open step, whether it is under way, unknown, or has failed and is held. " +
			"The steps after it are checked as usual.\n" +
			"With --full, the whole release finishes in as few steps as fit, with no check and no window, " +
			"even if it is paused or has failed. Each step still drains.",
	}
	cmd.Flags().BoolVar(&full, "full", false, "finish the release now")
	cmd.Flags().StringVar(&step, "step", "", "fail unless this is the id of the open step")
	cmd.MarkFlagsMutuallyExclusive("full", "step")
	return a.WithSet(cmd, onlySetsHaveChecks, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		set, order := r.Set, r.Order()
		switch {
		case full:
			return promoteFully(ctx, a, c, r)
		case !r.IsBeingChecked() && len(set.Status.Failed) > 0:
			return exit.Refused("it is too late to promote %s, which is rolled back; %s tries it again",
				set.Status.Failed[0].Name, a.CommandLine("retry", set.Namespace, set.Name))
		case !r.IsBeingChecked():
			return notNow(a, r, "no step of %s is being checked", set.Name)
		case step != "" && step != order.ID:
			return exit.Refused("the step that is being checked is %s, not %s", order.ID, step)
		}
		if err := c.Annotate(ctx, r, v1alpha1.AnnotationPromote, order.ID); err != nil {
			return err
		}
		a.Say("step %s promoted: %s", order.ID, output.Move(order.Users, order.From, order.To))
		return nil
	})
}

// promoteFully names the revisions that the set is bound for now, so that a later edit is checked as usual.
func promoteFully(ctx context.Context, a *app.App, c cluster.Client, r release.Resource) error {
	switch status := r.Status(time.Now()); {
	case status.Outcome == release.Released:
		a.Say("%s has no release under way", r)
		return nil
	case status.State == v1alpha1.ReasonInvalidSpec, status.State == v1alpha1.ReasonInfeasible:
		return exit.Refused("%s cannot be released: %s", r.Set.Name, status.Message)
	}
	promotion := plan.OfSet(r.Set).Promotion(requestID())
	_, err := c.EditSet(ctx, r.Set.Name, func(set *v1alpha1.PolyPodSet) error {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationPromoteFull, promotion)
		if set.Spec.Paused = false; len(set.Status.Failed) > 0 {
			set.Annotations[v1alpha1.AnnotationRetry] = requestID()
		}
		return nil
	})
	if err == nil {
		a.Say("%s promoted; its release finishes with no check and no window", r)
	}
	return err
}

// Retry returns "polypod retry".
func Retry(a *app.App) *cobra.Command {
	return a.WithSet(&cobra.Command{
		Use:   "retry NAME",
		Short: "Try a PolyPodSet's failed revision again",
		Long:  "Release again the revisions that have failed a check. A step that is held is checked again.",
	}, onlySetsHaveChecks, func(ctx context.Context, c cluster.Client, r release.Resource) error { return retry(ctx, a, c, r) })
}

func retry(ctx context.Context, a *app.App, c cluster.Client, r release.Resource) error {
	if len(r.Set.Status.Failed) == 0 {
		return notNow(a, r, "no revision of %s has failed a check", r.Set.Name)
	}
	if err := c.Annotate(ctx, r, v1alpha1.AnnotationRetry, requestID()); err != nil {
		return err
	}
	for _, failure := range r.Set.Status.Failed {
		a.Say("revision %s of %s will be tried again", failure.Name, r.Set.Name)
	}
	warnIfPaused(a, r)
	return nil
}

// requestID is the time. Its fraction tells two runs in one second apart.
func requestID() string { return time.Now().UTC().Format(time.RFC3339Nano) }
