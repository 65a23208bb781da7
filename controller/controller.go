// Package controller runs releases from PolyPodSet and PolyPod resources, in two
// roles. The cluster role makes their objects and decides each step. The node role
// runs beside each agent and has it take those steps.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agentclient "github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/admission"
	"github.com/polypod/polypod/controller/internal/autoscaling"
	"github.com/polypod/polypod/controller/internal/cluster"
	"github.com/polypod/polypod/controller/internal/eviction"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/monitor"
	"github.com/polypod/polypod/controller/internal/node"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/controller/internal/rollout"
	"github.com/polypod/polypod/controller/internal/set"
	"github.com/polypod/polypod/controller/internal/steering"
)

const ownNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Config is what both roles need.
type Config struct {
	// Kube says how to reach the API server.
	Kube *rest.Config
	// HealthAddress serves /healthz and /readyz, and MetricsAddress /metrics, unless empty.
	HealthAddress, MetricsAddress string
}

// ClusterConfig is the cluster role's.
type ClusterConfig struct {
	Config
	// LeaseNamespace holds the leases of the leader and of the node roles. The
	// default is the Pod's own.
	LeaseNamespace string
	// AnchorImage has the polypod command. Its pull secrets must exist in each
	// PolyPod's namespace.
	AnchorImage       string
	AnchorPullPolicy  string
	AnchorPullSecrets []string
	// AnchorNodeSelector selects the nodes that have an agent.
	AnchorNodeSelector map[string]string
	// AnchorAssignedUser leaves an anchor's UID to the cluster's admission, as on OpenShift.
	AnchorAssignedUser bool
	// PrometheusURL answers the queries of the sets' checks, unless empty. The files, if
	// named, have the CA of its certificate and a bearer token for it.
	PrometheusURL, PrometheusCAFile, PrometheusTokenFile string
	// A set's queries read only the series whose label PrometheusNamespaceLabel, by default
	// "namespace", is the set's namespace, and those that PrometheusSharedSeries select.
	PrometheusNamespaceLabel string
	PrometheusSharedSeries   []string
	// WebhookPort serves the admission webhooks, unless 0.
	// WebhookName is that of their two configurations, and in LeaseNamespace, of their Service and
	// of the Secret in which they keep their certificate.
	WebhookPort int
	WebhookName string
}

// NodeConfig is the node role's.
type NodeConfig struct {
	Config
	// Node is the name of this node, and Socket that of its agent.
	Node, Socket string
	// LeaseNamespace is the cluster role's. If it is empty the role renews no lease,
	// and its PolyPods stay Ready when it stops.
	LeaseNamespace string
	// PodName and PodUID, if set, name the Pod in that namespace with which the lease is deleted.
	PodName, PodUID string
}

