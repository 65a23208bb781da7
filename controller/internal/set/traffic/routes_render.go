package traffic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/semantic"
)

// wantedRoute is a route that the state calls for.
type wantedRoute struct {
	objects.Route
	entries []objects.Entry
	// have is the stored route, if that exists.
	have               objects.Route
	exists, isUpToDate bool
	// isNew is set unless the set has a route for some of these users, if only of another name or kind.
	isNew bool
}

func (w wantedRoute) backends() (all []objects.Backend) {
	for _, entry := range w.entries {
		all = append(all, entry.Backends...)
	}
	return all
}

// unnamedUsers returns how many that belong to no tenant are routed to each revision.
func unnamedUsers(state model.State) convert.Counts {
	unnamed := state.RoutedCounts()
	for _, seat := range state.RoutedRoster() {
		unnamed[seat.Revision] -= seat.Users
	}
	return unnamed
}

// render returns the routes that the state calls for, in the order of their names.
func (r *routes) render() (wanted []wantedRoute) {
	if r.spec == nil {
		return nil
	}
	byPart := r.entriesByPart()
	for _, part := range slices.Sorted(maps.Keys(byPart)) {
		want := wantedRoute{Route: objects.NewRoute(r.Spec.Set, r.spec, part, byPart[part]), entries: byPart[part]}
		if want.have, want.exists = r.own[r.keyFor(part)]; want.exists {
			want.Route = want.have.Repaired(want.Route)
			want.isUpToDate = semantic.Equal(want.have, want.Route)
		}
		isRouted := func(entry objects.Entry) bool { _, isStored := r.entries()[entry.Tenant]; return isStored }
		want.isNew = !want.exists && !slices.ContainsFunc(want.entries, isRouted)
		wanted = append(wanted, want)
	}
	return wanted
}

// entriesByPart returns the entries of each route, by the part of its name.
func (r *routes) entriesByPart() map[string][]objects.Entry {
	var byHeader []objects.Entry
	byPart, roster := map[string][]objects.Entry{}, r.State.RoutedRoster()
	for _, tenant := range slices.Sorted(maps.Keys(roster)) {
		switch entry, isKnown := r.match(tenant); {
		case !isKnown:
		case entry.Header != "":
			// Every revision is listed, so that a step is one write of the route, however many tenants it moves.
			entry.Backends = r.weigh(map[string]int64{roster[tenant].Revision: 1}, anyRevision)
			byHeader = append(byHeader, entry)
		default:
			entry.Backends = r.weigh(map[string]int64{roster[tenant].Revision: 1}, r.isEndOfMove(tenant))
			byPart[tenant] = []objects.Entry{entry}
		}
	}
	shared, homeless := r.shareOut(byHeader)
	maps.Copy(byPart, shared)
	for _, entry := range homeless { // one that had host names keeps their route until a tenant who is leaving has made room
		if stored, isStored := r.entries()[entry.Tenant]; isStored && stored.Header == "" {
			stored.Backends = entry.Backends
			byPart[entry.Tenant] = []objects.Entry{stored.Entry}
		}
	}
	if unnamed := unnamedUsers(r.State); len(r.State.RevisionsWithUsers(unnamed)) > 0 {
		byPart[""] = slices.Insert(byPart[""], 0, objects.Entry{Hostnames: r.spec.Hostnames, Backends: r.weigh(unnamed, anyRevision)})
	}
	return byPart
}

// shareOut gives the tenants that are known by a header their routes. A tenant stays in the route that it is in, as two
// routes cannot be written at once. Unless more routes are allowed, the tenants all come to the main one as soon as it can hold them.
// It also returns those for whom there is no room.
func (r *routes) shareOut(entries []objects.Entry) (_ map[string][]objects.Entry, homeless []objects.Entry) {
	room, byPart := objects.TenantsPerRoute(r.spec), map[string][]objects.Entry{}
	mayHaveMore := r.spec.AllowMoreRoutes && room > 0
	for _, entry := range entries {
		stored, isStored := r.entries()[entry.Tenant]
		part := stored.route.part
		mayStay := part == "" || !mayHaveMore && len(entries) > room || mayHaveMore && !objects.IsTenantsPart(part)
		if isStored && stored.Header != "" && mayStay && len(byPart[part]) < max(1, room) {
			byPart[part] = append(byPart[part], entry)
		} else {
			homeless = append(homeless, entry)
		}
	}
	for part, number := "", 1; len(homeless) > 0 && (number == 1 || mayHaveMore); part = objects.FurtherPart(number) {
		if taken := min(len(homeless), room-len(byPart[part])); taken > 0 {
			byPart[part], homeless = append(byPart[part], homeless[:taken]...), homeless[taken:]
			slices.SortFunc(byPart[part], func(a, b objects.Entry) int { return cmp.Compare(a.Tenant, b.Tenant) })
		}
		number++
	}
	return byPart, homeless
}

// match returns an entry that says which requests are a tenant's. If the spec is at fault or has dropped the tenant,
// they stay as its route has them, until an order takes the tenant away.
func (r *routes) match(name string) (_ objects.Entry, isKnown bool) {
	tenant := r.Spec.Tenants[name]
	if specTells := tenant != nil && r.Spec.TenantRoutingErr == nil && r.Spec.Set.Spec.Handover.Route != nil; specTells {
		if len(tenant.Hostnames) > 0 {
			return objects.Entry{Tenant: name, Hostnames: tenant.Hostnames}, true
		}
		if r.spec.TenantHeader != "" {
			return objects.Entry{Tenant: name, Hostnames: r.spec.Hostnames, Header: r.spec.TenantHeader}, true
		}
	}
	stored, isStored := r.entries()[name]
	if stored.Header != "" {
		stored.Hostnames = r.spec.Hostnames
	}
	return stored.Entry, isStored
}

func anyRevision(string) bool { return true }

// isEndOfMove returns a test for the two ends of a step that moves a tenant. With both listed, the move is one
// change of weights, and so is its undoing.
func (r *routes) isEndOfMove(tenant string) func(revision string) bool {
	return func(revision string) bool {
		order := r.State.Order
		return r.isMoving(tenant) && order.Phase != v1alpha1.PhaseCommitting && (revision == order.From || revision == order.To)
	}
}

// weigh returns the backends for some weights. It lists a revision that has no weight only if that may get
// some, and once it has run: a gateway may hold a Service that has never had an endpoint against the whole route.
func (r *routes) weigh(weights map[string]int64, mayGetWeight func(revision string) bool) (backends []objects.Backend) {
	for _, revision := range r.State.Revisions {
		name, weight := r.backends[revision.Name], int32(weights[revision.Name])
		if weight > 0 || mayGetWeight(revision.Name) && revision.HasRun && r.services.selects(name, revision.Name) {
			backends = append(backends, objects.Backend{Service: name, Revision: revision.Name, Port: revision.Port, Weight: weight})
		}
	}
	return backends
}

func (r *routes) isMoving(tenant string) bool {
	return r.State.HasStep() && r.State.Order.Tenants[tenant] > 0
}
