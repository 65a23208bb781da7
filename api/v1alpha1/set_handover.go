package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// SetHandover is the part of a step in which users move: after the destination has
// grown and is Ready on every replica, and before the source shrinks. A webhook, or
// a person, comes before the route.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.webhook) && has(self.manual) && self.manual)",message="give either webhook or manual"
// +kubebuilder:validation:XValidation:rule="!(has(self.route) && has(self.routeRefs))",message="give either route or routeRefs"
// +kubebuilder:validation:XValidation:rule="has(self.routeRefs) || !has(self.tenantHeader)",fieldPath=".tenantHeader",message="this goes with routeRefs; the set's own route has route.tenantHeader"
type SetHandover struct {
	// RouteRefs are routes of your own, in the set's namespace. While a release lasts,
	// the set weighs their backends that name its Services, and changes nothing else.
	// Only a measured set can have them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	RouteRefs []RouteRef `json:"routeRefs,omitempty"`
	// TenantHeader is the request header by which those routes tell the tenants apart.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.]+$`
	TenantHeader string `json:"tenantHeader,omitempty"`
	// Route has the set make and keep a Gateway API route, which weighs the revisions
	// by their users, and one more for each tenant that has host names.
	// +optional
	Route *Route `json:"route,omitempty"`
	// Services are Services of your own that the set is to steer, even if they also
	// select another workload. It finds the others by itself. A declared set that
	// lists some makes no Service of its own name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Services []string `json:"services,omitempty"`
	// Webhook is asked to move each step's users.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
	// Manual makes each step wait for "polypod approve".
	// +optional
	Manual bool `json:"manual,omitempty"`
	// DrainSeconds is how long the source keeps its size after the users have
	// moved, so that the change reaches every proxy and open requests can finish.
	// A replica that is taken out of the Services runs on as long. The default is 10.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	DrainSeconds *int32 `json:"drainSeconds,omitempty"`
}

// RouteKind is a kind of Gateway API route.
//
// +kubebuilder:validation:Enum=HTTPRoute;GRPCRoute
type RouteKind string

// The kinds of route that a set can keep.
const (
	HTTPRoute RouteKind = "HTTPRoute"
	GRPCRoute RouteKind = "GRPCRoute"
)

// RouteRef names a Gateway API route in the set's namespace.
type RouteRef struct {
	// Name is the route's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Kind is HTTPRoute, the default, or GRPCRoute.
	// +optional
	Kind RouteKind `json:"kind,omitempty"`
}

// Route describes a Gateway API route. It and its backends are in the set's namespace.
//
// +kubebuilder:validation:XValidation:rule="!has(self.paths) || !has(self.kind) || self.kind == 'HTTPRoute'",message="only an HTTPRoute has paths"
type Route struct {
	// Name defaults to the set's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name,omitempty"`
	// Kind is HTTPRoute, the default, or GRPCRoute.
	// +optional
	Kind RouteKind `json:"kind,omitempty"`
	// ParentRefs are the Gateways to attach to. A step waits until all have accepted the route.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	ParentRefs []ParentRef `json:"parentRefs"`
	// Hostnames limits the route to requests for these hosts.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Hostnames []string `json:"hostnames,omitempty"`
	// Paths limits an HTTPRoute to requests whose paths have one of these prefixes.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^/`
	Paths []string `json:"paths,omitempty"`
	// Port is the containerPort that gets the requests. Every template must list
	// it. The default is a template's first TCP port.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// TenantHeader is the request header that has the name of a tenant with no
	// hostnames of its own.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.]+$`
	TenantHeader string `json:"tenantHeader,omitempty"`
	// AllowMoreRoutes lets the set make further routes for the tenants that one route
	// cannot hold. A policy that names the route does not apply to those.
	// +optional
	AllowMoreRoutes bool `json:"allowMoreRoutes,omitempty"`
	// Filters are Gateway API's. Every rule of each of the set's routes has them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Filters []runtime.RawExtension `json:"filters,omitempty"`
	// Labels are given to each of the set's routes, as for a policy that selects by label.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are given to each of the set's routes.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ParentRef is a parent of a route, with the fields that it has in Gateway API.
type ParentRef struct {
	// Group defaults to gateway.networking.k8s.io.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group *string `json:"group,omitempty"`
	// Kind defaults to Gateway.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`
	// Namespace defaults to the set's. A Gateway in another must allow the set's routes.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is the Gateway's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// SectionName picks one listener by its name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	SectionName string `json:"sectionName,omitempty"`
	// Port picks the listeners on one port.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}
