package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file reads the input once, so that the conversion of a workload looks only at the objects that bear on it.

// input is all the objects, by their relations to each other.
type input struct {
	index
	services map[*object]*corev1.Service
	routes   map[*object]*routeObject
	// faults has the error of each Service or route that does not decode.
	faults map[*object]error
}

func newInput(objects []*object) *input {
	in := &input{
		index: newIndex(objects), services: map[*object]*corev1.Service{}, routes: map[*object]*routeObject{}, faults: map[*object]error{},
	}
	for _, o := range objects {
		in.add(o, named(o.GetKind(), o.GetName()))
		switch {
		case is(o, "", "Service"):
			in.addService(o)
		case is(o, gateway.GroupName, string(v1alpha1.HTTPRoute), string(v1alpha1.GRPCRoute)):
			in.addRoute(o)
		case isIngress(o):
			in.addIngress(o)
		case is(o, "", "LimitRange"):
			in.add(o, limitRanges)
		default:
			in.addTargets(o)
		}
	}
	return in
}

func isIngress(o *object) bool { return is(o, networkingv1.GroupName, "Ingress") }

// addService keeps the selector as its user wrote it: Argo Rollouts or the set may have steered the Service already.
func (in *input) addService(o *object) {
	service, err := decode[corev1.Service](o)
	if err != nil {
		in.faults[o] = err
		in.add(o, malformedServices)
		return
	}
	isSteered := service.Labels[v1alpha1.LabelSteered] != ""
	maps.DeleteFunc(service.Spec.Selector, func(key, _ string) bool {
		return key == argoHashLabel || isSteered && strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/")
	})
	in.services[o] = service
}

func (in *input) addRoute(o *object) {
	route, err := decode[routeObject](o)
	if err != nil {
		in.faults[o] = err
		in.add(o, malformedRoutes)
		return
	}
	in.routes[o] = route
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			in.add(o, routingTo(string(ref.Name)))
		}
	}
}

func (in *input) addIngress(o *object) {
	walk(o.Object["spec"], "spec", func(holder string, fields map[string]any) {
		if holder == "service" {
			in.add(o, exposing(str(fields, "name")))
		}
	})
}

// addTargets files an autoscaler or a policy of any kind under the objects that it names.
func (in *input) addTargets(o *object) {
	if target := scaleTarget(o); target.name != "" {
		in.add(o, target)
	}
	for _, target := range policyTargets(o) {
		in.add(o, target)
	}
}

// scaleTarget returns the key of the workload that an object scales. Its name is empty if there is none.
func scaleTarget(o *object) key {
	kind := cmp.Or(str(o.Object, "spec", "scaleTargetRef", "kind"), "Deployment") // as KEDA has it
	return scaling(kind, str(o.Object, "spec", "scaleTargetRef", "name"))
}

func policyTargets(o *object) (targets []key) {
	spec, _ := o.Object["spec"].(map[string]any)
	refs, _ := spec["targetRefs"].([]any)
	for _, ref := range append(slices.Clip(refs), spec["targetRef"]) {
		if fields, isMap := ref.(map[string]any); isMap {
			targets = append(targets, applyingTo(str(fields, "kind"), str(fields, "name")))
		}
	}
	return targets
}

// firstFault returns the error of the first malformed object that has a key, or nil.
func (in *input) firstFault(w *workload, malformed key) error {
	return in.faults[in.findOther(w.object, malformed)]
}

// matchSelectors tries each Service only on the workloads that have the rarest label of its selector,
// as all of them may share another, such as app.kubernetes.io/part-of.
func (in *input) matchSelectors(workloads []*workload) {
	podLabels := map[*object]labels.Set{}
	for _, w := range workloads {
		podLabels[w.object] = w.podLabels()
		for name, value := range podLabels[w.object] {
			in.add(w.object, withPodLabel(name, value))
		}
	}
	for _, o := range in.objects {
		service := in.services[o]
		if service == nil || len(service.Spec.Selector) == 0 {
			continue
		}
		selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
		for _, candidate := range in.find(service.Namespace, in.rarestLabel(service)) {
			if selector.Matches(podLabels[candidate]) {
				in.add(o, selecting(candidate))
				in.add(candidate, selectedBy(o))
			}
		}
	}
}

func (in *input) rarestLabel(service *corev1.Service) key {
	var keys []key
	for name, value := range service.Spec.Selector {
		keys = append(keys, withPodLabel(name, value))
	}
	return slices.MinFunc(keys, func(a, b key) int { return in.count(service.Namespace, a) - in.count(service.Namespace, b) })
}
