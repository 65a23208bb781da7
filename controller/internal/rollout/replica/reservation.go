package replica

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/explain"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
)

// reservation decides what a measured replica sets aside on its node: what a Deployment's Pod would,
// and during a release more only if the agent finds that its revisions need more.
type reservation struct {
	placement *placement.Placement
	spec      *v1alpha1.Replica
	// saved is what the replica last said, and savedResize how far its anchor had come with that.
	saved       *v1alpha1.Reservation
	savedResize v1alpha1.AnchorResize
	// hasGivenUp is set if it last said that its anchor cannot be resized.
	hasGivenUp bool
}

func (r *Replica) reservation() reservation {
	return reservation{
		placement: r.placement, spec: r.spec, saved: objects.ReservationOf(r.placement.PolyPod),
		savedResize: *cmp.Or(r.saved.Resize, &v1alpha1.AnchorResize{}), hasGivenUp: r.saved.CannotResize != "",
	}
}

// resize returns that of the anchor to a reservation.
func (v reservation) resize(to *v1alpha1.Reservation) resize {
	hasRatio := to.Covered.CPURatio > 0 || to.Covered.MemoryRatio > 0
	return resize{placement: v.placement, wanted: objects.ResourcesFor(to), saved: v.savedResize, mayKeepLimits: !hasRatio}
}

// revisions returns the accepted ones that the anchor is to be sized for. A new anchor leaves out any that has no
// users, and grows for it later: a revision that fits nowhere must not keep the others from running.
func (v reservation) revisions() []v1alpha1.Version {
	p := v.placement
	accepted := cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).Versions
	isSettled := v.isOnNode() && slices.ContainsFunc(v.saved.Revisions, func(f v1alpha1.Footprint) bool { return v.hasRoom(f.Name) })
	inUse := slices.DeleteFunc(slices.Clone(accepted), func(version v1alpha1.Version) bool {
		isWanted := !p.HasStarted() && version.Users > 0 || v.spec.Step != nil && v.spec.Step.To == version.Name
		return p.IsIdle(version.Name) && !isWanted
	})
	if isSettled || v.spec.NeedsAll || len(inUse) == 0 {
		return accepted
	}
	return inUse
}

func (v reservation) isOnNode() bool {
	return v.placement.IsAnchored() && v.placement.Anchor.Spec.NodeName != ""
}

// lacksFootprint reports whether one of those has yet to be held against the namespace's policies.
func (v reservation) lacksFootprint() bool {
	return slices.ContainsFunc(v.revisions(), func(version v1alpha1.Version) bool { return v.saved.Revision(version.Name) == nil })
}

// isOutdated reports whether an anchor that was made now would not suit the revisions, or the namespace.
func (v reservation) isOutdated() bool {
	wanted := v.wanted()
	return v.lacksFootprint() || wanted.Covered != v.saved.Covered ||
		!semantic.Equal(objects.ResourcesFor(wanted), objects.ResourcesFor(v.saved))
}

// hasRoom reports whether the anchor has been sized with a revision.
func (v reservation) hasRoom(revision string) bool {
	footprint := v.saved.Revision(revision)
	return footprint != nil && footprint.HasRoom && v.saved.Anchor == v.placement.Status.Anchor
}

