package steer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/spf13/cobra"
	operation "gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubectlenv "k8s.io/kubectl/pkg/cmd/set/env"
	kubectl "k8s.io/kubectl/pkg/cmd/util"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/cluster"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
)

// Set returns "polypod set", whose commands edit a template as those of "kubectl set" do.
func Set(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "set", Short: "Change the image or the environment of a PolyPodSet, and so release it",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(setImage(a), setEnv(a))
	return cmd
}

// podEdit changes a template's Pod.
type podEdit func(*corev1.PodSpec) error

func setImage(a *app.App) *cobra.Command {
	return editingTemplate(a, &cobra.Command{
		Use:   "image NAME CONTAINER=IMAGE...",
		Short: "Change the images of a PolyPodSet's containers",
		Long:  "Change the images of some containers or init containers. The name * stands for all of them.",
	}, func(args []string) (podEdit, error) {
		images, _, err := kubectl.ParsePairs(args, "image", false)
		return func(pod *corev1.PodSpec) error {
			for _, name := range slices.Sorted(maps.Keys(images)) { // * comes first
				if images[name] == "" {
					return fmt.Errorf("%s= names no image", name)
				}
				if err := editContainers(pod, name, func(c *corev1.Container) { c.Image = images[name] }); err != nil {
					return err
				}
			}
			return nil
		}, err
	})
}

func setEnv(a *app.App) *cobra.Command {
	var containers string
	cmd := &cobra.Command{
		Use:   "env NAME KEY=VALUE... KEY-...",
		Short: "Change the environment of a PolyPodSet's containers",
		Long:  "Set environment variables, or with KEY- remove them. The argument - reads lines of KEY=VALUE from standard input.",
	}
	cmd.Flags().StringVarP(&containers, "containers", "c", "*", "the containers to change; may have wildcards")
	return editingTemplate(a, cmd, func(args []string) (podEdit, error) {
		set, removed, _, err := kubectlenv.ParseEnv(args, a.Stdin)
		return func(pod *corev1.PodSpec) error {
			return editContainers(pod, containers, func(c *corev1.Container) { c.Env = withEnv(c.Env, set, removed) })
		}, err
	})
}

// withEnv leaves each variable in its place, as later ones may refer to it.
func withEnv(env, set []corev1.EnvVar, removed []string) []corev1.EnvVar {
	for _, variable := range set {
		if !slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }) {
			env = append(env, variable)
		}
		for i := range env {
			if env[i].Name == variable.Name {
				env[i] = variable
			}
		}
	}
	return slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return slices.Contains(removed, v.Name) })
}

// editContainers fails unless some container's name matches a pattern.
func editContainers(pod *corev1.PodSpec, pattern string, edit func(*corev1.Container)) error {
	var names []string
	var hasMatched bool
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i, c := range containers {
			names = append(names, c.Name)
			if matches, _ := path.Match(pattern, c.Name); matches {
				edit(&containers[i])
				hasMatched = true
			}
		}
	}
	if !hasMatched {
		return fmt.Errorf("no container is named %s; the template has %s", pattern, strings.Join(names, ", "))
	}
	return nil
}

// editingTemplate completes a command whose arguments are a set's name, and then some that parse reads.
func editingTemplate(a *app.App, cmd *cobra.Command, parse func(args []string) (podEdit, error)) *cobra.Command {
	var version string
	var edit podEdit
	cmd.Flags().StringVar(&version, "version", "", "the version to change, in a declared set that has several")
	const whyNot = "only a PolyPodSet releases an edit of its template"
	a.WithSet(cmd, whyNot, func(ctx context.Context, c cluster.Client, r release.Resource) error {
		hasChanged, err := c.EditSet(ctx, r.Set.Name, func(set *v1alpha1.PolyPodSet) error {
			template, err := chooseTemplate(set, version)
			if err == nil {
				err = editTemplate(template, edit)
			}
			if err != nil {
				return exit.BadInput("%w", err)
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case !hasChanged:
			a.Say("%s has that %s already", r, cmd.Name())
		default:
			warnIfPaused(a, r)
			a.Say("%s %s updated; %s follows the release", r, cmd.Name(), a.CommandLine("status --watch", c.Namespace, r.Set.Name))
		}
		return nil
	})
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) < 2 || strings.Contains(args[0], "=") {
			return fmt.Errorf("write %s %s", cmd.Parent().CommandPath(), cmd.Use)
		} else if cluster.KindNamed(args[0]) != "" && !kubectlenv.IsEnvironmentArgument(args[1]) {
			return app.OneName(true)(cmd, args[:2])
		}
		edit, err = parse(args[1:])
		return err
	}
	return cmd
}

// chooseTemplate returns a set's only template, or that of the version which is named.
func chooseTemplate(set *v1alpha1.PolyPodSet, version string) (*runtime.RawExtension, error) {
	var names []string
	for _, v := range set.Spec.Versions {
		if names = append(names, v.Name); v.Name == version || version == "" && len(set.Spec.Versions) == 1 {
			return v.Template, nil
		}
	}
	switch {
	case set.Spec.Template == nil:
		return nil, fmt.Errorf("%s has the versions %s; choose one with --version", set.Name, strings.Join(names, ", "))
	case version != "":
		return nil, fmt.Errorf("%s has spec.template, and no versions; leave --version out", set.Name)
	}
	return set.Spec.Template, nil
}

// editTemplate patches a template, so that all the rest of it stays as its author wrote it.
func editTemplate(stored *runtime.RawExtension, edit podEdit) error {
	before, err := podtemplate.Decode(stored.Raw)
	if err != nil {
		return fmt.Errorf("the template cannot be read: %w", err)
	}
	after := before.DeepCopy()
	if err := edit(&after.Spec); err != nil || semantic.Equal(before, after) {
		return err
	}
	operations := slices.Concat(
		differences("/spec/initContainers", before.Spec.InitContainers, after.Spec.InitContainers),
		differences("/spec/containers", before.Spec.Containers, after.Spec.Containers))
	text, _ := json.Marshal(operations) // the API's types always marshal
	patch, err := jsonpatch.DecodePatch(text)
	if err == nil {
		stored.Raw, err = patch.Apply(stored.Raw)
	}
	return err
}

// differences replaces a list of variables whole. A strategic merge patch goes by their names, which need not be unique.
func differences(list string, before, after []corev1.Container) (all []operation.Operation) {
	for i, c := range after {
		at := fmt.Sprint(list, "/", i)
		if c.Image != before[i].Image {
			all = append(all, operation.NewOperation("add", at+"/image", c.Image))
		}
		switch {
		case semantic.Equal(c.Env, before[i].Env):
		case len(c.Env) == 0:
			all = append(all, operation.NewOperation("remove", at+"/env", nil))
		default:
			all = append(all, operation.NewOperation("add", at+"/env", c.Env))
		}
	}
	return all
}
