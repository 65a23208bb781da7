package set

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file renders the routes: one that weighs the revisions by their unnamed users, if
// there are any, and one for each tenant.

// GatewayAPIInterval is how often to look for a kind of route that is not installed.
const GatewayAPIInterval = 5 * time.Second

// routeKey is the kind of a route and its name, which for a tenant's has two parts.
type routeKey struct {
	kind         v1alpha1.RouteKind
	name, tenant string
}

func keyOf(route objects.Route) routeKey {
	name, tenant, _ := strings.Cut(route.Object().GetName(), ".")
	return routeKey{route.Kind(), name, tenant}
}

func (v *view) routeKind() v1alpha1.RouteKind {
	return cmp.Or(v.status.Handover.Route.Kind, v1alpha1.HTTPRoute)
}

// route returns a tenant's of the handover's kind, if it exists. With no tenant it is that
// of the unnamed users.
func (v *view) route(tenant string) (route objects.Route, exists bool) {
	if v.status.Handover.Route != nil {
		route, exists = v.routes()[routeKey{v.routeKind(), objects.RouteName(v.Set, v.status.Handover.Route), tenant}]
	}
	return route, exists
}

// hasRoutes reports whether any of the handover's kind exists.
func (v *view) hasRoutes() bool {
	for key := range v.routes() {
		if _, exists := v.route(key.tenant); exists {
			return true
		}
	}
	return false
}

// wantedRoute is one that the status calls for.
type wantedRoute struct {
	objects.Route
	tenant string
	// have is the stored one, if that exists.
	have               objects.Route
	exists, isUpToDate bool
	// isNew is set unless the set has a route for these users, if only of another name or kind.
	isNew bool
}

// renderRoutes returns them in the order of their tenants' names.
func (v *view) renderRoutes() (routes []wantedRoute) {
	spec := v.status.Handover.Route
	if spec == nil {
		return nil
	}
	hasRoute := map[string]bool{}
	for key := range v.routes() {
		hasRoute[key.tenant] = true
	}
	add := func(tenant string, want objects.Route) {
		have, exists := v.route(tenant)
		routes = append(routes, wantedRoute{want, tenant, have, exists, exists && have.HasSpecOf(want), !hasRoute[tenant]})
	}
	unnamed, roster := v.routedCounts(), v.roster()
	if v.hasRouted() {
		roster = v.rosterAfterOrder()
	}
	for _, seat := range roster {
		unnamed[seat.Revision] -= seat.Users
	}
	if len(v.withUsers(unnamed)) > 0 {
		add("", objects.NewRoute(v.Set, spec, objects.Match{Hostnames: spec.Hostnames}, v.backends(unnamed, func(string) bool { return true })))
	}
	for _, tenant := range slices.Sorted(maps.Keys(roster)) {
		if match, isKnown := v.match(tenant); isKnown {
			add(tenant, objects.NewRoute(v.Set, spec, match, v.tenantBackends(tenant, roster[tenant])))
		}
	}
	return routes
}

// match returns which requests are a tenant's. They stay as its route has them, if the
// spec is at fault or has dropped the tenant, until an order takes it away.
func (v *view) match(tenant string) (_ objects.Match, isKnown bool) {
	spec, t := v.status.Handover.Route, v.tenants.byName[tenant]
	switch {
	case t == nil || v.tenants.routesErr != nil || v.spec.Handover.Route == nil:
	case len(t.Hostnames) > 0:
		return objects.Match{Tenant: tenant, Hostnames: t.Hostnames}, true
	case spec.TenantHeader != "":
		return objects.Match{Tenant: tenant, Hostnames: spec.Hostnames, Header: spec.TenantHeader}, true
	}
	if have, exists := v.route(tenant); exists {
		return have.Match(tenant), true
	}
	for _, have := range v.Routes { // of another kind or name
		if keyOf(have).tenant == tenant && v.controls(have.Object()) {
			return have.Match(tenant), true
		}
	}
	return objects.Match{}, false
}

// backends lists a revision that has no weight only if it may get some, and once it has run,
// since a gateway may hold a Service that has never had an endpoint against the whole route.
func (v *view) backends(weights map[string]int64, mayGetWeight func(revision string) bool) (backends []objects.Backend) {
	for _, revision := range v.status.Revisions {
		if weight := int32(weights[revision.Name]); weight > 0 || mayGetWeight(revision.Name) && revision.HasRun && v.service(revision.Service) != nil {
			backends = append(backends, objects.Backend{Service: revision.Service, Port: revision.Port, Weight: weight})
		}
	}
	return backends
}

// tenantBackends has both ends of a step that moves the tenant, so that the move is one
// change of weights, and so is its undoing.
func (v *view) tenantBackends(tenant string, seat plan.Seat) []objects.Backend {
	order := v.status.Order
	return v.backends(map[string]int64{seat.Revision: 1}, func(revision string) bool {
		return v.isMoving(tenant) && order.Phase != v1alpha1.PhaseCommitting && (revision == order.From || revision == order.To)
	})
}

func (v *view) isMoving(tenant string) bool {
	order := v.status.Order
	return order != nil && order.From != "" && order.Tenants[tenant] > 0
}

