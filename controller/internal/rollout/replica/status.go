package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// Obstacles are what keeps a replica from its spec, besides its node.
type Obstacles struct {
	// SpecErr is what the planner has said of the spec.
	SpecErr error
	// FailedWrite says why a write has failed, and OverQuota why a quota has turned a Pod away.
	FailedWrite, OverQuota string
	// Failures has that of any resize, by its ResizeWrite.
	Failures decision.Failures
}

// Status returns what to tell the set.
func (r *Replica) Status(obstacles Obstacles) *v1alpha1.ReplicaStatus {
	p := r.placement
	status := &v1alpha1.ReplicaStatus{
		Behind: r.whyBehind(obstacles), Growing: r.whyGrowing(obstacles), NoRoom: cmp.Or(obstacles.OverQuota, p.WhyNoNode()),
		ScheduledAt: r.saved.ScheduledAt, Kept: r.keptMemory(), Draining: r.drainingPod(),
		Infeasible: p.HasStarted() && errors.Is(obstacles.SpecErr, plan.ErrInfeasible),
		Disrupted:  decision.Clip(r.whyDisrupted()), HeldUp: r.whyHeldUp(),
		NeedsLongerGrace: p.IsAnchored() && *p.Anchor.Spec.TerminationGracePeriodSeconds < objects.AnchorGrace(p.PolyPod),
	}
	if r.isMeasured() {
		r.reservation().status(status, obstacles.Failures)
	} else if r.spec.NextBudget != nil {
		status.Resize = r.budgetStatus(obstacles.Failures)
	}
	if status.ScheduledAt.IsZero() && p.Status.Node != "" {
		status.ScheduledAt = p.Clock.Timestamp()
	}
	if r.spec.State == v1alpha1.ReplicaLeaving && !slices.ContainsFunc(p.OwnPods, r.isInServices) {
		status.LeftAt = cmp.Or(r.saved.LeftAt, new(p.Clock.Timestamp()))
	}
	for _, version := range p.PolyPod.Spec.Versions {
		status.Versions = append(status.Versions, r.withFaults(r.versionStatus(version.Name)))
	}
	r.blameLossesOfReadiness(status.Versions)
	return status
}

// whyBehind says why the replica's counts are not yet those of its spec, if they are not.
func (r *Replica) whyBehind(obstacles Obstacles) string {
	p, counts := r.placement, r.placement.Counts()
	hasOtherCount := func(version v1alpha1.Version) bool { return version.Users != counts[version.Name] }
	isAtCounts := p.HasStarted() && !slices.ContainsFunc(p.PolyPod.Spec.Versions, hasOtherCount)
	switch problem := cmp.Or(decision.SpecFault(obstacles.SpecErr), p.Problem(obstacles.FailedWrite)); {
	case problem.IsSet():
		return problem.Message
	case r.order != nil && (!isAtCounts || !objects.IsOrderFor(r.order, r.spec.Step)):
		why, _ := r.OrderWaitsFor() // the set's message names the step
		return why
	case !isAtCounts:
		return decision.Clip(cmp.Or(obstacles.FailedWrite, p.NodeProblem().Error()))
	}
	return ""
}

// whyGrowing says why the replica has not grown for the set's step, if there is one and it has not.
func (r *Replica) whyGrowing(obstacles Obstacles) string {
	switch p := r.placement; {
	case r.spec.Step == nil:
		return ""
	case HasGrownFor(&p.Status, r.spec.Step): // a rebuild has to grow again
		return errorText(p.CheckGrown(r.order))
	case objects.IsOrderFor(r.order, r.spec.Step) && r.order.Phase == v1alpha1.PhaseGrowing:
		why, _ := r.OrderWaitsFor()
		return why
	default:
		return cmp.Or(obstacles.FailedWrite, p.NodeProblem().Error())
	}
}

func (r *Replica) versionStatus(name string) v1alpha1.ReplicaVersion {
	p, version := r.placement, v1alpha1.ReplicaVersion{Name: name, Problem: name + " has no Pod"}
	if p.Status.Accepted != nil {
		version.Problem, version.Stranded = errorText(p.CheckAvailable(name)), r.isStranded(name)
		version.OnlyUnready, version.Reason = p.IsOnlyUnready(name), p.TroubleOf(name)
	}
	// A replica that moves of its own accord must not be replaced as well: its successor would
	// try the same node, and so on without end.
	staysOnNode := p.IsAnchored() && p.Misfit() == nil
	version.Unschedulable = p.UnschedulableMember(name) != nil && (r.spec.NeedsAll || staysOnNode)
	for _, pod := range p.Members[name] {
		if p.Instance(pod).Placeable && !objects.IsTerminating(pod) && !p.MayPlaceAgain(pod) {
			version.Unplaced = true
		}
		if r.isToRestart(pod) {
			version.Problem = fmt.Sprintf("the Pod %s is being restarted, as it has kept its memory", pod.Name)
		}
		if objects.IsServing(pod) && objects.IsReady(pod) {
			_, isEndpoint := p.EndpointsSince[pod.UID]
			version.Serving, version.Listed = true, version.Listed || isEndpoint
			version.Live = version.Live || objects.IsLive(pod)
			version.Reachable = version.Reachable || p.CheckReachable(pod) == nil
		}
	}
	return version
}

// isStranded reports whether the node can no longer run a version that has users. That holds until
// the version has a Ready Pod, and so outlasts each further try.
func (r *Replica) isStranded(name string) bool {
	p := r.placement
	hasRecovered := p.IsIdle(name) || slices.ContainsFunc(p.Members[name], objects.IsReady)
	return p.StrandedMember(name) != nil || r.saved.Version(name).Stranded && !hasRecovered
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
