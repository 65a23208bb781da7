// Package set decides what the cluster role does with a PolyPodSet. Like package
// rollout, it does no I/O and reads no clock.
//
// The set's status owns the revisions, their counts and tenants, and the open step. The
// replicas' specs, the Services and the routes are rendered from the status as it was saved, and
// the status moves on only when they all have answered for what was rendered.
package set

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
)

// Observed is all that a decision depends on. Decide changes none of it.
type Observed struct {
	Set *v1alpha1.PolyPodSet
	// DecodeErr is set if the stored resource does not fit the Go types.
	DecodeErr error
	Objects
	// Nodes are those of the replicas, and if SharesNodes, all the others too.
	Nodes map[string]*corev1.Node
	// AgentNodes selects the nodes that have an agent.
	AgentNodes map[string]string
	// References are those of the templates in the spec and in the status.
	References podtemplate.References
	Handover   handover.Status
	Failures   decision.Failures
	// Metrics are the latest readings, which there never are unless HasPrometheus.
	Metrics       prometheus.Status
	HasPrometheus bool
	// MetricsScope is the series that the set's queries may read.
	MetricsScope prometheus.Scope

	// ObservingSince is when this controller first looked at the set.
	ObservingSince, Now time.Time
	// NewID is 12 random characters, for a step's id or a replica's name.
	NewID string
}

// Objects are those that have the labels of a set of this name, whoever made them.
type Objects struct {
	Replicas []*v1alpha1.PolyPod
	// Services also has the users' own that it steers or lists.
	Services []*corev1.Service
	Routes   []objects.Route
	// MissingKinds are the kinds of route that the cluster does not have.
	MissingKinds []v1alpha1.RouteKind
	// SwitchedTo has the revision that each EndpointSlice is for, by the name of its Service.
	SwitchedTo map[string][]string
}

// Decision is what to do, in this order. What follows Status is done only if that
// could be saved.
type Decision struct {
	Changes decision.Changes
	Status  v1alpha1.SetStatus
	Events  []decision.Event
	// Handover is nil if there is nothing to ask of a webhook now.
	Handover *handover.Request
	// Queries is nil if there is nothing to ask of Prometheus now.
	Queries *prometheus.Request
	// Checkpoint, unless empty, is a new value for v1alpha1.AnnotationCheckpoint.
	Checkpoint string
	// WakeAt is when to decide again even if nothing changes, or zero.
	WakeAt time.Time
}

// Acts reports whether a decision does more than describe a set. Such a one must not
// be made from a cache, in which a replica may still be answering for an earlier step.
func (d Decision) Acts(saved v1alpha1.SetStatus) bool {
	state := func(s v1alpha1.SetStatus) v1alpha1.SetStatus {
		return v1alpha1.SetStatus{Accepted: s.Accepted, Revisions: s.Revisions, Order: s.Order, Failed: s.Failed, Budget: s.Budget, Handover: s.Handover}
	}
	return !d.Changes.Empty() || d.Handover != nil || d.Checkpoint != "" || !semantic.Equal(state(saved), state(d.Status))
}

// view is what was observed, together with one state of the status. Its methods
// change nothing.
type view struct {
	*Observed
	spec   *v1alpha1.SetSpec
	status v1alpha1.SetStatus
	// desired are the revisions that the spec asks for.
	desired []v1alpha1.Version
	// templates are those by which the replicas are placed, and templateErrs the spec's faults.
	templates          []*podtemplate.Template
	templateErrs       []error
	specAnchor, anchor func() v1alpha1.Anchor
	tenants            tenants
	replicas           []replica
	// routes, wantedRoutes and replicaRecord are worked out once, as they grow with the tenants.
	routes        func() map[routeKey]objects.Route
	wantedRoutes  func() []wantedRoute
	replicaRecord func() string
	// replacements says why each replica needs a successor, if it does.
	replacements func() map[string]decision.Cause
}

func newView(o *Observed) *view {
	v := &view{Observed: o, spec: &o.Set.Spec, desired: plan.Revisions(o.Set), tenants: readTenants(o.Set, o.Now)}
	v.templates, v.templateErrs = v.readTemplates()
	return v.with(o.Set.Status)
}

// with returns a view of the same observations, with another status.
func (v *view) with(status v1alpha1.SetStatus) *view {
	next := &view{Observed: v.Observed, spec: v.spec, status: status, desired: v.desired, tenants: v.tenants}
	next.routes, next.specAnchor = sync.OnceValue(next.ownRoutes), sync.OnceValue(next.renderSpecAnchor)
	next.templates, next.templateErrs, next.anchor = v.templates, v.templateErrs, sync.OnceValue(next.renderAnchor)
	next.wantedRoutes, next.replicaRecord = sync.OnceValue(next.renderRoutes), sync.OnceValue(next.renderReplicaRecord)
	next.replicas, next.replacements = next.ownReplicas(), sync.OnceValue(next.findReplacements)
	return next
}

// Decide takes a set one move closer to its spec.
func Decide(o Observed) Decision {
	saved := newView(&o)
	if o.DecodeErr != nil {
		status, events := saved.withUnreadableSpec()
		return Decision{Status: status, Events: events}
	}
	var wanted decision.Changes
	if saved.hasStarted() {
		wanted = saved.syncReplicas().And(saved.syncTraffic())
	}

	status, endEvents := saved.withoutEndedOrder(wanted)
	status = saved.with(status).withHandover()
	status = saved.with(status).withSightings()
	status, failureEvents := saved.with(status).withFailures()
	current := saved.with(status)
	next := current.plan()
	status, progressEvents := current.withProgress(next, wanted)
	progressed := saved.with(status)
	progressed.status.Waiting, progressed.status.TakenOver = progressed.waitingTenants(), progressed.takenOver()
	status, conditionEvents := progressed.withConditions(next, wanted)

	progressed.status = status
	return Decision{
		Changes: o.Failures.Due(wanted, o.Now), Status: status, Events: slices.Concat(endEvents, failureEvents, progressEvents, conditionEvents),
		Handover: progressed.handoverRequest(), Queries: progressed.dueQueries(), Checkpoint: progressed.newCheckpoint(), WakeAt: progressed.nextWakeUp(),
	}
}

// hasStarted reports whether the status has counts.
func (v *view) hasStarted() bool { return v.status.Accepted != nil }

// reached reports whether a moment has come. Every moment that is asked about must be
// among those of nextWakeUp.
func (v *view) reached(moment time.Time) bool { return !v.Now.Before(moment) }

// nextWakeUp returns the first moment to come at which a decision could change.
func (v *view) nextWakeUp() time.Time {
	moments := slices.Concat(v.Failures.RetryTimes(), v.windowMoments(), []time.Time{v.Handover.RetryAt, v.Metrics.RetryAt, v.spreadAgainAt()})
	if since := v.status.WaitingSince; since != nil {
		moments = append(moments, since.Add(v.deadline()))
	}
	if v.status.Order != nil {
		moments = append(moments, v.drainedAt(), v.watchedAt(), v.overdueAt(), v.serviceKnownAt(v.status.Order.To))
	}
	for _, r := range v.replicas {
		moments = append(moments, r.outOfProxiesAt(), v.deleteAt(r), v.giveUpAt(r), v.reclaimAt(r))
	}
	for _, service := range v.status.TakenOver {
		moments = append(moments, decision.OutOfProxiesAt(service.Since.Time))
	}
	if v.checkGatewayAPI() != nil {
		moments = append(moments, v.Now.Add(GatewayAPIInterval))
	}
	return decision.NextMoment(v.Now, moments)
}
