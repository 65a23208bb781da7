package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/plan"
)

const defaultDeadlineSeconds = 300

// agentConditions are those that are copied from the node's report.
var agentConditions = []string{
	v1alpha1.ConditionAnchored, v1alpha1.ConditionPlaced, v1alpha1.ConditionDeferred, v1alpha1.ConditionOverBudget, v1alpha1.ConditionOOMKilled,
}

// cause is why a condition is not as it should be. The zero value is none.
type cause struct{ reason, message string }

var none cause

func because(reason string, err error) cause {
	if err == nil {
		return none
	}
	return cause{reason, err.Error()}
}

// withConditions returns the status with its conditions, and the other fields
// that are for readers. wanted are the objects that should exist and do not.
func (v *view) withConditions(next nextAction, wanted []Batch) (v1alpha1.Status, []Event) {
	status := v.status
	var users []string
	for _, version := range status.Versions {
		users = append(users, fmt.Sprintf("%s=%d", version.Name, version.Users))
	}
	status.Users = strings.Join(users, ",")

	rejection, retrying := v.creationProblems(wanted)
	fault := cmp.Or(specFault(next.err), rejection)
	unapplied := cmp.Or(fault, retrying, v.unappliedReason(next))
	placementProblem, memberProblem := v.placementProblem(retrying), v.memberProblem()
	progressing := v.progressingReason(next, cmp.Or(retrying, memberProblem))

	// A pause is no reason to stall, but neither does it hide one.
	waiting := cmp.Or(placementProblem, progressing, retrying, memberProblem, unapplied)
	if progressing.reason == v1alpha1.ReasonPaused {
		waiting = cmp.Or(placementProblem, retrying, memberProblem)
	}
	status.WaitingSince = v.waitingSince(waiting != none && fault == none && status.Refusal == nil)

	stalled := cmp.Or(fault, v.stalledReason(waiting, status.WaitingSince))
	unready := cmp.Or(stalled, placementProblem, progressing, unapplied, memberProblem)
	status, events := v.withOwnConditions(status, unapplied, unready, stalled)
	status.Conditions = v.withAgentConditions(status.Conditions)
	return status, append(events, v.oomKillEvents()...)
}

// withUnreadableSpec returns the status of a resource that does not fit the Go types.
func (v *view) withUnreadableSpec() (v1alpha1.Status, []Event) {
	fault := because(v1alpha1.ReasonInvalidSpec, v.DecodeErr)
	return v.withOwnConditions(v.status, fault, fault, fault)
}

func (v *view) withOwnConditions(status v1alpha1.Status, unapplied, unready, stalled cause) (_ v1alpha1.Status, events []Event) {
	if was := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stalled != none && (was == nil || was.Reason != stalled.reason) {
		events = []Event{{corev1.EventTypeWarning, stalled.reason, clip(stalled.message)}}
	}
	status.ObservedGeneration, status.Conditions = v.PolyPod.Generation, slices.Clone(status.Conditions)
	set := func(kind string, holds bool, why cause) {
		state := metav1.ConditionFalse
		if holds {
			state = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, v.condition(kind, state, why))
	}
	set(v1alpha1.ConditionApplied, unapplied == none, cmp.Or(unapplied, cause{reason: v1alpha1.ReasonInForce}))
	set(v1alpha1.ConditionReady, unready == none, cmp.Or(unready, cause{reason: v1alpha1.ReasonRunning}))
	set(v1alpha1.ConditionStalled, stalled != none, cmp.Or(stalled, cause{reason: v1alpha1.ReasonNotStalled}))
	return status, events
}

// withAgentConditions copies the agent's, which are Unknown while the node is silent.
func (v *view) withAgentConditions(conditions []metav1.Condition) []metav1.Condition {
	silence := because(v1alpha1.ReasonNodeSilent, v.checkHeartbeat())
	for _, kind := range agentConditions {
		switch c := meta.FindStatusCondition(v.status.Report.Conditions, kind); {
		case c == nil || v.placement.Report == nil:
			meta.RemoveStatusCondition(&conditions, kind)
		case silence != none:
			meta.SetStatusCondition(&conditions, v.condition(kind, metav1.ConditionUnknown, silence))
		default:
			meta.SetStatusCondition(&conditions, v.condition(kind, c.Status, cause{c.Reason, c.Message}))
		}
	}
	return conditions
}

func (v *view) condition(kind string, state metav1.ConditionStatus, why cause) metav1.Condition {
	return metav1.Condition{
		Type: kind, Status: state, Reason: why.reason, Message: clip(why.message), ObservedGeneration: v.PolyPod.Generation, LastTransitionTime: v.timestamp(),
	}
}

// oomKillEvents tells of a kill that the conditions do not have yet. The agent
// words each differently.
func (v *view) oomKillEvents() []Event {
	now := meta.FindStatusCondition(v.status.Report.Conditions, v1alpha1.ConditionOOMKilled)
	was := meta.FindStatusCondition(v.status.Conditions, v1alpha1.ConditionOOMKilled)
	if v.placement.Report == nil || v.checkHeartbeat() != nil || now == nil || now.Status != metav1.ConditionTrue || was != nil && was.Message == clip(now.Message) {
		return nil
	}
	return []Event{{corev1.EventTypeWarning, v1alpha1.EventOOMKilled, clip(now.Message)}}
}

func specFault(err error) cause {
	if errors.Is(err, plan.ErrInfeasible) {
		return because(v1alpha1.ReasonInfeasible, err)
	}
	return because(v1alpha1.ReasonInvalidSpec, err)
}

