package steer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/history"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
)

// History returns "polypod history".
func History(a *app.App) *cobra.Command {
	var number int64
	cmd := &cobra.Command{
		Use: "history NAME", SuggestFor: []string{"rollout"},
		Short: "List the revisions that a PolyPodSet can go back to",
		Long: "List the templates that a PolyPodSet has had, as far back as its spec.revisionHistoryLimit.\n" +
			"SERVED says whether a release has ended on a revision. " +
			"CHANGE-CAUSE is the set's annotation " + history.AnnotationChangeCause + ".",
	}
	cmd.Flags().Int64Var(&number, "revision", 0, "print the templates of this revision")
	return a.WithSet(a.AddOutput(cmd), onlySetsHaveHistory, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		entries, err := c.History(ctx, r.Set)
		if err != nil {
			return err
		} else if number == 0 {
			return listHistory(a, r.Set, entries)
		}
		_, snapshot, err := chooseEntry(a, r.Set, entries, number)
		if err != nil {
			return err
		}
		a.Format = cmp.Or(a.Format, output.YAML)
		return a.Print(snapshot, nil)
	})
}

// pastRevision is a row of the history.
type pastRevision struct {
	Revision int64 `json:"revision"`
	// Names are those that the status and the Pods' labels have, one for each version.
	Names       []string `json:"names"`
	Images      []string `json:"images"`
	Served      bool     `json:"served"`
	Current     bool     `json:"current"`
	ChangeCause string   `json:"changeCause,omitempty"`
}

func pastRevisionOf(set *v1alpha1.PolyPodSet, entry *appsv1.ControllerRevision) (pastRevision, error) {
	snapshot, err := history.Read(entry)
	row := pastRevision{
		Revision: entry.Revision, Served: true, Current: snapshot.IsOf(set), ChangeCause: entry.Annotations[history.AnnotationChangeCause],
	}
	for _, revision := range plan.Revisions(snapshot.Set(set.Name)) {
		row.Names, row.Served = append(row.Names, revision.Name), row.Served && slices.Contains(set.Status.Served, revision.Name)
		if template, err := podtemplate.Parse(revision.Template.Raw); err == nil { // the set has said what was wrong with it
			row.Images = append(row.Images, template.Main().Image)
		}
	}
	return row, err
}

func listHistory(a *app.App, set *v1alpha1.PolyPodSet, entries []*appsv1.ControllerRevision) error {
	rows := make([]pastRevision, len(entries))
	for i, entry := range entries {
		var err error
		if rows[i], err = pastRevisionOf(set, entry); err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		a.Warn("the controller has not recorded a revision of %s yet", set.Name)
	}
	return a.Print(rows, func(t *output.Table) {
		t.Row("REVISION", "NAME", "IMAGE", "SERVED", "CURRENT", "CHANGE-CAUSE")
		for _, row := range rows {
			t.Row(row.Revision, strings.Join(row.Names, ","), strings.Join(row.Images, ","), row.Served, row.Current,
				cmp.Or(row.ChangeCause, "<none>"))
		}
	})
}
