package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
)

// This file renders the Services and the route. Some gateways fail requests if a backend
// arrives together with its weight, or outlives its Service. So a revision gets its Service,
// is listed at weight 0, and gets weight, and leaves in the reverse order.

// GatewayAPIInterval is how often to look for a kind of route that is not installed.
const GatewayAPIInterval = 5 * time.Second

// isOneService reports whether a handover leaves it to a Service of the set's name.
func isOneService(h v1alpha1.SetHandover) bool { return h.Route == nil && !hasRouter(h) }

func (v *view) hasOneService() bool { return isOneService(v.status.Handover) }

// keepsService reports whether the one Service is left from before the set had a handover.
// It stays for the clients that still use it, until someone deletes it.
func (v *view) keepsService() bool {
	service := v.service(v.Set.Name)
	return !v.hasOneService() && service != nil && service.DeletionTimestamp == nil
}

// routesByCounts reports whether any change of the counts may have traffic to move.
func (v *view) routesByCounts() bool { return v.status.Handover.Route != nil || v.keepsService() }

func (v *view) routeKind() v1alpha1.RouteKind {
	return cmp.Or(v.status.Handover.Route.Kind, v1alpha1.HTTPRoute)
}

// service returns the set's Service of a name, or nil.
func (v *view) service(name string) *corev1.Service {
	if i := slices.IndexFunc(v.Services, func(s *corev1.Service) bool { return s.Name == name && v.owns(s) }); i >= 0 {
		return v.Services[i]
	}
	return nil
}

// ownRoutes returns the set's routes, of either kind.
func (v *view) ownRoutes() []objects.Route {
	return slices.DeleteFunc(slices.Clone(v.Routes), func(r objects.Route) bool { return r.Object().GetName() != v.Set.Name || !v.owns(r.Object()) })
}

// route returns the one of the handover's kind, if it exists.
func (v *view) route() (objects.Route, bool) {
	for _, route := range v.ownRoutes() {
		if v.status.Handover.Route != nil && route.Kind() == v.routeKind() {
			return route, true
		}
	}
	return objects.Route{}, false
}

func (v *view) wantedService(name string, revision v1alpha1.RevisionStatus) *corev1.Service {
	return objects.SetService(v.Set, name, plan.Version(v.status.Accepted.Versions, revision.Name), v.status.Handover.Route, revision.Port)
}

// wantedRoute lists a revision that has no users only once it has run, since a gateway may
// hold a Service that has never had an endpoint against the whole route.
func (v *view) wantedRoute() objects.Route {
	var backends []objects.Backend
	counts := v.routedCounts()
	for _, revision := range v.status.Revisions {
		if weight := int32(counts[revision.Name]); weight > 0 || revision.HasRun && v.service(revision.Service) != nil {
			backends = append(backends, objects.Backend{Service: revision.Service, Port: revision.Port, Weight: weight})
		}
	}
	return objects.NewRoute(v.Set, v.status.Handover.Route, backends)
}

// syncTraffic returns what makes the Services and the route match the status.
func (v *view) syncTraffic() (changes decision.Changes) {
	var wanted []string
	for _, revision := range v.status.Revisions {
		wanted, changes = append(wanted, revision.Service), changes.And(v.syncService(v.wantedService(revision.Service, revision)))
	}
	if v.cannotWeigh() { // the conditions tell of it, and whatever weighs them is left alone
		return changes
	}
	if v.hasOneService() || v.keepsService() {
		wanted, changes = append(wanted, v.Set.Name), changes.And(v.syncService(v.wantedService(v.Set.Name, v.busiest())))
	}
	if v.status.Handover.Route != nil {
		changes = changes.And(v.syncRoute())
	}
	return changes.And(v.deleteUnwanted(wanted))
}

// cannotWeigh reports whether there is only the one Service, and not just one revision for it.
func (v *view) cannotWeigh() bool {
	return v.hasOneService() && len(v.withUsers(v.routedCounts())) != 1
}

// busiest returns the revision to which the most users are routed.
func (v *view) busiest() v1alpha1.RevisionStatus {
	counts := v.routedCounts()
	return slices.MaxFunc(v.status.Revisions, func(a, b v1alpha1.RevisionStatus) int { return cmp.Compare(counts[a.Name], counts[b.Name]) })
}

func (v *view) syncService(want *corev1.Service) decision.Changes {
	have, name := v.service(want.Name), "the Service "+want.Name
	switch {
	case have == nil:
		return creating(name, want, slices.ContainsFunc(v.Services, func(s *corev1.Service) bool { return s.Name == want.Name }))
	case (have.Spec.ClusterIP == corev1.ClusterIPNone) != (want.Spec.ClusterIP == corev1.ClusterIPNone): // that is immutable
		return decision.Deleting(have)
	}
	return v.updating(name, have, objects.RepairedService(have, want), want.Labels)
}

