package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A set and its replicas talk through each PolyPod. The set writes the spec: its
// revisions as the versions, its counts as their users, and Replica. The cluster
// role makes the PolyPod so, and answers in ReplicaStatus.

// Replica makes a PolyPod one of a set's.
type Replica struct {
	// Set is the name of the PolyPodSet.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Set string `json:"set"`
	// State says whether its Pods belong in the set's Services.
	State ReplicaState `json:"state"`
	// Scale is what the PolyPod's scale subresource reports. A PodDisruptionBudget with
	// maxUnavailable or a percentage asks that how many Pods to expect, so it is 0 for a
	// replica beyond the set's number.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Enum=0;1
	Scale int32 `json:"scale"`
	// Step is the set's open step. The replica grows the destination and keeps the
	// step open until it leaves the spec. It then commits the step if the users
	// of the versions say that it was taken, and otherwise aborts it.
	// +optional
	Step *ReplicaStep `json:"step,omitempty"`
	// Live is the revision to which the users' Services are to lead. Its Pods that serve
	// get the label polypod.io/live, and the other revisions' then lose it.
	// +optional
	// +kubebuilder:validation:MaxLength=61
	Live string `json:"live,omitempty"`
	// Retiring are the revisions that have no users in this spec, and that the set is about to stop.
	// +optional
	Retiring []string `json:"retiring,omitempty"`
	// NextBudget is set while the budget changes in place. The replica has its anchor hold both
	// budgets, the set then writes this one in spec.budget, and the anchor shrinks to it.
	// +optional
	NextBudget *Resources `json:"nextBudget,omitempty"`
	// StartBudgets has the smallest earlier budget in which each revision's Pod may have started.
	// The largest size that the Pod was told comes from that budget.
	// +optional
	StartBudgets map[string]Resources `json:"startBudgets,omitempty"`
	// LeastSizes are, during a measured set's release, the largest sizes that any of its replicas has measured.
	// +optional
	LeastSizes *MeasuredSizes `json:"leastSizes,omitempty"`
	// MinReadySeconds is the set's.
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// Restart is a Pod to restart, as it keeps memory that a release needs.
	// +optional
	Restart *ReplicaRestart `json:"restart,omitempty"`
	// MayRestart is set if the set restarts a revision that keeps its memory.
	// +optional
	MayRestart bool `json:"mayRestart,omitempty"`
	// SpreadTo, if set, has the host names of the nodes on which its anchor may run. The
	// replica is there to replace one that shares a node.
	// +optional
	SpreadTo []string `json:"spreadTo,omitempty"`
	// NeedsAll has a replica that is joining look for another node if any revision
	// cannot be scheduled on its own.
	// +optional
	NeedsAll bool `json:"needsAll,omitempty"`
	// Record is what else the set would need to go on if it lost its status, such
	// as where its tenants are. The replica does not read it.
	// +optional
	Record string `json:"record,omitempty"`
}

// ReplicaState is how far a replica is through its life.
//
// +kubebuilder:validation:Enum=Joining;Serving;Leaving
type ReplicaState string

const (
	// ReplicaJoining gets no traffic yet, and no step waits for it.
	ReplicaJoining ReplicaState = "Joining"
	// ReplicaServing is in the Services, and every step waits for it.
	ReplicaServing ReplicaState = "Serving"
	// ReplicaLeaving is taken out of the Services, and then deleted.
	ReplicaLeaving ReplicaState = "Leaving"
)

// ReplicaStep is a set's step, with the fields of its Order.
type ReplicaStep struct {
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`
	// +kubebuilder:validation:MaxLength=61
	From string `json:"from"`
	// +kubebuilder:validation:MaxLength=61
	To string `json:"to"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Users int64 `json:"users"`
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Leave int64 `json:"leave,omitempty"`
	// MayShrink is set if a measured set would take a smaller step, rather than have an anchor grow for this one.
	// +optional
	MayShrink bool `json:"mayShrink,omitempty"`
}

// ReplicaRestart has a replica take a Pod out of the Services, let it drain, and replace it.
type ReplicaRestart struct {
	// +kubebuilder:validation:MaxLength=61
	Revision string `json:"revision"`
	PodUID   string `json:"podUID"`
	// +optional
	DrainSeconds int32 `json:"drainSeconds,omitempty"`
}

// KeptMemory is memory that a replica waits for, and a revision has not given back.
type KeptMemory struct {
	// Revision is the one to restart first, and PodUID that of its Pod.
	Revision string `json:"revision"`
	PodUID   string `json:"podUID"`
	// Since is when the wait began.
	Since metav1.Time `json:"since"`
}

