package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// PolyPodSet runs an application in several replicas, each a PolyPod. An edit of
// a template is released inside what those have reserved, in steps that all
// replicas take together.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pps,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Available,type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name=Users,type=string,JSONPath=`.status.users`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name is also the name of a Service: use up to 63 lower-case letters, digits and dashes, a letter first"
type PolyPodSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SetSpec `json:"spec"`
	// Status has a default, as Flux takes a resource that has none for healthy.
	// +optional
	// +kubebuilder:default={}
	Status SetStatus `json:"status,omitzero"`
}

// PolyPodSetList is a list of PolyPodSets.
//
// +kubebuilder:object:root=true
type PolyPodSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PolyPodSet `json:"items"`
}

// The defaults of a set, where they are not those of a PolyPod.
const (
	DefaultSetReplicas          = 1
	DefaultSetDrainSeconds      = 10
	DefaultRevisionHistoryLimit = 10
)

// A measured set is run as one version. It has this name, and with no tenants, this many users.
const (
	MeasuredVersion = "stable"
	MeasuredUsers   = 10
)

// SetSpec is the desired state of a PolyPodSet. A measured set has a template, as a
// Deployment does. A declared set has versions and a budget instead.
//
// +kubebuilder:validation:XValidation:rule="has(self.template) ? !has(self.versions) && !has(self.budget) : has(self.versions) && has(self.budget)",message="give either template, or both versions and budget"
// +kubebuilder:validation:XValidation:rule="has(self.template) || !has(self.selector) && !has(self.strategy) && !has(self.minReadySeconds)",message="selector, strategy and minReadySeconds go with template; remove them"
// +kubebuilder:validation:XValidation:rule="!has(self.template) || !has(self.sharedMemory) && !has(self.resize) && !has(self.reserveStep) && !has(self.cpuLending) && !has(self.whenMemoryIsKept)",message="sharedMemory, resize, reserveStep, cpuLending and whenMemoryIsKept go with versions and budget; remove them"
// +kubebuilder:validation:XValidation:rule="has(self.template) || !has(self.handover) || !has(self.handover.routeRefs)",fieldPath=".handover.routeRefs",message="routeRefs go with template, as a declared set's old revision shrinks, and could not take the requests of a route that is put back; give handover.route"
// +kubebuilder:validation:XValidation:rule="!has(self.versions) || self.versions.exists(v, has(v.users) && v.users > 0) || has(self.tenants) && size(self.tenants) > 0",fieldPath=".versions",message="give some version users or tenants, as they are what a release moves; to stop the application, set spec.replicas to 0"
type SetSpec struct {
	// Replicas is how many PolyPods run the application. Each runs every revision
	// at the same counts, and a revision's Service spreads requests over them all.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=500
	Replicas *int32 `json:"replicas,omitempty"`
	// Template is a measured set's Pod template, with ordinary resources. Each replica
	// reserves its requests, and each revision has its limits. Any edit makes a new
	// revision, which is released inside that reservation if what both use fits there.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *runtime.RawExtension `json:"template,omitempty"`
	// Selector must match the template's labels, as in a Deployment.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Strategy is a Deployment's. Its figures have no effect, as all replicas take
	// each step together.
	// +optional
	Strategy *Strategy `json:"strategy,omitempty"`
	// MinReadySeconds is how long a new Pod must have been Ready before users move to it.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// RevisionHistoryLimit is how many earlier revisions are kept for "polypod undo".
	// The default is 10.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// Budget is the CPU and memory limit of each replica of a declared set, during a release too.
	// A change resizes the replicas in place, and replaces any that cannot be resized.
	// +optional
	// +kubebuilder:validation:XValidation:rule="has(self.memory)",message="give both cpu and memory"
	Budget Resources `json:"budget,omitzero"`
	// SharedMemory is the part of budget.memory that is reserved for the page
	// cache of libraries that the revisions have in common.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$`
	SharedMemory resource.Quantity `json:"sharedMemory,omitzero"`
	// SharedFiles are globs of further files whose page cache counts against
	// sharedMemory, besides the entry point's libraries. Each is an absolute path
	// in the image, such as /usr/lib/*.so.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^(/([^/.][^/]*|\.[^/.][^/]*|\.\.[^/]+))+$`
	SharedFiles []string `json:"sharedFiles,omitempty"`
	// Resize is how a revision's CPU and memory limits change: InPlace resizes the
	// running container, and Restart replaces its Pod. The default is InPlace.
	// +optional
	Resize Resize `json:"resize,omitempty"`
	// ReserveStep keeps headroom for a release: users are added only while a step
	// that moves this many users would still fit in the budget.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	ReserveStep int64 `json:"reserveStep,omitempty"`
	// CPULending says whether a revision may use the CPU that the others in its
	// replica leave idle. Its own size is guaranteed either way. The default is Idle.
	// +optional
	CPULending CPULending `json:"cpuLending,omitempty"`
	// WhenMemoryIsKept says what to do about a revision that blocks a release by not
	// giving its memory back. Restart, the default, restarts it at its size, in one
	// replica at a time and out of traffic. Wait leaves it to you.
	// +optional
	WhenMemoryIsKept WhenMemoryIsKept `json:"whenMemoryIsKept,omitempty"`
	// Versions are the variants of a declared set's application that run side by
	// side. Most sets have one.
	// +optional
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	Versions []SetVersion `json:"versions,omitempty"`
	// Tenants are the users that have names. Each adds to its version's count, and
	// moves whole and in its own window. They need a route, a webhook or a manual
	// handover. A set can have 1,000.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +listType=map
	// +listMapKey=name
	Tenants []Tenant `json:"tenants,omitempty"`
	// Checks says how each step's destination is judged. If it is given, even as {},
	// steps start at one user and at most double.
	// +optional
	Checks *Checks `json:"checks,omitempty"`
	// Anchor has the scheduling constraints of each replica's anchor Pod, which
	// reserves the budget on a node. Replicas prefer different nodes, unless this
	// has a Pod affinity, anti-affinity or spread constraint of its own. Changing
	// it replaces the replicas, one at a time.
	// +optional
	Anchor Anchor `json:"anchor,omitzero"`
	// Handover is how each step's users are moved from one revision to another.
	// With no route, routeRefs, webhook or manual, a release switches the Services
	// that select the set's Pods in a single step.
	// +optional
	Handover SetHandover `json:"handover,omitzero"`
	// Steps lists how many users each step of a release moves from an older
	// revision to a newer. A rollback after a failed check takes them in reverse. The default
	// is the fewest steps that fit in the budget. A set with tenants cannot have this.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=1000000
	Steps []int64 `json:"steps,omitempty"`
	// Paused stops a release after the step in progress. No revision's user count
	// changes until it is unset. A measured set starts no new revision meanwhile, and a
	// declared set starts it with no users.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// ProgressDeadlineSeconds is how long a step may stay in one phase, or the set
	// stay unready between steps, before the Stalled condition is set. A replica
	// that lags behind the others for half as long is replaced. An eviction is
	// held for as long, and a revision has a tenth of it to give its memory back.
	// The default is 300, and for a measured set 600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
	// PreStopSeconds is how long a revision's Pod keeps serving after it is deleted,
	// so that its endpoints drain. The default is 15, and for a measured set 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	PreStopSeconds *int64 `json:"preStopSeconds,omitempty"`
}

