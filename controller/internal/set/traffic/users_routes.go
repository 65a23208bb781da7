package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/routeref"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/semantic"
)

// usersRoutes is the router of the routes in spec.handover.routeRefs. The users' Services stay on the primary revision.
// While a release lasts, each has a second Service beside it in those routes, which leads to the other revision.
type usersRoutes struct {
	*Inputs
	services services
	// second is the revision besides the primary one to which users are routed, if there is any.
	second string
	routes []usersRoute
}

// usersRoute is one of Objects.UsersRoutes. Unless the handover names it, the set at most has to restore it.
type usersRoute struct {
	have, want routeref.Route
	isNamed    bool
	// split is what the state calls for, and refusal why the route cannot have any.
	split   routeref.Split
	refusal error
	// isWeighed is set if want has that split in full.
	isWeighed bool
}

// RouteRefs returns those of a handover, with their kinds filled in.
func RouteRefs(handover v1alpha1.SetHandover) (refs []v1alpha1.RouteRef) {
	for _, ref := range handover.RouteRefs {
		refs = append(refs, v1alpha1.RouteRef{Name: ref.Name, Kind: cmp.Or(ref.Kind, v1alpha1.HTTPRoute)})
	}
	return refs
}

func newUsersRoutes(in *Inputs, services services) *usersRoutes {
	u := &usersRoutes{Inputs: in, services: services}
	for _, revision := range in.State.RevisionsWithUsers(in.State.RoutedCounts()) {
		if revision.Name != in.State.Primary && in.State.Primary != "" {
			u.second = revision.Name
		}
	}
	for _, have := range in.UsersRoutes {
		u.routes = append(u.routes, u.render(have))
	}
	return u
}

// isSplitting reports whether the routes are to list the second Services. They do from a step's start, and until the
// users' Services have been switched and drained, so that no request depends on the order in which a proxy learns of both.
func (u *usersRoutes) isSplitting() bool {
	if u.State.IsIn(v1alpha1.PhaseCommitting) {
		return len(u.State.RevisionsWithUsers(u.State.RoutedCounts())) > 1 && u.second != ""
	}
	return u.second != "" || u.State.HasStep() && u.State.Primary != ""
}

func (u *usersRoutes) render(have routeref.Route) usersRoute {
	restored := have.Restored(u.Spec.Set.Name)
	route := usersRoute{have: have, want: restored, isNamed: slices.Contains(RouteRefs(u.State.Handover), have.Ref())}
	if !route.isNamed {
		return route
	}
	route.split = u.splitOf(restored)
	route.refusal = u.checkWeighable(have, route.split)
	var seconds []string
	for _, service := range route.split.Services {
		seconds = append(seconds, objects.SecondServiceName(service))
	}
	lacksService := slices.ContainsFunc(seconds, func(name string) bool { return u.services.get(name) == nil })
	if !u.isSplitting() || route.refusal != nil || len(seconds) == 0 || lacksService {
		return route
	}
	// A second Service gets its weight once the gateway knows it.
	isNew := func(name string) bool {
		return !slices.Contains(have.Services(), name) || !have.HasWeightOn(name) && u.checkAccepted(have) != nil
	}
	split := route.split
	if route.isWeighed = u.second == "" || !slices.ContainsFunc(seconds, isNew); !route.isWeighed {
		split.Moved, split.Tenants = 0, nil
	}
	route.want = have.With(split, u.Clock.Timestamp())
	return route
}

// splitOf returns what the state calls for in a route, as its user wrote that.
func (u *usersRoutes) splitOf(restored routeref.Route) routeref.Split {
	split, named := routeref.Split{Set: u.Spec.Set.Name, Header: u.State.Handover.TenantHeader}, restored.Services()
	for _, service := range u.services.users {
		if slices.Contains(named, service.Name) {
			split.Services = append(split.Services, service.Name)
		}
	}
	unnamed := unnamedUsers(u.State)
	switch all := convert.Total(unnamed); {
	case all > 0:
		split.Moved = (unnamed[u.second]*routeref.Parts + all - 1) / all
	case u.second != "" && u.State.Live() == u.second: // the requests that name no tenant go with the last of them
		split.Moved = routeref.Parts
	}
	if split.Header != "" {
		split.Tenants = slices.Sorted(maps.Keys(u.State.RoutedRoster().On(u.second)))
	}
	return split
}

