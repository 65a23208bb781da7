package set

import (
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// This file keeps the revisions and their counts. During an order, what is routed to a
// revision is never more than what the replicas are sized for.

// counts returns the users that each revision has, leaving out the open order.
func (v *view) counts() convert.Counts { return plan.SetCounts(&v.status) }

// countsAfterOrder returns the counts that the open order leads to, if there is one.
func (v *view) countsAfterOrder() convert.Counts {
	if v.status.Order == nil {
		return v.counts()
	}
	return decision.CountsAfter(v.counts(), &v.status.Order.Order)
}

// addsUsers reports whether an order is no step, but a higher count for one revision.
func (v *view) addsUsers(order *v1alpha1.SetOrder) bool {
	return order.From == "" && order.Users > v.counts()[order.To]
}

// sizedCounts returns the counts that the replicas are to have, apart from the open step.
func (v *view) sizedCounts() convert.Counts {
	if order := v.status.Order; order != nil && (order.Phase == v1alpha1.PhaseCommitting || v.addsUsers(order)) {
		return v.countsAfterOrder()
	}
	return v.counts()
}

// routedCounts returns the counts by which requests are to be shared out.
func (v *view) routedCounts() convert.Counts {
	if v.hasRouted() {
		return v.countsAfterOrder()
	}
	return v.counts()
}

// hasRouted reports whether requests are to go where the open order leads.
func (v *view) hasRouted() bool {
	if order := v.status.Order; order != nil && order.Undo {
		return v.isIn(v1alpha1.PhaseChecking, v1alpha1.PhaseHandingOver)
	}
	return v.isIn(v1alpha1.PhaseRouting, v1alpha1.PhaseDraining, v1alpha1.PhaseChecking, v1alpha1.PhaseCommitting)
}

// numbers returns each revision's.
func (v *view) numbers() map[string]int64 {
	numbers := map[string]int64{}
	for _, revision := range v.status.Revisions {
		numbers[revision.Name] = revision.Number
	}
	return numbers
}

// withUsers returns the revisions that have users in some counts.
func (v *view) withUsers(counts convert.Counts) []v1alpha1.RevisionStatus {
	return slices.DeleteFunc(slices.Clone(v.status.Revisions), func(r v1alpha1.RevisionStatus) bool { return counts[r.Name] == 0 })
}

// revision returns the status of one, or the zero value.
func (v *view) revision(name string) v1alpha1.RevisionStatus {
	if i := slices.IndexFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Name == name }); i >= 0 {
		return v.status.Revisions[i]
	}
	return v1alpha1.RevisionStatus{}
}

func (v *view) isServed(revision string) bool {
	return slices.ContainsFunc(v.serving(), func(r replica) bool { return r.revision(revision).Serving })
}

// hasEndpoint reports whether a revision's Service leads to some replica.
func (v *view) hasEndpoint(revision string) bool {
	return slices.ContainsFunc(v.serving(), func(r replica) bool { return r.revision(revision).Listed || r.revision(revision).Reachable })
}

// withRevisions returns the status with some revisions accepted, at some counts.
func (v *view) withRevisions(accepted *v1alpha1.Accepted, counts convert.Counts, tenants plan.Roster) v1alpha1.SetStatus {
	status, latest := v.status, int64(0)
	for _, revision := range status.Revisions {
		latest = max(latest, revision.Number)
	}
	status.Accepted, status.Revisions = accepted, nil
	for _, version := range accepted.Versions {
		revision := v.revision(version.Name)
		revision.Name, revision.Service, revision.Users = version.Name, objects.RevisionServiceName(v.Set.Name, version.Name), counts[version.Name]
		if revision.Tenants = tenantsOn(tenants, version.Name); revision.Number == 0 {
			latest++
			revision.Number = latest
		}
		revision.HasRun, revision.Port = revision.HasRun || v.isServed(version.Name), v.routePort(&version, revision.Port)
		status.Revisions = append(status.Revisions, revision)
	}
	return status
}

// routePort lets an old revision keep its port when the route's changes with a template.
func (v *view) routePort(version *v1alpha1.Version, was int32) int32 {
	route := v.status.Handover.Route
	if route == nil {
		return 0
	}
	port, err := objects.RoutePort(route, version)
	if err != nil && was != 0 {
		return was
	}
	return port
}

// withSightings returns the status with what the replicas now show.
func (v *view) withSightings() v1alpha1.SetStatus {
	if !v.hasStarted() {
		return v.status
	}
	status := v.withRevisions(v.status.Accepted, v.counts(), v.roster())
	status.Lagging, status.FailedSpread = v.lagging(), v.failedSpread()
	return status
}

// accepting returns the status with other revisions or sizes, and tells of those that come and go.
func (v *view) accepting(next *v1alpha1.Accepted, counts convert.Counts, tenants plan.Roster) (_ v1alpha1.SetStatus, events []decision.Event) {
	for _, version := range next.Versions {
		if v.revision(version.Name).Name == "" {
			events = append(events, decision.Normal(v1alpha1.EventRevisionAdded, "revision %s starts", version.Name))
		}
	}
	for _, revision := range v.status.Revisions {
		if plan.Version(next.Versions, revision.Name) == nil {
			events = append(events, decision.Normal(v1alpha1.EventRevisionStopped, "revision %s stops", revision.Name))
		}
	}
	return v.withRevisions(decision.Revised(next, v.status.Accepted), counts, tenants), events
}