func (v *view) syncRoute() decision.Changes {
	want := v.wantedRoute()
	if v.checkGatewayAPI() != nil || slices.ContainsFunc(want.Backends(), func(b objects.Backend) bool { return v.service(b.Service) == nil }) {
		return decision.Changes{}
	}
	have, exists := v.route()
	if !exists {
		return creating(want.String(), want.Object(), slices.ContainsFunc(v.Routes, func(r objects.Route) bool { return r.String() == want.String() }))
	}
	return v.updating(want.String(), have.Object(), have.WithSpecOf(want).Object(), want.Object().GetLabels())
}

// creating returns the creation of an object. If a deleted set of this name has one, the
// garbage collector will make way.
func creating(name string, object client.Object, isLeftOver bool) decision.Changes {
	return decision.Changes{Create: []decision.Batch{{Name: name, Objects: []client.Object{object}, MayBeRejected: isLeftOver}}}
}

// deleteUnwanted deletes the other Services, and a route that is no longer asked for,
// once what takes their place is in force.
func (v *view) deleteUnwanted(wanted []string) (changes decision.Changes) {
	if v.checkTraffic() != nil {
		return changes
	}
	for _, route := range v.ownRoutes() {
		if v.status.Handover.Route == nil || route.Kind() != v.routeKind() {
			changes = changes.And(decision.Deleting(route.Object()))
		}
		for _, backend := range route.Backends() {
			wanted = append(wanted, backend.Service)
		}
	}
	for _, service := range v.Services {
		if v.owns(service) && !slices.Contains(wanted, service.Name) {
			changes = changes.And(decision.Deleting(service))
		}
	}
	return changes
}

// checkGatewayAPI fails if the set asks for a kind of route that the cluster lacks.
func (v *view) checkGatewayAPI() error {
	if v.status.Handover.Route == nil || !slices.Contains(v.MissingKinds, v.routeKind()) {
		return nil
	}
	return fmt.Errorf("spec.handover.route needs the kind %s of gateway.networking.k8s.io/v1, which this cluster lacks; install Gateway API's CRDs, and the set goes on by itself", v.routeKind())
}

// checkTraffic fails unless the route and the one Service have taken up the routed counts.
func (v *view) checkTraffic() error { return cmp.Or(v.checkRoute(), v.checkOneService()) }

func (v *view) checkRoute() error {
	if v.status.Handover.Route == nil {
		return nil
	}
	want := v.wantedRoute()
	have, exists := v.route()
	if !exists || !semantic.Equal(have, have.WithSpecOf(want)) {
		return cmp.Or(v.checkGatewayAPI(), fmt.Errorf("%s has yet to be written", want))
	}
	return v.checkAccepted(have, have.Object().GetGeneration())
}

// checkAccepted passes over a backend that no replica serves. Some gateways call that
// unresolved, which must not hold up the release that mends it.
func (v *view) checkAccepted(route objects.Route, generation int64) error {
	err := route.CheckAccepted(generation)
	if errors.As(err, new(objects.UnresolvedRefs)) && v.listsEmptyService(route) {
		return nil
	}
	return err
}

func (v *view) listsEmptyService(route objects.Route) bool {
	return slices.ContainsFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool {
		return !v.isServed(r.Name) && slices.ContainsFunc(route.Backends(), func(b objects.Backend) bool { return b.Service == r.Service })
	})
}

// checkOneService relies on an EndpointSlice getting its Service's labels in the same write
// as the endpoints of the selector that came with them.
func (v *view) checkOneService() error {
	if !v.hasOneService() && !v.keepsService() {
		return nil
	}
	service := v.service(v.Set.Name)
	isOther := func(revision string) bool { return revision != v.busiest().Name }
	if service == nil || v.cannotWeigh() || isOther(service.Spec.Selector[v1alpha1.LabelVersion]) || len(v.SwitchedTo) == 0 || slices.ContainsFunc(v.SwitchedTo, isOther) {
		return fmt.Errorf("the endpoints of the Service %s have yet to follow", v.Set.Name)
	}
	return nil
}

// checkEntrance fails unless requests have a way in, at whatever weights.
func (v *view) checkEntrance() error {
	switch route, exists := v.route(); {
	case exists:
		return v.checkAccepted(route, 0)
	case v.hasOneService() && v.service(v.Set.Name) == nil:
		return v.checkOneService()
	}
	return v.checkRoute()
}
