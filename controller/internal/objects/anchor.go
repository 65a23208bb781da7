package objects

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/hold"
)

const (
	// graceMargin is the time in which the members are deleted after their anchor, in seconds.
	graceMargin = 5
	// loneGrace is the least grace period of a lone PolyPod's anchor. That has no successor,
	// so it must also outlast the members of versions yet to come.
	loneGrace = 600
)

// AnchorGrace returns the grace period, in seconds, with which an anchor outlasts the members of the accepted versions. It
// ends as soon as they have, but a namespace's deletion and a node autoscaler go by this figure.
func AnchorGrace(p *v1alpha1.PolyPod) (seconds int64) {
	if p.Spec.Replica == nil {
		seconds = loneGrace
	}
	for _, template := range Templates(cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).Versions) {
		seconds = max(seconds, graceSeconds(&template.Spec, PreStopSeconds(p))+graceMargin)
	}
	return seconds
}

// Installation is what every anchor takes from how PolyPod is installed.
type Installation struct {
	// Image has the command polypod-anchor.
	Image       string
	PullPolicy  corev1.PullPolicy
	PullSecrets []string
	// NodeSelector selects the nodes that have an agent.
	NodeSelector map[string]string
	// AssignsUser is set if the cluster gives each Pod a UID, and admits no other.
	AssignsUser bool
}

// These keep the common meshes out of an anchor. It takes no traffic, and a sidecar with no
// limits would leave its cgroup with none.
var (
	noMeshLabels = map[string]string{
		"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none", "kuma.io/sidecar-injection": "disabled",
	}
	noMeshAnnotations = map[string]string{"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"}
)

// AnchorLabels returns those of a PolyPod's anchor.
func AnchorLabels(p *v1alpha1.PolyPod) map[string]string {
	labels := metadata(p, merge(noMeshLabels, p.Spec.Anchor.Labels), nil).Labels
	labels[v1alpha1.LabelRole] = v1alpha1.RoleAnchor
	delete(labels, v1alpha1.LabelVersion)
	return labels
}

// Avoids returns the value of AnnotationAvoids for a search, which may be nil.
func Avoids(search *v1alpha1.NodeSearch) string {
	if search == nil {
		return ""
	}
	return strings.Join(search.Tried, ",")
}

// Anchor returns the Pod whose cgroup holds the members.
func Anchor(p *v1alpha1.PolyPod, name string, in Installation, around Surroundings) *corev1.Pod {
	where := constraints(p, around.References)
	own := map[string]string{AnnotationAnchor: name, AnnotationHash: AnchorHash(p)}
	pod := &corev1.Pod{
		ObjectMeta: metadata(p, AnchorLabels(p), merge(merge(noMeshAnnotations, where.Annotations), own)),
		Spec: corev1.PodSpec{
			NodeSelector: merge(where.NodeSelector, in.NodeSelector), Affinity: where.Affinity, Tolerations: where.Tolerations,
			TopologySpreadConstraints:     where.TopologySpreadConstraints,
			PriorityClassName:             where.PriorityClassName,
			SchedulerName:                 where.SchedulerName,
			TerminationGracePeriodSeconds: new(AnchorGrace(p)), AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			Containers: []corev1.Container{{
				Name: anchorContainer, Image: in.Image, ImagePullPolicy: in.PullPolicy, Command: []string{"polypod-anchor"},
				Resources: AnchorResources(p),
				// The anchor outlasts its members in this hook, where that holds up nobody else.
				Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
					Exec: &corev1.ExecAction{Command: []string{"polypod-anchor", hold.HookArgument}},
				}},
				// This passes the "restricted" Pod Security Standard.
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), RunAsUser: new(int64(65534)),
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
	pod.Name = name
	around.giveStorageToken(&pod.Spec, cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).Versions)
	if in.AssignsUser {
		pod.Spec.Containers[0].SecurityContext.RunAsUser = nil
	}
	// The scheduler goes by a Pod's volumes, mounted or not.
	for i, claim := range where.Claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name:         "claim-" + strconv.Itoa(i),
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
		})
	}
	for _, secret := range in.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if checkpoint, ok := p.Annotations[v1alpha1.AnnotationCheckpoint]; ok {
		pod.Annotations[v1alpha1.AnnotationCheckpoint] = checkpoint
	}
	if p.Status.Node != "" {
		avoidNode(&pod.Spec, p.Status.Node)
	}
	if search := p.Status.Search; search != nil {
		pod.Annotations[AnnotationAvoids] = Avoids(search)
		for _, node := range search.Tried {
			require(&pod.Spec.Affinity, otherThan(node))
		}
	}
	if replica := p.Spec.Replica; replica != nil {
		pod.Annotations[annotationSafeToEvict] = "true"
		if len(replica.SpreadTo) > 0 {
			require(&pod.Spec.Affinity, corev1.NodeSelectorTerm{
				MatchExpressions: nodeRequirement(corev1.LabelHostname, corev1.NodeSelectorOpIn, replica.SpreadTo...),
			})
		}
	}
	return pod
}

// avoidNode prefers any other node to the one that lost the last anchor, with
// less weight than any preference of the user's.
func avoidNode(spec *corev1.PodSpec, node string) {
	preferred := &nodeAffinity(&spec.Affinity).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 1, Preference: otherThan(node)})
}

func otherThan(node string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchFields: nodeRequirement("metadata.name", corev1.NodeSelectorOpNotIn, node)}
}

func nodeRequirement(key string, operator corev1.NodeSelectorOperator, values ...string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}
}
