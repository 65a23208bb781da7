package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PolyPod keeps the versions of one application on one node, in one budget.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pp
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.status.node`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Users,type=string,JSONPath=`.status.users`
// +kubebuilder:printcolumn:name=Slots,type=integer,JSONPath=`.status.slots`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.node`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,59}[a-z0-9])?$')",message="metadata.name begins the names of Services: use up to 61 lower-case letters, digits and dashes, a letter first"
// +kubebuilder:validation:XValidation:rule="self.spec.versions.all(v, size(self.metadata.name) + size(v.name) < 63)",message="NAME-VERSION names a Service, and must fit in 63 characters"
type PolyPod struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// PolyPodList is a list of PolyPods.
//
// +kubebuilder:object:root=true
type PolyPodList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PolyPod `json:"items"`
}

// Spec is what a PolyPod should be.
type Spec struct {
	// Budget is what all versions share, during a release too. It is immutable.
	// +kubebuilder:validation:XValidation:rule="has(self.cpu) && has(self.memory)",message="give both cpu and memory"
	// +kubebuilder:validation:XValidation:rule="quantity(string(self.cpu)).compareTo(quantity(string(oldSelf.cpu))) == 0 && quantity(string(self.memory)).compareTo(quantity(string(oldSelf.memory))) == 0",message="the budget is immutable; for another, create a new PolyPod"
	Budget Resources `json:"budget"`
	// SharedMemory is the part of the budget set aside for common libraries.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}([a-zA-Z]{1,2}|[eE][-+]?[0-9]{1,2})?$`
	SharedMemory resource.Quantity `json:"sharedMemory,omitzero"`
	// SharedFiles are globs, absolute within the image, of files to charge to
	// the shared cgroup besides the entry point's libraries.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	SharedFiles []string `json:"sharedFiles,omitempty"`
	// Resize is how a version changes size. The default is InPlace.
	// +optional
	Resize Resize `json:"resize,omitempty"`
	// ReserveStep refuses added users that would leave no room for a step of
	// this many.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ReserveStep int64 `json:"reserveStep,omitempty"`
	// CPULending says whether a version may use the CPU that the others leave
	// idle. Its own size is guaranteed either way. The default is Never.
	// +optional
	CPULending CPULending `json:"cpuLending,omitempty"`
	// Versions are the application's versions, oldest first.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	Versions []Version `json:"versions"`

	// Only the controller reads the fields from here on.

	// Anchor says where the PolyPod may run. A change takes effect when its
	// anchor is next created.
	// +optional
	Anchor Anchor `json:"anchor,omitzero"`
	// Handover says who moves the users in each step.
	// +optional
	Handover Handover `json:"handover,omitzero"`
	// Steps are the sizes of the steps, in the order in which users go from an
	// older version to a newer. The default is the fewest steps.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=1000000
	Steps []int64 `json:"steps,omitempty"`
	// Paused keeps the counts as they are, once the open step has ended.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// ProgressDeadlineSeconds is how long a step may wait in one phase, or a Pod
	// not be Ready, before the PolyPod is Stalled. Nothing is undone then. The
	// default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
	// PreStopSeconds is how long a member goes on serving after its deletion,
	// so that its endpoints drain. The default is 15.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	PreStopSeconds *int64 `json:"preStopSeconds,omitempty"`
}

// Resize is how a version changes size.
//
// +kubebuilder:validation:Enum=InPlace;Restart
type Resize string

const (
	// InPlace resizes the running container.
	InPlace Resize = "InPlace"
	// Restart starts a Pod of the new size beside the old one.
	Restart Resize = "Restart"
)

// CPULending is whether versions may borrow CPU from each other.
//
// +kubebuilder:validation:Enum=Never;Idle
type CPULending string

const (
	// CPULendingNever limits each version to its size.
	CPULendingNever CPULending = "Never"
	// CPULendingIdle also lets a version use the idle part of the budget.
	CPULendingIdle CPULending = "Idle"
)

// Version is one version of the application.
type Version struct {
	// +kubebuilder:validation:MaxLength=61
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Base is what the version needs to start and idle.
	// +required
	Base Resources `json:"base,omitzero"`
	// PerUser is what each user adds.
	PerUser Resources `json:"perUser"`
	// Users is the desired count. The current one is in the status.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Users int64 `json:"users"`
	// Template is the version's Pod template, which only the controller reads.
	// The one in force does not change while the version has users.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *runtime.RawExtension `json:"template,omitempty"`
}

// The patterns on quantities bound their exponents, as parsing a huge one takes
// gigabytes.

// Resources is an amount of CPU and memory.
type Resources struct {
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}([a-zA-Z]{1,2}|[eE][-+]?[0-9]{1,2})?$`
	CPU resource.Quantity `json:"cpu,omitzero"`
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}([a-zA-Z]{1,2}|[eE][-+]?[0-9]{1,2})?$`
	Memory resource.Quantity `json:"memory,omitzero"`
}
