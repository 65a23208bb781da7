package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/internal/podtemplate"
)

const (
	defaultPreStopSeconds = 15
	// maxPluginList bounds what aliases can make of a list of required plugins, which is YAML.
	maxPluginList = 1024
)

// gate keeps a member from the scheduler until its anchor holds the budget. A
// member can thus be created, or rejected, before anything runs.
var gate = corev1.PodSchedulingGate{Name: "polypod.io/anchor"}

// Surroundings is what else in the cluster bears on a PolyPod's Pods.
type Surroundings struct {
	podtemplate.References
	// LimitRanges and Quotas are those of its namespace.
	LimitRanges []corev1.LimitRange
	Quotas      []corev1.ResourceQuota
	// AreKnown is set if they have been read.
	AreKnown bool
}

// Member returns a Pod of a version, gated. It fails if the template is invalid.
func Member(p *v1alpha1.PolyPod, v *v1alpha1.Version, anchor string, around Surroundings) (*corev1.Pod, error) {
	template, err := Template(v)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{
		ObjectMeta: metadata(p, memberLabels(template, v.Name), merge(template.Annotations, map[string]string{
			AnnotationAnchor: anchor, AnnotationHash: Hash(v.Template), v1alpha1.AnnotationContainer: template.Main().Name,
		})),
		Spec: template.Spec,
	}
	pod.GenerateName = memberPrefix(p.Name, v.Name)
	main := &pod.Spec.Containers[template.MainIndex()]
	if err := requirePlugin(pod.Annotations, main.Name); err != nil {
		return nil, templateError(v, err)
	}
	if p.Spec.Replica != nil {
		pod.Finalizers = template.Finalizers
		allowScaleDown(pod.Annotations)
	}
	followAnchor(p, &pod.Spec)
	if p.Spec.Measured != nil {
		around.splitResources(pod, template.MainIndex(), ReservationOf(p).Covered)
	} else {
		largest := largestSize(p, v)
		tellSize(pod, main, largest)
		around.giveTokens(&pod.Spec, main, largest)
	}
	delayStop(&pod.Spec, PreStopSeconds(p))
	return pod, nil
}

func memberLabels(template *podtemplate.Template, version string) map[string]string {
	labels := merge(template.Labels, map[string]string{v1alpha1.LabelVersion: version})
	delete(labels, v1alpha1.LabelRole)
	return labels
}

// MemberLabels returns those that a version's Pods have while they serve.
func MemberLabels(p *v1alpha1.PolyPod, version string, template *podtemplate.Template) map[string]string {
	labels := metadata(p, memberLabels(template, version), nil).Labels
	if p.Spec.Replica != nil {
		labels[v1alpha1.LabelServing] = "true"
	}
	return labels
}

// followAnchor leaves it to the anchor to choose the node. A set sees to it that a replica's
// anchor has the templates' constraints. A lone PolyPod's may be older than a template, so
// there a member keeps those that it can check for itself.
func followAnchor(p *v1alpha1.PolyPod, spec *corev1.PodSpec) {
	spec.SchedulingGates, spec.TopologySpreadConstraints = append(spec.SchedulingGates, gate), nil
	spec.Tolerations = tolerating(spec.Tolerations, p.Spec.Anchor.Tolerations...)
	spec.PriorityClassName = cmp.Or(spec.PriorityClassName, p.Spec.Anchor.PriorityClassName)
	if p.Spec.Replica != nil {
		spec.NodeSelector, spec.Affinity = nil, nil
	} else if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for i := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			loneFamily(p).exempt(&spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[i])
		}
	}
}

// tolerating returns some tolerations, and those of more that they lack.
func tolerating(tolerations []corev1.Toleration, more ...corev1.Toleration) []corev1.Toleration {
	for _, toleration := range more {
		if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			tolerations = append(tolerations, toleration)
		}
	}
	return tolerations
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
		if len(list) > maxPluginList {
			return fmt.Errorf("the annotation %s is longer than %d bytes; list fewer plugins", key, maxPluginList)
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

// PreStopSeconds returns how long a PolyPod's members go on serving after their deletion.
func PreStopSeconds(p *v1alpha1.PolyPod) int64 {
	return *cmp.Or(p.Spec.PreStopSeconds, new(int64(defaultPreStopSeconds)))
}

func lacksPreStop(c corev1.Container) bool { return c.Lifecycle == nil || c.Lifecycle.PreStop == nil }

// graceSeconds returns the grace period of a template's Pods, with any time that delayStop takes added.
func graceSeconds(template *corev1.PodSpec, preStopSeconds int64) int64 {
	grace := *cmp.Or(template.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	if slices.ContainsFunc(template.Containers, lacksPreStop) {
		return grace + preStopSeconds
	}
	return grace
}

// delayStop keeps every container serving for a while after the Pod's deletion,
// unless it has a preStop hook of its own.
func delayStop(spec *corev1.PodSpec, seconds int64) {
	spec.TerminationGracePeriodSeconds = new(graceSeconds(spec, seconds))
	for i := range spec.Containers {
		if c := &spec.Containers[i]; seconds > 0 && lacksPreStop(*c) {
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
	cordon := corev1.Toleration{
		Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
	}
	spec.Tolerations = tolerating(tolerating(spec.Tolerations, cordon), anchor.Spec.Tolerations...)
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g == gate })
	require(&spec.Affinity, corev1.NodeSelectorTerm{MatchFields: nodeRequirement("metadata.name", corev1.NodeSelectorOpIn, node)})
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
