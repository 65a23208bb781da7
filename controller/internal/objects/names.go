package objects

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/polypod/polypod/api/v1alpha1"
)

const (
	// suffixLength is how many random characters end the name of a replica, an anchor or a member.
	suffixLength = 5
	// maxGeneratedPrefix is how much of metadata.generateName the API server uses.
	maxGeneratedPrefix = maxName - suffixLength
)

// randomSuffix has no vowels, as Kubernetes' random names have none. A word, such as "debug", is none.
var randomSuffix = regexp.MustCompile(`[b-df-hj-np-tv-z0-9]{5}$`)

// suffixOf returns the random end of a name, if it has one.
func suffixOf(name string) string { return randomSuffix.FindString(name) }

// NextID returns an id that is as random as another, for a decision that needs several names.
func NextID(id string) string {
	sum := sha256.Sum256([]byte(id))
	return rand.SafeEncodeString(base32.StdEncoding.EncodeToString(sum[:]))
}

// AnchorName returns a name for a PolyPod's anchor, which ends in the first characters of id.
func AnchorName(polypod, id string) string { return polypod + "-anchor-" + id[:suffixLength] }

func memberPrefix(polypod, version string) string { return polypod + "-" + version + "-" }

// HasOwnName reports whether a Pod has a name that the PolyPod of its label could have given it.
func HasOwnName(pod *corev1.Pod) bool {
	polypod, suffix := pod.Labels[v1alpha1.LabelName], suffixOf(pod.Name)
	switch prefix := memberPrefix(polypod, pod.Labels[v1alpha1.LabelVersion]); {
	case suffix == "":
		return false
	case IsAnchor(pod):
		return pod.Name == AnchorName(polypod, suffix) && pod.Name == AnchorOf(pod)
	default:
		return pod.Name == prefix[:min(len(prefix), maxGeneratedPrefix)]+suffix
	}
}

// MarkByName marks a Service as one that a set has made or steers.
func MarkByName(service *corev1.Service) {
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, v1alpha1.AnnotationOwnName, service.Name)
}

// IsMarkedByName reports whether a Service has that mark, and is no copy of one that has.
func IsMarkedByName(service *corev1.Service) bool {
	return service.Annotations[v1alpha1.AnnotationOwnName] == service.Name
}
