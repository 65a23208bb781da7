package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // as kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
)

// This file chooses between a cluster and the node's agent, and connects to a cluster.

const noCluster = "no cluster is configured; set KUBECONFIG, or give --kubeconfig"

// kubeFlags are kubectl's flags for choosing a cluster and a user.
type kubeFlags struct {
	set        *pflag.FlagSet
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// WithCluster gives a command kubectl's flags for choosing a cluster. Its help lists only the usual ones.
func (a *App) WithCluster(cmd *cobra.Command) *cobra.Command {
	if a.kube.set != nil {
		cmd.Flags().AddFlagSet(a.kube.set)
		return cmd
	}
	a.kube.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.LongName = "" // every command has that one
	clientcmd.BindOverrideFlags(&a.kube.overrides, a.kube.set, names)
	a.kube.set.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "context" })
	a.kube.set.Lookup("context").Usage = "the kubeconfig context to use; kubectl's other flags, such as --as and --server, work too"
	a.kube.set.StringVar(&a.kube.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
	cmd.Flags().AddFlagSet(a.kube.set)
	Must(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.kubeconfig().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	return cmd
}

// ClusterFlag returns the name of a flag for choosing a cluster that is on the command line, if any.
func (a *App) ClusterFlag() (name string) {
	a.kube.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = "--" + flag.Name
		}
	})
	return name
}

func (a *App) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kube.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &a.kube.overrides)
}

// usesCluster decides for a command that can talk to either. What the command line says comes
// first. Then root on a node gets the agent, and anyone else with a kubeconfig the cluster.
func (a *App) usesCluster() bool {
	switch {
	case a.ClusterFlag() != "":
		return true
	case a.socketFlag.Changed:
		return false
	case a.Program == Plugin:
		return true
	case os.Getenv("POLYPOD_SOCKET") != "":
		return false
	}
	if _, err := os.Stat(filepath.Dir(client.DefaultSocket)); err == nil && os.Geteuid() == 0 {
		return false
	}
	a.lacksKubeconfig = !a.HasKubeconfig()
	return !a.lacksKubeconfig
}

// HasKubeconfig reports whether a cluster is configured at all.
func (a *App) HasKubeconfig() bool {
	_, err := a.kubeconfig().ClientConfig()
	return !clientcmd.IsEmptyConfig(err)
}

// Either returns the body of a command that can talk to a cluster or to the agent.
func (a *App) Either(inCluster, onNode Body) func(*cobra.Command, []string) error {
	return a.Run(func(ctx context.Context, args []string) error {
		if flag := a.ClusterFlag(); flag != "" && a.socketFlag.Changed {
			return exit.BadInput("%s chooses a cluster, and --socket a node's agent; give one of them", flag)
		} else if a.usesCluster() {
			return inCluster(ctx, args)
		}
		return onNode(ctx, args)
	})
}

// Cluster returns a client for the chosen namespace.
func (a *App) Cluster() (cluster.Client, error) {
	kubeconfig := a.kubeconfig()
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return cluster.Client{}, exit.BadInput(noCluster)
	} else if err != nil {
		return cluster.Client{}, err
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return cluster.Client{}, err
	}
	config.QPS, config.Burst = 50, 100 // a plan may read many sets
	config.WarningHandler = rest.NewWarningWriter(a.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	api, err := dynamic.NewForConfig(config)
	return cluster.Client{API: api, Config: config, Namespace: cmp.Or(a.Namespace, namespace)}, err
}

// OneName checks the arguments of a command that takes a resource.
func OneName(isRequired bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && isRequired:
			return fmt.Errorf("name a PolyPodSet or a PolyPod, as in \"%s shop\"", cmd.CommandPath())
		case len(args) == 2 && cluster.KindNamed(args[0]) != "":
			return fmt.Errorf("write %s/%s, or just %[2]s", args[0], args[1])
		case len(args) > 1:
			return fmt.Errorf("give one name, and not %d", len(args))
		}
		return nil
	}
}

// Scope returns a client for a command's flags, and what its argument names, if it has one.
func (a *App) Scope(args []string) (cluster.Client, cluster.Target, error) {
	target, err := Target(args)
	if err != nil {
		return cluster.Client{}, target, err
	}
	c, err := a.Cluster()
	return c, target, err
}

// Target returns what a command's argument names, which is anything if it has no argument.
func Target(args []string) (target cluster.Target, err error) {
	if len(args) > 0 {
		if target, err = cluster.ParseTarget(args[0]); err != nil {
			return target, exit.BadInput("%w", err)
		}
	}
	return target, nil
}

// List returns the sets and PolyPods that a command shows.
func (a *App) List(ctx context.Context, c cluster.Client, target cluster.Target) (cluster.Snapshot, []release.Resource, error) {
	snapshot, err := c.List(ctx)
	if err != nil {
		return snapshot, nil, err
	}
	found, err := snapshot.Find(target)
	if err == nil && snapshot.Forbidden != nil {
		a.Warn("one kind is left out: %v", snapshot.Forbidden)
	}
	return snapshot, found, err
}

// OnlyOne is for a command that cannot take both a set and a PolyPod of the same name.
func OnlyOne(found []release.Resource) (release.Resource, error) {
	if len(found) > 1 {
		return release.Resource{}, exit.BadInput("two resources have that name; write %s or %s", found[0], found[1])
	}
	return found[0], nil
}