// isWithheld reports whether a route is not to be made yet. With nothing to serve it, it would
// answer 503 for host names that another workload may be serving.
func (v *view) isWithheld(want wantedRoute) bool {
	if !want.isNew {
		return false
	}
	isServed := false
	for _, revision := range v.status.Revisions {
		hasWeight := func(b objects.Backend) bool { return b.Service == revision.Service && b.Weight > 0 }
		isDown := revision.HasRun && !v.isServed(revision.Name)
		switch {
		case !slices.ContainsFunc(want.Backends(), hasWeight):
			// It gets no request.
		case v.hasEndpoint(revision.Name):
			isServed = true
		case !isDown: // it is still starting; one that is down must not keep the route from the others
			return true
		}
	}
	return !isServed
}

// checkWithheld fails while a set that is to have replicas withholds a route.
func (v *view) checkWithheld() error {
	if i := slices.IndexFunc(v.wantedRoutes(), v.isWithheld); i >= 0 && v.desiredReplicas() > 0 {
		return fmt.Errorf("%s is made once a replica serves it", v.wantedRoutes()[i])
	}
	return nil
}

func (v *view) syncRoutes() (changes decision.Changes) {
	if v.checkGatewayAPI() != nil || !v.mayTakeOver() {
		return changes
	}
	for _, want := range v.wantedRoutes() {
		var change decision.Changes
		switch {
		case slices.ContainsFunc(want.Backends(), func(b objects.Backend) bool { return v.service(b.Service) == nil }):
			// Its Services come first.
		case v.isWithheld(want):
			// It waits for a replica.
		case want.exists:
			change = v.updating(want.String(), want.have.Object(), want.have.WithSpecOf(want.Route).Object(), want.Object().GetLabels())
		default:
			change = creating(want.String(), want.Object(), slices.ContainsFunc(v.Routes, func(r objects.Route) bool {
				return r.Kind() == want.Kind() && r.Object().GetName() == want.Object().GetName()
			}))
		}
		changes.Update, changes.Create = append(changes.Update, change.Update...), append(changes.Create, change.Create...)
	}
	return changes
}

// unwantedRoutes returns the set's that the status does not call for, by name.
func (v *view) unwantedRoutes() []objects.Route {
	routes := maps.Clone(v.routes())
	maps.DeleteFunc(routes, func(_ routeKey, route objects.Route) bool { return !v.controls(route.Object()) })
	for _, want := range v.wantedRoutes() {
		delete(routes, keyOf(want.Route))
	}
	return slices.SortedFunc(maps.Values(routes), func(a, b objects.Route) int { return cmp.Compare(a.String(), b.String()) })
}

// checkGatewayAPI fails if the set asks for a kind of route that the cluster lacks.
func (v *view) checkGatewayAPI() error {
	if v.status.Handover.Route == nil || !slices.Contains(v.MissingKinds, v.routeKind()) {
		return nil
	}
	return fmt.Errorf("spec.handover.route needs the kind %s of gateway.networking.k8s.io/v1, which this cluster lacks; install Gateway API's CRDs, and the set goes on by itself", v.routeKind())
}

// checkRoutes fails unless every route is written and accepted. It passes over a tenant who
// has left the spec, since to remove one must mend a route that no gateway will take, and over a route
// that is withheld, which must not hold up the release that gives it something to serve it.
func (v *view) checkRoutes() error {
	if order := v.status.Order; order != nil && v.status.Handover.Route != nil {
		for _, tenant := range slices.Sorted(maps.Keys(order.Tenants)) {
			if _, isKnown := v.match(tenant); !isKnown && v.tenants.byName[tenant] != nil {
				return fmt.Errorf("the route of the tenant %s cannot be found, nor made until the spec is mended", tenant)
			}
		}
	}
	for _, want := range v.wantedRoutes() {
		hasLeft := want.tenant != "" && v.tenants.byName[want.tenant] == nil && !v.isMoving(want.tenant)
		if hasLeft || v.isWithheld(want) {
			continue
		}
		if err := v.checkRoute(want); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) checkRoute(want wantedRoute) error {
	if !want.isUpToDate {
		return cmp.Or(v.checkGatewayAPI(), fmt.Errorf("%s has yet to be written", want))
	}
	return v.checkAccepted(want.have, want.have.Object().GetGeneration())
}

// checkRoutesGone fails while one is left that would send requests to a revision that is about to shrink.
func (v *view) checkRoutesGone() error {
	for _, route := range v.unwantedRoutes() {
		return fmt.Errorf("%s has yet to be deleted", route)
	}
	return nil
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

// checkRouteEntrances fails unless each route is accepted, at whatever weights. It leaves
// out those for users who are only now being added.
func (v *view) checkRouteEntrances() error {
	roster := v.roster()
	hasUnnamed := slices.ContainsFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return v.unnamed(r.Name) > 0 })
	for _, want := range v.wantedRoutes() {
		var err error
		switch _, isSeated := roster[want.tenant]; {
		case want.tenant != "" && !isSeated, want.tenant == "" && !hasUnnamed:
		case want.exists:
			err = v.checkAccepted(want.have, 0)
		default:
			err = v.checkRoute(want)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