// checkWeighable fails unless a route could be split at every step of a release, with all that guards its requests still in force.
func (u *usersRoutes) checkWeighable(route routeref.Route, split routeref.Split) error {
	for _, name := range split.Services {
		if u.named(name).Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
			return fmt.Errorf("the Service %s has sessionAffinity, and weights would send one client to both revisions; "+
				"remove that, or take %s out of spec.handover.routeRefs, so that it is switched in one step", name, route)
		} else if err := u.checkCovered(name, objects.SecondServiceName(name)); err != nil {
			return err
		}
	}
	if split.Tenants = slices.Collect(maps.Keys(u.State.RosterAfterOrder())); len(split.Tenants) > 0 {
		return cmp.Or(route.Check(split), u.checkOtherRoutes(split.Services))
	}
	return route.Check(split)
}

// checkOtherRoutes fails if a route that the handover does not name leads to one of some Services. A tenant's
// match could outrank that route, and its requests would then reach the application without that route's guards.
func (u *usersRoutes) checkOtherRoutes(services []string) error {
	for _, other := range u.UsersRoutes {
		i := slices.IndexFunc(other.Services(), func(name string) bool { return slices.Contains(services, name) })
		if i >= 0 && !slices.Contains(RouteRefs(u.State.Handover), other.Ref()) {
			return fmt.Errorf("%s also leads to the Service %s, and a tenant's header could get round it; "+
				"add it to spec.handover.routeRefs", other, other.Services()[i])
		}
	}
	return nil
}