// wanted returns the reservation with the live revisions, and the anchor that they call for. As for a Deployment's
// Pod, the namespace's policies are applied once: when a revision starts, and when an anchor is made.
func (v reservation) wanted() *v1alpha1.Reservation {
	p, next := v.placement, &v1alpha1.Reservation{Anchor: v.placement.Status.Anchor, Covered: v.saved.Covered}
	startsAfresh := p.Surroundings.AreKnown && (!p.IsAnchored() || len(v.saved.Revisions) == 0)
	if startsAfresh {
		next.Covered = p.Surroundings.Coverage(p.PolyPod.Spec.Anchor.PriorityClassName)
	}
	revisions := v.revisions()
	for _, footprint := range v.saved.Revisions {
		footprint.HasRoom = p.IsAnchored() && v.hasRoom(footprint.Name)
		isOnNode := footprint.HasRoom && v.isOnNode() && (len(p.Members[footprint.Name]) > 0 || p.Version(footprint.Name) != nil)
		if !startsAfresh && (isOnNode || plan.Version(revisions, footprint.Name) != nil) {
			next.Revisions = append(next.Revisions, footprint)
		}
	}
	for _, version := range revisions {
		if next.Revision(version.Name) == nil && p.Surroundings.AreKnown {
			footprint, _ := p.Surroundings.Footprint(&version, next.Covered) // no invalid template is accepted
			next.Revisions = append(next.Revisions, footprint)
		}
	}
	all := footprints(next.Revisions)
	limits := v.anchorLimits(all, next.Covered)
	pods := v.withStoppingPods(all)
	requests := pods.anchorRequests(v.neededBytes(all)).Max(leastRequests(limits, next.Covered))
	next.Requests, next.Limits = sizing.Quantities(requests), sizing.Quantities(limits)
	next.BudgetBytes, next.Total = v.saved.BudgetBytes, v.saved.Total
	if !p.IsAnchored() || v.saved.Anchor != next.Anchor { // an anchor starts with what it requests
		next.BudgetBytes, next.Total = pods.budgetBytes(requests), sizing.Quantities(requests.Plus(pods.members()))
	}
	return next
}

// withStoppingPods returns some footprints, with a revision's once more while it has a Pod beside one that is stopping.
func (v reservation) withStoppingPods(all footprints) footprints {
	pods := slices.Clone(all)
	for _, footprint := range all {
		if active := v.placement.ActiveMembers(footprint.Name); len(active) > 0 && len(active) < len(v.placement.Members[footprint.Name]) {
			pods = append(pods, footprint)
		}
	}
	return pods
}

// anchorLimits returns those that cover the revisions. A limit that an admission webhook has given the anchor
// cannot be removed, so it is made to cover them too, or else left as it is.
func (v reservation) anchorLimits(all footprints, demanded v1alpha1.Coverage) costmodel.Resources {
	var given costmodel.Resources
	if v.placement.IsAnchored() {
		given = amountsOf(objects.AskedOfKubelet(v.placement.Anchor).Limits)
	}
	limits := all.anchorLimits(v1alpha1.Coverage{CPU: demanded.CPU || given.MilliCPU > 0, Memory: demanded.Memory || given.MemoryBytes > 0})
	if !demanded.CPU {
		limits.MilliCPU = cmp.Or(limits.MilliCPU, given.MilliCPU)
	}
	if !demanded.Memory {
		limits.MemoryBytes = cmp.Or(limits.MemoryBytes, given.MemoryBytes)
	}
	return limits
}

// neededBytes returns the memory that the revisions' main containers need together. One revision has its
// request in any case. What has been granted for a release stays until a revision comes or goes.
func (v reservation) neededBytes(all footprints) int64 {
	pods := v.withStoppingPods(all)
	if len(pods) < 2 {
		return 0
	}
	p, needed := v.placement, v.estimate(all)
	if report := p.Report; report != nil {
		shared := cmp.Or(report.Sizes, &v1alpha1.MeasuredSizes{}).SharedBytes
		needed = max(needed, report.NeededBytes, p.Status.Allocated.Memory.Value()+shared)
	}
	if len(all) == len(v.saved.Revisions) && !slices.ContainsFunc(all, func(f v1alpha1.Footprint) bool { return !f.HasRoom }) {
		needed = max(needed, v.saved.BudgetBytes)
	}
	return min(needed, pods.requestedBytes())
}

