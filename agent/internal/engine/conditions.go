package engine

import (
	"errors"
	"fmt"
	"slices"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// conditions describes the PolyPod's health. The caller has the turn and mu.
func (p *pod) conditions(l *ledger) []*pb.Condition {
	return []*pb.Condition{p.ready(l), p.anchored(), p.placed(l), p.deferred(l), overBudget(l), p.specApplied(), p.oomKilled()}
}

func condition(kind string, status bool, reason string, err error) *pb.Condition {
	return &pb.Condition{Type: kind, Status: status, Reason: reason, Message: message(err)}
}

func (p *pod) ready(l *ledger) *pb.Condition {
	not := func(reason string, err error) *pb.Condition { return condition(pb.ConditionReady, false, reason, err) }
	switch {
	case p.listErr != nil:
		return not(pb.ReasonRuntimeUnavailable, p.listErr)
	case p.parentErr != nil:
		return not(pb.ReasonNotAnchored, p.parentErr)
	case l.overBudget() != nil:
		return not(pb.ReasonOverBudget, l.overBudget())
	case p.privateErr != nil && !isDeferral(p.privateErr):
		return not(pb.ReasonResizeFailed, p.privateErr)
	}
	for _, c := range l.instances() {
		if c.err != nil && (!isDeferral(c.err) || exceeds(limitsFor(p.target(c)), c.limits)) {
			return not(pb.ReasonResizeFailed, fmt.Errorf("version %q: %w", c.Version, c.err))
		}
	}
	for _, a := range l.accounts {
		if !slices.ContainsFunc(a.instances, func(c *container) bool { return c.Running }) {
			return not(pb.ReasonMemberMissing, fmt.Errorf("version %q has no running Pod", a.name))
		}
	}
	return condition(pb.ConditionReady, true, pb.ReasonRunning, nil)
}

func (p *pod) anchored() *pb.Condition {
	switch {
	case errors.Is(p.parentErr, errNoAnchor):
		return condition(pb.ConditionAnchored, false, pb.ReasonNoAnchor, p.parentErr)
	case p.parentErr != nil:
		return condition(pb.ConditionAnchored, false, pb.ReasonParentUnusable, p.parentErr)
	case p.standalone():
		return condition(pb.ConditionAnchored, true, pb.ReasonStandalone, nil)
	}
	return condition(pb.ConditionAnchored, true, pb.ReasonAnchorRunning, nil)
}

func (p *pod) placed(l *ledger) *pb.Condition {
	for _, c := range l.instances() {
		if !p.tree.Holds(c.cgroup) {
			return condition(pb.ConditionPlaced, false, pb.ReasonUnplaced, fmt.Errorf(
				"the Pod %q runs outside the PolyPod's cgroup; it is sized and counted, but shares no limit with the others. "+
					"Create it again while the agent runs, on a runtime with NRI", c.PodName))
		}
	}
	return condition(pb.ConditionPlaced, true, pb.ReasonAllPlaced, nil)
}

var deferralRemedies = map[string]string{
	pb.ReasonMemoryInUse:   "the agent keeps trying; have the application free memory, or restart it",
	pb.ReasonWouldThrash:   "the agent tries again from time to time; if it needs those files whatever its users, raise its base memory",
	pb.ReasonUsersReturned: "it may shrink a minute after the last of them has come",
}

func (p *pod) deferred(l *ledger) *pb.Condition {
	for _, c := range l.instances() {
		if d, ok := errors.AsType[deferral](c.err); ok {
			return condition(pb.ConditionDeferred, true, d.reason, fmt.Errorf("version %q cannot shrink yet: %w; %s", c.Version, c.err, deferralRemedies[d.reason]))
		}
	}
	if isDeferral(p.privateErr) {
		return condition(pb.ConditionDeferred, true, pb.ReasonMemoryInUse,
			fmt.Errorf("cgroup %s cannot shrink yet: %w; %s", p.tree.Private(), p.privateErr, deferralRemedies[pb.ReasonMemoryInUse]))
	}
	return condition(pb.ConditionDeferred, false, pb.ReasonNothingDeferred, nil)
}

func overBudget(l *ledger) *pb.Condition {
	switch err := l.overBudget(); {
	case l.surplus != nil:
		return condition(pb.ConditionOverBudget, true, pb.ReasonSurplusPod, err)
	case err != nil:
		return condition(pb.ConditionOverBudget, true, pb.ReasonLimitsExceedBudget, err)
	}
	return condition(pb.ConditionOverBudget, false, pb.ReasonWithinBudget, nil)
}

func (p *pod) specApplied() *pb.Condition {
	switch r := p.record; {
	case r.Requested.Spec == nil:
		return condition(pb.ConditionSpecApplied, true, pb.ReasonInForce, nil)
	case r.Step != nil:
		return condition(pb.ConditionSpecApplied, false, pb.ReasonStepOpen, fmt.Errorf("a new spec waits for step %q to close", r.Step.ID))
	case p.requestErr != nil:
		return condition(pb.ConditionSpecApplied, false, pb.ReasonRefused, p.requestErr)
	}
	return condition(pb.ConditionSpecApplied, false, pb.ReasonPending, errors.New("a new spec waits for the next reconcile"))
}
