package cluster

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/monitor"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/controller/internal/set"
	"github.com/polypod/polypod/controller/internal/set/checks"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/traffic"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
)

// SetReconciler is Reconciler for all PolyPodSets.
type SetReconciler struct {
	Cache, Live  kube.SetSource
	Neighbors    kube.Neighbors
	Nodes        kube.NodeSource
	Surroundings kube.SurroundingsSource
	// AgentNodes selects the nodes that have an agent.
	AgentNodes map[string]string
	Writer     kube.Writer
	Events     events.EventRecorder
	Handovers  *handover.Runner
	Metrics    *prometheus.Runner
	// MetricsScope is the series that a set's queries may read.
	MetricsScope prometheus.Scope
	Monitor      *monitor.Releases
	// Decide is set.Decide, and NewID returns 12 random characters.
	Decide func(set.Observed) set.Decision
	NewID  func() string

	memories memories
}

// Reconcile takes one set a move closer to its spec. It has no finalizer: it owns all that it makes,
// and steering.DeletionDelay holds a deleted set's replicas until letGo has had its effect.
func (r *SetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s, observed, err := r.observe(ctx, req.NamespacedName, r.Cache)
	if err != nil {
		return ctrl.Result{}, err
	} else if s == nil {
		return ctrl.Result{}, r.letGo(ctx, req.NamespacedName)
	}
	d := r.Decide(observed)
	if d.Acts(s.Status) {
		if s, observed, err = r.observe(ctx, req.NamespacedName, r.Live); s == nil || err != nil {
			return ctrl.Result{}, err
		}
		if d, err = r.decideWithUnlabelled(ctx, observed); err != nil {
			return ctrl.Result{}, err
		}
	}

	a := applier{r.Writer, r.Events, s, r.memories.of(s)}
	changeErr := a.apply(ctx, d.Changes)
	wakeAt, err := r.publish(ctx, s, observed.Replicas, d)
	if !maps.Equal(observed.Failures, a.memory.failuresNow()) {
		wakeAt = time.Now() // to say so
	}
	return requeue(wakeAt, errors.Join(changeErr, err))
}

// letGo gives a deleted set's user their routes and their Services back.
func (r *SetReconciler) letGo(ctx context.Context, key client.ObjectKey) error {
	changesBy := func(source kube.SetSource) (decision.Changes, error) {
		all, err := source.SetObjects(ctx, key)
		if err == nil {
			all.UsersRoutes, err = r.Neighbors.UsersRoutes(ctx, key, v1alpha1.SetHandover{})
		}
		return traffic.ReleaseAll(key.Name, all.Objects), err
	}
	if changes, err := changesBy(r.Cache); err != nil || changes.Empty() {
		return err
	}
	if s, err := r.Live.Set(ctx, key); err != nil || s != nil && s.DeletionTimestamp == nil {
		return err
	}
	changes, err := changesBy(r.Live)
	if err != nil {
		return err
	}
	return applier{writer: r.Writer}.apply(ctx, changes)
}

// observe returns no set if it has gone, or is going.
func (r *SetReconciler) observe(ctx context.Context, key client.ObjectKey, source kube.SetSource) (*kube.PolyPodSet, set.Observed, error) {
	s, err := source.Set(ctx, key)
	if err != nil {
		return nil, set.Observed{}, err
	}
	if s == nil || s.DeletionTimestamp != nil {
		r.memories.forget(key)
		r.Handovers.Forget(key)
		r.Metrics.Forget(key)
		r.Monitor.Forget(v1alpha1.SetKind, key)
		return nil, set.Observed{}, nil
	}
	all, err := source.SetObjects(ctx, key)
	if err != nil {
		return nil, set.Observed{}, err
	}
	if err := r.addNeighbors(ctx, source, &s.PolyPodSet, &all.Objects); err != nil {
		return nil, set.Observed{}, err
	}
	versions := sizing.OfSet(&s.Spec).Versions
	if s.Status.Accepted != nil {
		versions = append(versions, s.Status.Accepted.Versions...)
	}
	known, err := r.Surroundings.References(ctx, s.Namespace, versions)
	if err != nil {
		return nil, set.Observed{}, err
	}
	nodes, err := r.nodesOf(ctx, all.Replicas)
	return s, set.Observed{
		Set: &s.PolyPodSet, DecodeErr: s.DecodeErr, Objects: all, References: known,
		Nodes:    fleet.Nodes{ByName: nodes, AgentSelector: r.AgentNodes},
		Handover: r.Handovers.Status(key), Failures: r.memories.of(s).failuresNow(),
		Metrics:        checks.Metrics{Status: r.Metrics.Status(key), IsInstalled: r.Metrics.Source != nil, Scope: r.MetricsScope},
		ObservingSince: r.memories.of(s).since, Now: time.Now(), NewID: r.NewID(),
	}, err
}

// nodesOf spares most sets a pass over all the nodes.
func (r *SetReconciler) nodesOf(ctx context.Context, replicas []*v1alpha1.PolyPod) (map[string]*corev1.Node, error) {
	if fleet.SharesNodes(replicas) {
		return r.Nodes.All(ctx)
	}
	var names []string
	for _, p := range replicas {
		names = append(names, p.Status.Node)
	}
	return r.Nodes.Named(ctx, names)
}

// decideWithUnlabelled decides, after looking at what its writes would touch. An object of the set's that has
// lost its labels is thus repaired, like any that has drifted, and no Service is taken from another workload.
func (r *SetReconciler) decideWithUnlabelled(ctx context.Context, observed set.Observed) (d set.Decision, err error) {
	d = r.Decide(observed)
	if observed.OtherWorkloads, err = r.otherWorkloads(ctx, observed.Set, d.Changes); err != nil {
		return d, err
	}
	hasLearnt := len(observed.OtherWorkloads) > 0
	for _, batch := range d.Changes.Create {
		namesake, err := r.Live.Namesake(ctx, batch.Objects[0])
		if err != nil {
			return d, err
		} else if namesake == nil || !metav1.IsControlledBy(namesake, observed.Set) {
			continue
		}
		hasLearnt = true
		if route, isRoute := objects.AsRoute(namesake); isRoute {
			observed.Routes = append(observed.Routes, route)
		} else {
			observed.Services = append(observed.Services, namesake.(*corev1.Service))
		}
	}
	if hasLearnt {
		d = r.Decide(observed)
	}
	return d, nil
}

// publish saves the status, and then does what depends on its being saved. It returns
// when to reconcile again, or zero.
func (r *SetReconciler) publish(ctx context.Context, s *kube.PolyPodSet, replicas []*v1alpha1.PolyPod, d set.Decision) (time.Time, error) {
	saved := s.DeepCopy()
	if !semantic.Equal(s.Status, d.Status) {
		d.Status.DeepCopyInto(&saved.Status)
		if err := r.Writer.UpdateStatus(ctx, s, saved); kube.IsOutdated(err) {
			return time.Time{}, nil
		} else if err != nil {
			return time.Time{}, err
		}
	}
	r.Monitor.NoteSet(&saved.PolyPodSet, replicas)
	record(ctx, r.Events, saved, d.Events...)
	if d.Handover != nil {
		r.Handovers.Submit(*d.Handover)
	}
	if d.Queries != nil {
		r.Metrics.Submit(*d.Queries)
	}
	if d.Checkpoint != "" {
		err := r.Writer.Annotate(ctx, saved, v1alpha1.AnnotationCheckpoint, d.Checkpoint)
		r.memories.of(s).noteResult(decision.CheckpointWrite, checkpointError(s, err))
	}
	return d.WakeAt, nil
}