// estimate returns what the accepted revisions need by the set's figures. Before the agent has reported, one
// that has no figure is taken to need its request.
func (v reservation) estimate(all footprints) int64 {
	p, least := v.placement, cmp.Or(v.spec.LeastSizes, &v1alpha1.MeasuredSizes{})
	bytes := least.SharedBytes
	for _, footprint := range all {
		version, size := plan.Version(p.PolyPod.Spec.Versions, footprint.Name), least.Revision(footprint.Name)
		most := max(0, footprint.RequestBytes-least.SharedBytes)
		switch {
		case version == nil:
			// It is stopping, and the agent counts what it uses.
		case size.BaseBytes > 0:
			users := version.Users
			if step := v.spec.Step; step != nil && step.To == version.Name && !step.MayShrink {
				users += step.Users
			}
			bytes += min(most, size.BaseBytes+users*size.PerUserBytes)
		case p.Report == nil && v.spec.State == v1alpha1.ReplicaJoining:
			bytes += most
		}
	}
	return bytes
}

// status fills in what the replica tells its set and its node.
func (v reservation) status(status *v1alpha1.ReplicaStatus, failures decision.Failures) {
	next, anchor := v.wanted(), v.placement.Anchor
	if status.Reservation = next; !v.placement.IsAnchored() || len(next.Revisions) == 0 {
		return
	}
	if !slices.EqualFunc(next.Revisions, v.saved.Revisions, func(a, b v1alpha1.Footprint) bool { return a.Name == b.Name }) {
		v.savedResize, v.hasGivenUp = v1alpha1.AnchorResize{}, false // those were about other revisions
	}
	z, all := v.resize(next), footprints(next.Revisions)
	if !z.isGranted() && (objects.IsReady(anchor) || v.savedResize.Refusal != "") {
		status.Resize = new(z.status(failures))
	}
	refusal := cmp.Or(status.Resize, &v1alpha1.AnchorResize{}).Refusal
	inForce, _ := objects.InForce(anchor)
	has, wants := amountsOf(inForce.Requests), sizing.Amounts(next.Requests)
	lacking := wants.Minus(has).Max(costmodel.Resources{})
	hasLimits := covers(amountsOf(inForce.Limits), sizing.Amounts(next.Limits))

	// An anchor that cannot give up a token is no reason to hold a release.
	if z.isGranted() || refusal != "" && lacking == (costmodel.Resources{}) && hasLimits {
		for i := range next.Revisions {
			next.Revisions[i].HasRoom = true
		}
		next.BudgetBytes = v.withStoppingPods(all).budgetBytes(wants)
	}
	next.Total = sizing.Quantities(has.Plus(v.withStoppingPods(all).withRoom().members()))

	isAwaited := len(all.withRoom()) < len(all) || len(all) > 1 && v.placement.Status.Report.NeededBytes > next.BudgetBytes
	hasFailedAgain := v.hasGivenUp || v.savedResize.Phase == v1alpha1.ResizeRequested && v.savedResize.Refusal != ""
	switch {
	case refusal == "":
	case isAwaited && lacking != (costmodel.Resources{}):
		unmade := all.members().Minus(all.withRoom().members())
		status.CannotResize = fmt.Sprintf("it needs %s, and %s", explain.More(wants.Plus(unmade).Minus(has).Max(lacking)), refusal)
	case isAwaited && !hasLimits:
		status.CannotResize = "its anchor needs other limits, and " + refusal
	case hasFailedAgain && objects.IsReady(anchor) && len(all) == 1 && has.Minus(all.members()).Exceeds(wants):
		status.CannotResize = "it reserves more than it needs, and " + refusal
	}
}

// covers reports whether some limits are as high as others. A limit of 0 is none.
func covers(limits, wanted costmodel.Resources) bool {
	isAsHigh := func(limit, wanted int64) bool { return limit == 0 || wanted != 0 && limit >= wanted }
	return isAsHigh(limits.MilliCPU, wanted.MilliCPU) && isAsHigh(limits.MemoryBytes, wanted.MemoryBytes)
}
