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
// +kubebuilder:subresource:scale:specpath=.spec.replica.scale,statuspath=.status.replica.scale
// +kubebuilder:selectablefield:JSONPath=`.status.node`
// +kubebuilder:selectablefield:JSONPath=`.spec.replica.set`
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
	// Status has a default, as Flux takes a resource that has none for healthy.
	// +optional
	// +kubebuilder:default={}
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

// The CEL rules refuse what the controller could never run, and keep to this:
//
//   - A rule that spans fields passes a value that has not changed, so that an
//     object stored without the rule can still be edited, and its status written.
//     It says "a in [b]", as the estimated cost of "a == b" has no bound.
//   - Rules for versions are on Spec.Versions, as Version is in the status too.
//   - Rules run even on a value that fails its pattern, so none may parse a
//     quantity with a long exponent, which takes gigabytes.
//   - Kubernetes 1.32 takes an int-or-string to be 3 MB long, so quantity() and
//     string() cost too much for 64 versions. The least base is therefore checked
//     for plain numbers and the usual units, and the controller checks the rest.
//   - No rule can read an amount of CPU; see Resources.

// Spec is the desired state of a PolyPod.
//
// +kubebuilder:validation:XValidation:rule="has(self.budget) || has(self.measured)",fieldPath=".budget",reason=FieldValueRequired,message="give both cpu and memory"
// +kubebuilder:validation:XValidation:rule="has(self.measured) || self.versions.all(v, has(v.base))",fieldPath=".versions",reason=FieldValueRequired,message="give each version a base, with both cpu and memory"
// +kubebuilder:validation:XValidation:rule="!has(self.measured) || has(self.replica)",fieldPath=".measured",message="only a set's replica is measured; use a PolyPodSet with a template"
// +kubebuilder:validation:XValidation:rule=`oldSelf.hasValue() && self.?sharedMemory in [oldSelf.value().?sharedMemory] || !has(self.sharedMemory) || !has(self.budget) || !has(self.budget.memory) || type(self.sharedMemory) == string && (self.sharedMemory.matches('[eE].?[0-9]{3}') || !isQuantity(self.sharedMemory)) || type(self.budget.memory) == string && (self.budget.memory.matches('[eE].?[0-9]{3}') || !isQuantity(self.budget.memory)) || !quantity(string(self.sharedMemory)).isLessThan(quantity('0')) && quantity(string(self.sharedMemory)).isLessThan(quantity(string(self.budget.memory)))`,message="must be 0 or more, and less than spec.budget.memory",fieldPath=".sharedMemory",optionalOldSelf=true
// +kubebuilder:validation:XValidation:rule=`has(self.replica) && has(oldSelf.replica) || !has(self.budget) || !has(oldSelf.budget) || !has(self.budget.memory) || type(self.budget.memory) == string && (self.budget.memory.matches('[eE].?[0-9]{3}') || !isQuantity(self.budget.memory)) || quantity(string(self.budget.memory)).compareTo(quantity(string(oldSelf.budget.memory))) == 0`,message="the budget is immutable; for another, create a new PolyPod",fieldPath=".budget.memory"
type Spec struct {
	// Budget is the CPU and memory limit of all versions together, during a
	// release too. It is immutable, except in a replica of a set. A measured
	// replica has none.
	// +optional
	// +kubebuilder:validation:XValidation:rule="has(self.memory)",message="give both cpu and memory"
	// +kubebuilder:validation:XValidation:rule=`oldSelf.hasValue() && self.?memory in [oldSelf.value().?memory] || !has(self.memory) || type(self.memory) == string && (self.memory.matches('[eE].?[0-9]{3}') || !isQuantity(self.memory)) || quantity(string(self.memory)).isGreaterThan(quantity('0')) && !quantity(string(self.memory)).isGreaterThan(quantity('32Pi'))`,message="must be more than 0, and 32Pi at most",fieldPath=".memory",optionalOldSelf=true
	Budget Resources `json:"budget,omitzero"`
	// SharedMemory is the part of budget.memory that is reserved for the page
	// cache of libraries that the versions have in common. It must be less than
	// budget.memory.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$`
	SharedMemory resource.Quantity `json:"sharedMemory,omitzero"`
	// SharedFiles are globs of further files whose page cache counts against
	// sharedMemory, besides the entry point's libraries. Each is an absolute path
	// in the image, with no "." or ".." and no trailing slash, such as /usr/lib/*.so.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^(/([^/.][^/]*|\.[^/.][^/]*|\.\.[^/]+))+$`
	// +kubebuilder:validation:XValidation:rule=`oldSelf.hasValue() && self == oldSelf.value() || self.all(glob, glob.matches(r'(?s)^([^\\\[]|\\.|\[\^?(([^\\\]-]|\\.)(-([^\\\]-]|\\.))?)+\])*$'))`,message="a glob has a malformed character class, or ends in a backslash",optionalOldSelf=true
	SharedFiles []string `json:"sharedFiles,omitempty"`
	// Resize is how a version's CPU and memory limits change: InPlace resizes the
	// running container, and Restart replaces its Pod. The default is InPlace.
	// +optional
	Resize Resize `json:"resize,omitempty"`
	// ReserveStep keeps headroom for a release: users are added only while a step
	// that moves this many users would still fit in the budget.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	ReserveStep int64 `json:"reserveStep,omitempty"`
	// CPULending says whether a version may use the CPU that the others leave
	// idle. Its own size is guaranteed either way. The default is Never.
	// +optional
	CPULending CPULending `json:"cpuLending,omitempty"`
	// Versions are the application's versions, oldest first.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule=`oldSelf.hasValue() && self.?base.?memory in [oldSelf.value().?base.?memory] || !has(self.base) || has(self.base.memory) && (type(self.base.memory) == int || self.base.memory.charAt(size(self.base.memory) - 1) in ['0','1','2','3','4','5','6','7','8','9'] ? double(self.base.memory) > 4194303.0 : !(self.base.memory in ['0Mi','1Mi','2Mi','3Mi','0M','1M','2M','3M','4M']))`,message="must be 4Mi or more; give what the version needs to start and idle",fieldPath=".base.memory",optionalOldSelf=true
	// +kubebuilder:validation:items:XValidation:rule=`oldSelf.hasValue() && self.?perUser.?memory in [oldSelf.value().?perUser.?memory] || !has(self.perUser.memory) || type(self.perUser.memory) != int || self.perUser.memory >= 0`,message="must be 0 or more",fieldPath=".perUser.memory",optionalOldSelf=true
	// +listType=map
	// +listMapKey=name
	Versions []Version `json:"versions"`

	// Only the controller reads the fields from here on.

	// Anchor has the scheduling constraints of the anchor Pod, which reserves the
	// budget on a node. All versions run on that node. A change takes effect when
	// the anchor is next created.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`!has(self.topologySpreadConstraints) || self.topologySpreadConstraints.all(c, c.maxSkew >= -2147483648 && c.maxSkew <= 2147483647 && (!has(c.minDomains) || c.minDomains >= -2147483648 && c.minDomains <= 2147483647))`,message="maxSkew and minDomains must fit in 32 bits",fieldPath=".topologySpreadConstraints"
	// +kubebuilder:validation:XValidation:rule=`!has(self.affinity) || !has(self.affinity.nodeAffinity) || !has(self.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= -2147483648 && term.weight <= 2147483647)`,message="a weight does not fit in 32 bits; give 1 to 100",fieldPath=".affinity.nodeAffinity"
	// +kubebuilder:validation:XValidation:rule=`!has(self.affinity) || !has(self.affinity.podAffinity) || !has(self.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= -2147483648 && term.weight <= 2147483647)`,message="a weight does not fit in 32 bits; give 1 to 100",fieldPath=".affinity.podAffinity"
	// +kubebuilder:validation:XValidation:rule=`!has(self.affinity) || !has(self.affinity.podAntiAffinity) || !has(self.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term, term.weight >= -2147483648 && term.weight <= 2147483647)`,message="a weight does not fit in 32 bits; give 1 to 100",fieldPath=".affinity.podAntiAffinity"
	Anchor Anchor `json:"anchor,omitzero"`
	// Handover is how each step's users are moved from one version to another: by
	// a webhook, or by hand.
	// +optional
	Handover Handover `json:"handover,omitzero"`
	// Steps lists how many users each step of a release moves from an older
	// version to a newer. A rollback takes them in reverse. The default is the
	// fewest steps that fit in the budget.
	// +optional
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=1000000
	Steps []int64 `json:"steps,omitempty"`
	// Paused stops a release after the step in progress. No version's user count
	// changes until it is unset.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// ProgressDeadlineSeconds is how long a step may stay in one phase, or the
	// PolyPod stay unready between steps, before the Stalled condition is set.
	// Nothing is rolled back. The default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
	// PreStopSeconds is how long a version's Pod keeps serving after it is deleted,
	// so that its endpoints drain. The default is 15.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	PreStopSeconds *int64 `json:"preStopSeconds,omitempty"`
	// Replica is written by a PolyPodSet, on the PolyPods that it makes.
	// +optional
	Replica *Replica `json:"replica,omitempty"`
	// Measured is written by a measured PolyPodSet, in place of a budget and sizes.
	// +optional
	Measured *Measured `json:"measured,omitempty"`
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
	// Name identifies the version. Its Service is named after the PolyPod and this.
	// +kubebuilder:validation:MaxLength=61
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Base is the CPU and memory that the version needs to start and idle. To
	// run, it must have at least 10m and 4Mi. A measured revision has none.
	// +optional
	Base Resources `json:"base,omitzero"`
	// PerUser is the CPU and memory that each user adds. The version's limits are
	// base + perUser * users.
	PerUser Resources `json:"perUser"`
	// Users is the desired number of users. The current one is in status.versions.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Users int64 `json:"users"`
	// Template is the version's Pod template, which only the controller reads.
	// It is immutable while the version has users; to change it, add a version.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *runtime.RawExtension `json:"template,omitempty"`
}

// IsMeasured reports whether the version has no declared size.
func (v *Version) IsMeasured() bool { return v.Base.Memory.IsZero() }

// The patterns on quantities bound the exponent, and MaxLength keeps a long value from
// the CEL rules. They let a wrong unit through to the chart's admission policy for
// quantities, which has a plain message for it.
//
// A CRD has no type for both 0.5 and "500m". So CPU has none, and its rules are in that
// policy too. controller-gen puts a pattern only on a type, which "make generate" removes.

// Resources is an amount of CPU and memory.
type Resources struct {
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$`
	// +kubebuilder:pruning:PreserveUnknownFields
	CPU resource.Quantity `json:"cpu,omitzero"`
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$`
	Memory resource.Quantity `json:"memory,omitzero"`
}
