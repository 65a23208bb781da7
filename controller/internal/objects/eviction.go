package objects

import (
	"encoding/json"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/polypod/polypod/api/v1alpha1"
)

// cluster-autoscaler keeps the node of a Pod whose owner it does not know, unless the Pod has
// the first of these. The second spares it from finding a place for a Pod that is pinned to its
// node. Karpenter needs neither.
const (
	annotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	annotationDaemonSetPod = "cluster-autoscaler.kubernetes.io/daemonset-pod"
)

// allowScaleDown lets a member's node be removed, unless its template says otherwise.
func allowScaleDown(annotations map[string]string) {
	if annotations[annotationSafeToEvict] != "false" {
		annotations[annotationSafeToEvict], annotations[annotationDaemonSetPod] = "true", "true"
	}
}

// evicted is the value of v1alpha1.AnnotationEvicted. It names the anchor, as a replica that
// is rebuilt has left the node by itself.
type evicted struct {
	Anchor string    `json:"anchor"`
	At     time.Time `json:"at"`
}

// Evicted returns the annotation of a replica whose eviction is first asked for at some time.
func Evicted(p *v1alpha1.PolyPod, at time.Time) string {
	text, _ := json.Marshal(evicted{p.Status.Anchor, at.UTC().Truncate(time.Second)}) // a present time always marshals
	return string(text)
}

// EvictedAt returns that time, or zero if nobody has asked.
func EvictedAt(p *v1alpha1.PolyPod) time.Time {
	var e evicted
	if json.Unmarshal([]byte(p.Annotations[v1alpha1.AnnotationEvicted]), &e) != nil || e.Anchor != p.Status.Anchor {
		return time.Time{}
	}
	return e.At
}

func anchorsBudgetName(set string) string { return set + "-polypod-anchors" }

// AnchorsBudget returns the PodDisruptionBudget that keeps some of a set's anchors up.
func AnchorsBudget(set *v1alpha1.PolyPodSet, minAvailable int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: setMetadata(set, anchorsBudgetName(set.Name), nil),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:     &metav1.LabelSelector{MatchLabels: anchorsOf(set.Name)},
			MinAvailable: new(intstr.FromInt32(minAvailable)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

// IsAnchorsBudget reports whether a budget is the one that a set of this name has made.
func IsAnchorsBudget(set *v1alpha1.PolyPodSet, budget *policyv1.PodDisruptionBudget) bool {
	return budget.Name == anchorsBudgetName(set.Name) && budget.Labels[v1alpha1.LabelSet] == set.Name
}

// IsOverQuota reports whether a message has a ResourceQuota's refusal, which has no reason of its own.
func IsOverQuota(message string) bool { return strings.Contains(message, "exceeded quota") }
