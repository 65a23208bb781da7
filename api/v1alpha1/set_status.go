package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SetStatus is what a PolyPodSet is now.
type SetStatus struct {
	// Conditions are Ready, Available, Stalled, Replacing and Releasable.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration is the generation that the conditions describe. It is -1
	// until the controller has seen the set.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// RestartedAt is the value of the annotation polypod.io/restartedAt that they describe.
	// +optional
	RestartedAt string `json:"restartedAt,omitempty"`
	// Replicas counts the PolyPods, apart from any beyond spec.replicas that is
	// there to replace another.
	// +optional
	// +kubebuilder:default=0
	Replicas int32 `json:"replicas"`
	// AvailableReplicas counts those that serve every revision that has users.
	// +optional
	// +kubebuilder:default=0
	AvailableReplicas int32 `json:"availableReplicas"`
	// Selector selects the Pods that take traffic: those that serve a revision which has users.
	// +optional
	Selector string `json:"selector,omitempty"`
	// Users sums up the current counts, for display.
	// +optional
	Users string `json:"users,omitempty"`
	// Revisions are those that the replicas run, and their current counts.
	// +optional
	Revisions []RevisionStatus `json:"revisions,omitempty"`
	// Order is the change of counts that is under way.
	// +optional
	Order *SetOrder `json:"order,omitempty"`
	// Waiting are the tenants that are to move once their windows open, soonest first.
	// +optional
	Waiting []WaitingTenants `json:"waiting,omitempty"`
	// Failed are the revisions that have failed a check, while the spec asks for them or they have users.
	// +optional
	Failed []FailedRevision `json:"failed,omitempty"`
	// Served are the revisions that a release has ended on, latest last. Going back to
	// one takes as few steps as fit, with no check and no window.
	// +optional
	Served []string `json:"served,omitempty"`
	// SpentPromotion is the value of the annotation polypod.io/promote-full, once its
	// release has ended or another has taken its place.
	// +optional
	SpentPromotion string `json:"spentPromotion,omitempty"`
	// Refusal is why a step was refused. It holds until the spec changes in more than
	// its replicas.
	// +optional
	Refusal *Refusal `json:"refusal,omitempty"`
	// RefusedSpec is a hash of the spec of the refusal, without its replicas.
	// +optional
	RefusedSpec string `json:"refusedSpec,omitempty"`
	// WaitingSince is when the set began to wait for something other than an
	// order. The progress deadline counts from then.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`
	// Lagging are the replicas that have not done what another has.
	// +optional
	Lagging []LaggingReplica `json:"lagging,omitempty"`
	// TakenOver are the Services of yours that lead to the set alone.
	// +optional
	TakenOver []TakenOverService `json:"takenOver,omitempty"`
	// SharedServices are those that the set leaves alone, as they also select another workload.
	// +optional
	SharedServices []SharedService `json:"sharedServices,omitempty"`
	// Primary is, with handover.routeRefs, the revision on which your Services stay for
	// as long as it has users.
	// +optional
	Primary string `json:"primary,omitempty"`
	// FailedSpread is the last try at moving a replica off a node that it shares, if that failed.
	// +optional
	FailedSpread *FailedSpread `json:"failedSpread,omitempty"`
	// Accepted is what the replicas are to run. Its versions are the revisions.
	// +optional
	Accepted *Accepted `json:"accepted,omitempty"`
	// Budget is the one that the replicas are to have.
	// +optional
	Budget Resources `json:"budget,omitzero"`
	// Sizes are the largest that the replicas of a measured set have reported.
	// +optional
	Sizes *MeasuredSizes `json:"sizes,omitempty"`
	// Handover is the one in force. It is the spec's, once that can take over.
	// +optional
	Handover SetHandover `json:"handover,omitzero"`
}

// TakenOverService is a Service of the user's whose selector the set has narrowed.
type TakenOverService struct {
	Name string `json:"name"`
	// Since is when its endpoints, and any route, were first seen to have followed.
	Since metav1.Time `json:"since"`
}

// SharedService is a Service of the user's that selects both the set and another workload.
type SharedService struct {
	Name string `json:"name"`
	// Selector is the one that it had then. The set decides again if that changes.
	Selector string `json:"selector"`
	// With names the other workload.
	With string `json:"with"`
}

// RevisionStatus is what one revision is now.
type RevisionStatus struct {
	// Name is the version's, followed by a hash. It is the value of the label
	// polypod.io/version on the revision's Pods.
	Name string `json:"name"`
	// Service leads to the revision's Pods in all replicas.
	Service string `json:"service"`
	// Port is the one of that Service to which the route sends requests.
	// +optional
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// Number is higher for a revision that was started later.
	// +optional
	Number int64 `json:"number,omitempty"`
	// Users is the current count, with those of its tenants. An open step has not
	// changed it yet.
	Users int64 `json:"users"`
	// Tenants has the users of each tenant that is on the revision.
	// +optional
	Tenants map[string]int64 `json:"tenants,omitempty"`
	// LastStep is how many users moved to it in the last step that passed its check.
	// +optional
	LastStep int64 `json:"lastStep,omitempty"`
	// HasRun is set once the revision has served on some replica.
	// +optional
	HasRun bool `json:"hasRun,omitempty"`
}

// SetOrder is a set's Order.
type SetOrder struct {
	Order `json:",inline"`
	// Tenants has the users of each tenant that a step moves, which are part of
	// Users. With no From, it has the new weight of each tenant that signs up,
	// changes or, at 0, leaves.
	// +optional
	// +mapType=atomic
	Tenants map[string]int64 `json:"tenants,omitempty"`
	// RoutedAt is when its last drain began, to the microsecond.
	// +optional
	RoutedAt *metav1.MicroTime `json:"routedAt,omitempty"`
	// Check is absent if the step is not checked, as in a rollback.
	// +optional
	Check *StepCheck `json:"check,omitempty"`
	// Undo is set once the step's users are to move back. It then goes through
	// HandingOver, Routing and Draining again, and ends with the counts as they were.
	// +optional
	Undo bool `json:"undo,omitempty"`
}

// Handover returns the move that a webhook or a person is asked for: the step, or
// its reverse, which has an id of its own.
func (o *SetOrder) Handover() Order {
	move := o.Order
	if o.Undo {
		move.ID, move.From, move.To = o.ID+"-undo", o.To, o.From
	}
	return move
}

// LaggingReplica is a replica that will be replaced unless it catches up.
type LaggingReplica struct {
	Name  string      `json:"name"`
	Since metav1.Time `json:"since"`
}

// FailedSpread is a time at which some nodes had no room for a replica.
type FailedSpread struct {
	// Nodes is a hash of their names.
	Nodes string      `json:"nodes"`
	At    metav1.Time `json:"at"`
}