// RunCluster runs the cluster role until ctx ends or it loses its lease.
func RunCluster(ctx context.Context, cfg ClusterConfig) error {
	named, err := labels.Parse(v1alpha1.LabelName)
	if err != nil {
		return err
	}
	queries := &prometheus.Runner{}
	scope := prometheus.Scope{NamespaceLabel: cfg.PrometheusNamespaceLabel, Shared: cfg.PrometheusSharedSeries}
	if err := scope.Validate(); err != nil {
		return fmt.Errorf("the series that sets may read: %w", err)
	}
	if cfg.PrometheusURL != "" {
		if queries.Source, err = prometheus.NewClient(cfg.PrometheusURL, cfg.PrometheusCAFile, cfg.PrometheusTokenFile); err != nil {
			return err
		}
	}
	if cfg.LeaseNamespace == "" {
		own, err := os.ReadFile(ownNamespaceFile)
		if err != nil {
			return fmt.Errorf("outside a Pod, the namespace of the leases must be given: %w", err)
		}
		cfg.LeaseNamespace = string(own)
	}
	mgr, polypods, err := cfg.manager(ctrl.Options{
		LeaderElection: true, LeaderElectionID: "polypod-controller",
		LeaderElectionNamespace: cfg.LeaseNamespace, LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {Label: named}, &discoveryv1.EndpointSlice{}: {Label: named},
			&coordinationv1.Lease{}: {
				Namespaces: map[string]cache.Config{cfg.LeaseNamespace: {}},
				Label:      labels.SelectorFromSet(labels.Set{v1alpha1.LabelRole: node.LeaseRole}),
			},
		}},
	})
	if err != nil {
		return err
	}
	events, webhook := mgr.GetEventRecorder("polypod.io/controller"), handover.Webhook{Services: mgr.GetAPIReader()}
	newID := func() string { return rand.String(12) }
	surroundings := kube.LiveSurroundings(mgr.GetAPIReader())
	r := &cluster.Reconciler{
		PolyPods: polypods, Surroundings: surroundings, Events: events, Decide: rollout.Decide, NewID: newID,
		Handovers: &handover.Runner{Handover: webhook},
		Installation: objects.Installation{
			Image: cfg.AnchorImage, PullPolicy: corev1.PullPolicy(cfg.AnchorPullPolicy),
			PullSecrets: cfg.AnchorPullSecrets, NodeSelector: cfg.AnchorNodeSelector,
			AssignsUser: cfg.AnchorAssignedUser,
		},
	}
	routes, err := cache.New(cfg.Kube, cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultLabelSelector: named, DefaultTransform: kube.Trim,
	})
	if err != nil {
		return err
	}
	sets := &cluster.SetReconciler{
		Writer: polypods.Writer, Events: events, Decide: set.Decide, NewID: newID, Handovers: &handover.Runner{Handover: webhook},
		Metrics: queries, MetricsScope: scope, AgentNodes: cfg.AnchorNodeSelector, Surroundings: surroundings,
	}
	if cfg.MetricsAddress != "" {
		releases := monitor.New()
		if err := ctrlmetrics.Registry.Register(releases); err != nil {
			return err
		}
		defer ctrlmetrics.Registry.Unregister(releases)
		r.Monitor, sets.Monitor = releases, releases
	}
	autoscalers := &cluster.AutoscalerReconciler{Cache: mgr.GetCache(), Events: events}
	advisor := &cluster.Advisor{Cache: mgr.GetCache(), Surroundings: surroundings, Events: events}
	budgets := &cluster.BudgetReconciler{Cache: mgr.GetCache(), Live: mgr.GetAPIReader(), Writer: polypods.Writer, Events: events}
	histories := &cluster.HistoryReconciler{Cache: mgr.GetCache(), Live: mgr.GetAPIReader(), Writer: polypods.Writer, Events: events}
	err = errors.Join(r.Register(ctx, mgr), sets.Register(mgr, routes), autoscalers.Register(mgr), advisor.Register(mgr),
		budgets.Register(mgr), histories.Register(mgr), mgr.Add(cluster.Presence{Cache: mgr.GetCache(), Client: mgr.GetClient()}))
	if err != nil {
		return err
	}
	if cfg.WebhookPort != 0 {
		pods := kube.LivePods(mgr.GetAPIReader(), mgr.GetClient())
		guard := eviction.Guard{PolyPods: polypods.Live, Pods: pods, Sets: sets.Live, Writer: polypods.Writer}
		name := client.ObjectKey{Namespace: cfg.LeaseNamespace, Name: cfg.WebhookName}
		steer, scale := steering.Webhook{Sets: sets.Live}.Handle, autoscaling.Webhook{Sets: sets.Live}.Handle
		handlers := admission.Handlers{
			"pods": guard.Handle, "services": steer, "httproutes": steer, "grpcroutes": steer, "horizontalpodautoscalers": scale,
			"polypods": steering.DeletionDelay{Sets: sets.Live, Reader: mgr.GetAPIReader()}.Handle,
		}
		if err := admission.Serve(mgr, name, cfg.WebhookPort, handlers); err != nil {
			return err
		}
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
	onThisNode := fields.OneTermEqualSelector("status.node", cfg.Node)
	mgr, polypods, err := cfg.manager(ctrl.Options{Cache: cache.Options{DefaultFieldSelector: onThisNode}})
	if err != nil {
		return err
	}
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return fmt.Errorf("read the node's memory: %w", err)
	}
	r := &node.Reconciler{
		PolyPods: polypods, Agent: agent, Node: cfg.Node, Heartbeats: cfg.LeaseNamespace != "",
		MemoryBytes: int64(machine.Totalram) * int64(machine.Unit),
	}
	if err := r.Register(mgr); err != nil {
		return err
	}
	if err := mgr.Add(node.StopReporter{Pods: mgr.GetAPIReader(), Agent: agent, Node: cfg.Node}); err != nil {
		return err
	}
	if r.Heartbeats {
		heartbeat := node.Heartbeat{
			Client: mgr.GetClient(), Node: cfg.Node, Namespace: cfg.LeaseNamespace, PodName: cfg.PodName, PodUID: types.UID(cfg.PodUID),
		}
		if err := mgr.Add(heartbeat); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

// manager returns a manager, and the way to read and write PolyPods through it.
func (c Config) manager(options ctrl.Options) (_ ctrl.Manager, _ *kube.PolyPods, err error) {
	if options.Scheme, err = kube.NewScheme(); err != nil {
		return nil, nil, err
	}
	options.HealthProbeBindAddress = c.HealthAddress
	options.Metrics = metrics.Options{BindAddress: cmp.Or(c.MetricsAddress, "0")}
	options.Controller.SkipNameValidation = new(true) // a program may run a role more than once
	options.Cache.DefaultTransform = kube.Trim
	mgr, err := ctrl.NewManager(c.Kube, options)
	if err != nil {
		return nil, nil, err
	}
	polypods := &kube.PolyPods{
		Cache: kube.Cached(mgr.GetCache()), Live: kube.Live(mgr.GetAPIReader()), Writer: kube.NewWriter(mgr.GetClient()),
	}
	return mgr, polypods, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}
