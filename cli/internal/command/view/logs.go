package view

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/logs"
	kubectl "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/polymorphichelpers"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
)

// Logs returns "polypod logs".
func Logs(a *app.App) *cobra.Command {
	var revision string
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the logs of a PolyPodSet's Pod",
		Long: `Print logs as "kubectl logs deployment/NAME" does, and with its flags. It takes a Pod of the newest revision, ` +
			"or with --all-pods those of every revision.",
	}
	o := logs.NewLogsOptions(genericiooptions.IOStreams{In: a.Stdin, Out: a.Stdout, ErrOut: a.Stderr})
	o.AddFlags(cmd)
	cmd.Flags().StringVar(&revision, "revision", "", `take the Pods of this revision, by the name that "status" shows`)
	const whyNot = `"kubectl logs" takes its Pods by their names`
	return a.WithSet(cmd, whyNot, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		revisions, err := revisionsToLog(r, revision, o.AllPods)
		if err != nil {
			return err
		}
		selector := fmt.Sprintf("%s=%s,%s in (%s)", v1alpha1.LabelSet, r.Set.Name, v1alpha1.LabelVersion, strings.Join(revisions, ","))
		if err := completeLogs(o, cmd, c, strings.TrimSuffix(selector+","+o.Selector, ",")); err != nil {
			return exit.BadInput("%w", err)
		}
		return o.RunLogsContext(ctx)
	})
}

// revisionsToLog returns the revision that is asked for, or else all that run, or else those of them that the spec names.
func revisionsToLog(r release.Resource, asked string, all bool) ([]string, error) {
	var running, newest []string
	for _, revision := range r.Set.Status.Revisions {
		running = append(running, revision.Name)
	}
	for _, revision := range r.Spec().Versions {
		if slices.Contains(running, revision.Name) {
			newest = append(newest, revision.Name)
		}
	}
	switch {
	case len(running) == 0 || r.Set.Status.Replicas == 0:
		return nil, exit.Refused("%s has no Pod", r.Set.Name)
	case slices.Contains(running, asked):
		return []string{asked}, nil
	case asked != "":
		return nil, exit.BadInput("%s runs no revision %s; it has %s", r.Set.Name, asked, strings.Join(running, ", "))
	case all || len(newest) == 0:
		return running, nil
	}
	return newest, nil
}

// completeLogs has kubectl's code take the Pods of a selector for those of a Deployment.
func completeLogs(o *logs.LogsOptions, cmd *cobra.Command, c cluster.Client, selector string) (err error) {
	pods := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace}}
	if pods.Spec.Selector, err = metav1.ParseToLabelSelector(selector); err != nil {
		return err
	}
	o.Object, o.RESTClientGetter, o.Prefix = pods, configGetter{config: c.Config}, o.Prefix || o.AllPods
	o.TailSpecified, o.ConsumeRequestFn = cmd.Flags().Changed("tail"), logs.DefaultConsumeRequest
	o.LogsForObject, o.AllPodLogsForObject = polymorphichelpers.LogsForObjectFn, polymorphichelpers.AllPodLogsForObjectFn
	if o.GetPodTimeout, err = kubectl.GetPodRunningTimeoutFlag(cmd); err != nil {
		return err
	}
	if o.Options, err = o.ToLogOptions(); err != nil {
		return err
	}
	return o.Validate()
}

// configGetter has the one method that kubectl calls to read logs.
type configGetter struct {
	genericclioptions.RESTClientGetter
	config *rest.Config
}

func (g configGetter) ToRESTConfig() (*rest.Config, error) { return g.config, nil }
