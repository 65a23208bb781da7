package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/units"
)

type approval struct {
	kubeconfig, context, step string
	refuse                    bool
}

func (a *app) approveCommand() *cobra.Command {
	var o approval
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Tell the controller that a step's users have moved",
		Long: "Tell the controller that the users of the open step have moved, or with --refuse that they have not and will not.\n\n" +
			"It talks to the cluster as kubectl does, and needs the right to patch the PolyPod. It also overrules a webhook.",
		Args: cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error { return a.approve(ctx, args[0], o) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.step, "step", "", "fail unless this is the id of the open step")
	flags.BoolVar(&o.refuse, "refuse", false, "abort the step instead")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "as for kubectl")
	flags.StringVar(&o.context, "context", "", "as for kubectl")
	return cmd
}

func (a *app) polypodsInCluster(o approval) (dynamic.ResourceInterface, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context})
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, badInput("no cluster is configured; set KUBECONFIG, or give --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.Resource(v1alpha1.GroupVersion.WithResource("polypods")).Namespace(cmp.Or(a.namespace, namespace)), nil
}

func (a *app) approve(ctx context.Context, name string, o approval) error {
	polypods, err := a.polypodsInCluster(o)
	if err != nil {
		return err
	}
	found, err := polypods.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var p v1alpha1.PolyPod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &p); err != nil {
		return err
	}

	order := p.Status.Order
	switch {
	case order == nil || order.Phase != v1alpha1.PhaseHandingOver:
		return exitError{exitRefused, fmt.Errorf(`no step of %s waits for its handover; "kubectl get polypod %[1]s -o wide" says what it is doing`, name)}
	case o.step != "" && o.step != order.ID:
		return exitError{exitRefused, fmt.Errorf("the step that waits is %s, not %s", order.ID, o.step)}
	}
	annotation, verb := v1alpha1.AnnotationApprove, "approved"
	if o.refuse {
		annotation, verb = v1alpha1.AnnotationRefuse, "refused"
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotation: order.ID}}})
	if err == nil {
		_, err = polypods.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err == nil {
		fmt.Fprintln(a.stdout, units.Text(fmt.Sprintf("step %s %s: %s from %s to %s", order.ID, verb, units.Count(order.Users, "user"), order.From, order.To)))
	}
	return err
}