// ReplicaStatus is what a replica tells its set, about status.observedGeneration.
type ReplicaStatus struct {
	// Behind says why its counts are not yet the spec's. It is empty once they are.
	// +optional
	Behind string `json:"behind,omitempty"`
	// Infeasible is set if it has missed steps, and no plan from its counts to the spec's fits its budget.
	// +optional
	Infeasible bool `json:"infeasible,omitempty"`
	// Growing says why it has not grown for the spec's step. It is empty once it
	// has, and if there is no step.
	// +optional
	Growing string `json:"growing,omitempty"`
	// +optional
	Versions []ReplicaVersion `json:"versions,omitempty"`
	// Disrupted says which Pod the cluster or a person has taken from it, while it has no other.
	// +optional
	Disrupted string `json:"disrupted,omitempty"`
	// HeldUp names a retired revision's Pod that is slow to exit, while a release waits for that.
	// +optional
	HeldUp string `json:"heldUp,omitempty"`
	// NeedsLongerGrace is set if its anchor could end before a member has had its grace period.
	// +optional
	NeedsLongerGrace bool `json:"needsLongerGrace,omitempty"`
	// LeftAt is when a replica that is Leaving had no Pod in the Services any more.
	// +optional
	LeftAt *metav1.Time `json:"leftAt,omitempty"`
	// ScheduledAt is when it first had a node.
	// +optional
	ScheduledAt metav1.Time `json:"scheduledAt,omitzero"`
	// NoRoom is why no node takes its anchor, or a quota has turned one of its Pods away.
	// +optional
	NoRoom string `json:"noRoom,omitempty"`
	// +optional
	Kept *KeptMemory `json:"kept,omitempty"`
	// Draining is the Pod of spec.replica.restart, once that is in no Service.
	// +optional
	Draining *DrainingPod `json:"draining,omitempty"`
	// Resize is how far its anchor has come, with spec.replica.nextBudget or with the reservation.
	// +optional
	Resize *AnchorResize `json:"resize,omitempty"`
	// Reservation is a measured replica's.
	// +optional
	Reservation *Reservation `json:"reservation,omitempty"`
	// CannotResize says what a measured replica lacks, and why its anchor cannot be resized for that.
	// +optional
	CannotResize string `json:"cannotResize,omitempty"`
}

// AnchorResize is the change of a running anchor's resources.
type AnchorResize struct {
	// Budget is a declared replica's next.
	// +optional
	Budget Resources   `json:"budget,omitzero"`
	Phase  ResizePhase `json:"phase"`
	// Since is when the phase began.
	Since metav1.Time `json:"since"`
	// Refusal says why the last try has failed. It stays until a try succeeds.
	// +optional
	Refusal string `json:"refusal,omitempty"`
}

// ResizePhase is how far an AnchorResize has come.
type ResizePhase string

const (
	// ResizeRequested waits for the kubelet.
	ResizeRequested ResizePhase = "Requested"
	// ResizeWithdrawn has failed, and asks for no more than the anchor has until it is tried again.
	ResizeWithdrawn ResizePhase = "Withdrawn"
	// ResizeGranted has an anchor that holds the new budget, which the agent has yet to take up.
	ResizeGranted ResizePhase = "Granted"
	// ResizeDone has the new budget in force, in an anchor of just that size.
	ResizeDone ResizePhase = "Done"
)

// DrainingPod is a Pod that gets no new requests.
type DrainingPod struct {
	UID   string      `json:"uid"`
	Since metav1.Time `json:"since"`
}

// Version returns what the status says of a revision. The status may be nil.
func (s *ReplicaStatus) Version(name string) ReplicaVersion {
	if s != nil {
		if i := slices.IndexFunc(s.Versions, func(v ReplicaVersion) bool { return v.Name == name }); i >= 0 {
			return s.Versions[i]
		}
	}
	return ReplicaVersion{Name: name, Problem: name + " has no Pod"}
}

// ReplicaVersion is how one of a set's revisions does in one replica.
type ReplicaVersion struct {
	Name string `json:"name"`
	// Serving is set if it has a Ready Pod that the set's Services select.
	// +optional
	Serving bool `json:"serving,omitempty"`
	// Live is set if that Pod has the label polypod.io/live.
	// +optional
	Live bool `json:"live,omitempty"`
	// Listed is set if the endpoints of its Service have that Pod.
	// +optional
	Listed bool `json:"listed,omitempty"`
	// Reachable is set once every proxy has had the time to learn of that Pod.
	// +optional
	Reachable bool `json:"reachable,omitempty"`
	// Problem says why users could not move to it: it has no Pod that is Ready,
	// stays up and has the right size.
	// +optional
	Problem string `json:"problem,omitempty"`
	// Reason is the kubelet's word for why that Pod does not run, such as OOMKilled or
	// ImagePullBackOff, if it will take more than time.
	// +optional
	Reason string `json:"reason,omitempty"`
	// OnlyUnready is set if that Pod runs and stays up, and all that it lacks is readiness.
	// +optional
	OnlyUnready bool `json:"onlyUnready,omitempty"`
	// Stranded is set if it has users, and the node that has run it no longer can.
	// The set then replaces the replica.
	// +optional
	Stranded bool `json:"stranded,omitempty"`
	// Unschedulable is set if its Pod has waited in vain for the replica's node.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Unplaced is set if its Pod runs outside the replica's cgroup, and a new one would not.
	// +optional
	Unplaced bool `json:"unplaced,omitempty"`
	// Faults counts its restarts, its OOM kills and the times that it lost
	// readiness, apart from those that the node or the cluster was to blame for.
	// +optional
	Faults int32 `json:"faults,omitempty"`
	// LastFault describes the latest.
	// +optional
	LastFault string `json:"lastFault,omitempty"`
	// UnreadyAt is set for a few seconds after it has lost readiness, until it is
	// known whether the node is to blame.
	// +optional
	UnreadyAt metav1.Time `json:"unreadyAt,omitzero"`
	// Pod is how its Pod was last seen, against which the next fault will show.
	// +optional
	Pod PodHealth `json:"pod,omitzero"`
}

// PodHealth is what changes when a Pod has a fault, however brief.
type PodHealth struct {
	UID string `json:"uid"`
	// Restarts are those of all its containers.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`
	// OOMKills are those of its version, as the agent counts them.
	// +optional
	OOMKills int64 `json:"oomKills,omitempty"`
	// ReadySince is absent unless all its containers are ready.
	// +optional
	ReadySince metav1.Time `json:"readySince,omitzero"`
}
