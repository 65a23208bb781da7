package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The defaults of Checks.Seconds.
const (
	DefaultCheckSeconds            = 10
	DefaultCheckSecondsWithMetrics = 60
)

// Checks says how a step's destination is judged, once it has the step's users and
// before the source shrinks. A restart, an OOM kill or lost readiness always fails it.
type Checks struct {
	// Seconds is how long to watch the destination. The default is 10, or 60 if there
	// are metrics. The time starts with the source's drain, or with metrics, after that.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=86400
	Seconds int32 `json:"seconds,omitempty"`
	// Metrics are read at the end of that time, from the Prometheus that PolyPod's
	// chart names. All must be within their bounds.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Metrics []Metric `json:"metrics,omitempty"`
	// OnFailure is Rollback, the default, or Hold, which leaves the step open until
	// "polypod promote", "polypod retry" or an edit.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// FailurePolicy is what becomes of a revision that fails a check.
//
// +kubebuilder:validation:Enum=Rollback;Hold
type FailurePolicy string

// The values of Checks.OnFailure.
const (
	OnFailureRollback FailurePolicy = "Rollback"
	OnFailureHold     FailurePolicy = "Hold"
)

// Metric is a PromQL query that gives one number, and the bounds of a good one. Any
// other answer holds the release.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",message="give min, max or both"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || double(self.min) <= double(self.max)",message="min is above max, so no value could pass"
type Metric struct {
	// Name identifies the metric in messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Query may use $window, which is checks.seconds as a duration, and between
	// quotes $namespace, $set, and the destination's $revision and $service.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`
	// Min is the least value that passes.
	// +optional
	Min *float64 `json:"min,omitempty"`
	// Max is the greatest value that passes.
	// +optional
	Max *float64 `json:"max,omitempty"`
}

// StepCheck is how far the check of an open step has come.
type StepCheck struct {
	// Since is when the watch began. It is absent while the destination is down on
	// some replica through no fault of its own, and the watch then starts over.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
	// Faults has the destination's count of faults on each replica, from before the check.
	// +optional
	// +mapType=atomic
	Faults map[string]int32 `json:"faults,omitempty"`
	// UndoRefused is set if the handover has refused to move the users back.
	// +optional
	UndoRefused bool `json:"undoRefused,omitempty"`
}

// FailedRevision is one that has failed a check. It gets no more users until its
// template changes, or "polypod retry" is run.
type FailedRevision struct {
	Name string `json:"name"`
	// Message says what the check found.
	Message string `json:"message"`
	// RollbackTo is the earlier revision of its version that takes its place, if there is one.
	// +optional
	RollbackTo string `json:"rollbackTo,omitempty"`
	// Retry is the value that the annotation polypod.io/retry had at the time.
	// +optional
	Retry string `json:"retry,omitempty"`
}
