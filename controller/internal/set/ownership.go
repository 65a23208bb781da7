package set

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/semantic"
)

// This file says which objects are the set's. It changes and deletes only those that it controls.
//
// Its labels prove nothing, as "kubectl expose" and any edited copy have them too. So an orphan,
// which has them and no controller, is taken for the set's only under a name that the set wants.
// A set that was deleted with --cascade=orphan leaves such objects, and so does a restored backup.

func (v *view) controls(object client.Object) bool { return metav1.IsControlledBy(object, v.Set) }

func isOrphan(object client.Object) bool { return metav1.GetControllerOfNoCopy(object) == nil }

func (v *view) ownsService(service *corev1.Service) bool {
	return v.controls(service) || isOrphan(service) && !objects.IsUsers(service) && v.wantsServiceName(service)
}

func (v *view) wantsServiceName(service *corev1.Service) bool {
	if service.Name == v.Set.Name {
		// A set with a handover only keeps this Service. One from an older backup has no mark, and is older than the set.
		return v.needsService() || objects.IsMarkedByName(service) || !v.Set.CreationTimestamp.Before(&service.CreationTimestamp)
	}
	return slices.ContainsFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Service == service.Name })
}

// ownRoutes goes by their names, as they may have lost their labels.
func (v *view) ownRoutes() map[routeKey]objects.Route {
	routes := make(map[routeKey]objects.Route, len(v.Routes))
	for _, route := range v.Routes {
		if key := keyOf(route); v.controls(route.Object()) || isOrphan(route.Object()) && v.wantsRouteName(key) {
			routes[key] = route
		}
	}
	return routes
}

func (v *view) wantsRouteName(key routeKey) bool {
	spec := v.status.Handover.Route
	switch {
	case spec == nil || key.kind != v.routeKind() || key.name != objects.RouteName(v.Set, spec):
		return false
	case key.tenant == "" || v.tenants.byName[key.tenant] != nil:
		return true
	}
	// The tenant may have left the spec, and not yet the set.
	return slices.ContainsFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Tenants[key.tenant] > 0 })
}

// updating returns the write that makes one of the set's objects as it should be, if any. after is
// a copy of it, to which some labels are added. An orphan is adopted in the same write.
func (v *view) updating(name string, before, after client.Object, labels map[string]string) decision.Changes {
	after.SetLabels(k8slabels.Merge(after.GetLabels(), labels))
	if v.controls(before) {
		return changing(name, before, after)
	}
	after.SetOwnerReferences(append(after.GetOwnerReferences(), objects.SetOwnerReference(v.Set)))
	return changing(name, before, after).Telling(decision.Adopted(name))
}

// adopting returns the write that makes an orphan the set's, and changes nothing else.
func (v *view) adopting(name string, orphan client.Object) decision.Changes {
	return v.updating(name, orphan, orphan.DeepCopyObject().(client.Object), nil)
}

// changing returns the write of an object, if that is a change.
func changing(name string, before, after client.Object) decision.Changes {
	if before.GetDeletionTimestamp() != nil || semantic.Equal(before, after) {
		return decision.Changes{}
	}
	return decision.Changes{Update: []decision.Update{{Name: name, Before: before, After: after}}}
}
