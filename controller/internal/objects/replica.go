package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
)

const (
	// maxName is that of a Service, and of a PolyPod's name joined to a version's.
	maxName = 63
	// maxPrefix is what that leaves before a dash and a revision's name.
	maxPrefix = maxName - 1 - plan.MaxRevisionName
)

// labelShape is a hash of the budget and the constraints that a replica began with.
const labelShape = "polypod.io/shape"

// joined returns a prefix and a suffix, with as much of the first as fits in a length.
func joined(prefix, suffix string, length int) string {
	return strings.TrimRight(prefix[:min(len(prefix), max(1, length-1-len(suffix)))], "-") + "-" + suffix
}

// RevisionServiceName returns the name of the Service of one of a set's revisions.
func RevisionServiceName(set, revision string) string { return joined(set, revision, maxName) }

// BackendServiceName returns one of the names by which a set's own routes know the revisions of a version. Each
// revision takes the first that is free, so releases alternate between the same two.
func BackendServiceName(set, revision string, index int) string {
	return distinct(set, fmt.Sprintf("%s-%c", plan.VersionOf(revision), 'a'+index))
}

// SecondServiceName returns the name of the Service that stands beside a user's in the user's routes.
func SecondServiceName(service string) string { return distinct(service, "polypod") }

// distinct returns a Service's name of a prefix and a suffix. A prefix that must be shortened ends in a hash of itself.
func distinct(prefix, suffix string) string {
	if len(prefix)+1+len(suffix) > maxName {
		suffix = Hash(prefix)[:8] + "-" + suffix
	}
	return joined(prefix, suffix, maxName)
}

// SetOwnerReference makes a set the controller of an object.
func SetOwnerReference(set *v1alpha1.PolyPodSet) metav1.OwnerReference {
	return *metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind(v1alpha1.SetKind))
}

// setMetadata returns that of an object which a set owns.
func setMetadata(set *v1alpha1.PolyPodSet, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: set.Namespace, Name: name, Labels: merge(labels, map[string]string{v1alpha1.LabelSet: set.Name}),
		OwnerReferences: []metav1.OwnerReference{SetOwnerReference(set)},
	}
}

// Replica returns one of a set's PolyPods. Its name ends in the first characters of id.
func Replica(set *v1alpha1.PolyPodSet, id string, spec v1alpha1.Spec) *v1alpha1.PolyPod {
	return &v1alpha1.PolyPod{ObjectMeta: setMetadata(set, joined(set.Name, id[:suffixLength], maxPrefix), nil), Spec: spec}
}

// IsReplicaOf reports whether a set controls a PolyPod that names it, or is to adopt that: it has
// no controller, and a name that Replica could have given it.
func IsReplicaOf(set *v1alpha1.PolyPodSet, p *v1alpha1.PolyPod) bool {
	if metav1.GetControllerOfNoCopy(p) != nil {
		return metav1.IsControlledBy(p, set)
	}
	suffix := suffixOf(p.Name)
	return suffix != "" && p.Name == joined(set.Name, suffix, maxPrefix)
}

// anchorsOf returns the labels that select a set's anchors.
func anchorsOf(set string) map[string]string {
	return map[string]string{v1alpha1.LabelSet: set, v1alpha1.LabelRole: v1alpha1.RoleAnchor}
}

// ReplicaAnchor returns the constraints of a set's anchors, which include those of some
// templates. The anchors keep apart, unless the set has its own say in how Pods are spread.
func ReplicaAnchor(
	set *v1alpha1.PolyPodSet, budget v1alpha1.Resources, templates []*podtemplate.Template, known podtemplate.References,
) v1alpha1.Anchor {
	others := anchorsOf(set.Name)
	anchor := family{set.Namespace, v1alpha1.LabelSet, set.Name, others}.withNeeds(set.Spec.Anchor, templates, known)
	own := cmp.Or(set.Spec.Anchor.Affinity, &corev1.Affinity{})
	if len(set.Spec.Anchor.TopologySpreadConstraints) > 0 || own.PodAffinity != nil || own.PodAntiAffinity != nil {
		return anchor
	}
	// Such a volume is on one node at a time, so a successor on another would never start.
	if slices.ContainsFunc(anchor.Claims, func(claim string) bool { return known.HasMode(claim, corev1.ReadWriteOnce) }) {
		preferred := &ensure(&ensure(&anchor.Affinity).PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = append(*preferred, onNodeOf(others))
		return anchor
	}
	// An anchor of another shape is about to be replaced, so it is the better neighbour.
	shape := map[string]string{labelShape: Hash([]string{Hash(anchor), fmt.Sprint(budget.CPU.MilliValue(), budget.Memory.Value())})}
	anchor.Labels = merge(anchor.Labels, shape)
	preferred := &ensure(&ensure(&anchor.Affinity).PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, onNodeOf(others), onNodeOf(merge(others, shape)))
	return anchor
}

// SameConstraints reports whether two results of ReplicaAnchor differ in their budgets at most.
func SameConstraints(a, b v1alpha1.Anchor) bool {
	return semantic.Equal(a, b) || semantic.Equal(withoutShape(a), withoutShape(b))
}

// withoutShape returns a copy of an anchor's constraints without labelShape, in its labels or its preferences.
func withoutShape(anchor v1alpha1.Anchor) v1alpha1.Anchor {
	anchor = *anchor.DeepCopy()
	delete(anchor.Labels, labelShape)
	if anchor.Affinity != nil && anchor.Affinity.PodAntiAffinity != nil {
		for _, preferred := range anchor.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			if selector := preferred.PodAffinityTerm.LabelSelector; selector != nil {
				delete(selector.MatchLabels, labelShape)
			}
		}
	}
	return anchor
}

func onNodeOf(labels map[string]string) corev1.WeightedPodAffinityTerm {
	return corev1.WeightedPodAffinityTerm{
		Weight: 100,
		PodAffinityTerm: corev1.PodAffinityTerm{
			LabelSelector: &metav1.LabelSelector{MatchLabels: labels}, TopologyKey: corev1.LabelHostname,
		},
	}
}

// IsServing reports whether a set's Services may select a member.
func IsServing(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelServing] == "true" }

// IsLive reports whether the users' Services may select a member.
func IsLive(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelLive] != "" }

// WithTrafficLabels returns a copy of a set's member that is serving or not, and live or not.
func WithTrafficLabels(pod *corev1.Pod, set string, isServing, isLive bool) *corev1.Pod {
	pod = pod.DeepCopy()
	if delete(pod.Labels, v1alpha1.LabelServing); isServing {
		pod.Labels[v1alpha1.LabelServing] = "true"
	}
	if delete(pod.Labels, v1alpha1.LabelLive); isLive {
		pod.Labels[v1alpha1.LabelLive] = set
	}
	return pod
}

// OrderID returns the ID of a replica's order for a step of its set's, given a suffix that no other order has.
func OrderID(step *v1alpha1.ReplicaStep, suffix string) string { return step.ID + "-" + suffix }

// IsOrderFor reports whether a replica's order was issued for a step of its set's. Either may be nil.
func IsOrderFor(order *v1alpha1.Order, step *v1alpha1.ReplicaStep) bool {
	return order != nil && step != nil && strings.HasPrefix(order.ID, OrderID(step, ""))
}
