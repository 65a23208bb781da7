package steer

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
)

// Approve returns "polypod approve".
func Approve(a *app.App) *cobra.Command {
	var step string
	var refuse bool
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Tell the controller that a step's users have moved",
		Long: "Tell the controller that the users of the open step have moved, or with --refuse that they have not and will not.\n" +
			"NAME is a PolyPodSet or a lone PolyPod. This also overrules a webhook.",
	}
	cmd.Flags().StringVar(&step, "step", "", "fail unless this is the id of the open step")
	cmd.Flags().BoolVar(&refuse, "refuse", false, "abort the step instead")
	return a.WithResource(cmd, func(ctx context.Context, c cluster.Client, found []release.Resource) error {
		r, err := chooseHandover(a, found, step)
		if err != nil {
			return err
		}
		annotation, verb := v1alpha1.AnnotationApprove, "approved"
		if refuse {
			annotation, verb = v1alpha1.AnnotationRefuse, "refused"
		}
		move := r.Order().Handover()
		if err := c.Annotate(ctx, r, annotation, move.ID); err != nil {
			return err
		}
		a.Say("step %s %s: %s", move.ID, verb, output.Move(move.Users, move.From, move.To))
		return nil
	})
}

// chooseHandover returns the resource whose step is meant.
func chooseHandover(a *app.App, found []release.Resource, step string) (release.Resource, error) {
	var ids []string
	var meant []release.Resource
	for _, r := range found {
		if order := r.Order(); order != nil && order.Phase == v1alpha1.PhaseHandingOver {
			if ids = append(ids, order.Handover().ID); step == "" || step == order.Handover().ID {
				meant = append(meant, r)
			}
		}
	}
	switch name := found[0].Meta().Name; {
	case len(ids) == 0:
		return release.Resource{}, notNow(a, found[0], "no step of %s waits for its handover", name)
	case len(meant) == 0:
		return release.Resource{}, exit.Refused("the step that waits is %s, not %s", strings.Join(ids, " or "), step)
	case len(meant) > 1:
		return release.Resource{},
			exit.BadInput("step %s of the PolyPodSet %s waits, and so does step %s of the PolyPod of that name; choose one with --step",
				ids[0], name, ids[1])
	}
	return meant[0], nil
}
