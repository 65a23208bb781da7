package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/internal/sizeenv"
)

const defaultPreStopSeconds = 15

// gate keeps a member from the scheduler until its anchor holds the budget. A
// member can thus be created, or rejected, before anything runs.
var gate = corev1.PodSchedulingGate{Name: "polypod.io/anchor"}

// minimalRequests is what a member requests: with nothing, it would be evicted first.
var minimalRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1Mi")}

// Member returns a Pod of a version, gated. It fails if the template is invalid.
func Member(p *v1alpha1.PolyPod, v *v1alpha1.Version, anchor string) (*corev1.Pod, error) {
	template, managed, err := parse(v)
	if err != nil {
		return nil, err
	}
	for name, amount := range minimalRequests {
		if _, given := managed.Resources.Requests[name]; !given {
			if managed.Resources.Requests == nil {
				managed.Resources.Requests = corev1.ResourceList{}
			}
			managed.Resources.Requests[name] = amount
		}
	}
	managed.Env = append(largestSize(p, v, managed.Env), managed.Env...)

	pod := &corev1.Pod{
		ObjectMeta: metadata(p, merge(template.Labels, map[string]string{v1alpha1.LabelVersion: v.Name}), merge(template.Annotations, map[string]string{
			AnnotationAnchor: anchor, AnnotationHash: Hash(v.Template), v1alpha1.AnnotationContainer: managed.Name,
		})),
		Spec: template.Spec,
	}
	pod.GenerateName = p.Name + "-" + v.Name + "-"
	delete(pod.Labels, v1alpha1.LabelRole)
	if err := requirePlugin(pod.Annotations, managed.Name); err != nil {
		return nil, templateError(v, err)
	}
	if p.Spec.Replica != nil {
		allowScaleDown(pod.Annotations)
	}
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, gate)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, p.Spec.Anchor.Tolerations...)
	pod.Spec.PriorityClassName = cmp.Or(pod.Spec.PriorityClassName, p.Spec.Anchor.PriorityClassName)
	delayStop(&pod.Spec, *cmp.Or(p.Spec.PreStopSeconds, new(int64(defaultPreStopSeconds))))
	return pod, nil
}

// CheckTemplate fails if Member would.
func CheckTemplate(v *v1alpha1.Version) error {
	template, managed, err := parse(v)
	if err != nil {
		return err
	}
	return templateError(v, requirePlugin(merge(template.Annotations, nil), managed.Name))
}

func templateError(v *v1alpha1.Version, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the template of %q: %w", v.Name, err)
}

// requirePlugin makes a container wait for the agent. NRI reads only the most
// specific of these annotations, so the agent is added to each that is there.
func requirePlugin(annotations map[string]string, container string) error {
	for _, scope := range []string{"", "/pod", "/container." + container} {
		key := labels.RequiredPlugins + scope
		list, given := annotations[key]
		if !given && scope != "" {
			continue
		}
		var plugins []string
		if err := yaml.Unmarshal([]byte(list), &plugins); err != nil {
			return fmt.Errorf("the annotation %s is not a list, such as [one, two]: %w", key, err)
		}
		if !slices.Contains(plugins, labels.Plugin) {
			annotations[key] = "[" + strings.Join(append(plugins, labels.Plugin), ", ") + "]"
		}
	}
	return nil
}

