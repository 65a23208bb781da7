package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file tells what a placement has lost since it ran.

// maxRejections is how many Pods in a row a kubelet may turn away before their node is given up.
const maxRejections = 3

// HasRun reports whether a version has run under the present anchor, since it was last accepted.
func (p *Placement) HasRun(version string) bool { return p.history().of(version).HasRun }

// HasLostAnchor reports whether an anchor under which members have run is ending, and not to look for another node.
func (p *Placement) HasLostAnchor() bool {
	hasRun := slices.ContainsFunc(p.Status.History, func(entry v1alpha1.PodHistory) bool { return entry.HasRun })
	return hasRun && !p.IsAnchored() && !p.hasTriedNode()
}

// HasLostMember reports whether a version has run, and now has no Pod that its kubelet has admitted.
func (p *Placement) HasLostMember(version string) bool {
	isAdmitted := func(pod *corev1.Pod) bool { return len(pod.Status.ContainerStatuses) > 0 && !objects.IsTerminal(pod) }
	return p.HasRun(version) && !slices.ContainsFunc(p.ActiveMembers(version), isAdmitted)
}

// WhyNodeIsUnfit says how the cluster has taken a version's newest Pod off the node, or keeps it off, if it does.
func (p *Placement) WhyNodeIsUnfit(version string) string {
	pods := p.Members[version]
	if len(pods) == 0 {
		return ""
	}
	switch pod := pods[len(pods)-1]; {
	case objects.IsDisrupted(pod):
		return fmt.Sprintf("the cluster has stopped the Pod %s: %s", pod.Name, objects.PodCondition(pod, corev1.DisruptionTarget).Message)
	case isRejected(pod), isUnschedulable(pod) && !isPreempting(pod):
		return fmt.Sprintf("its node does not take the Pod %s", pod.Name)
	}
	return ""
}

// StrandedMember returns the only Pod of a version that has users and has run on this node, if it
// cannot any more. A rebuild stops all versions, so neither an idle version nor one that may fit
// on no node is reason enough.
func (p *Placement) StrandedMember(version string) *corev1.Pod {
	pod := p.onlyMember(version)
	if pod == nil || !p.HasRun(version) || p.IsIdle(version) {
		return nil
	}
	if p.hasWaitedForNode(pod) || isRejected(pod) && p.history().of(version).Failures >= maxRejections {
		return pod
	}
	return nil
}
