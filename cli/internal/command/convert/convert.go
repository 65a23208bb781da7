// Package convert is "polypod convert". Package manifest does the conversion.
package convert

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/manifest"
	"github.com/polypod/polypod/cli/specfile"
	"github.com/polypod/polypod/internal/quantity"
	"github.com/polypod/polypod/internal/units"
)

// Command returns "polypod convert".
func Command(a *app.App) *cobra.Command {
	var (
		files   []string
		options manifest.Options
	)
	cmd := &cobra.Command{
		Use:   "convert (-f FILE [NAME...] | NAME...)",
		Short: "Turn a Deployment or an Argo Rollout into a PolyPodSet",
		Long: "Turn a Deployment or an Argo Rollout into a PolyPodSet, and print the manifests to apply. It changes nothing itself.\n" +
			"The set is a measured one, with the Deployment's own spec. A HorizontalPodAutoscaler\n" +
			"is pointed at it, and all other documents are kept.\n\n" +
			"--cpu, --memory or --base-memory asks for a declared set instead, with a hard budget.\n" +
			"If the application has a simple Gateway API route, that becomes the set's own route.\n\n" +
			"With -f it converts those that are named, or else all. Without -f it reads them from the cluster,\n" +
			"and prints only what is new or changed.\n" +
			"What it has assumed, what it could not carry over and what a release will cost go to standard error.\n" +
			"If any one cannot be converted, it prints no manifest, and exits 2 for a fault in the input, or 3 if no set can run it.",
		Example: "  polypod convert -f shop.yaml >shop-set.yaml\n" +
			"  helm template shop ./chart | polypod convert -f - --base-memory 200Mi\n" +
			"  polypod convert shop -n prod | kubectl apply -f -",
		RunE: a.Run(func(ctx context.Context, names []string) error {
			for _, name := range names { // as in deployment/shop
				options.Names = append(options.Names, name[strings.LastIndex(name, "/")+1:])
			}
			objects, err := a.ReadManifests("convert", files)
			if len(files) == 0 {
				options.OnlyChanged = true
				objects, err = fetchManifests(ctx, a, options.Names)
			}
			if err != nil {
				return err
			}
			a.WarnOfAmbiguities(objects...)
			return convert(a, objects, options)
		}),
	}
	flags := cmd.Flags()
	a.AddManifests(cmd, &files)
	flags.StringVar(&options.Container, "container", "", "the main container (default: kubectl's default container, or the largest)")
	flags.Var(amount{&options.CPU, true}, "cpu", "for a declared set, the CPU that it needs in one replica (default: its request)")
	flags.Var(amount{&options.Memory, false}, "memory",
		"for a declared set, the most memory that it needs (default: its limit, or its request)")
	flags.Var(amount{&options.BaseMemory, false}, "base-memory",
		"for a declared set, the memory that it needs to start and idle (default: its request)")
	flags.BoolVar(&options.Keep, "keep", false, "also print what the set replaces, for a tool that prunes")
	return a.WithCluster(cmd)
}

// amount is a flag for a quantity.
type amount struct {
	*resource.Quantity
	isCPU bool
}

func (amount) Type() string { return "quantity" }

func (f amount) Set(text string) (err error) {
	*f.Quantity, err = quantity.Parse(text, f.isCPU)
	return err
}

func convert(a *app.App, objects []*specfile.Object, options manifest.Options) error {
	if a.Namespace != "" { // it chooses, as it does in the cluster
		for _, o := range objects {
			isWorkload := o.GetKind() == "Deployment" || o.GetKind() == "Rollout"
			if namespace := o.GetNamespace(); isWorkload && namespace != "" && namespace != a.Namespace {
				return exit.BadInput("%s: the %s %s is in the namespace %s; remove -n, or convert a file that has only %s's",
					o.Source, o.GetKind(), o.GetName(), namespace, a.Namespace)
			}
		}
	}
	result, err := manifest.Convert(objects, options)
	if errors.Is(err, manifest.ErrRefused) {
		return exit.Refused("%w", err)
	} else if err != nil {
		return exit.BadInput("%w", err)
	}
	if _, err := a.Stdout.Write(result.YAML); err != nil {
		return err
	}
	for _, report := range result.Reports {
		fmt.Fprintf(a.Stderr, "\n%s.\n", units.Text(report.Title))
		for i, notes := range [][]string{report.Assumed, report.Lost, report.Cost, report.Next} {
			if len(notes) > 0 {
				fmt.Fprintln(a.Stderr, []string{"Assumed:", "Not carried over:", "Cost:", "To switch over:"}[i])
			}
			for _, note := range notes {
				fmt.Fprintln(a.Stderr, "  -", units.Text(note))
			}
		}
	}
	return nil
}

// convertible are the kinds that bear on a conversion.
var convertible = []schema.GroupVersionResource{
	{Group: "apps", Version: "v1", Resource: "deployments"},
	{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	{Version: "v1", Resource: "services"},
	{Version: "v1", Resource: "persistentvolumeclaims"},
	{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
	{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"},
	{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "grpcroutes"},
}

// fetchManifests returns a namespace's objects of those kinds.
func fetchManifests(ctx context.Context, a *app.App, names []string) (all []*specfile.Object, _ error) {
	if len(names) == 0 {
		return nil, exit.BadInput("give a file with -f, or the name of a Deployment or a Rollout in the cluster")
	}
	c, err := a.Cluster()
	if err != nil {
		return nil, err
	}
	for _, kind := range convertible {
		list, err := c.API.Resource(kind).Namespace(c.Namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsNotFound(err): // the kind is not installed
		case apierrors.IsForbidden(err) && strings.Contains(kind.Group, "."): // as it also is to a namespace's admin, then
			a.Warn("you may not list %s, so any that there are is left out", kind.GroupResource())
		case err != nil:
			return nil, err
		default:
			for _, item := range list.Items {
				all = append(all, &specfile.Object{Unstructured: item, Source: "namespace " + c.Namespace})
			}
		}
	}
	return all, nil
}
