package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PolyPod keeps the versions of one application on one node, in one budget.
//
// +kubebuilder:object:root=true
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
	Budget Resources `json:"budget"`
	// SharedMemory is the part of the budget set aside for common libraries.
	// +optional
	SharedMemory resource.Quantity `json:"sharedMemory,omitzero"`
	// SharedFiles are globs, absolute within the image, of files to charge to
	// the shared cgroup besides the entry point's libraries.
	// +optional
	SharedFiles []string `json:"sharedFiles,omitempty"`
	// Resize is how a version changes size. The default is InPlace.
	// +optional
	Resize Resize `json:"resize,omitempty"`
	// ReserveStep refuses added users that would leave no room for a step of
	// this many.
	// +optional
	ReserveStep int64 `json:"reserveStep,omitempty"`
	// Versions are the application's versions, oldest first.
	Versions []Version `json:"versions"`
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

// Version is one version of the application.
type Version struct {
	Name string `json:"name"`
	// Base is what the version needs to start and idle.
	Base Resources `json:"base,omitzero"`
	// PerUser is what each user adds.
	PerUser Resources `json:"perUser"`
	// Users is the desired count. The current one is in the status.
	// +optional
	Users int64 `json:"users"`
}

// Resources is an amount of CPU and memory.
type Resources struct {
	// +optional
	CPU resource.Quantity `json:"cpu,omitzero"`
	// +optional
	Memory resource.Quantity `json:"memory,omitzero"`
}
