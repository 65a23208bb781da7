package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/units"
)

type approval struct {
	clusterFlags
	step   string
	refuse bool
}

func (a *app) approveCommand() *cobra.Command {
	var o approval
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Tell the controller that a step's users have moved",
		Long: "Tell the controller that the users of the open step have moved, or with --refuse that they have not and will not.\n\n" +
			"NAME is a PolyPodSet or a lone PolyPod. The command talks to the cluster as kubectl does, " +
			"and needs the rights to get and patch that resource. It also overrules a webhook.",
		Args: cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error { return a.approve(ctx, args[0], o) }),
	}
	cmd.Flags().StringVar(&o.step, "step", "", "fail unless this is the id of the open step")
	cmd.Flags().BoolVar(&o.refuse, "refuse", false, "abort the step instead")
	o.addTo(cmd)
	return cmd
}

// approvable is a set or a lone PolyPod.
type approvable struct {
	kind     string
	order    *v1alpha1.Order
	annotate func(ctx context.Context, name, key, value string) error
}

// approvables returns the set and the lone PolyPod of a name, or the one that
// there is. A user may have the right to read only one kind.
func (c cluster) approvables(ctx context.Context, name string) (found []approvable, err error) {
	set, setErr := c.sets.get(ctx, name)
	p, polypodErr := c.polypods.get(ctx, name)
	var forbidden error
	for _, err := range []error{polypodErr, setErr} {
		if apierrors.IsForbidden(err) {
			forbidden = err
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if set != nil {
		one := approvable{kind: v1alpha1.SetKind, annotate: c.sets.annotate}
		if order := set.Status.Order; order != nil {
			one.order = new(order.Handover())
		}
		found = append(found, one)
	}
	if p != nil && p.Spec.Replica == nil {
		found = append(found, approvable{v1alpha1.Kind, p.Status.Order, c.polypods.annotate})
	}
	switch {
	case len(found) > 0:
		return found, nil
	case p != nil:
		return nil, badInput(`%s is a replica of the PolyPodSet %s, which hands over for all its replicas; run "polypod approve %[2]s"`, name, p.Spec.Replica.Set)
	case forbidden != nil:
		return nil, fmt.Errorf("found no PolyPodSet or PolyPod %s that you may read: %w", name, forbidden)
	}
	return nil, fmt.Errorf("namespace %s has no PolyPodSet or PolyPod named %s", c.namespace, name)
}

// choose returns the one whose step is meant.
func choose(found []approvable, name, step string) (approvable, error) {
	var kinds, ids []string
	var meant []approvable
	for _, one := range found {
		kinds = append(kinds, strings.ToLower(one.kind))
		if one.order == nil || one.order.Phase != v1alpha1.PhaseHandingOver {
			continue
		}
		ids = append(ids, one.order.ID)
		if step == "" || step == one.order.ID {
			meant = append(meant, one)
		}
	}
	switch {
	case len(ids) == 0:
		return approvable{}, exitError{exitRefused, fmt.Errorf(`no step of %s waits for its handover; "kubectl get %s %[1]s -o wide" says what it is doing`, name, strings.Join(kinds, ","))}
	case len(meant) == 0:
		return approvable{}, exitError{exitRefused, fmt.Errorf("the step that waits is %s, not %s", strings.Join(ids, " or "), step)}
	case len(meant) > 1:
		return approvable{}, badInput("step %s of the PolyPodSet %s waits, and so does step %s of the PolyPod of that name; choose one with --step", ids[0], name, ids[1])
	}
	return meant[0], nil
}

func (a *app) approve(ctx context.Context, name string, o approval) error {
	c, err := a.cluster(o.clusterFlags)
	if err != nil {
		return err
	}
	found, err := c.approvables(ctx, name)
	if err != nil {
		return err
	}
	chosen, err := choose(found, name, o.step)
	if err != nil {
		return err
	}
	annotation, verb := v1alpha1.AnnotationApprove, "approved"
	if o.refuse {
		annotation, verb = v1alpha1.AnnotationRefuse, "refused"
	}
	order := chosen.order
	if err := chosen.annotate(ctx, name, annotation, order.ID); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, units.Text(fmt.Sprintf("step %s %s: %s from %s to %s", order.ID, verb, units.Count(order.Users, "user"), order.From, order.To)))
	return nil
}
