package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Anchor holds the anchor Pod's scheduling constraints. Members follow the
// anchor, and take its tolerations and priority class. What the templates ask of
// a node is added to these.
type Anchor struct {
	// Labels are added to the anchor, for the constraints to select.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to the anchor, as to keep an injector's sidecar out of it.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// NodeSelector has labels that the node must have.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity is the anchor's, as in any Pod.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations are the anchor's, as in any Pod.
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// TopologySpreadConstraints are the anchor's, as in any Pod.
	// +optional
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// PriorityClassName takes the place of the templates' for the anchor.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// SchedulerName takes the place of the templates' for the anchor.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`
	// Claims are PersistentVolumeClaims whose volumes its node must be able to reach.
	// +optional
	Claims []string `json:"claims,omitempty"`
}

// Handover is the part of a step in which users move: after the destination
// has grown and is Ready, and before the source shrinks. With neither a webhook
// nor Manual, the step goes straight on.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.webhook) && has(self.manual) && self.manual)",message="give either webhook or manual"
type Handover struct {
	// Webhook is asked to move each step's users.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
	// Manual makes each step wait for "polypod approve".
	// +optional
	Manual bool `json:"manual,omitempty"`
	// DrainSeconds is how long the source keeps its size after the users have
	// moved, so that the requests it is serving can finish. The default is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	DrainSeconds int32 `json:"drainSeconds,omitempty"`
}

// Webhook is an HTTP endpoint behind a Service of the PolyPod's namespace.
type Webhook struct {
	// Service is its name. It must have a selector.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Service string `json:"service"`
	// Port defaults to the Service's first.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// Path is that of the request's URL.
	// +optional
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path,omitempty"`
}

// HandoverRequest is the body of a POST to a Webhook. The same step may be
// sent more than once. 200 and 204 say that its users have moved, and 409 that
// none has or will; after any other answer it is sent again.
type HandoverRequest struct {
	APIVersion string       `json:"apiVersion"`
	Namespace  string       `json:"namespace"`
	Name       string       `json:"name"`
	Step       HandoverStep `json:"step"`
}

// HandoverStep says which users to move.
type HandoverStep struct {
	ID    string `json:"id"`
	From  string `json:"from"`
	To    string `json:"to"`
	Users int64  `json:"users"`
}

// SetHandoverRequest is the HandoverRequest of a PolyPodSet, which has more fields.
type SetHandoverRequest struct {
	APIVersion string `json:"apiVersion"`
	// Kind is SetKind. A PolyPod's request has none.
	Kind      string          `json:"kind,omitempty"`
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Step      SetHandoverStep `json:"step"`
}

// SetHandoverStep is a HandoverStep whose From and To are revisions.
type SetHandoverStep struct {
	HandoverStep `json:",inline"`
	FromService  string `json:"fromService,omitempty"`
	ToService    string `json:"toService,omitempty"`
	// Tenants are the names of those to move, in order. Users includes theirs.
	Tenants []string `json:"tenants,omitempty"`
}
