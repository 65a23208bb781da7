package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The controller's two roles talk through the status. The cluster role decides,
// and writes Accepted and Order. The node role has the agent carry them out,
// and writes Report.

// Accepted is the latest spec that was found to have a plan, along with any
// removed version that still has users.
type Accepted struct {
	// Revision rises whenever the other fields change.
	Revision int64 `json:"revision"`
	// +optional
	SharedMemory resource.Quantity `json:"sharedMemory,omitzero"`
	// +optional
	SharedFiles []string `json:"sharedFiles,omitempty"`
	// +optional
	Resize Resize `json:"resize,omitempty"`
	// +optional
	ReserveStep int64 `json:"reserveStep,omitempty"`
	// +optional
	CPULending CPULending `json:"cpuLending,omitempty"`
	// +optional
	Measured *Measured `json:"measured,omitempty"`
	// Versions are as the spec had them. Their users are not the present counts.
	Versions []Version `json:"versions"`
}

// Order is a change of the counts that the controller has asked the node to
// make: a step that moves users, or with no From, a new count for one version.
type Order struct {
	// ID is the step's, for the webhook and for "polypod approve". It stays the
	// same if the PolyPod is rebuilt.
	ID string `json:"id"`
	// From is the version that the users leave.
	// +optional
	From string `json:"from,omitempty"`
	// To is the version that they move to.
	To string `json:"to"`
	// Users is how many move, or with no From, the new count.
	Users int64 `json:"users"`
	// Leave is how many From will have after the last step.
	// +optional
	Leave int64 `json:"leave,omitempty"`
	Phase Phase `json:"phase"`
	// Since is when the phase began. In a set, each restart that makes room for it sets it again.
	Since metav1.Time `json:"since"`
	// Target is a hash of what the spec asked for when the order was given.
	Target string `json:"target"`
}

// Phase is how far an Order has come.
type Phase string

// A step is Growing, HandingOver, Draining and Committing in turn. It skips the
// second if there is no handover, and the third if there is no drainSeconds. It
// can be Aborting until its users have moved. An Order that is no step is
// Setting, or Aborting.
//
// A set's step is also Routing, after HandingOver, if the set has a route or the
// one Service, and Checking before Committing. A set changes one count through the same phases as a step.
const (
	PhaseSetting     Phase = "Setting"
	PhaseGrowing     Phase = "Growing"
	PhaseHandingOver Phase = "HandingOver"
	PhaseRouting     Phase = "Routing"
	PhaseDraining    Phase = "Draining"
	PhaseChecking    Phase = "Checking"
	PhaseCommitting  Phase = "Committing"
	PhaseAborting    Phase = "Aborting"
)

// Report is the node's progress in applying status.accepted and carrying out status.order.
type Report struct {
	// Anchor is the name of the anchor Pod that the report is about.
	// +optional
	Anchor string `json:"anchor,omitempty"`
	// Accepted is the revision of status.accepted that the agent has in force.
	// +optional
	Accepted int64 `json:"accepted,omitempty"`
	// Budget is the one that the agent has in force.
	// +optional
	Budget Resources `json:"budget,omitzero"`
	// Begun is the order's id, once the agent has admitted its step and grown
	// the destination.
	// +optional
	Begun string `json:"begun,omitempty"`
	// Done is the id of the last order to have ended. The counts in the status
	// include an order's effect from then on, and not before.
	// +optional
	Done string `json:"done,omitempty"`
	// Problem says what the node is waiting for.
	// +optional
	Problem string `json:"problem,omitempty"`
	// WaitsForMemory is set if that is memory which some version holds beyond its size.
	// +optional
	WaitsForMemory bool `json:"waitsForMemory,omitempty"`
	// NeededBytes is, in a measured replica, the budget with which the agent would take what it has refused.
	// +optional
	NeededBytes int64 `json:"neededBytes,omitempty"`
	// Sizes are those that the agent has worked out for a measured replica.
	// +optional
	Sizes *MeasuredSizes `json:"sizes,omitempty"`
	// Heartbeats is set if the node role renews a Lease named after its node.
	// The report is then not trusted while that Lease has expired.
	// +optional
	Heartbeats bool `json:"heartbeats,omitempty"`
	// Usage is what the agent has measured.
	// +optional
	Usage *Usage `json:"usage,omitempty"`
	// Conditions are the agent's.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Refusal is a handover's refusal of a step.
type Refusal struct {
	// Generation is that of the spec which asked for the step.
	Generation int64  `json:"generation"`
	Message    string `json:"message"`
}
