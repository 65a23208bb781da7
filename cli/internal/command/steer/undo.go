package steer

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/history"
)

// Undo returns "polypod undo".
func Undo(a *app.App) *cobra.Command {
	var number int64
	cmd := &cobra.Command{
		Use: "undo NAME", SuggestFor: []string{"abort", "rollback", "rollout"},
		Short: "Go back to an earlier revision of a PolyPodSet",
		Long: "Give a PolyPodSet the templates that it had before. Going back to a revision that has served takes as few steps as fit, " +
			"with no check and no window.\n" +
			"A tool that applies the set from Git will put the later templates back, so revert them there too.",
	}
	cmd.Flags().Int64Var(&number, "to-revision", 0, `the revision to go back to, as "history" numbers them (default: the one before)`)
	return a.WithSet(cmd, onlySetsHaveHistory, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		entries, err := c.History(ctx, r.Set)
		if err != nil {
			return err
		}
		entry, snapshot, err := chooseEntry(a, r.Set, entries, number)
		if err != nil {
			return err
		}
		hasChanged, err := c.EditSet(ctx, r.Set.Name, func(set *v1alpha1.PolyPodSet) error { return goBack(a, set, entry, snapshot) })
		switch {
		case err != nil:
			return err
		case !hasChanged:
			a.Say("%s has the templates of revision %d already", r, entry.Revision)
		default:
			a.Say("%s goes back to revision %d; %s follows it", r, entry.Revision, a.CommandLine("status --watch", c.Namespace, r.Set.Name))
		}
		return nil
	})
}

const onlySetsHaveHistory = "only a PolyPodSet has a history"

// chooseEntry returns the entry of a number, or with 0 the latest that differs from the set. The
// controller may not have made one for the set's last edit yet.
func chooseEntry(
	a *app.App, set *v1alpha1.PolyPodSet, entries []*appsv1.ControllerRevision, number int64,
) (*appsv1.ControllerRevision, history.Snapshot, error) {
	for _, entry := range slices.Backward(entries) {
		if number != 0 && entry.Revision != number {
			continue
		}
		if snapshot, err := history.Read(entry); err != nil || number != 0 || !snapshot.IsOf(set) {
			return entry, snapshot, err
		}
	}
	lacking := "no earlier revision"
	if number != 0 {
		lacking = fmt.Sprint("no revision ", number)
	}
	return nil, history.Snapshot{},
		exit.Refused("%s has %s; %s lists those that it has kept", set.Name, lacking, a.CommandLine("history", set.Namespace, set.Name))
}

func goBack(a *app.App, set *v1alpha1.PolyPodSet, entry *appsv1.ControllerRevision, snapshot history.Snapshot) error {
	switch {
	case snapshot.IsOf(set):
		return nil
	case set.Spec.Paused:
		return exit.Refused("%s is paused, so nobody would move back; run %s first",
			set.Name, a.CommandLine("resume", set.Namespace, set.Name))
	}
	if err := snapshot.Restore(set); err != nil {
		return exit.Refused("%s cannot go back to revision %d, as %v; apply the manifest that it had then", set.Name, entry.Revision, err)
	}
	delete(set.Annotations, history.AnnotationChangeCause)
	if cause := entry.Annotations[history.AnnotationChangeCause]; cause != "" {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, history.AnnotationChangeCause, cause)
	}
	return nil
}
