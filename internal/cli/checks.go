package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/units"
)

// This file is the commands that overrule a set's checks.

// setCommand returns one that reads a set, and has do act on it.
func (a *app) setCommand(verb, short, long string, do func(context.Context, cluster, *v1alpha1.PolyPodSet) error) *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1),
		Long: long + "\n\nIt talks to the cluster as kubectl does, and needs the rights to get and patch the set.",
		RunE: a.run(func(ctx context.Context, args []string) error {
			c, err := a.cluster(flags)
			if err != nil {
				return err
			}
			set, err := c.sets.get(ctx, args[0])
			if apierrors.IsNotFound(err) {
				return c.notASet(ctx, args[0], verb, "only a PolyPodSet has checks")
			} else if err != nil {
				return err
			}
			return do(ctx, c, set)
		}),
	}
	flags.addTo(cmd)
	return cmd
}

func (a *app) promoteCommand() *cobra.Command {
	var step string
	cmd := a.setCommand("promote", "Pass the check of a PolyPodSet's open step",
		"Pass the check of the open step, whether it is under way, unknown, or has failed and is held. The steps after it are checked as usual.",
		func(ctx context.Context, c cluster, set *v1alpha1.PolyPodSet) error {
			return a.promote(ctx, c, set, step)
		})
	cmd.Flags().StringVar(&step, "step", "", "fail unless this is the id of the open step")
	return cmd
}

func (a *app) promote(ctx context.Context, c cluster, set *v1alpha1.PolyPodSet, step string) error {
	order := set.Status.Order
	switch {
	case !isBeingChecked(order) && len(set.Status.Failed) > 0:
		return exitError{exitRefused, fmt.Errorf(`it is too late to promote %s, which is rolled back; "polypod retry %s" tries it again`, set.Status.Failed[0].Name, set.Name)}
	case !isBeingChecked(order):
		return exitError{exitRefused, fmt.Errorf(`no step of %s is being checked; "kubectl get polypodset %[1]s -o wide" says what it is doing`, set.Name)}
	case step != "" && step != order.ID:
		return exitError{exitRefused, fmt.Errorf("the step that is being checked is %s, not %s", order.ID, step)}
	}
	if err := c.sets.annotate(ctx, set.Name, v1alpha1.AnnotationPromote, order.ID); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, units.Text(fmt.Sprintf("step %s promoted: %s from %s to %s", order.ID, units.Count(order.Users, "user"), order.From, order.To)))
	return nil
}

// isBeingChecked holds from when a step's users have been handed over.
func isBeingChecked(order *v1alpha1.SetOrder) bool {
	return order != nil && order.Check != nil && !order.Undo &&
		(order.Phase == v1alpha1.PhaseRouting || order.Phase == v1alpha1.PhaseDraining || order.Phase == v1alpha1.PhaseChecking)
}

func (a *app) retryCommand() *cobra.Command {
	return a.setCommand("retry", "Try a PolyPodSet's failed revision again",
		"Release again the revisions that have failed a check. A step that is held is checked again.", a.retry)
}

func (a *app) retry(ctx context.Context, c cluster, set *v1alpha1.PolyPodSet) error {
	if len(set.Status.Failed) == 0 {
		return exitError{exitRefused, fmt.Errorf(`no revision of %s has failed a check; "kubectl get polypodset %[1]s -o wide" says what it is doing`, set.Name)}
	}
	if err := c.sets.annotate(ctx, set.Name, v1alpha1.AnnotationRetry, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	for _, failure := range set.Status.Failed {
		fmt.Fprintln(a.stdout, units.Text(fmt.Sprintf("revision %s of %s will be tried again", failure.Name, set.Name)))
	}
	if set.Spec.Paused {
		a.warn("%s is paused; no step begins until spec.paused is unset", set.Name)
	}
	return nil
}
