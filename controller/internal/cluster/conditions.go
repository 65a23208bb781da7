package cluster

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

// cause is why a condition is not as it should be. The zero value is none.
type cause struct{ reason, message string }

// describe fills in the conditions, and the other fields that are for readers.
func (s *pass) describe() {
	s.status.ObservedGeneration = s.p.Generation
	var users []string
	for _, v := range s.status.Versions {
		users = append(users, fmt.Sprintf("%s=%d", v.Name, v.Users))
	}
	s.status.Users = strings.Join(users, ",")

	stalled := cmp.Or(s.faulty(), s.stuck())
	if was := meta.FindStatusCondition(s.status.Conditions, "Stalled"); stalled.reason != "" && (was == nil || was.Reason != stalled.reason) {
		s.events = append(s.events, event{corev1.EventTypeWarning, stalled.reason, stalled.message})
	}
	unapplied := cmp.Or(s.faulty(), s.unapplied())
	unready := cmp.Or(stalled, s.unhoused(), s.busy(), unapplied, s.unhealthy())
	s.set("Applied", unapplied.reason == "", cmp.Or(unapplied, cause{reason: "InForce"}))
	s.set("Ready", unready.reason == "", cmp.Or(unready, cause{reason: "Running"}))
	s.set("Stalled", stalled.reason != "", cmp.Or(stalled, cause{reason: "NotStalled"}))

	s.warnOfOOMKill()
	for _, kind := range []string{"Anchored", "Placed", "Deferred", "OverBudget", "OOMKilled"} {
		if c := meta.FindStatusCondition(s.status.Report.Conditions, kind); c != nil && s.reported() {
			s.set(kind, c.Status == metav1.ConditionTrue, cause{c.Reason, c.Message})
		} else {
			meta.RemoveStatusCondition(&s.status.Conditions, kind)
		}
	}
}

// warnOfOOMKill records an Event for a kill that the conditions do not have yet.
// The agent words each differently.
func (s *pass) warnOfOOMKill() {
	now, was := meta.FindStatusCondition(s.status.Report.Conditions, "OOMKilled"), meta.FindStatusCondition(s.status.Conditions, "OOMKilled")
	if s.reported() && now != nil && now.Status == metav1.ConditionTrue && (was == nil || was.Message != clip(now.Message)) {
		s.events = append(s.events, event{corev1.EventTypeWarning, "OOMKilled", now.Message})
	}
}

func (s *pass) set(kind string, holds bool, why cause) {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: why.reason, Message: clip(why.message), ObservedGeneration: s.p.Generation}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.status.Conditions, c)
}

// faulty says why the spec cannot be applied.
func (s *pass) faulty() cause {
	switch {
	case errors.Is(s.specErr, plan.ErrInfeasible):
		return cause{"Infeasible", s.specErr.Error()}
	case s.specErr != nil:
		return cause{"InvalidSpec", s.specErr.Error()}
	case s.rejection != nil:
		return cause{"Rejected", s.rejection.Error()}
	}
	return cause{}
}

// stuck says why a release needs a person.
func (s *pass) stuck() cause {
	if refusal := s.status.Refusal; refusal != nil {
		return cause{"HandoverRefused", refusal.Message + "; any edit of the spec tries again"}
	}
	switch order := s.status.Order; {
	case order != nil && s.late(order.Since) && order.Phase == v1alpha1.PhaseHandingOver:
		return cause{"HandoverTimeout", s.busy().message}
	case order != nil && s.late(order.Since):
		return cause{"ProgressDeadlineExceeded", s.busy().message}
	case !s.anchored():
		return cause{}
	case !s.reported() && s.late(s.anchor.CreationTimestamp):
		return cause{"ProgressDeadlineExceeded", s.unhoused().message}
	}
	for _, v := range s.status.Accepted.Versions {
		if pods := s.staying(v.Name); slices.ContainsFunc(pods, s.overdue) {
			return cause{"ProgressDeadlineExceeded", s.unfit(v.Name)}
		}
	}
	return cause{}
}

// late reports whether the progress deadline has passed, counting from a moment.
func (s *pass) late(since metav1.Time) bool {
	return s.passed(since.Add(time.Duration(cmp.Or(s.p.Spec.ProgressDeadlineSeconds, defaultDeadlineSeconds)) * time.Second))
}

// overdue reports whether a Pod has not been Ready for too long.
func (s *pass) overdue(pod *corev1.Pod) bool {
	return !ready(pod) && s.late(cmp.Or(podCondition(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp))
}

func (s *pass) unapplied() cause {
	switch {
	case s.next.Unaccepted || s.next.Accept != nil:
		return cause{"Pending", "the spec waits for its turn"}
	case !s.reported() || s.status.Report.Accepted != s.status.Accepted.Revision:
		return cause{"Pending", s.nodeProblem()}
	}
	return cause{}
}

// unhoused says why no node holds the budget.
func (s *pass) unhoused() cause {
	switch {
	case s.status.Anchor == "":
		return cause{"Starting", "it has no anchor yet"}
	case !s.anchored():
		return cause{"Rebuilding", "its anchor is ending; a new one is made once its Pods have stopped"}
	case !ready(s.anchor):
		return cause{"AnchorNotReady", whyNotReady(s.anchor)}
	case !s.reported():
		return cause{"WaitingForNode", s.nodeProblem()}
	}
	return cause{}
}

// busy says why the counts are not yet those of the spec.
func (s *pass) busy() cause {
	switch order := s.status.Order; {
	case order != nil:
		return cause{string(order.Phase), strings.TrimSuffix(summary(order)+": "+s.waiting, ": ")}
	case s.next.Order == nil:
		return cause{}
	case s.p.Spec.Paused:
		return cause{"Paused", "spec.paused holds the counts"}
	}
	return cause{"BetweenSteps", cmp.Or(s.unhealthy().message, s.nodeProblem())}
}

func (s *pass) unhealthy() cause {
	if !s.reported() {
		return cause{}
	}
	for _, v := range s.status.Accepted.Versions {
		if why := s.unfit(v.Name); why != "" {
			return cause{"MemberNotReady", why}
		}
	}
	if problem := s.status.Report.Problem; problem != "" {
		return cause{"NodeProblem", problem}
	}
	if c := meta.FindStatusCondition(s.status.Report.Conditions, "Ready"); c != nil && c.Status != metav1.ConditionTrue {
		return cause{c.Reason, c.Message}
	}
	return cause{}
}
