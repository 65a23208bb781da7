// Package kube is how both roles read and write the API server. Its interfaces
// are narrow, so that a simulation can stand in for that.
package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/routeref"
	"github.com/polypod/polypod/internal/podtemplate"
)

// PolyPod is the resource as the roles read it. It always decodes: one object that
// does not fit the Go types would otherwise fail the watch of all the others.
type PolyPod struct {
	v1alpha1.PolyPod
	// DecodeErr is set if the spec or the status could not be read in full.
	DecodeErr error `json:"-"`
}

// UnmarshalJSON also makes templates that mean the same look the same.
func (p *PolyPod) UnmarshalJSON(data []byte) error {
	var parts rawResource
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	*p = PolyPod{PolyPod: v1alpha1.PolyPod{TypeMeta: parts.TypeMeta, ObjectMeta: parts.Metadata}}
	p.DecodeErr = errors.Join(decodePart("spec", parts.Spec, &p.Spec), decodePart("status", parts.Status, &p.Status))
	podtemplate.NormalizePolyPod(&p.PolyPod)
	return nil
}

// rawResource is what can be read of any resource.
type rawResource struct {
	metav1.TypeMeta
	Metadata     metav1.ObjectMeta
	Spec, Status json.RawMessage
}

func decodePart[T v1alpha1.Spec | v1alpha1.Status | v1alpha1.SetSpec | v1alpha1.SetStatus](
	name string, data json.RawMessage, part *T,
) error {
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, part); err != nil {
		return fmt.Errorf("the %s has a value that is out of range or malformed; correct it: %w", name, err)
	}
	return nil
}

// ReplicaOf returns the name of the set that it is a replica of, if any.
func (p *PolyPod) ReplicaOf() string {
	if p.Spec.Replica == nil {
		return ""
	}
	return p.Spec.Replica.Set
}

// lenient returns an object as a type that the scheme has.
func lenient(object client.Object) client.Object {
	if p, isPolyPod := object.(*v1alpha1.PolyPod); isPolyPod {
		return &PolyPod{PolyPod: *p}
	}
	return object
}

// DeepCopy returns a copy that shares nothing that can change.
func (p *PolyPod) DeepCopy() *PolyPod { return &PolyPod{*p.PolyPod.DeepCopy(), p.DecodeErr} }

// DeepCopyObject implements runtime.Object.
func (p *PolyPod) DeepCopyObject() runtime.Object { return p.DeepCopy() }

// PolyPodList is a list of them.
type PolyPodList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []PolyPod `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *PolyPodList) DeepCopyObject() runtime.Object {
	list := &PolyPodList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, p := range l.Items {
		list.Items = append(list.Items, *p.DeepCopy())
	}
	return list
}

// NewScheme returns a scheme of Kubernetes' own types, Gateway API's, and this package's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &PolyPod{}, &PolyPodList{}, &PolyPodSet{}, &PolyPodSetList{})
	metav1.AddToGroupVersion(scheme, v1alpha1.GroupVersion)
	return scheme, errors.Join(clientscheme.AddToScheme(scheme), gateway.Install(scheme))
}

// Trim is a cache's transform. It drops the bulk of a Pod, which is read only
// from the API server itself, of a Service that no set steers, of a user's route and of a Node.
func Trim(object any) (any, error) {
	if object, ok := object.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		trimPod(pod)
	}
	if service, ok := object.(*corev1.Service); ok && objects.IsUsers(service) && objects.SteeredBy(service) == "" {
		maps.DeleteFunc(service.Annotations, func(key, _ string) bool { return key != v1alpha1.AnnotationAllVersions })
		spec := service.Spec
		service.Spec = corev1.ServiceSpec{Type: spec.Type, Selector: spec.Selector, PublishNotReadyAddresses: spec.PublishNotReadyAddresses}
		service.Status = corev1.ServiceStatus{}
	}
	if route, ok := object.(*metav1.PartialObjectMetadata); ok {
		maps.DeleteFunc(route.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, routeref.AnnotationPrefix) })
	}
	if node, ok := object.(*corev1.Node); ok {
		trimNode(node)
	}
	return object, nil
}

func trimPod(pod *corev1.Pod) {
	kept := corev1.PodSpec{NodeName: pod.Spec.NodeName, SchedulingGates: pod.Spec.SchedulingGates, Affinity: pod.Spec.Affinity}
	if objects.IsAnchor(pod) {
		kept.TerminationGracePeriodSeconds = pod.Spec.TerminationGracePeriodSeconds
		for _, c := range pod.Spec.Containers {
			kept.Containers = append(kept.Containers, corev1.Container{Name: c.Name, Resources: c.Resources})
		}
	}
	pod.Spec = kept
}
