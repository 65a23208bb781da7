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
	not := func(reason string, err error) *pb.Condition { return condition("Ready", false, reason, err) }
	switch {
	case p.listErr != nil:
		return not("RuntimeUnavailable", p.listErr)
	case p.parentErr != nil:
		return not("NotAnchored", p.parentErr)
	case l.overBudget() != nil:
		return not("OverBudget", l.overBudget())
	case p.privateErr != nil && !isDeferral(p.privateErr):
		return not("ResizeFailed", p.privateErr)
	}
	for _, c := range l.instances() {
		if c.err != nil && (!isDeferral(c.err) || exceeds(limitsFor(p.target(c)), c.limits)) {
			return not("ResizeFailed", fmt.Errorf("version %q: %w", c.Version, c.err))
		}
	}
	for _, a := range l.accounts {
		if !slices.ContainsFunc(a.instances, func(c *container) bool { return c.Running }) {
			return not("MemberMissing", fmt.Errorf("version %q has no running Pod", a.name))
		}
	}
	return condition("Ready", true, "Running", nil)
}

func (p *pod) anchored() *pb.Condition {
	switch {
	case errors.Is(p.parentErr, errNoAnchor):
		return condition("Anchored", false, "NoAnchor", p.parentErr)
	case p.parentErr != nil:
		return condition("Anchored", false, "ParentUnusable", p.parentErr)
	case p.standalone():
		return condition("Anchored", true, "Standalone", nil)
	}
	return condition("Anchored", true, "AnchorRunning", nil)
}

func (p *pod) placed(l *ledger) *pb.Condition {
	for _, c := range l.instances() {
		if !p.tree.Holds(c.cgroup) {
			return condition("Placed", false, "Unplaced", fmt.Errorf(
				"the Pod %q runs outside the PolyPod's cgroup; it is sized and counted, but shares no limit with the others. "+
					"Create it again while the agent runs, on a runtime with NRI", c.PodName))
		}
	}
	return condition("Placed", true, "AllPlaced", nil)
}

var deferralRemedies = map[string]string{
	reasonMemoryInUse:   "the agent keeps trying; have the application free memory, or restart it",
	reasonThrashing:     "the agent tries again from time to time; if it needs those files whatever its users, raise its base memory",
	reasonUsersReturned: "it may shrink a minute after the last of them has come",
}

func (p *pod) deferred(l *ledger) *pb.Condition {
	for _, c := range l.instances() {
		if d, ok := errors.AsType[deferral](c.err); ok {
			return condition("Deferred", true, d.reason, fmt.Errorf("version %q cannot shrink yet: %w; %s", c.Version, c.err, deferralRemedies[d.reason]))
		}
	}
	if isDeferral(p.privateErr) {
		return condition("Deferred", true, reasonMemoryInUse,
			fmt.Errorf("cgroup %s cannot shrink yet: %w; %s", p.tree.Private(), p.privateErr, deferralRemedies[reasonMemoryInUse]))
	}
	return condition("Deferred", false, "NothingDeferred", nil)
}

func overBudget(l *ledger) *pb.Condition {
	switch err := l.overBudget(); {
	case l.surplus != nil:
		return condition("OverBudget", true, "SurplusPod", err)
	case err != nil:
		return condition("OverBudget", true, "LimitsExceedBudget", err)
	}
	return condition("OverBudget", false, "WithinBudget", nil)
}

func (p *pod) specApplied() *pb.Condition {
	switch r := p.record; {
	case r.Requested.Spec == nil:
		return condition("SpecApplied", true, "InForce", nil)
	case r.Step != nil:
		return condition("SpecApplied", false, "StepOpen", fmt.Errorf("a new spec waits for step %q to close", r.Step.ID))
	case p.requestErr != nil:
		return condition("SpecApplied", false, "Refused", p.requestErr)
	}
	return condition("SpecApplied", false, "Pending", errors.New("a new spec waits for the next reconcile"))
}
