package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/units"
)

const restartPollInterval = 250 * time.Millisecond

func (a *app) restartCommand() *cobra.Command {
	var flags clusterFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Release a PolyPodSet again, with the templates that it has",
		Long: "Make a new revision of every version of a PolyPodSet, and so move all its users to new Pods.\n\n" +
			"It returns once the controller has seen the request, so that \"kubectl wait\" then waits for the release. " +
			"It talks to the cluster as kubectl does, and needs the rights to get and patch the set.",
		Args: cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if timeout <= 0 {
				return badInput("--timeout: give a time of more than 0, such as 30s")
			}
			c, err := a.cluster(flags)
			if err != nil {
				return err
			}
			return a.restart(ctx, c, args[0], timeout)
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait for the controller to see the request")
	flags.addTo(cmd)
	return cmd
}

func (a *app) restart(ctx context.Context, c cluster, name string, timeout time.Duration) error {
	// The fraction tells two runs in one second apart.
	if err := c.sets.annotate(ctx, name, v1alpha1.AnnotationRestartedAt, time.Now().UTC().Format(time.RFC3339Nano)); apierrors.IsNotFound(err) {
		return c.notASet(ctx, name, "restart", "only a PolyPodSet can be restarted; add a version to it, and move the users there")
	} else if err != nil {
		return err
	}
	set, err := c.awaitRestartSeen(ctx, name, timeout)
	if err != nil {
		return err
	}
	if stalled := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionStalled); meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionStalled) {
		a.warn("%s is stalled: %s", name, stalled.Message)
	} else if set.Spec.Paused {
		a.warn("%s is paused; no user moves until spec.paused is unset", name)
	}
	fmt.Fprintln(a.stdout, units.Text(fmt.Sprintf(`restart of %s requested; "kubectl wait -n %s --for=condition=Ready polypodset/%[1]s" waits for the release`, name, c.namespace)))
	return nil
}

// awaitRestartSeen returns the set once its status describes the latest restart,
// which may be somebody else's. An annotation does not raise the generation, so
// until then the conditions pass for current.
func (c cluster) awaitRestartSeen(ctx context.Context, name string, timeout time.Duration) (*v1alpha1.PolyPodSet, error) {
	const grace = 5 * time.Second // for the last call
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(grace))
	defer cancel()
	for {
		set, err := c.sets.get(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("the restart of %s is requested, but its status cannot be read: %w", name, err)
		}
		requested, isThere := set.Annotations[v1alpha1.AnnotationRestartedAt]
		switch {
		case !isThere:
			return nil, fmt.Errorf("something removed the annotation %s from %s, which undoes the restart", v1alpha1.AnnotationRestartedAt, name)
		case set.Status.RestartedAt == requested:
			return set, nil
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the controller has not seen the restart of %s after %v; check that it is running. The request stands, and the set's conditions do not describe it yet", name, timeout)
		}
		time.Sleep(restartPollInterval)
	}
}

// notASet says what a name is, if it is no set's. whyNot is why a lone PolyPod will not do for the command.
func (c cluster) notASet(ctx context.Context, name, command, whyNot string) error {
	switch p, err := c.polypods.get(ctx, name); {
	case err != nil:
		return fmt.Errorf("namespace %s has no PolyPodSet named %s", c.namespace, name)
	case p.Spec.Replica != nil:
		return badInput(`%s is a replica of the PolyPodSet %s; run "polypod %s %[2]s"`, name, p.Spec.Replica.Set, command)
	}
	return badInput("%s is a lone PolyPod, and %s", name, whyNot)
}
