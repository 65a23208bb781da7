// Package objects writes the Pods and Services of a PolyPod, and the PolyPods, Services
// and route of a set. It does no I/O.
package objects

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

const (
	// AnnotationAnchor is the anchor that a Pod was made for; on an anchor, itself.
	AnnotationAnchor = "polypod.io/anchor"
	// AnnotationHash is a hash of the part of the spec that an object was made from.
	AnnotationHash = "polypod.io/hash"
)

// Hash returns a short digest of the JSON of a value.
func Hash[T any](value T) string {
	data, _ := json.Marshal(value) // the API's types always marshal
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// metadata returns that of an object which p owns.
func metadata(p *v1alpha1.PolyPod, labels, annotations map[string]string) metav1.ObjectMeta {
	labels = merge(labels, map[string]string{v1alpha1.LabelName: p.Name})
	delete(labels, v1alpha1.LabelServing)
	if p.Spec.Replica != nil {
		labels[v1alpha1.LabelSet] = p.Spec.Replica.Set
	}
	return metav1.ObjectMeta{Namespace: p.Namespace, Labels: labels, Annotations: annotations, OwnerReferences: []metav1.OwnerReference{OwnerReference(p)}}
}

// OwnerReference makes p the controller of an object.
func OwnerReference(p *v1alpha1.PolyPod) metav1.OwnerReference {
	return *metav1.NewControllerRef(p, v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
}

// nodeAffinity returns that of a Pod, after giving it one if it has none.
func nodeAffinity(spec *corev1.PodSpec) *corev1.NodeAffinity {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return spec.Affinity.NodeAffinity
}

// require adds to what a Pod requires of its node.
func require(spec *corev1.PodSpec, more corev1.NodeSelectorTerm) {
	required := &nodeAffinity(spec).RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil {
		*required = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	// Any one term admits a node, so each must have it.
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchExpressions, term.MatchFields = append(term.MatchExpressions, more.MatchExpressions...), append(term.MatchFields, more.MatchFields...)
	}
}

// merge returns a new map, in which ours wins.
func merge(theirs, ours map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, theirs)
	maps.Copy(all, ours)
	return all
}
