package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Status is what a PolyPod is now. In the custom resource, the controller's node
// role writes revision, cgroup, allocated, slots, versions, step, strays and
// report, and its cluster role writes the rest.
type Status struct {
	// Revision is the agent's, which rises with every change.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// Cgroup is the parent cgroup.
	// +optional
	Cgroup string `json:"cgroup,omitempty"`
	// Allocated is what all members hold or have reserved.
	// +optional
	Allocated Resources `json:"allocated,omitzero"`
	// Slots is how many more users fit, on whichever version, while a
	// migration stays possible.
	// +optional
	// +kubebuilder:default=0
	Slots int64 `json:"slots"`
	// Versions have each version's current count, its size, its slots and its containers.
	// +optional
	Versions []VersionStatus `json:"versions,omitempty"`
	// Step is the step that is open at the agent. Its id is the order's, followed
	// by the anchor's name.
	// +optional
	Step *Step `json:"step,omitempty"`
	// Strays are containers that count against the budget but serve no version:
	// a second Pod of one, or the Pod of one that has been removed.
	// +optional
	Strays []Instance `json:"strays,omitempty"`
	// Report is the node's progress in applying status.accepted and carrying out status.order.
	// +optional
	Report Report `json:"report,omitzero"`

	// Conditions are Applied, Ready and Stalled, and those of the agent.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration is the generation that the conditions describe. It is -1
	// until the controller has seen the PolyPod.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Users sums up the current counts, for display.
	// +optional
	Users string `json:"users,omitempty"`
	// Anchor is the name of the anchor Pod. Each rebuild makes a new one.
	// +optional
	Anchor string `json:"anchor,omitempty"`
	// Node is where the anchor runs.
	// +optional
	Node string `json:"node,omitempty"`
	// Accepted is the spec that the node is to run.
	// +optional
	Accepted *Accepted `json:"accepted,omitempty"`
	// Order is the change of counts that the node is to make.
	// +optional
	Order *Order `json:"order,omitempty"`
	// Refusal is why a step was refused. It holds until the spec changes.
	// +optional
	Refusal *Refusal `json:"refusal,omitempty"`
	// WaitingSince is when the PolyPod began to wait for something other than an
	// order. The progress deadline counts from then.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`
	// History is what the controller remembers of earlier Pods.
	// +optional
	History []PodHistory `json:"history,omitempty"`
	// Search is set while the anchor is being moved to a node that can run the members too.
	// +optional
	Search *NodeSearch `json:"search,omitempty"`
	// Replica is what one of a set's PolyPods tells the set.
	// +optional
	Replica *ReplicaStatus `json:"replica,omitempty"`
}

// NodeSearch is where an anchor has been, and a member could not follow.
type NodeSearch struct {
	// Tried are the nodes that the next anchor avoids.
	Tried []string `json:"tried"`
	// Why is what the scheduler said of the member on the last of them.
	Why string `json:"why"`
}

// PodHistory is what became of the Pods of one version, or of the anchors.
type PodHistory struct {
	// Version is empty for the anchors.
	// +optional
	Version string `json:"version,omitempty"`
	// HasRun is set once the version has run under the present anchor.
	// +optional
	HasRun bool `json:"hasRun,omitempty"`
	// Failures counts the Pods in a row that failed, as for passing a limit on
	// their storage. The wait before the next Pod grows with this count.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// FailedPodUID is that of the last of them.
	// +optional
	FailedPodUID string `json:"failedPodUID,omitempty"`
	// Crashes counts the restarts of a container that has yet to stay up. It
	// outlives the Pod, so that a new one is not trusted at once.
	// +optional
	Crashes int32 `json:"crashes,omitempty"`
	// LastRunSeconds is how long the last Pod or container to end so had run.
	// +optional
	LastRunSeconds int64 `json:"lastRunSeconds,omitempty"`
	// TemplateHash is that of the template which failed. Another starts afresh.
	// +optional
	TemplateHash string `json:"templateHash,omitempty"`
	// +optional
	Readiness ReadinessHistory `json:"readiness,omitzero"`
}

// ReadinessHistory is how steadily a version's newest Pod has been Ready.
type ReadinessHistory struct {
	PodUID string `json:"podUID"`
	// ReadySince is absent while it is not Ready.
	// +optional
	ReadySince metav1.Time `json:"readySince,omitzero"`
	// Flaps counts the times in a row that it has lost readiness within a minute.
	// +optional
	Flaps int32 `json:"flaps,omitempty"`
	// LastSpellSeconds is how long it had been Ready before the last of those.
	// +optional
	LastSpellSeconds int64 `json:"lastSpellSeconds,omitempty"`
}

// VersionStatus is what one version is now.
type VersionStatus struct {
	Name string `json:"name"`
	// Users is the current count. An open step has not changed it yet.
	Users int64 `json:"users"`
	// Desired is the size that the count, and any open step, call for.
	// +optional
	Desired Resources `json:"desired,omitzero"`
	// Allocated is what the version is charged.
	// +optional
	Allocated Resources `json:"allocated,omitzero"`
	// Deferred is set while its memory usage keeps it from shrinking.
	// +optional
	Deferred bool `json:"deferred,omitempty"`
	// Partner is the version that Slots and LargestStep refer to.
	// +optional
	Partner string `json:"partner,omitempty"`
	// Slots is how many more users fit while a migration stays possible.
	// +optional
	Slots int64 `json:"slots"`
	// LargestStep is the largest step to the partner that would be admitted.
	// +optional
	LargestStep int64 `json:"largestStep"`
	// OOMKills counts its processes that were killed for memory since the agent started.
	// +optional
	OOMKills int64 `json:"oomKills,omitempty"`
	// +optional
	Instances []Instance `json:"instances,omitempty"`
}

// Instance is the managed container of one member Pod.
type Instance struct {
	PodName     string `json:"podName"`
	PodUID      string `json:"podUID"`
	ContainerID string `json:"containerID"`
	// Placed is set if it is inside the PolyPod's cgroup.
	Placed  bool `json:"placed"`
	Running bool `json:"running"`
	// Limits are read from its cgroup, without any loan of CPU. An absent one
	// is unlimited.
	// +optional
	Limits Resources `json:"limits,omitzero"`
	// Outdated is set, under Restart, if its Pod should be replaced.
	// +optional
	Outdated bool `json:"outdated,omitempty"`
	// Placeable is set if it is not placed, and would be if it were started again.
	// +optional
	Placeable bool `json:"placeable,omitempty"`
}

// Step is a move of users that has begun and not yet ended.
type Step struct {
	ID        string      `json:"id"`
	From      string      `json:"from"`
	To        string      `json:"to"`
	Users     int64       `json:"users"`
	BeginTime metav1.Time `json:"beginTime"`
}
