package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// This file gives a set tenants, and sees that none is split, lost, or moved forward
// outside its window.

var tenantNames = []string{"acme", "globex", "initech", "umbrella"}

// every returns a window that opens whenever the clock is at a multiple of some minutes.
func every(minutes int, duration time.Duration) *v1alpha1.Window {
	return &v1alpha1.Window{Schedule: fmt.Sprintf("*/%d * * * *", minutes), Duration: metav1.Duration{Duration: duration}}
}

// isOpen does without package window, for those of every and at.
func isOpen(w *v1alpha1.Window) bool {
	if w == nil {
		return true
	}
	var n time.Duration
	opening := time.Now().Truncate(24 * time.Hour)
	if _, err := fmt.Sscanf(w.Schedule, "*/%d", &n); err == nil {
		opening = time.Now().Truncate(n * time.Minute)
	} else if _, err := fmt.Sscanf(w.Schedule, "0 %d", &n); err == nil {
		opening = opening.Add(n * time.Hour)
	}
	return time.Since(opening) >= 0 && time.Since(opening) < w.Duration.Duration
}

func (w *world) randomTenant(name string, spec *v1alpha1.SetSpec) v1alpha1.Tenant {
	return v1alpha1.Tenant{
		Name: name, Users: pick[int64](w, 1, 1, 2), Version: pick(w, spec.Versions...).Name,
		Hostnames: pick(w, nil, nil, []string{name + ".example"}),
		Window:    pick(w, nil, nil, every(1, 20*time.Second), every(3, 30*time.Second)),
	}
}

// editTenant has one sign up, leave, change or take the place of another.
func (w *world) editTenant() {
	spec := &w.set().Spec
	t, gone := w.randomTenant(pick(w, tenantNames...), spec), pick(w, append([]string{"", "", "", ""}, tenantNames...)...)
	others := slices.DeleteFunc(slices.Clone(spec.Tenants), func(other v1alpha1.Tenant) bool {
		return other.Name == t.Name || other.Name == gone
	})
	if t.Name != gone || len(others) == 0 {
		others = append(others, t)
	}
	w.editSet(fmt.Sprintf("the tenants are %v", describeTenants(others)), func(spec *v1alpha1.SetSpec) { spec.Tenants = others })
}

func describeTenants(tenants []v1alpha1.Tenant) (all []string) {
	for _, t := range tenants {
		if all = append(all, fmt.Sprintf("%s=%d@%s", t.Name, t.Users, t.Version)); t.Window != nil {
			all[len(all)-1] += fmt.Sprintf("(%.3s)", t.Window.Schedule)
		}
	}
	return all
}

// placesOf returns each tenant's revision, from before or after the open step.
func placesOf(status v1alpha1.SetStatus, afterStep bool) map[string]string {
	places := map[string]string{}
	for _, revision := range status.Revisions {
		for tenant := range revision.Tenants {
			if places[tenant] = revision.Name; afterStep && status.Order.Tenants[tenant] > 0 {
				places[tenant] = status.Order.To
			}
		}
	}
	return places
}

// weightsIn returns a tenant's from before and after the open order.
func weightsIn(status v1alpha1.SetStatus, tenant string) (before, after int64) {
	for _, revision := range status.Revisions {
		before += revision.Tenants[tenant]
	}
	if order := status.Order; order != nil {
		if after, changes := order.Tenants[tenant]; changes {
			return before, after
		}
	}
	return before, before
}

func isStaying(status v1alpha1.SetStatus, tenant string) bool {
	before, after := weightsIn(status, tenant)
	return before > 0 && after > 0
}

// isExchange reports whether the open order has some users come as others go. They are
// then taken for the same users under other names.
func isExchange(status v1alpha1.SetStatus) bool {
	order := status.Order
	if order == nil || order.From != "" || len(order.Tenants) == 0 {
		return false
	}
	var come, gone int64
	for tenant := range order.Tenants {
		before, after := weightsIn(status, tenant)
		come, gone = come+max(0, after-before), gone+max(0, before-after)
	}
	unnamed := order.Users - revisionCounts(status)[order.To] - come + gone
	return come+max(0, unnamed) > 0 && gone+max(0, -unnamed) > 0
}

// loadOf returns for how many users a tenant's route stands.
func loadOf(status v1alpha1.SetStatus, tenant string) int64 {
	before, after := weightsIn(status, tenant)
	if before == 0 || after == 0 && !isExchange(status) {
		return before + after
	}
	return min(before, after)
}