// largestSize returns the variables that give a version's largest size, apart
// from any that are given. The agent would add them too, but only those in a
// Pod's spec, and ahead of its own, can be used there as $(NAME).
func largestSize(p *v1alpha1.PolyPod, v *v1alpha1.Version, given []corev1.EnvVar) (env []corev1.EnvVar) {
	alone := convert.ToCostModel(document.AgentSpec(v1alpha1.Spec{Budget: p.Spec.Budget, SharedMemory: p.Spec.SharedMemory, Versions: []v1alpha1.Version{*v}}), nil)
	largest := alone.Versions[0].Largest(alone.Available())
	for _, variable := range sizeenv.Variables(largest.MilliCPU, largest.MemoryBytes) {
		if !slices.ContainsFunc(given, func(e corev1.EnvVar) bool { return e.Name == variable.Name }) {
			env = append(env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
		}
	}
	return env
}

// parse returns a version's template, and its managed container.
func parse(v *v1alpha1.Version) (_ *corev1.PodTemplateSpec, _ *corev1.Container, err error) {
	defer func() { err = templateError(v, err) }()
	if v.Template == nil {
		return nil, nil, errors.New("is missing")
	}
	template := &corev1.PodTemplateSpec{}
	if unknown, err := json.UnmarshalStrict(v.Template.Raw, template); err != nil || len(unknown) > 0 {
		return nil, nil, cmp.Or(err, errors.Join(unknown...))
	}
	containers, name := template.Spec.Containers, template.Annotations[v1alpha1.AnnotationContainer]
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name || name == "" && len(containers) == 1 })
	switch {
	case len(containers) == 0:
		return nil, nil, errors.New("spec.containers is empty")
	case i < 0:
		return nil, nil, fmt.Errorf("set the annotation %s to the name of the container to resize", v1alpha1.AnnotationContainer)
	case template.Spec.NodeName != "":
		return nil, nil, errors.New("remove spec.nodeName; members follow the anchor, which spec.anchor constrains")
	}
	return template, &containers[i], nil
}

// delayStop keeps every container serving for a while after the Pod's deletion,
// unless it has a preStop hook of its own.
func delayStop(spec *corev1.PodSpec, seconds int64) {
	grace := *cmp.Or(spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	spec.TerminationGracePeriodSeconds = new(grace + seconds)
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if seconds > 0 && (c.Lifecycle == nil || c.Lifecycle.PreStop == nil) {
			c.Lifecycle = cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
			c.Lifecycle.PreStop = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
		}
	}
}

// Gated reports whether a member still waits for Ungate.
func Gated(pod *corev1.Pod) bool { return slices.Contains(pod.Spec.SchedulingGates, gate) }

// Ungate requires a member to run on its anchor's node, and lifts its gate.
func Ungate(pod, anchor *corev1.Pod) {
	spec, node := &pod.Spec, anchor.Spec.NodeName
	// A cordon must not keep a member from an anchor that is there already.
	cordon := corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	for _, toleration := range append([]corev1.Toleration{cordon}, anchor.Spec.Tolerations...) {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g == gate })
	require(spec, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}})
}

// NodeOf returns the node that a member is on or that Ungate has required, if any.
func NodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || Gated(pod) || affinity == nil || affinity.NodeAffinity == nil {
		return pod.Spec.NodeName
	}
	var node string
	if required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			for _, field := range term.MatchFields { // that of Ungate is the last
				node = strings.Join(field.Values, ",")
			}
		}
	}
	return node
}

// Service returns the Service of a member's version, with the ports of all its
// containers. With no ports it is headless.
func Service(p *v1alpha1.PolyPod, member *corev1.Pod) *corev1.Service {
	version := member.Labels[v1alpha1.LabelVersion]
	selector := map[string]string{v1alpha1.LabelName: p.Name, v1alpha1.LabelVersion: version}
	spec := corev1.ServiceSpec{Selector: selector}
	for _, c := range member.Spec.Containers {
		for _, port := range c.Ports {
			protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
			name := cmp.Or(port.Name, fmt.Sprintf("%s-%d", strings.ToLower(string(protocol)), port.ContainerPort))
			spec.Ports = append(spec.Ports, corev1.ServicePort{Name: name, Protocol: protocol, Port: port.ContainerPort})
		}
	}
	if len(spec.Ports) == 0 {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	service := &corev1.Service{ObjectMeta: metadata(p, selector, map[string]string{AnnotationHash: Hash(spec.Ports)}), Spec: spec}
	service.Name = ServiceName(p, version)
	return service
}

// ServiceName returns the name of a version's Service, which for a replica is its set's.
func ServiceName(p *v1alpha1.PolyPod, version string) string {
	if p.Spec.Replica != nil {
		return RevisionServiceName(p.Spec.Replica.Set, version)
	}
	return p.Name + "-" + version
}
