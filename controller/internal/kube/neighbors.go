package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/routeref"
	"github.com/polypod/polypod/controller/internal/set/traffic"
)

// Neighbors reads the objects that bear on a set's traffic, and are not its own. The caller must not change them.
type Neighbors interface {
	// Services returns all those of a namespace, from a cache.
	Services(ctx context.Context, namespace string) ([]*corev1.Service, error)
	// Pods returns those of a namespace that a selector matches, from the API server.
	Pods(ctx context.Context, namespace string, selector labels.Set) ([]metav1.Object, error)
	// UsersRoutes returns those of traffic.Objects for a set's handover, from the API server.
	UsersRoutes(ctx context.Context, set client.ObjectKey, handover v1alpha1.SetHandover) ([]routeref.Route, error)
	// Policies returns those of a namespace that apply to Services.
	Policies(ctx context.Context, namespace string) ([]traffic.Policy, error)
	// Rivals returns the routes of other sets that have a host name of some of a set's.
	Rivals(ctx context.Context, set client.ObjectKey, own []objects.Route) ([]objects.Route, error)
}

// NewNeighbors returns Neighbors that read from caches where they can, and otherwise from the API server.
func NewNeighbors(live client.Reader, caches *GatewayAPI) Neighbors { return neighbors{live, caches} }

type neighbors struct {
	live   client.Reader
	caches *GatewayAPI
}

func (n neighbors) Services(ctx context.Context, namespace string) ([]*corev1.Service, error) {
	var list corev1.ServiceList
	err := n.caches.all.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

func (n neighbors) Pods(ctx context.Context, namespace string, selector labels.Set) (pods []metav1.Object, _ error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	err := n.live.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(selector))
	for _, pod := range list.Items {
		pods = append(pods, &pod)
	}
	return pods, err
}

func (n neighbors) UsersRoutes(ctx context.Context, set client.ObjectKey, handover v1alpha1.SetHandover) (all []routeref.Route, _ error) {
	for _, kind := range routeKinds {
		var routes []unstructured.Unstructured
		err := n.caches.watchRoutes(ctx, kind)
		if err == nil && handover.TenantHeader != "" {
			routes, err = n.listUsersRoutes(ctx, set.Namespace, kind)
		} else if err == nil {
			routes, err = n.getUsersRoutes(ctx, set, kind, traffic.RouteRefs(handover))
		}
		if err != nil && !errors.Is(err, errNotInstalled) {
			return nil, err
		}
		for _, route := range routes {
			all = append(all, routeref.Route{Unstructured: &route})
		}
	}
	return all, nil
}

func (n neighbors) listUsersRoutes(ctx context.Context, namespace string, kind v1alpha1.RouteKind) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(routeGVK(kind))
	err := n.live.List(ctx, &list, client.InNamespace(namespace))
	return slices.DeleteFunc(list.Items, func(route unstructured.Unstructured) bool { return !objects.IsUsers(&route) }), err
}

func (n neighbors) getUsersRoutes(
	ctx context.Context, set client.ObjectKey, kind v1alpha1.RouteKind, named []v1alpha1.RouteRef,
) (routes []unstructured.Unstructured, _ error) {
	names, err := n.splitRoutes(ctx, set, kind)
	if err != nil {
		return nil, err
	}
	for _, ref := range named {
		if ref.Kind == kind {
			names = append(names, ref.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		var route unstructured.Unstructured
		route.SetGroupVersionKind(routeGVK(kind))
		if err := n.live.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: name}, &route); err == nil {
			routes = append(routes, route)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return routes, nil
}

// splitRoutes returns the names of the routes of a kind that a set has split.
func (n neighbors) splitRoutes(ctx context.Context, set client.ObjectKey, kind v1alpha1.RouteKind) (names []string, _ error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(routeGVK(kind))
	err := n.caches.all.List(ctx, &list, client.InNamespace(set.Namespace), client.UnsafeDisableDeepCopy)
	for _, route := range list.Items {
		if routeref.IsSplitBy(&route, set.Name) {
			names = append(names, route.Name)
		}
	}
	return names, err
}

func (n neighbors) Policies(ctx context.Context, namespace string) (policies []traffic.Policy, _ error) {
	for _, kind := range policyKinds {
		gvk, err := n.caches.watchPolicies(ctx, kind)
		var list unstructured.UnstructuredList
		if list.SetGroupVersionKind(gvk); err == nil {
			err = n.caches.all.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
		}
		if err != nil && !errors.Is(err, errNotInstalled) {
			return nil, err
		}
		slices.SortFunc(list.Items, func(a, b unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
		for _, policy := range list.Items {
			policies = append(policies, ReadPolicy(&policy))
		}
	}
	return policies, nil
}

// ReadPolicy returns the Services to which a policy applies, in either of the forms that Gateway API has had for that.
func ReadPolicy(stored *unstructured.Unstructured) traffic.Policy {
	type target struct {
		Kind        string `json:"kind"`
		Name        string `json:"name"`
		SectionName string `json:"sectionName"`
	}
	var fields struct {
		Spec struct {
			TargetRef  target   `json:"targetRef"`
			TargetRefs []target `json:"targetRefs"`
		} `json:"spec"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &fields) // the API server has checked its schema
	policy := traffic.Policy{Kind: stored.GetKind(), Name: stored.GetName()}
	for _, target := range append(fields.Spec.TargetRefs, fields.Spec.TargetRef) {
		if target.Kind == "Service" {
			policy.Targets = append(policy.Targets, traffic.Target{Service: target.Name, Port: target.SectionName})
		}
	}
	return policy
}

func (n neighbors) Rivals(ctx context.Context, set client.ObjectKey, own []objects.Route) (rivals []objects.Route, _ error) {
	type host struct {
		kind v1alpha1.RouteKind
		name string
	}
	hosts := map[host]bool{}
	for _, route := range own {
		for _, name := range hostnamesOf(route.Object()) {
			hosts[host{route.Kind(), name}] = true
		}
	}
	for host := range hosts {
		routes, err := listRoutes(ctx, n.caches.own, host.kind, client.MatchingFields{hostIndex: host.name}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		rivals = append(rivals, slices.DeleteFunc(routes, func(route objects.Route) bool {
			return route.Object().GetNamespace() == set.Namespace && route.Object().GetLabels()[v1alpha1.LabelSet] == set.Name
		})...)
	}
	slices.SortFunc(rivals, objects.ByPrecedence)
	return rivals, nil
}
