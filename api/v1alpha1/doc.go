// Package v1alpha1 defines the PolyPod document: the file that the CLI reads,
// and the custom resource. It also defines the PolyPodSet resource. The agent's
// gRPC API is in package agentpb.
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

// SetKind is the kind of a PolyPodSet.
const SetKind = "PolyPodSet"

// GroupVersion is the API group and version of this package.
var GroupVersion = schema.GroupVersion{Group: "polypod.io", Version: "v1alpha1"}

// AddToScheme registers the package's types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &PolyPod{}, &PolyPodList{}, &PolyPodSet{}, &PolyPodSetList{})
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

// What marks an object as part of a PolyPodSet in its namespace.
const (
	// LabelSet is the set's name, on its PolyPods, their Pods, its Services and its route.
	LabelSet = "polypod.io/set"
	// LabelServing is "true" on the members that the set's Services may select.
	LabelServing = "polypod.io/serving"
	// LabelLive is the set's name, on the members to which the users' Services lead. It is
	// the one key that the set adds to the selector of such a Service.
	LabelLive = "polypod.io/live"
	// LabelTenant is the tenant's name, on a route of its own.
	LabelTenant = "polypod.io/tenant"
	// LabelSteered is "true" on a user's Service, while a set keeps that key in its selector.
	LabelSteered = "polypod.io/steered"
)

// AnnotationOwnName has the name of a Service that a set has made or steers. A copy of that
// Service under another name is thus not taken for the set's.
const AnnotationOwnName = "polypod.io/own-name"

// AnnotationAllVersions is "true" on a Service that is meant to reach versions
// that have no users, as one for metrics is.
const AnnotationAllVersions = "polypod.io/all-versions"

// AnnotationRestartedAt is what "polypod restart" sets on a PolyPodSet. Each new
// value makes a new revision of every version.
const AnnotationRestartedAt = "polypod.io/restartedAt"

// Annotations on a PolyPodSet that overrule its checks.
const (
	// AnnotationPromote passes the check of the step whose id is its value.
	AnnotationPromote = "polypod.io/promote"
	// AnnotationPromoteFull has the release that its value names finish with no check and no window.
	AnnotationPromoteFull = "polypod.io/promote-full"
	// AnnotationRetry has the set try its failed revisions again, once for each new value.
	AnnotationRetry = "polypod.io/retry"
)

// Annotations on a PolyPod or a PolyPodSet that settle a handover. The value is the step's id.
const (
	// AnnotationApprove says that the step's users have moved.
	AnnotationApprove = "polypod.io/approve"
	// AnnotationRefuse says that they have not, and will not.
	AnnotationRefuse = "polypod.io/refuse"
)

// AnnotationCheckpoint is the controller's copy of the counts and the open step,
// on a PolyPodSet, or on a lone PolyPod and its anchor. A resource that has lost
// its status, as in a restore from a backup, starts from it.
const AnnotationCheckpoint = "polypod.io/checkpoint"

// HeartbeatLease is the name of the Lease that the controller renews in each namespace that has a set
// or a PolyPod. Once that has expired, their statuses may be out of date.
const HeartbeatLease = "polypod-heartbeat"

// AnnotationEvicted is on a replica one of whose Pods someone has tried to evict. The
// set replaces that replica, unless the annotation is removed.
const AnnotationEvicted = "polypod.io/evicted"
