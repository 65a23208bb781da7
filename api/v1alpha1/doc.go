// Package v1alpha1 defines the PolyPod document: the file that the CLI reads,
// and the custom resource. The agent's gRPC API is in package agentpb.
//
// +kubebuilder:object:generate=true
// +groupName=polypod.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/polypod/polypod/internal/labels"
)

// Kind is the kind of a PolyPod document.
const Kind = "PolyPod"

// GroupVersion is the API group and version of this package.
var GroupVersion = schema.GroupVersion{Group: "polypod.io", Version: "v1alpha1"}

// AddToScheme registers the package's types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &PolyPod{}, &PolyPodList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// What marks a Pod as part of a PolyPod in its namespace.
const (
	// LabelName is the PolyPod's name, on its anchor and its members.
	LabelName = labels.Name
	// LabelVersion is the version that a member runs.
	LabelVersion = labels.Version
	// LabelRole is RoleAnchor on the anchor.
	LabelRole = labels.Role
	// RoleAnchor marks the Pod whose cgroup is the PolyPod's parent.
	RoleAnchor = labels.RoleAnchor
	// AnnotationContainer names the managed container of a member that has several.
	AnnotationContainer = labels.Container
)

// Annotations on a PolyPod that settle a handover. The value is the step's id.
const (
	// AnnotationApprove says that the step's users have moved.
	AnnotationApprove = "polypod.io/approve"
	// AnnotationRefuse says that they have not, and will not.
	AnnotationRefuse = "polypod.io/refuse"
)

// AnnotationCheckpoint is the controller's copy of the counts and the open step,
// on a PolyPod and on its anchor. A PolyPod that has lost its status, as in a
// restore from a backup, starts from it.
const AnnotationCheckpoint = "polypod.io/checkpoint"
