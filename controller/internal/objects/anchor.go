package objects

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
)

// What an anchor gets for its own process, beyond the budget.
const (
	allowanceMilliCPU = 10
	allowanceBytes    = 32 << 20
)

// anchorGrace is the least grace period of an anchor, in seconds. It ends as
// soon as its members have, so this only has to exceed theirs, those of
// versions yet to come too.
const anchorGrace = 600

// Installation is what every anchor takes from how PolyPod is installed.
type Installation struct {
	// Image has the polypod command.
	Image       string
	PullPolicy  corev1.PullPolicy
	PullSecrets []string
	// NodeSelector selects the nodes that have an agent.
	NodeSelector map[string]string
}

// AnchorSize returns the requests and limits of the anchor of a budget.
func AnchorSize(budget v1alpha1.Resources) corev1.ResourceList {
	cpu := budget.CPU.MilliValue() + allowanceMilliCPU
	if cpu%1000 == 0 { // the static CPU manager takes the quota from a Pod with whole CPUs
		cpu++
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(cpu, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(budget.Memory.Value()+allowanceBytes, resource.BinarySI),
	}
}

// Anchor returns the Pod whose cgroup holds the members.
func Anchor(p *v1alpha1.PolyPod, name string, in Installation, members []*corev1.Pod) *corev1.Pod {
	size, grace := AnchorSize(p.Spec.Budget), int64(anchorGrace)
	for _, member := range members {
		grace = max(grace, *member.Spec.TerminationGracePeriodSeconds+30)
	}

	where := p.Spec.Anchor.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metadata(p, merge(where.Labels, map[string]string{v1alpha1.LabelRole: v1alpha1.RoleAnchor}),
			map[string]string{AnnotationAnchor: name, AnnotationHash: Hash(where)}),
		Spec: corev1.PodSpec{
			NodeSelector: merge(where.NodeSelector, in.NodeSelector), Affinity: where.Affinity, Tolerations: where.Tolerations,
			TopologySpreadConstraints: where.TopologySpreadConstraints, PriorityClassName: where.PriorityClassName,
			TerminationGracePeriodSeconds: &grace, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			Containers: []corev1.Container{{
				Name: "anchor", Image: in.Image, ImagePullPolicy: in.PullPolicy, Command: []string{"polypod", "hold"},
				Resources: corev1.ResourceRequirements{Requests: size, Limits: size},
				// This passes the "restricted" Pod Security Standard.
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), RunAsUser: new(int64(65534)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
	pod.Name = name
	delete(pod.Labels, v1alpha1.LabelVersion)
	for _, secret := range in.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if checkpoint, ok := p.Annotations[v1alpha1.AnnotationCheckpoint]; ok {
		pod.Annotations[v1alpha1.AnnotationCheckpoint] = checkpoint
	}
	if p.Status.Node != "" {
		avoidNode(&pod.Spec, p.Status.Node)
	}
	if replica := p.Spec.Replica; replica != nil {
		pod.Annotations[annotationSafeToEvict] = "true"
		if len(replica.SpreadTo) > 0 {
			require(&pod.Spec, corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: replica.SpreadTo}},
			})
		}
	}
	return pod
}

// avoidNode prefers any other node to the one that lost the last anchor, with
// less weight than any preference of the user's.
func avoidNode(spec *corev1.PodSpec, node string) {
	affinity := nodeAffinity(spec)
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
		Weight:     1,
		Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}}}},
	})
}
