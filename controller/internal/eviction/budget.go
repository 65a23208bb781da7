package eviction

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file extends a user's PodDisruptionBudget from a set's members to its anchors. The scheduler asks no webhook
// before it preempts a Pod, and spares only those that a budget selects. So the anchors get a budget of their own.

// selectsAny reports whether a budget selects any of some Pods. The API server takes an invalid selector to select none.
func selectsAny(budget *policyv1.PodDisruptionBudget, pods ...labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && slices.ContainsFunc(pods, func(pod labels.Set) bool { return selector.Matches(pod) })
}

// podLabels returns those of a set's anchors, and of each revision's members.
func podLabels(set *v1alpha1.PolyPodSet) (anchor labels.Set, members []labels.Set) {
	replica := objects.Replica(set, "bbbbb", v1alpha1.Spec{Anchor: set.Spec.Anchor, Replica: &v1alpha1.Replica{Set: set.Name}})
	for _, revision := range cmp.Or(set.Status.Accepted, &v1alpha1.Accepted{}).Versions {
		if template, err := objects.Template(&revision); err == nil { // the conditions tell of an error
			members = append(members, objects.MemberLabels(replica, revision.Name, template))
		}
	}
	return objects.AnchorLabels(replica), members
}

// BudgetsToExtend returns those of a namespace's budgets that select a set's members. There are none
// if one of the user's selects the anchors already, as a Pod that is in two budgets cannot be evicted.
func BudgetsToExtend(set *v1alpha1.PolyPodSet, all []policyv1.PodDisruptionBudget) (found []*policyv1.PodDisruptionBudget) {
	anchor, members := podLabels(set)
	for i := range all {
		switch budget := &all[i]; {
		case objects.IsAnchorsBudget(set, budget):
		case selectsAny(budget, anchor):
			return nil
		case selectsAny(budget, members...):
			found = append(found, budget)
		}
	}
	return found
}

// BearsOn reports whether a budget selects any of a set's Pods.
func BearsOn(budget *policyv1.PodDisruptionBudget, set *v1alpha1.PolyPodSet) bool {
	anchor, members := podLabels(set)
	return selectsAny(budget, append(members, anchor)...)
}

// ReplicasWanted returns how many of a set's replicas a budget wants up, given the other Pods that it selects.
// Kubernetes has worked out the number of Pods, from whichever form the budget has.
func ReplicasWanted(budget *policyv1.PodDisruptionBudget, others []*corev1.Pod) int32 {
	wanted := budget.Status.DesiredHealthy
	for _, pod := range others {
		if objects.IsReady(pod) {
			wanted--
		}
	}
	return max(0, wanted)
}
