package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/quantity"
)

// Snapshot is some sets and PolyPods, as they were read.
type Snapshot struct {
	// Forbidden is set if a kind is left out because the user may not read it.
	Forbidden error

	namespace string
	// kinds are those that could be read.
	kinds   []string
	objects []*object
	// heartbeats are by namespace.
	heartbeats map[string]release.Heartbeat
}

// object is a set or a PolyPod, in two forms.
type object struct {
	*unstructured.Unstructured
	set     *v1alpha1.PolyPodSet
	polypod *v1alpha1.PolyPod
}

// decode reads what it can of each part. One resource with a value that the Go types cannot hold
// must not hide the others, and its own status says what is wrong with it.
func decode(stored *unstructured.Unstructured) *object {
	o, parts := &object{Unstructured: stored}, map[string]any{}
	if stored.GetKind() == v1alpha1.SetKind {
		o.set = &v1alpha1.PolyPodSet{}
		parts["metadata"], parts["spec"], parts["status"] = &o.set.ObjectMeta, &o.set.Spec, &o.set.Status
	} else {
		o.polypod = &v1alpha1.PolyPod{}
		parts["metadata"], parts["spec"], parts["status"] = &o.polypod.ObjectMeta, &o.polypod.Spec, &o.polypod.Status
	}
	for name, part := range parts {
		if data, err := json.Marshal(stored.Object[name]); err == nil {
			_ = quantity.Unmarshal(data, part)
		}
	}
	if o.set != nil {
		podtemplate.NormalizeSet(o.set)
	}
	return o
}

// Decode returns a set or a PolyPod by itself.
func Decode(stored *unstructured.Unstructured) release.Resource {
	return Snapshot{objects: []*object{decode(stored)}}.All()[0]
}

// All returns each set with its replicas, and each other PolyPod.
func (s Snapshot) All() []release.Resource {
	var sets []*v1alpha1.PolyPodSet
	var polypods []*v1alpha1.PolyPod
	for _, o := range s.objects {
		if o.set != nil {
			sets = append(sets, o.set)
		} else {
			polypods = append(polypods, o.polypod)
		}
	}
	all := release.Group(sets, polypods)
	for i := range all {
		all[i].Heartbeat = s.heartbeats[all[i].Meta().Namespace]
	}
	return all
}

// Select returns all, or those of a name, which may be a replica's.
func (s Snapshot) Select(t Target) (found []release.Resource) {
	for _, r := range s.All() {
		found = append(found, r)
		for i := 0; r.Set != nil && t.Name != "" && i < len(r.PolyPods); i++ {
			found = append(found, release.Resource{PolyPods: r.PolyPods[i : i+1], Heartbeat: r.Heartbeat})
		}
	}
	return slices.DeleteFunc(found, func(r release.Resource) bool {
		return t.Name != "" && r.Meta().Name != t.Name || t.Kind != "" && r.Kind() != t.Kind
	})
}

// Find is Select, with an error if nothing has the name.
func (s Snapshot) Find(t Target) ([]release.Resource, error) {
	found, kind := s.Select(t), cmp.Or(t.Kind, "PolyPodSet or PolyPod")
	switch {
	case len(found) > 0 || t.Name == "":
		return found, nil
	case s.Forbidden != nil:
		return nil, fmt.Errorf("found no %s %s that you may read: %w", kind, t.Name, s.Forbidden)
	}
	return nil, fmt.Errorf("namespace %s has no %s named %s; \"get\" with no name lists those that it has", s.namespace, kind, t.Name)
}

// Stored returns a resource as the API server gave it, without the managed fields, as kubectl prints it.
func (s Snapshot) Stored(r release.Resource) *unstructured.Unstructured {
	i := slices.IndexFunc(s.objects, func(o *object) bool { return o.GetUID() == r.Meta().UID })
	stored := s.objects[i].DeepCopy()
	stored.SetManagedFields(nil)
	return stored
}
