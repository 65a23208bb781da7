package release

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/units"
)

// This file says which tenants wait for their windows.

// mustWait reports whether a tenant's window keeps it from moving between two revisions now. No window
// holds up a rollback: a move back from a revision that has failed, or to one that the spec names again.
// Nor does it hold up a move that is trusted.
func (r Release) mustWait(tenant, from, to string) bool {
	if window, hasWindow := r.Spec.Windows[tenant]; !hasWindow || window.IsOpen {
		return false
	}
	isRollback := plan.IsRollback(r.State.Numbers(), from, to) && (r.State.Failure(from) != nil || r.Spec.HasRevision(to))
	return !isRollback && !r.Spec.Trust.Covers(from, to)
}

// hasMissedWindow reports whether the window of one of the open step's tenants has closed.
func (r Release) hasMissedWindow() bool {
	order := r.State.Order
	// Only a detour and a move that waits for no window are unchecked.
	if order.From == "" || order.Check == nil && r.Spec.Trust.CoversDetour(order.From) {
		return false
	}
	for tenant := range order.Tenants {
		if r.mustWait(tenant, order.From, order.To) {
			return true
		}
	}
	return false
}

// waitingTenants returns the tenants that the spec or a detour wants elsewhere and whose windows are closed, soonest first.
func (r Release) waitingTenants(next Next) (all []v1alpha1.WaitingTenants) {
	if len(r.Spec.Windows) == 0 || !r.State.HasStarted() {
		return nil
	}
	type group struct {
		revision string
		opensAt  int64
	}
	groups := map[group][]string{}
	_, wanted := r.Spec.Wanted(r.State)
	for tenant, seat := range r.State.RosterAfterOrder() {
		to, window := wanted[tenant].Revision, r.Spec.Windows[tenant]
		isOnDetour := next.Detour != nil && (*next.Detour)[tenant].Revision != seat.Revision
		holdsUpDetour := isOnDetour && !window.IsOpen && !r.Spec.Trust.CoversDetour(seat.Revision)
		holdsUpSpec := to != "" && to != seat.Revision && r.mustWait(tenant, seat.Revision, to)
		if (holdsUpDetour || holdsUpSpec) && !window.Until.IsZero() {
			key := group{seat.Revision, window.Until.Unix()}
			groups[key] = append(groups[key], tenant)
		}
	}
	for key, names := range groups {
		slices.Sort(names)
		all = append(all, v1alpha1.WaitingTenants{Revision: key.revision, OpensAt: metav1.Unix(key.opensAt, 0), Names: names})
	}
	slices.SortFunc(all, func(a, b v1alpha1.WaitingTenants) int {
		return cmp.Or(a.OpensAt.Compare(b.OpensAt.Time), cmp.Compare(a.Revision, b.Revision))
	})
	return all
}

// describeWindows says which window a release waits for, given the tenants that wait.
func (r Release) describeWindows(waiting []v1alpha1.WaitingTenants) string {
	isWaiting := map[string]bool{}
	for _, group := range waiting {
		for _, tenant := range group.Names {
			isWaiting[tenant] = true
		}
	}
	first := waiting[0]
	message := fmt.Sprintf("it waits for %s, listed in status.waiting; the next window is that of %s, on %s, and opens at %s",
		units.Count(int64(len(isWaiting)), "tenant"), model.ListSome(first.Names), first.Revision, first.OpensAt.UTC().Format(time.RFC3339))

	var heldBack []string
	roster := r.State.Roster()
	_, wanted := r.Spec.Wanted(r.State)
	for tenant, to := range wanted {
		seat := roster[tenant]
		if awaitsOwnWindow := isWaiting[tenant] && seat.Users == to.Users; seat != to && !awaitsOwnWindow {
			heldBack = append(heldBack, tenant)
		}
	}
	if slices.Sort(heldBack); len(heldBack) > 0 {
		message += fmt.Sprintf(". The moves or sign-ups of %s would leave the release no room to finish or to roll back, "+
			"and so wait for it or for a larger spec.budget", model.ListSome(heldBack))
	}
	return message
}
