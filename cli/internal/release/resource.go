// Package release reads a PolyPodSet or a lone PolyPod as an operator does: how far its release has
// come, what that waits for, and what to do next. It does no I/O.
package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/sizing"
)

// Resource is a set with its replicas, or a PolyPod by itself.
type Resource struct {
	// Set is nil for a PolyPod.
	Set      *v1alpha1.PolyPodSet
	PolyPods []*v1alpha1.PolyPod
	// Heartbeat is the controller's, in its namespace.
	Heartbeat Heartbeat
}

// Group gives each set its replicas. Any other PolyPod stands by itself.
func Group(sets []*v1alpha1.PolyPodSet, polypods []*v1alpha1.PolyPod) (all []Resource) {
	place := map[string]int{}
	for i, set := range sets {
		all, place[set.Namespace+"/"+set.Name] = append(all, Resource{Set: set}), i
	}
	for _, p := range slices.SortedFunc(slices.Values(polypods), func(a, b *v1alpha1.PolyPod) int { return cmp.Compare(a.Name, b.Name) }) {
		if i, isReplica := place[p.Namespace+"/"+cmp.Or(p.Spec.Replica, &v1alpha1.Replica{}).Set]; isReplica {
			all[i].PolyPods = append(all[i].PolyPods, p)
		} else {
			all = append(all, Resource{PolyPods: []*v1alpha1.PolyPod{p}})
		}
	}
	slices.SortStableFunc(all, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Meta().Namespace, b.Meta().Namespace), cmp.Compare(a.Meta().Name, b.Meta().Name))
	})
	return all
}

// Kind is v1alpha1.SetKind or v1alpha1.Kind.
func (r Resource) Kind() string {
	if r.Set != nil {
		return v1alpha1.SetKind
	}
	return v1alpha1.Kind
}

// Meta returns its metadata.
func (r Resource) Meta() *metav1.ObjectMeta {
	if r.Set != nil {
		return &r.Set.ObjectMeta
	}
	return &r.PolyPods[0].ObjectMeta
}

// String names it as kubectl does.
func (r Resource) String() string { return strings.ToLower(r.Kind()) + "/" + r.Meta().Name }

// ReplicaOf returns the set that a PolyPod belongs to, if any.
func (r Resource) ReplicaOf() string {
	if r.Set != nil || r.PolyPods[0].Spec.Replica == nil {
		return ""
	}
	return r.PolyPods[0].Spec.Replica.Set
}

// Spec returns a PolyPod's, or that of one PolyPod whose versions are a set's newest revisions.
func (r Resource) Spec() v1alpha1.Spec {
	if r.Set == nil {
		return r.PolyPods[0].Spec
	}
	spec := sizing.OfSet(&r.Set.Spec).Spec()
	spec.Steps = r.Set.Spec.Steps
	spec.Versions, spec.Paused, spec.ProgressDeadlineSeconds = plan.Revisions(r.Set), r.Set.Spec.Paused, plan.DeadlineSeconds(r.Set)
	handover := r.Set.Status.Handover
	spec.Handover = v1alpha1.Handover{Webhook: handover.Webhook, Manual: handover.Manual, DrainSeconds: plan.DrainSeconds(r.Set)}
	return spec
}

// Conditions returns those of its status.
func (r Resource) Conditions() []metav1.Condition {
	if r.Set != nil {
		return r.Set.Status.Conditions
	}
	return r.PolyPods[0].Status.Conditions
}

func (r Resource) condition(kind string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(r.Conditions(), kind), &metav1.Condition{})
}

// Order returns the change of counts that is under way, or nil.
func (r Resource) Order() *v1alpha1.SetOrder {
	switch {
	case r.Set != nil:
		return r.Set.Status.Order
	case r.PolyPods[0].Status.Order != nil:
		return &v1alpha1.SetOrder{Order: *r.PolyPods[0].Status.Order}
	}
	return nil
}

func (r Resource) counts() convert.Counts {
	if r.Set != nil {
		return plan.SetCounts(&r.Set.Status)
	}
	return document.StatusCounts(&r.PolyPods[0].Status)
}

// IsBeingChecked holds from when the users of a set's step have been handed over, until its check is settled.
func (r Resource) IsBeingChecked() bool {
	order := r.Order()
	return order != nil && order.Check != nil && !order.Undo &&
		slices.Contains([]v1alpha1.Phase{v1alpha1.PhaseRouting, v1alpha1.PhaseDraining, v1alpha1.PhaseChecking}, order.Phase)
}

// unseen names what has been asked of the controller, and is not in the status yet. Until it is,
// the conditions are about the past. An annotation does not raise the generation.
func (r Resource) unseen() string {
	annotations, order, stall := r.Meta().Annotations, r.Order(), r.condition(v1alpha1.ConditionStalled).Reason
	hasFailed := stall == v1alpha1.ReasonCheckFailed || stall == v1alpha1.ReasonRolledBack
	retry := annotations[v1alpha1.AnnotationRetry]
	followsRetry := func(f v1alpha1.FailedRevision) bool { return f.Retry == retry }
	isPromoted := r.IsBeingChecked() && annotations[v1alpha1.AnnotationPromote] == order.ID
	switch {
	case r.condition(v1alpha1.ConditionReady).ObservedGeneration != r.Meta().Generation:
		return "latest spec"
	case order != nil && order.Phase == v1alpha1.PhaseHandingOver && annotations[v1alpha1.AnnotationApprove] == order.Handover().ID:
		return "approval"
	case r.Set == nil: // the other requests are only for a set
	case r.Set.Status.RestartedAt != annotations[v1alpha1.AnnotationRestartedAt]:
		return "restart"
	case hasFailed && retry != "" && !slices.ContainsFunc(r.Set.Status.Failed, followsRetry):
		return "retry"
	case isPromoted && (r.failure(order.To) != nil || order.Phase == v1alpha1.PhaseChecking):
		return "promotion"
	}
	return ""
}

func (r Resource) failure(revision string) *v1alpha1.FailedRevision {
	if r.Set != nil {
		if i := slices.IndexFunc(r.Set.Status.Failed, func(f v1alpha1.FailedRevision) bool { return f.Name == revision }); i >= 0 {
			return &r.Set.Status.Failed[i]
		}
	}
	return nil
}

// isRollingBack reports whether the users of a revision that has failed are on their way back, with no help.
func (r Resource) isRollingBack(now time.Time) bool {
	if r.Set == nil || r.condition(v1alpha1.ConditionStalled).Reason != v1alpha1.ReasonCheckFailed {
		return false
	}
	spec, order := r.Spec(), r.Order()
	patience := plan.ProgressDeadline(spec.ProgressDeadlineSeconds) + time.Duration(spec.Handover.DrainSeconds)*time.Second
	if order == nil {
		since := r.Set.Status.WaitingSince
		return !spec.Paused && r.Set.Status.Refusal == nil && plan.Replicas(r.Set) > 0 && (since == nil || now.Sub(since.Time) < patience)
	}
	isOnTrial := order.Check != nil && !order.Undo && r.failure(order.To) != nil
	isHeld := isOnTrial && (plan.Checks(r.Set).OnFailure == v1alpha1.OnFailureHold || order.Check.UndoRefused)
	return !isHeld && now.Sub(order.Since.Time) < patience && (order.Phase != v1alpha1.PhaseHandingOver || !spec.Handover.Manual)
}
