package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tenant is a named group of users. It is always on one revision, and moves whole.
type Tenant struct {
	// Name identifies the tenant, to the webhook and in the route's tenantHeader.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Users is the tenant's weight: how many times perUser it costs.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Users int64 `json:"users,omitempty"`
	// Version is the one whose newest revision is to serve the tenant. It may be
	// left out if the set has only one.
	// +optional
	// +kubebuilder:validation:MaxLength=61
	Version string `json:"version,omitempty"`
	// Hostnames are the hosts whose requests are the tenant's. With none, its
	// requests are those that have its name in the route's tenantHeader.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Hostnames []string `json:"hostnames,omitempty"`
	// Window is when the tenant may be moved. With none, that is at any time. A
	// rollback does not wait for it.
	// +optional
	Window *Window `json:"window,omitempty"`
}

// Window is a recurring maintenance window.
type Window struct {
	// Schedule is when it opens, in cron's five fields. "0 2 * * 6" is 02:00 on Saturdays.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Schedule string `json:"schedule"`
	// Duration is how long it stays open, such as 2h or 90m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$')",message="give whole hours, minutes or seconds, such as 2h, 90m or 1h30m"
	Duration metav1.Duration `json:"duration"`
	// TimeZone is that of the schedule, such as Europe/Brussels. The default is UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// WaitingTenants are the tenants on one revision whose windows open at the same time.
type WaitingTenants struct {
	// Revision is where they are.
	Revision string `json:"revision"`
	// OpensAt is when they may next be moved.
	OpensAt metav1.Time `json:"opensAt"`
	// Names are the tenants'.
	Names []string `json:"names"`
}
