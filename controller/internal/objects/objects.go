// Package objects writes the Pods and Services of a PolyPod. It does no I/O.
package objects

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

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
	return metav1.ObjectMeta{
		Namespace: p.Namespace, Labels: merge(labels, map[string]string{v1alpha1.LabelName: p.Name}), Annotations: annotations,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p, v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))},
	}
}

// merge returns a new map, in which ours wins.
func merge(theirs, ours map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, theirs)
	maps.Copy(all, ours)
	return all
}