// followTenants follows every write of a status that has counts. was is the last such.
func (w *world) followTenants(was v1alpha1.SetStatus, isRestored bool) {
	s, l, r := w.set(), &w.ledger, &w.router
	status, order := s.Status, s.Status.Order
	w.noteBirths()
	if route := w.route(""); route != nil && isExchange(status) {
		for _, c := range w.gateway.configs {
			c.isExchanged = c.isExchanged || c.route == route.GetUID()
		}
	}

	// A router is told of moves, and learns of the rest from the status.
	places := placesOf(status, r.hasMoved(order))
	if r.tenants == nil || !hasSetRouter(status.Handover) || !hasSetRouter(was.Handover) {
		r.tenants = maps.Clone(places)
	}
	maps.DeleteFunc(r.tenants, func(tenant, _ string) bool { return places[tenant] == "" })
	for tenant, revision := range places {
		if r.tenants[tenant] == "" {
			r.tenants[tenant] = revision
		}
	}

	hasMoved := func(o *v1alpha1.SetOrder) bool {
		return o != nil && o.From != "" && !isSetIn(o, v1alpha1.PhaseGrowing) && (!o.Undo || hasHandedOver(o))
	}
	before, after := placesOf(was, hasMoved(was.Order)), placesOf(status, hasMoved(order))
	hasRun := slices.ContainsFunc(was.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.HasRun && r.Users > 0 })
	for _, t := range s.Spec.Tenants {
		from, to := before[t.Name], after[t.Name]
		switch isReturning := was.Order != nil && was.Order.From == to && was.Order.Tenants[t.Name] > 0; {
		case from == "" && to != "" && len(status.Revisions) > len(versionsOf(s)):
			w.tally["sign-ups in mid-release"]++
		case from == "" || from == to:
		case to == "" && isStaying(was, t.Name):
			w.fail("tenants", "%s is lost", t.Name)
		case to == "" || !hasRun || isRestored:
		case isOpen(t.Window):
			if t.Window != nil {
				w.tally["moves in a window"]++
			}
		case isReturning || plan.VersionOf(from) == plan.VersionOf(to) && l.born[to] < l.born[from] && isCalledFor(s, from, to):
			w.tally["rollbacks outside a window"]++
		case w.isHurriedTo(from, to, order):
			w.tally["hurried moves outside a window"]++
		default:
			w.fail("window", "%s moves from %s to %s outside its window", t.Name, from, to)
		}
	}
	var seated int
	for _, revision := range status.Revisions {
		if seated += len(revision.Tenants); convert.Total(revision.Tenants) > revision.Users || seated > len(places) {
			w.fail("tenants", "one is split, or %s has no room for its own: %+v", revision.Name, status.Revisions)
		}
	}
}

// isCalledFor reports whether a move back is off a revision that has failed, or is a revert.
func isCalledFor(s *kube.PolyPodSet, from, to string) bool {
	return plan.Version(plan.Revisions(&s.PolyPodSet), to) != nil || hasFailed(s, from)
}

func (w *world) noteBirths() {
	l := &w.ledger
	counts := revisionCounts(l.status)
	maps.DeleteFunc(l.born, func(revision string, _ int) bool { _, runs := counts[revision]; return !runs })
	for _, revision := range l.status.Revisions {
		if l.born[revision.Name] == 0 {
			l.born[revision.Name] = w.serial
		}
	}
}

// checkTenantsAreHome is for a set that is Ready.
func (w *world) checkTenantsAreHome() {
	s := w.set()
	revisions := plan.Revisions(&s.PolyPodSet)
	for _, t := range s.Spec.Tenants {
		home := revisions[max(0, slices.IndexFunc(s.Spec.Versions, func(v v1alpha1.SetVersion) bool { return v.Name == t.Version }))].Name
		route := w.route(t.Name)
		needsNoRoute := s.Spec.Handover.Route == nil || route == nil && desiredReplicas(s) == 0
		isRouted := needsNoRoute || route != nil && w.gateway.configOf(route).loaded && w.routedTo(t.Name)[home] == 1
		if w.router.tenants[t.Name] != home || !isRouted {
			w.fail("truth", "it is Ready, and %s is on %q, or is not routed to %s", t.Name, w.router.tenants[t.Name], home)
		}
	}
	if len(w.router.tenants) != len(s.Spec.Tenants) {
		w.fail("truth", "it is Ready, with the tenants %v", w.router.tenants)
	}
}