// Strategy has the fields of a Deployment's.
//
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'Recreate'",fieldPath=".type",message="Recreate never runs two revisions at once, and a set does; remove it if that is safe"
type Strategy struct {
	// Type must be RollingUpdate, if it is given.
	// +optional
	// +kubebuilder:validation:Enum=RollingUpdate;Recreate
	Type string `json:"type,omitempty"`
	// +optional
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// RollingUpdate has the fields of a Deployment's.
type RollingUpdate struct {
	// MaxSurge may not be 0 if the template mounts a writable claim, as that says
	// that two Pods must not write the claim at once.
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// MaxUnavailable has no effect, as a release takes no replica out.
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// WhenMemoryIsKept is what a set does about a revision that does not give its memory back.
//
// +kubebuilder:validation:Enum=Restart;Wait
type WhenMemoryIsKept string

// The values of WhenMemoryIsKept.
const (
	WhenMemoryIsKeptRestart WhenMemoryIsKept = "Restart"
	WhenMemoryIsKeptWait    WhenMemoryIsKept = "Wait"
)

// SetVersion is one variant of a set's application. Each template that it has had
// is a revision of it.
type SetVersion struct {
	// Name identifies the version, and begins the names of its revisions.
	// +kubebuilder:validation:MaxLength=61
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Base is the CPU and memory that the newest revision needs to start and idle,
	// at least 10m and 4Mi. An older revision keeps the sizes that it had.
	// +required
	// +kubebuilder:validation:XValidation:rule="has(self.memory)",message="give both cpu and memory"
	Base Resources `json:"base,omitzero"`
	// PerUser is the CPU and memory that each user adds in one replica. A
	// revision's limits are base + perUser * users.
	PerUser Resources `json:"perUser"`
	// Users is the desired number of users, besides those of tenants: the units of
	// load that a release moves. The current counts are in status.revisions.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Users int64 `json:"users"`
	// Template is the version's Pod template. Any edit makes a new revision, and
	// moves the version's users to it.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *runtime.RawExtension `json:"template,omitempty"`
}