// creationProblems says why wanted objects do not exist: a rejection, which needs
// a person, or an error that may pass.
func (v *view) creationProblems(wanted []Batch) (rejection, retrying cause) {
	for _, batch := range wanted {
		if failure, failed := v.Failures[batch.Name]; failed && failure.Rejected && !batch.mayBeRejected {
			rejection = cmp.Or(rejection, cause{v1alpha1.ReasonRejected, failure.Message})
		} else if failed {
			retrying = cmp.Or(retrying, cause{v1alpha1.ReasonPending, failure.Message + "; it is tried again"})
		}
	}
	return rejection, retrying
}

func (v *view) unappliedReason(next nextAction) cause {
	switch {
	case next.err != nil:
		return none
	case next.Unaccepted || next.Accept != nil:
		return cause{v1alpha1.ReasonPending, "the new spec takes effect once the steps that make room for it are done"}
	case v.placement.Report == nil || v.placement.Report.Accepted != v.status.Accepted.Revision:
		return because(v1alpha1.ReasonPending, v.nodeProblem())
	}
	return none
}

// placementProblem says why no node is known to hold the budget.
func (v *view) placementProblem(retrying cause) cause {
	switch anchor := v.placement.Anchor; {
	case v.status.Anchor == "":
		return cause{v1alpha1.ReasonStarting, cmp.Or(retrying.message, "it has no anchor yet")}
	case anchor != nil && isTerminal(anchor) && !isTerminating(anchor):
		return because(v1alpha1.ReasonRebuilding, notReady(anchor))
	case !v.placement.isAnchored():
		return cause{v1alpha1.ReasonRebuilding, cmp.Or(retrying.message, "its anchor is ending; a new one is made once its members have stopped")}
	case !isReady(anchor):
		return because(v1alpha1.ReasonAnchorNotReady, notReady(anchor))
	case v.checkHeartbeat() != nil:
		return because(v1alpha1.ReasonNodeSilent, v.checkHeartbeat())
	case v.placement.Report == nil:
		return because(v1alpha1.ReasonWaitingForNode, v.nodeProblem())
	}
	return none
}

// progressingReason says why the counts are not yet those of the spec.
func (v *view) progressingReason(next nextAction, obstacle cause) cause {
	switch order := v.status.Order; {
	case order != nil:
		return cause{string(order.Phase), summary(order) + ": " + v.orderWaitsFor()}
	case next.Order == nil:
		return none
	case v.spec.Paused:
		return cause{v1alpha1.ReasonPaused, "spec.paused holds the counts"}
	}
	return cause{v1alpha1.ReasonBetweenSteps, cmp.Or(obstacle.message, v.nodeProblem().Error())}
}

// memberProblem says why some version does not serve as it should.
func (v *view) memberProblem() cause {
	report := v.placement.Report
	if report == nil || v.status.Accepted == nil {
		return none
	}
	for _, version := range v.status.Accepted.Versions {
		if err := v.checkAvailable(version.Name); err != nil {
			return because(v1alpha1.ReasonMemberNotReady, err)
		}
	}
	if report.Problem != "" {
		return cause{v1alpha1.ReasonNodeProblem, report.Problem}
	}
	if c := meta.FindStatusCondition(report.Conditions, v1alpha1.ConditionReady); c != nil && c.Status != metav1.ConditionTrue {
		return cause{c.Reason, c.Message}
	}
	return none
}

// waitingSince keeps the clock of a wait that has no order to time it. It runs on
// when Pods are replaced, and starts again when a spec is accepted.
func (v *view) waitingSince(waiting bool) *metav1.Time {
	saved := v.PolyPod.Status
	switch {
	case !waiting || v.status.Order != nil:
		return nil
	case saved.WaitingSince == nil || !plan.Same(saved.Accepted, v.status.Accepted):
		return new(v.timestamp())
	}
	return saved.WaitingSince
}

// stalledReason says why a release with a sound spec needs a person.
func (v *view) stalledReason(waiting cause, since *metav1.Time) cause {
	switch order := v.status.Order; {
	case v.status.Refusal != nil:
		return cause{v1alpha1.ReasonHandoverRefused, v.status.Refusal.Message + "; any edit of the spec tries again"}
	case order != nil && v.reached(v.orderDeadline()) && order.Phase == v1alpha1.PhaseHandingOver:
		return cause{v1alpha1.ReasonHandoverTimeout, waiting.message}
	case order != nil && v.reached(v.orderDeadline()), since != nil && v.reached(v.deadline(since.Time)):
		return cause{v1alpha1.ReasonProgressDeadlineExceeded, waiting.message}
	}
	// Orders may come and go all the while that one version is down.
	for _, pod := range v.placement.allMembers() {
		if v.placement.isAnchored() && !isTerminating(pod) && v.isUnreadyPastDeadline(pod) {
			return because(v1alpha1.ReasonProgressDeadlineExceeded, notReady(pod))
		}
	}
	return none
}

// deadline returns when the progress deadline passes, counting from a moment.
func (v *view) deadline(since time.Time) time.Time {
	return since.Add(time.Duration(cmp.Or(v.spec.ProgressDeadlineSeconds, defaultDeadlineSeconds)) * time.Second)
}

// orderDeadline is that of the order's phase. The time to drain does not count.
func (v *view) orderDeadline() time.Time { return v.deadline(v.drainedAt()) }

func (v *view) isUnreadyPastDeadline(pod *corev1.Pod) bool {
	return !isReady(pod) && v.reached(v.deadline(unreadySince(pod)))
}

// clip keeps a message within the 1 KiB that an Event allows.
func clip(message string) string {
	if len(message) > 1000 {
		return strings.ToValidUTF8(message[:1000], "") + "…"
	}
	return message
}
