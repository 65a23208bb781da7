package fleet

import (
	"cmp"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/sizing"
)

// measured is a measured set's part in its sizes. Each replica reserves what its own agent asks for. The
// set has them all count the largest of their figures, and takes steps that need no anchor to grow.
type measured struct {
	spec  *model.Spec
	state model.State
}

// largestSizes returns the largest of the sizes that some replicas have reported. During a release no size
// falls, and from when a step's users may move until it ends, none changes.
func (m measured) largestSizes(replicas Replicas) *v1alpha1.MeasuredSizes {
	if !m.state.Sizing().IsMeasured() {
		return nil
	}
	if m.state.Order != nil && !m.state.IsIn(v1alpha1.PhaseGrowing) {
		return m.state.Sizes
	}
	var reports []*v1alpha1.MeasuredSizes
	if len(m.state.Revisions) > 1 {
		reports = append(reports, m.state.Sizes)
	}
	for _, r := range replicas {
		reports = append(reports, r.Status.Report.Sizes)
	}
	largest := &v1alpha1.MeasuredSizes{}
	for _, revision := range m.state.Revisions {
		size := v1alpha1.MeasuredSize{Name: revision.Name}
		for _, report := range reports {
			size = larger(size, report.Revision(revision.Name))
			largest.SharedBytes = max(largest.SharedBytes, cmp.Or(report, largest).SharedBytes)
		}
		if size.BaseBytes > 0 {
			largest.Revisions = append(largest.Revisions, size)
		}
	}
	return largest
}

// larger returns a size that is at least another, under its own name.
func larger(size, other v1alpha1.MeasuredSize) v1alpha1.MeasuredSize {
	size.BaseBytes, size.PerUserBytes = max(size.BaseBytes, other.BaseBytes), max(size.PerUserBytes, other.PerUserBytes)
	return size
}

// leastSizes returns what every replica is to count during a release, and otherwise nil. A revision that has
// not been measured is taken to need what the earlier ones do.
func (m measured) leastSizes() *v1alpha1.MeasuredSizes {
	sizes := m.state.Sizes
	if sizes == nil || len(m.state.Revisions) < 2 {
		return nil
	}
	least := &v1alpha1.MeasuredSizes{SharedBytes: sizes.SharedBytes}
	for _, revision := range m.state.Revisions {
		size := sizes.Revision(revision.Name)
		for _, earlier := range m.state.Revisions {
			if earlier.Number < revision.Number && earlier.Users > 0 {
				size = larger(size, sizes.Revision(earlier.Name))
			}
		}
		if size.BaseBytes > 0 {
			least.Revisions = append(least.Revisions, size)
		}
	}
	return least
}

// smallestStep returns how many users a step may have to move, however little room there is: the heaviest tenant,
// or a twentieth of the load. Where the size of a step frees no memory, or is not the set's to choose, that is all.
func (m measured) smallestStep() int64 {
	users, how := convert.Total(m.state.Counts()), m.state.Sizing().Measured
	if how == nil || !how.MemoryFollowsUsers || len(m.spec.Plan.Steps) > 0 || m.state.MustMoveWhole() {
		return users
	}
	smallest := (users + 19) / 20
	for _, seat := range m.state.Roster() {
		smallest = max(smallest, seat.Users)
	}
	return smallest
}

// mayShrinkStep reports whether the set would make the open step smaller, rather than have an anchor grow for it.
func (m measured) mayShrinkStep() bool {
	return m.state.IsIn(v1alpha1.PhaseGrowing) && m.state.Order.Users > m.smallestStep()
}

// fit returns how many users a planned step should move, for one replica's sake.
func (m measured) fit(step *v1alpha1.Order, r Replica) int64 {
	var room int64
	for _, version := range r.Status.Versions {
		if version.Name == step.From && version.Partner == step.To {
			room = version.LargestStep
		}
	}
	return min(step.Users, max(room, m.smallestStep()))
}

// whyNoRoomFor says why a measured replica has yet to start a revision, if it has.
func (r Replica) whyNoRoomFor(revision string) string {
	footprint := objects.ReservationOf(r.PolyPod).Revision(revision)
	isAdmitted := slices.ContainsFunc(r.Status.Versions, func(v v1alpha1.VersionStatus) bool { return v.Name == revision })
	if r.Spec.Measured == nil || footprint != nil && footprint.HasRoom && isAdmitted {
		return ""
	}
	return cmp.Or(r.cannotResize(), r.Status.Report.Problem, "it is making room for "+revision)
}

// cannotResize says what a measured replica lacks and cannot get on its node, if anything.
func (r Replica) cannotResize() string { return r.lastStatus().CannotResize }

// NextReleaseShortfall returns the most that a replica would have to reserve in addition, to release
// a revision like the one that a measured set at rest has. It is not known until that has been measured.
func (f *Fleet) NextReleaseShortfall() (most costmodel.Resources, isKnown bool) {
	revision := f.State.Busiest()
	size := f.State.Sizes.Revision(revision.Name)
	for _, r := range f.Replicas.Serving() {
		footprint := objects.ReservationOf(r.PolyPod).Revision(revision.Name)
		if footprint == nil || size.BaseBytes == 0 && footprint.RequestBytes > 0 {
			return most, false
		}
		sidecars := sizing.Amounts(footprint.Member).Minus(sizing.Amounts(footprint.Token))
		needed := cmp.Or(f.State.Sizes, &v1alpha1.MeasuredSizes{}).SharedBytes + 2*size.BaseBytes +
			(revision.Users+f.measured.smallestStep())*size.PerUserBytes
		bytes := min(needed, 2*footprint.RequestBytes) + 2*sidecars.MemoryBytes - footprint.Pod.Memory.Value()
		most, isKnown = most.Max(costmodel.Resources{MilliCPU: sidecars.MilliCPU, MemoryBytes: bytes}), true
	}
	return most, isKnown
}
