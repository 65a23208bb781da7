package objects

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/sizing"
)

// This file splits a measured template's resources between the member and its anchor. The member keeps
// a token of each request, and the anchor has the rest. The member keeps its limits, unless the
// namespace would give the anchor one anyway.

// tokensInRequest is how many tokens a request must hold to be split: three revisions', and as much for the anchor.
const tokensInRequest = 4

// ReservationOf returns a measured replica's, as it was last saved. It is empty if there is none yet.
func ReservationOf(p *v1alpha1.PolyPod) *v1alpha1.Reservation {
	return cmp.Or(cmp.Or(p.Status.Replica, &v1alpha1.ReplicaStatus{}).Reservation, &v1alpha1.Reservation{})
}

// AnchorResources returns those of a PolyPod's next anchor.
func AnchorResources(p *v1alpha1.PolyPod) corev1.ResourceRequirements {
	if p.Spec.Measured == nil {
		return sizing.OfPolyPod(&p.Spec).Anchor()
	}
	return ResourcesFor(ReservationOf(p))
}

// ResourcesFor returns those of the anchor of a reservation. A request of 0 is written out, or it would default to the limit.
func ResourcesFor(r *v1alpha1.Reservation) (resources corev1.ResourceRequirements) {
	resources.Requests = corev1.ResourceList{corev1.ResourceCPU: r.Requests.CPU, corev1.ResourceMemory: r.Requests.Memory}
	for name, limit := range (corev1.ResourceList{corev1.ResourceCPU: r.Limits.CPU, corev1.ResourceMemory: r.Limits.Memory}) {
		if !limit.IsZero() {
			resources.Limits = withAmount(resources.Limits, name, limit)
		}
	}
	return resources
}

// Coverage returns the resources in which the namespace would not admit, or not leave, an anchor with no limit.
func (s Surroundings) Coverage(priorityClass string) v1alpha1.Coverage {
	anchor := &corev1.PodSpec{PriorityClassName: priorityClass}
	cpu, memory := s.demands(corev1.ResourceCPU, anchor), s.demands(corev1.ResourceMemory, anchor)
	return v1alpha1.Coverage{
		CPU: cpu.needsLimit || cpu.givesLimit, Memory: memory.needsLimit || memory.givesLimit,
		CPURatio: cpu.maxRatio, MemoryRatio: memory.maxRatio,
	}
}

// Footprint returns what a measured revision takes, under an anchor that covers some limits. It fails if the template is invalid.
func (s Surroundings) Footprint(v *v1alpha1.Version, covered v1alpha1.Coverage) (v1alpha1.Footprint, error) {
	template, err := Template(v)
	if err != nil {
		return v1alpha1.Footprint{}, err
	}
	ordinary, i := podtemplate.WithDefaults(&template.Spec, s.LimitRanges), template.MainIndex()
	member := &corev1.Pod{Spec: *ordinary.DeepCopy()}
	member.Annotations = map[string]string{}
	s.splitResources(member, i, covered)
	footprint := v1alpha1.Footprint{
		Name: v.Name, Pod: podtemplate.PodRequests(ordinary), Member: podtemplate.PodRequests(&member.Spec),
		Token:        podtemplate.Amounts(member.Spec.Containers[i].Resources.Requests),
		RequestBytes: ordinary.Containers[i].Resources.Requests.Memory().Value(),
		Limits:       podtemplate.Amounts(ordinary.Containers[i].Resources.Limits), QOSClass: podtemplate.QOSClass(ordinary),
	}
	if ordinary.PriorityClassName == "system-node-critical" { // the kubelet spares such a Pod as it does a Guaranteed one
		footprint.QOSClass = corev1.PodQOSGuaranteed
	}
	return footprint, nil
}

// splitResources gives tokens to a member's main container, and to the init containers that run before it. The
// Downward API still answers with what they would have had.
func (s Surroundings) splitResources(pod *corev1.Pod, main int, covered v1alpha1.Coverage) {
	ordinary, answers := podtemplate.WithDefaults(&pod.Spec, s.LimitRanges), downwardAnswers{}
	split := func(c *corev1.Container, had corev1.ResourceRequirements, covered v1alpha1.Coverage) {
		answers[c.Name], c.Resources = sizedOnly(had), *had.DeepCopy()
		s.keepToken(&pod.Spec, &c.Resources, corev1.ResourceCPU, covered.CPU)
		s.keepToken(&pod.Spec, &c.Resources, corev1.ResourceMemory, covered.Memory)
	}
	split(&pod.Spec.Containers[main], ordinary.Containers[main].Resources, covered)
	for i, c := range ordinary.InitContainers {
		if !podtemplate.IsSidecar(c) { // it runs in the member's own cgroup, and so keeps its limits
			split(&pod.Spec.InitContainers[i], c.Resources, v1alpha1.Coverage{})
		}
	}
	answers.writeInto(pod)
}

// keepToken leaves a container a token of its request for a resource, and if the anchor covers it, of its limit.
func (s Surroundings) keepToken(pod *corev1.PodSpec, own *corev1.ResourceRequirements, name corev1.ResourceName, isCovered bool) {
	d, limit := s.demands(name, pod), own.Limits[name]
	if isCovered && !limit.IsZero() {
		if token := d.tokenLimit(name, pod, sizing.Amounts(podtemplate.Amounts(own.Limits))); token.Cmp(limit) < 0 {
			limit, own.Limits[name] = token, token
		}
	}
	request, isRequested := own.Requests[name]
	if !isRequested {
		return
	}
	token := tokenRequests[name]
	if request.AsApproximateFloat64() < tokensInRequest*token.AsApproximateFloat64() {
		token = resource.Quantity{}
	}
	own.Requests[name] = d.leastRequest(token, tokenUnits[name], limit)
}

// sizedOnly returns the CPU and memory of some resources, without a limit of 0, which is none.
func sizedOnly(all corev1.ResourceRequirements) (sized corev1.ResourceRequirements) {
	for _, name := range podtemplate.Sized {
		if request, given := all.Requests[name]; given {
			sized.Requests = withAmount(sized.Requests, name, request)
		}
		if limit := all.Limits[name]; !limit.IsZero() {
			sized.Limits = withAmount(sized.Limits, name, limit)
		}
	}
	return sized
}