// firstServices returns the users' Services that the named routes lead to.
func (u *usersRoutes) firstServices() (names []string) {
	for _, route := range u.routes {
		names = append(names, route.split.Services...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withSeconds returns the users' Services that are to have a second. One that has outlived its route's reference
// stays until someone deletes it, as a proxy may still be sending it requests.
func (u *usersRoutes) withSeconds() []*corev1.Service {
	first := u.firstServices()
	return slices.DeleteFunc(slices.Clone(u.services.users), func(service *corev1.Service) bool {
		kept := u.services.get(objects.SecondServiceName(service.Name))
		return !slices.Contains(first, service.Name) && (kept == nil || kept.DeletionTimestamp != nil)
	})
}

// target returns the revision that the second Services lead to. With no second revision it is the live one, for any proxy that is behind.
func (u *usersRoutes) target() string { return cmp.Or(u.second, u.State.Live()) }

func (u *usersRoutes) sync() (changes decision.Changes) {
	for _, service := range u.withSeconds() {
		changes = changes.And(u.services.sync(objects.SecondService(u.Spec.Set, service, u.target()), ""))
	}
	for _, route := range u.routes {
		changes = changes.And(decision.Updating(route.have.String(), route.have.Unstructured, route.want.Unstructured))
	}
	return changes
}

// servicesInUse returns the second Services, and whatever else a route still lists.
func (u *usersRoutes) servicesInUse() (names []string) {
	for _, service := range u.withSeconds() {
		names = append(names, objects.SecondServiceName(service.Name))
	}
	for _, route := range u.routes {
		names = append(names, route.have.Services()...)
	}
	return names
}

func (u *usersRoutes) areSplit() bool {
	return slices.ContainsFunc(u.UsersRoutes, func(r routeref.Route) bool { return routeref.IsSplitBy(r, u.Spec.Set.Name) })
}

func (u *usersRoutes) backendOf(revision string) string {
	if names := u.firstServices(); len(names) > 0 && revision == u.second {
		return objects.SecondServiceName(names[0])
	}
	return ""
}

// weighs is Traffic.Weighs for a set that has no status yet, and so goes by the second Services that there are.
func (u *usersRoutes) weighs(tenant, revision string, weight int64) bool {
	return slices.ContainsFunc(u.UsersRoutes, func(route routeref.Route) bool {
		split := route.SplitOf(u.Spec.Set.Name)
		leadsThere := slices.ContainsFunc(split.Services, func(name string) bool {
			second := u.named(objects.SecondServiceName(name))
			return second != nil && objects.VersionOf(second) == revision
		})
		return leadsThere && (tenant == "" && split.Moved == weight || slices.Contains(split.Tenants, tenant))
	})
}

// refusal says why some route cannot be weighed, if one cannot. One that is missing may be on its way while the set starts.
func (u *usersRoutes) refusal() (first error) {
	for _, route := range u.routes {
		first = cmp.Or(first, route.refusal)
	}
	if len(u.State.TakenOver) > 0 || len(u.State.Revisions) > 1 {
		first = cmp.Or(first, u.checkNamed())
	}
	if first != nil && u.second != "" {
		return fmt.Errorf("%w. Until then the users of %s get %s by that route", first, u.second, u.State.Live())
	}
	return first
}

// checkNamed fails unless each route of the handover exists, and leads to the set.
func (u *usersRoutes) checkNamed() error {
	for _, ref := range RouteRefs(u.State.Handover) {
		switch i := slices.IndexFunc(u.routes, func(route usersRoute) bool { return route.have.Ref() == ref }); {
		case i < 0:
			return fmt.Errorf("the %s %s of spec.handover.routeRefs does not exist; create it, or remove it there", ref.Kind, ref.Name)
		case len(u.routes[i].split.Services) == 0:
			return fmt.Errorf("no backend of %s is a Service that selects this set alone; "+
				"correct the route, or list its Service in spec.handover.services", u.routes[i].have)
		}
	}
	return nil
}

// isAdvancing reports whether the open step moves users away from the primary revision. No other step is held up by a
// route that cannot be weighed, as that sends every request to the live revision.
func (u *usersRoutes) isAdvancing() bool {
	return u.State.HasStep() && u.State.Order.To != u.State.Primary && !u.State.Order.Undo
}

func (u *usersRoutes) checkInSync() error {
	if len(u.State.Handover.RouteRefs) > 0 && u.isAdvancing() {
		if u.State.IsIn(v1alpha1.PhaseRouting) && u.Spec.CallsOffStep(u.State) {
			return nil // both revisions have their full limits, so an edit need not wait for a write that may never be taken
		} else if err := u.refusal(); err != nil {
			return err
		}
	}
	for _, name := range u.firstServices() {
		if second := objects.SecondServiceName(name); u.isSplitting() && !u.services.leadsTo(second, u.target()) {
			return notFollowed(second)
		}
	}
	for _, route := range u.routes {
		mayBeSplit := route.refusal == nil && len(route.split.Services) > 0
		if !semantic.Equal(route.have.Object, route.want.Object) || u.isSplitting() && mayBeSplit && !route.isWeighed {
			return fmt.Errorf("%s has yet to be written, or has been put back", route.have)
		}
		// Between releases the route is its user's to look after, as it was with a Deployment.
		if err := u.checkAccepted(route.have); err != nil && mayBeSplit && u.State.Order != nil {
			return err
		}
	}
	return nil
}

// checkAccepted passes over a backend that a gateway cannot resolve, unless that may be a second Service. Any other is not the set's.
func (u *usersRoutes) checkAccepted(route routeref.Route) error {
	err := route.Typed().CheckAccepted(route.GetGeneration())
	isNew := func(name string) bool {
		second := u.services.get(objects.SecondServiceName(name))
		return second == nil || !u.Clock.Reached(second.CreationTimestamp.Add(decision.ProxyDelay))
	}
	if errors.As(err, new(objects.UnresolvedRefs)) && !slices.ContainsFunc(route.SplitOf(u.Spec.Set.Name).Services, isNew) {
		return nil
	}
	return err
}

// checkEntrance has nothing to ask, as the routes let requests in with or without the set.
func (u *usersRoutes) checkEntrance() error { return nil }

// checkSteady fails while a route lacks its weights, and until the proxies have had them again.
func (u *usersRoutes) checkSteady() error {
	if len(u.State.Handover.RouteRefs) == 0 {
		return nil
	}
	err := u.checkInSync()
	for _, route := range u.routes {
		if err == nil && !u.Clock.Reached(decision.OutOfProxiesAt(route.have.WrittenAt(u.Spec.Set.Name))) {
			err = fmt.Errorf("%s has only just got its weights", route.have)
		}
	}
	if err != nil {
		return fmt.Errorf("%w; if Argo CD, Flux or another tool keeps putting the route back, have it leave the rules alone", err)
	}
	return nil
}
