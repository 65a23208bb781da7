package app

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
)

// This file completes the commands whose first argument names a resource in a cluster.

// WithResource has do called with the set and the lone PolyPod of that name, or the one that there is.
func (a *App) WithResource(cmd *cobra.Command, do func(context.Context, cluster.Client, []release.Resource) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = OneName(true), a.CompleteInCluster
	cmd.RunE = a.Run(func(ctx context.Context, args []string) error {
		c, target, err := a.Scope(args)
		if err != nil {
			return err
		}
		found, err := c.Get(ctx, target)
		if err != nil {
			return err
		}
		if set := found[0].ReplicaOf(); set != "" {
			return exit.BadInput("%s is a replica of the PolyPodSet %s, which steers all its replicas; run %s",
				target.Name, set, a.CommandLine(strings.TrimPrefix(cmd.CommandPath(), a.Program+" "), c.Namespace, set))
		}
		return do(ctx, c, slices.DeleteFunc(found, func(r release.Resource) bool { return r.ReplicaOf() != "" }))
	})
	return a.WithCluster(cmd)
}

// WithSet is WithResource, for a command that only a set has. whyNot says why a lone PolyPod will not do.
func (a *App) WithSet(cmd *cobra.Command, whyNot string, do func(context.Context, cluster.Client, release.Resource) error) *cobra.Command {
	return a.WithResource(cmd, func(ctx context.Context, c cluster.Client, found []release.Resource) error {
		if found[0].Set == nil {
			return exit.BadInput("%s is a lone PolyPod, and %s", found[0].Meta().Name, whyNot)
		}
		return do(ctx, c, found[0])
	})
}
