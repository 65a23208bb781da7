package placement

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// HeartbeatTimeout is how long a node role may be silent before its report is taken to be out of date.
const HeartbeatTimeout = 40 * time.Second

// CheckHeartbeat fails if the node role has reported, and has since gone silent.
func (p *Placement) CheckHeartbeat() error {
	report := p.Status.Report
	if report.Heartbeats && report.Anchor == p.Status.Anchor && p.Clock.Reached(p.LastHeartbeat.Add(HeartbeatTimeout)) {
		return fmt.Errorf("the node role on %s has stopped renewing its Lease; check PolyPod's Pod on that node", p.Status.Node)
	}
	return nil
}

// NodeProblem says what the node is waiting for. It is never nil.
func (p *Placement) NodeProblem() error {
	if report := p.Status.Report; report.Anchor == p.Status.Anchor && report.Problem != "" {
		return errors.New(report.Problem)
	}
	return errors.New("waiting for the node")
}

// checkHooks fails while the agent asks new members to wait until it can place them.
func (p *Placement) checkHooks() error {
	if p.Report == nil || !meta.IsStatusConditionTrue(p.Report.Conditions, v1alpha1.ConditionAwaitingNRI) {
		return nil
	}
	return errors.New(meta.FindStatusCondition(p.Report.Conditions, v1alpha1.ConditionAwaitingNRI).Message)
}

// CheckAvailable fails unless a version is served by one Pod that is Ready, stays up and has the right size.
func (p *Placement) CheckAvailable(version string) error {
	pods := p.claimants(version)
	if len(pods) == 0 {
		return fmt.Errorf("%s has no Pod", version)
	}
	switch oldest, newest := pods[0], pods[len(pods)-1]; {
	case objects.IsTerminating(oldest):
		return fmt.Errorf("the Pod %s is stopping", oldest.Name)
	case objects.Gated(newest) && p.checkHooks() != nil:
		return fmt.Errorf("the Pod %s has yet to start: %w", newest.Name, p.checkHooks())
	case !objects.IsReady(newest) && !objects.IsTerminating(newest):
		return notReady(newest)
	case p.IsReplacing(version), !p.hasAcceptedTemplate(oldest):
		return fmt.Errorf("the Pod %s is being replaced", oldest.Name)
	case !p.Instance(oldest).Running:
		return fmt.Errorf("the agent has not seen Pod %s run", oldest.Name)
	case !p.history().isStable(oldest):
		return fmt.Errorf("%s ended soon after its last start, and the Pod %s has yet to stay up for longer than that",
			version, oldest.Name)
	case p.history().isFlapping(oldest):
		return fmt.Errorf("the Pod %s keeps losing readiness, and has yet to stay Ready for longer than it last did", oldest.Name)
	}
	return nil
}

// CheckReachable fails unless requests to a member's Service can get to the member. Its wait goes
// by the controller's own clock, as a node's may be wrong.
func (p *Placement) CheckReachable(pod *corev1.Pod) error {
	version := objects.VersionOf(pod)
	if err := p.Policy.Services.Check(version); err != nil || p.Policy.IsOutOfServices && objects.IsReady(pod) {
		return err
	}
	switch since, isEndpoint := p.EndpointsSince[pod.UID]; {
	case !objects.IsReady(pod) || !isEndpoint:
		return fmt.Errorf("the Service %s does not lead to the Pod %s yet", objects.ServiceName(p.PolyPod, version), pod.Name)
	case !p.Clock.Reached(since.Add(decision.ProxyDelay)):
		return fmt.Errorf("%s %w", version, handover.ErrNewEndpoint)
	}
	return nil
}

// CheckGrown fails unless the node is known to have a step open.
func (p *Placement) CheckGrown(order *v1alpha1.Order) error {
	if err := p.CheckHeartbeat(); err != nil {
		return err
	}
	if p.Report == nil || p.Report.Begun != order.ID || p.Report.Problem != "" {
		return p.NodeProblem()
	}
	return nil
}

// CheckReadyFor fails unless a step's destination could serve its users.
func (p *Placement) CheckReadyFor(order *v1alpha1.Order) error {
	if err := cmp.Or(p.CheckGrown(order), p.CheckAvailable(order.To)); err != nil {
		return err
	}
	pod := p.claimants(order.To)[0]
	if p.Policy.MinReady > 0 && !p.Clock.Reached(readinessChangedAt(pod).Add(p.Policy.MinReady)) {
		return fmt.Errorf("the Pod %s has not yet been Ready for spec.minReadySeconds", pod.Name)
	}
	return nil
}

// CheckDestination also fails until their requests can get there.
func (p *Placement) CheckDestination(order *v1alpha1.Order) error {
	if err := p.CheckReadyFor(order); err != nil {
		return err
	}
	return p.CheckReachable(p.claimants(order.To)[0])
}

// Problem says why no node is known to hold the budget. failedWrite, if given, is what keeps an anchor from being made.
func (p *Placement) Problem(failedWrite string) decision.Cause {
	switch anchor := p.Anchor; {
	case p.Status.Anchor == "":
		return decision.Because(v1alpha1.ReasonStarting, cmp.Or(failedWrite, "it has no anchor yet"))
	case anchor != nil && objects.IsTerminal(anchor) && !objects.IsTerminating(anchor):
		return decision.IfError(v1alpha1.ReasonRebuilding, notReady(anchor))
	case !p.IsAnchored():
		const ending = "its anchor is ending; a new one is made once its members have stopped"
		return decision.Because(v1alpha1.ReasonRebuilding, cmp.Or(failedWrite, ending))
	case !objects.IsReady(anchor):
		return decision.Because(v1alpha1.ReasonAnchorNotReady, p.withSearchNote(notReady(anchor).Error()))
	case p.CheckHeartbeat() != nil:
		return decision.IfError(v1alpha1.ReasonNodeSilent, p.CheckHeartbeat())
	case p.Report == nil:
		return decision.IfError(v1alpha1.ReasonWaitingForNode, p.NodeProblem())
	}
	return decision.Cause{}
}

// MemberProblem says why some version does not serve as it should.
func (p *Placement) MemberProblem() decision.Cause {
	if p.Report == nil || p.Status.Accepted == nil {
		return decision.Cause{}
	}
	for _, version := range p.Status.Accepted.Versions {
		if err := p.CheckAvailable(version.Name); err != nil {
			return decision.IfError(v1alpha1.ReasonMemberNotReady, err)
		}
	}
	if p.Report.Problem != "" {
		return decision.Because(v1alpha1.ReasonNodeProblem, p.Report.Problem)
	}
	if c := meta.FindStatusCondition(p.Report.Conditions, v1alpha1.ConditionReady); c != nil && c.Status != metav1.ConditionTrue {
		return decision.Because(c.Reason, c.Message)
	}
	return decision.Cause{}
}

// IsOverdue reports whether the progress deadline has passed, counting from a moment.
func (p *Placement) IsOverdue(since time.Time) bool {
	return p.Clock.Reached(since.Add(plan.ProgressDeadline(p.PolyPod.Spec.ProgressDeadlineSeconds)))
}

// CheckMembersInTime fails if a member has not been Ready for as long as the progress deadline.
func (p *Placement) CheckMembersInTime() error {
	for _, pod := range p.AllMembers() {
		if p.IsAnchored() && !objects.IsTerminating(pod) && p.isUnreadyPastDeadline(pod) {
			return notReady(pod)
		}
	}
	return nil
}

func (p *Placement) isUnreadyPastDeadline(pod *corev1.Pod) bool {
	return !objects.IsReady(pod) && p.IsOverdue(readinessChangedAt(pod))
}
