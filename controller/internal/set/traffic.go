package set

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file renders the Services, and keeps them in step with the routes. Some gateways fail requests if a backend
// arrives together with its weight, or outlives its Service. So a revision gets its Service,
// is listed at weight 0, and gets weight, and leaves in the reverse order.

// isOneService reports whether a handover leaves it to a Service of the set's name, or to
// the users' own, which are switched together as one.
func isOneService(h v1alpha1.SetHandover) bool { return h.Route == nil && !hasRouter(h) }

func (v *view) hasOneService() bool { return isOneService(v.status.Handover) }

// needsService reports whether the handover calls for the Service of the set's name.
func (v *view) needsService() bool { return v.hasOneService() && len(v.status.Handover.Services) == 0 }

// keepsService reports whether that Service is left from before the set had a handover.
// It stays for the clients that still use it, until someone deletes it.
func (v *view) keepsService() bool {
	service := v.service(v.Set.Name)
	return !v.needsService() && service != nil && service.DeletionTimestamp == nil
}

// routesByCounts reports whether any change of the counts may have traffic to move.
func (v *view) routesByCounts() bool {
	return v.status.Handover.Route != nil || !v.hasOneService() && len(v.switchedServices()) > 0
}

// switchedServices returns the names of those that lead to the busiest revision.
func (v *view) switchedServices() []string {
	if v.needsService() || v.keepsService() {
		return append(slices.Clip(v.status.Handover.Services), v.Set.Name)
	}
	return v.status.Handover.Services
}

// service returns the set's Service of a name, or nil.
func (v *view) service(name string) *corev1.Service {
	if i := slices.IndexFunc(v.Services, func(s *corev1.Service) bool { return s.Name == name && v.ownsService(s) }); i >= 0 {
		return v.Services[i]
	}
	return nil
}

func (v *view) wantedService(name string, revision v1alpha1.RevisionStatus) *corev1.Service {
	return objects.SetService(v.Set, name, plan.Version(v.status.Accepted.Versions, revision.Name), v.status.Handover.Route, revision.Port)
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
	if v.needsService() || v.keepsService() {
		wanted, changes = append(wanted, v.Set.Name), changes.And(v.syncService(v.wantedService(v.Set.Name, v.busiest())))
	}
	return changes.And(v.syncSteered()).And(v.syncRoutes()).And(v.deleteUnwanted(wanted))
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
		return creating(name, want, slices.ContainsFunc(v.Services, func(s *corev1.Service) bool {
			return s.Name == want.Name && !objects.IsUsers(s)
		}))
	case !v.controls(have):
		return v.adopting(name, have)
	case objects.IsHeadless(have) != objects.IsHeadless(want):
		return decision.Deleting(have)
	}
	repaired := objects.RepairedService(have, want)
	objects.MarkByName(repaired)
	return v.updating(name, have, repaired, want.Labels)
}

// creating returns the creation of an object. If a deleted set of this name has one, the
// garbage collector will make way.
func creating(name string, object client.Object, isLeftOver bool) decision.Changes {
	return decision.Changes{Create: []decision.Batch{{Name: name, Objects: []client.Object{object}, MayBeRejected: isLeftOver}}}
}

// deleteUnwanted deletes the other Services, and the routes that are no longer asked for,
// once what takes their place is in force.
func (v *view) deleteUnwanted(wanted []string) (changes decision.Changes) {
	if v.checkTraffic() != nil {
		return changes
	}
	for _, route := range v.unwantedRoutes() {
		changes.Delete = append(changes.Delete, decision.Deleting(route.Object()).Delete...)
	}
	for _, route := range v.routes() {
		for _, backend := range route.Backends() {
			wanted = append(wanted, backend.Service)
		}
	}
	for _, service := range v.Services {
		if v.controls(service) && !slices.Contains(wanted, service.Name) {
			changes = changes.And(decision.Deleting(service))
		}
	}
	return changes
}

// checkTraffic fails unless the routes and the switched Services have taken up the routed counts.
// Until the set has taken them over, they are not its own to wait for.
func (v *view) checkTraffic() error {
	if !v.mayTakeOver() {
		return nil
	}
	errs := []error{v.checkRoutes()}
	for _, name := range v.switchedServices() {
		errs = append(errs, v.checkSwitched(name))
	}
	return cmp.Or(errs...)
}

// checkSwitched relies on an EndpointSlice getting its Service's labels in the same write
// as the endpoints of the selector that came with them.
func (v *view) checkSwitched(name string) (err error) {
	service := v.service(name)
	if service == nil && slices.Contains(v.status.Handover.Services, name) {
		if service, err = v.listedService(name); err != nil {
			return err
		}
	}
	isOther := func(revision string) bool { return revision != v.busiest().Name }
	if to := v.SwitchedTo[name]; service == nil || v.cannotWeigh() || isOther(service.Spec.Selector[v1alpha1.LabelVersion]) || len(to) == 0 || slices.ContainsFunc(to, isOther) {
		return fmt.Errorf("the endpoints of the Service %s have yet to follow", name)
	}
	return nil
}

// checkEntrance fails unless requests have a way in, at whatever weights.
func (v *view) checkEntrance() error {
	exists := func(name string) bool {
		return slices.ContainsFunc(v.Services, func(s *corev1.Service) bool { return s.Name == name && (v.ownsService(s) || v.steers(s)) })
	}
	if names := v.switchedServices(); v.hasOneService() && !slices.ContainsFunc(names, exists) {
		return v.checkSwitched(names[0])
	}
	return v.checkRouteEntrances()
}
