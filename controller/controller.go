// Package controller runs releases from PolyPod resources, in two roles. The
// cluster role makes Pods and Services and decides each step. The node role
// runs beside each agent and has it take those steps.
package controller

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agentclient "github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/cluster"
	"github.com/polypod/polypod/controller/internal/node"
	"github.com/polypod/polypod/controller/internal/objects"
)

// Config is what both roles need.
type Config struct {
	// Kube says how to reach the API server.
	Kube *rest.Config
	// HealthAddress serves /healthz, and MetricsAddress /metrics, unless empty.
	HealthAddress, MetricsAddress string
}

// ClusterConfig is the cluster role's.
type ClusterConfig struct {
	Config
	// LeaseNamespace holds the lease of the leader. The default is the Pod's own.
	LeaseNamespace string
	// AnchorImage has the polypod command. Its pull secrets must exist in each
	// PolyPod's namespace.
	AnchorImage       string
	AnchorPullPolicy  string
	AnchorPullSecrets []string
	// AnchorNodeSelector selects the nodes that have an agent.
	AnchorNodeSelector map[string]string
}

// NodeConfig is the node role's.
type NodeConfig struct {
	Config
	// Node is the name of this node, and Socket that of its agent.
	Node, Socket string
}

// RunCluster runs the cluster role until ctx ends or it loses its lease.
func RunCluster(ctx context.Context, cfg ClusterConfig) error {
	named, err := labels.Parse(v1alpha1.LabelName)
	if err != nil {
		return err
	}
	mgr, live, err := cfg.manager(ctrl.Options{
		LeaderElection: true, LeaderElectionID: "polypod-controller", LeaderElectionNamespace: cfg.LeaseNamespace, LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: named}, &corev1.Service{}: {Label: named}}},
	})
	if err != nil {
		return err
	}
	r := &cluster.Reconciler{
		Client: live, Events: mgr.GetEventRecorder("polypod.io/controller"), Webhooks: cluster.NewWebhookClient(),
		Installation: objects.Installation{
			Image: cfg.AnchorImage, PullPolicy: corev1.PullPolicy(cfg.AnchorPullPolicy), PullSecrets: cfg.AnchorPullSecrets, NodeSelector: cfg.AnchorNodeSelector,
		},
	}
	if err := r.Register(mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// RunNode runs the node role until ctx ends.
func RunNode(ctx context.Context, cfg NodeConfig) error {
	agent, err := agentclient.New(cfg.Socket)
	if err != nil {
		return err
	}
	defer agent.Close()
	mgr, live, err := cfg.manager(ctrl.Options{Cache: cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("status.node", cfg.Node)}})
	if err != nil {
		return err
	}
	if err := (&node.Reconciler{Client: live, Agent: agent, Node: cfg.Node}).Register(mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// manager returns a manager, whose cache only wakes the reconcilers, and a
// client with no cache for them to read through.
func (c Config) manager(options ctrl.Options) (ctrl.Manager, client.Client, error) {
	options.Scheme = runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return nil, nil, err
	}
	options.HealthProbeBindAddress = c.HealthAddress
	options.Metrics = metrics.Options{BindAddress: cmp.Or(c.MetricsAddress, "0")}
	options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	mgr, err := ctrl.NewManager(c.Kube, options)
	if err != nil {
		return nil, nil, err
	}
	live, err := client.New(c.Kube, client.Options{Scheme: options.Scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	return mgr, live, errors.Join(err, mgr.AddHealthzCheck("ping", healthz.Ping))
}
