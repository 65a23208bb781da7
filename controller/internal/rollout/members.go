package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// maxRejections is how many Pods in a row a kubelet may turn away before their
// node is given up.
const maxRejections = 3

// strandedMember returns the only Pod of a version that has users and has run on
// this node, if it cannot any more. A rebuild stops all versions, so neither an
// idle one nor one that may fit on no node is reason enough.
func (v *view) strandedMember(version string) *corev1.Pod {
	pods, history := v.placement.Members[version], v.history(version)
	if len(pods) != 1 || objects.IsTerminating(pods[0]) || !history.HasRun || v.isIdle(version) {
		return nil
	}
	pod := pods[0]
	rejected := objects.IsTerminal(pod) && len(pod.Status.ContainerStatuses) == 0
	if isUnschedulable(pod) && v.reached(giveUpSchedulingAt(pod)) || rejected && history.Failures >= maxRejections {
		return pod
	}
	return nil
}

// placeAgainWithin is how soon after the node has reported it a member that has users is
// restarted to be placed. One that an earlier release has long run unplaced is left to its owner.
const placeAgainWithin = 10 * time.Minute

// mayPlaceAgain reports whether a member that started without the agent, as after a reboot, is
// to be deleted for that. A set starts a successor for a replica that serves.
func (v *view) mayPlaceAgain(pod *corev1.Pod) bool {
	switch {
	case !v.placement.instance(pod).Placeable || v.checkHeartbeat() != nil:
		return false
	case v.isIdle(versionOf(pod)):
		return true
	case v.isReplica():
		return v.spec.Replica.State == v1alpha1.ReplicaJoining
	}
	placed := meta.FindStatusCondition(v.placement.Report.Conditions, v1alpha1.ConditionPlaced)
	return placed != nil && v.Now.Sub(placed.LastTransitionTime.Time) < placeAgainWithin
}

// syncMembers gives each accepted version a Pod and a Service, and no other any.
func (v *view) syncMembers() (changes decision.Changes) {
	versions := v.status.Accepted.Versions
	for _, pod := range v.placement.allMembers() {
		if plan.Version(versions, versionOf(pod)) == nil {
			changes = changes.And(decision.Deleting(pod))
		}
	}
	for _, service := range v.ownServices() {
		if plan.Version(versions, versionOf(service)) == nil {
			changes = changes.And(decision.Deleting(service))
		}
	}
	surging := v.nextToSurge()
	for _, version := range versions {
		changes = changes.And(v.syncVersion(&version, version.Name == surging))
	}
	return changes
}

// syncVersion is syncMembers for one version, which with surge gets a second Pod.
func (v *view) syncVersion(version *v1alpha1.Version, surge bool) (changes decision.Changes) {
	member, err := objects.Member(v.PolyPod, version, v.status.Anchor, v.Surroundings)
	if err != nil { // the conditions tell of it
		return changes
	}
	changes = decision.Deleting(v.supersededPods(version.Name)...)
	for _, pod := range v.placement.activePods(version.Name) {
		// Only a Pod that was restored from a backup can be meant for another node.
		node := objects.NodeOf(pod)
		misplaced := node != "" && v.placement.Node != "" && node != v.placement.Node
		switch {
		case !v.hasAcceptedTemplate(pod), misplaced, objects.IsTerminal(pod) && v.mayReplace(pod), v.mayPlaceAgain(pod):
			changes = changes.And(decision.Deleting(pod))
		case objects.Gated(pod) && v.placement.holdsBudget() && v.placement.checkHooks() == nil && v.placement.version(version.Name) != nil:
			ungated := pod.DeepCopy()
			objects.Ungate(ungated, v.placement.Anchor)
			changes.Update = append(changes.Update, decision.Update{Before: pod, After: ungated})
		}
	}

	var missing []client.Object
	switch want, have := objects.Service(v.PolyPod, member), v.service(version.Name); {
	case v.isReplica(): // the Services are the set's
	case have == nil:
		missing = append(missing, want)
	case objects.IsHeadless(have) != objects.IsHeadless(want) && hashOf(have) != hashOf(want):
		changes = changes.And(decision.Deleting(have))
	case hashOf(have) != hashOf(want):
		repaired := objects.RepairedService(have, want)
		repaired.Annotations[objects.AnnotationHash] = hashOf(want)
		changes.Update = append(changes.Update, decision.Update{Before: have, After: repaired})
	}
	// The agent would refuse a successor until the last Pod has exited.
	if len(v.placement.Members[version.Name]) == 0 || surge {
		missing = append(missing, member)
	}
	if len(missing) > 0 {
		changes.Create = []decision.Batch{{Name: "version " + version.Name, Objects: missing}}
	}
	return changes
}
