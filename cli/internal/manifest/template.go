package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/quantity"
)

// takeTemplate reads the Pod template, and refuses what a set would.
func (c *conversion) takeTemplate() error {
	c.pod, _, _ = unstructured.NestedMap(c.source.Object, "spec", "template") // that copies it
	if ref := str(c.object.Object, "spec", "workloadRef", "name"); c.pod == nil && ref != "" {
		return fmt.Errorf("spec.workloadRef: add the Deployment %s to the input, as it has the template", ref)
	} else if c.pod == nil {
		return errors.New("spec.template is missing; check its indentation, or if this is a patch, apply it first, as with kustomize build")
	}
	podtemplate.DropNulls(c.pod)
	typed, err := podtemplate.Decode(mustJSON(c.pod))
	if err == nil {
		err = c.chooseMain(typed)
	}
	if err != nil {
		return fmt.Errorf("spec.template: %w", err)
	}
	for i, container := range typed.Spec.Containers {
		if container.Image == "" {
			return fmt.Errorf("spec.template.spec.containers[%d].image is missing; "+
				"give it, or if this is a patch, apply it first, as with kustomize build", i)
		}
	}
	isAlone := len(typed.Spec.Containers) == 1 && len(podtemplate.LongRunning(&typed.Spec)) == 1
	if spec := &typed.Spec; spec.Resources != nil && isAlone { // the Pod's resources are that container's, then
		own := &spec.Containers[0].Resources
		own.Requests, own.Limits = merged(own.Requests, spec.Resources.Requests), merged(own.Limits, spec.Resources.Limits)
		spec.Resources, c.isRewritten = nil, true
		c.pod["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)["resources"] = fields(own) // it has decoded
		unstructured.RemoveNestedField(c.pod, "spec", "resources")
	}
	if c.template, err = podtemplate.New(typed); err != nil {
		return fmt.Errorf("%w: spec.template.%w", ErrRefused, err)
	}
	known, err := c.references()
	if err != nil {
		return err
	}
	var errs []error
	for _, fault := range c.template.Faults(known) {
		errs = append(errs, fmt.Errorf("spec.template.%w", fault))
	}
	if len(errs) > 0 {
		return fmt.Errorf("%w: %w", ErrRefused, errors.Join(errs...))
	}
	if c.template.Main().ReadinessProbe == nil {
		say(&c.Assumed, "The container %s has no readiness probe, so it counts as ready at its start. If it takes requests, give it one.",
			c.template.Main().Name)
	}
	return nil
}

func merged(a, b corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}

// chooseMain names the main container, unless the template does. It takes the largest, as
// that has the most to save.
func (c *conversion) chooseMain(typed *corev1.PodTemplateSpec) error {
	containers, name := typed.Spec.Containers, c.Container
	guess, err := podtemplate.New(&corev1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: corev1.PodSpec{Containers: containers}})
	switch {
	case len(containers) == 0 || name == "" && err != nil:
		return err
	case name != "" && !slices.ContainsFunc(containers, func(other corev1.Container) bool { return other.Name == name }):
		return fmt.Errorf("it has no container %q, which --container names", name)
	case name == "" && guess.CheckMainIsNamed() == nil:
		return nil
	case name == "":
		name = guess.Main().Name
		say(&c.Assumed, "Of its containers, %s is the main one, as none requests more; --container names another.", name)
		if c.isMeasured() { // the set will take the same one
			return nil
		}
	}
	c.isRewritten = true
	metav1.SetMetaDataAnnotation(&typed.ObjectMeta, v1alpha1.AnnotationContainer, name)
	return unstructured.SetNestedField(c.pod, name, "metadata", "annotations", v1alpha1.AnnotationContainer)
}

// references returns those of the template that the input has.
// One that does not decode is left to the cluster, unless it is beyond the limits: nothing of it has then been read.
func (c *conversion) references() (podtemplate.References, error) {
	known := podtemplate.References{Claims: map[string]*corev1.PersistentVolumeClaim{}, RuntimeClasses: map[string]*nodev1.RuntimeClass{}}
	keys := []key{named("RuntimeClass", c.template.RuntimeClass())}
	for _, claim := range c.template.Claims() {
		keys = append(keys, named("PersistentVolumeClaim", claim))
	}
	for _, o := range c.peers(keys...) {
		var err error
		if is(o, "", "PersistentVolumeClaim") {
			known.Claims[o.GetName()], err = decode[corev1.PersistentVolumeClaim](o)
		} else if is(o, nodev1.GroupName, "RuntimeClass") {
			known.RuntimeClasses[o.GetName()], err = decode[nodev1.RuntimeClass](o)
		}
		if errors.Is(err, quantity.ErrLimit) {
			return known, err
		}
	}
	return known, nil
}

// mainFields returns the main container, as it is to be written.
func (c *conversion) mainFields() map[string]any {
	return c.pod["spec"].(map[string]any)["containers"].([]any)[c.template.MainIndex()].(map[string]any) // it has decoded
}

// writeVersion gives a declared set's version the template, without what the sizes have taken over and what
// the API server would fill in.
func (c *conversion) writeVersion() error {
	for _, kind := range []string{"requests", "limits"} {
		unstructured.RemoveNestedField(c.mainFields(), "resources", kind, string(corev1.ResourceCPU))
		unstructured.RemoveNestedField(c.mainFields(), "resources", kind, string(corev1.ResourceMemory))
	}
	withoutDefaults(c.pod)
	c.set.Spec.Versions[0].Template = &runtime.RawExtension{Raw: mustJSON(c.pod)}
	return nil
}
