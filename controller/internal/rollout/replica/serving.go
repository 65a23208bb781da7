package replica

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
)

// syncServing puts members into the set's Services and the users', and takes them out. A member that is no longer live
// keeps that label until the live one is seen to have it, so that a load balancer always has a target on this node.
func (r *Replica) syncServing() (changes decision.Changes) {
	awaitsLabel := slices.ContainsFunc(r.placement.Members[r.spec.Live], func(pod *corev1.Pod) bool {
		return r.shouldServe(pod) && !objects.IsLive(pod) && !objects.IsTerminating(pod)
	})
	for _, pod := range r.placement.OwnPods {
		shouldServe := r.shouldServe(pod)
		shouldBeLive := shouldServe && (objects.VersionOf(pod) == r.spec.Live || objects.IsLive(pod) && awaitsLabel)
		if !objects.IsAnchor(pod) && (shouldServe != objects.IsServing(pod) || shouldBeLive != objects.IsLive(pod)) {
			changes = changes.And(decision.Updating("", pod, objects.WithTrafficLabels(pod, r.spec.Set, shouldServe, shouldBeLive)))
		}
	}
	return changes
}

func (r *Replica) shouldServe(pod *corev1.Pod) bool {
	mayServe := r.spec.State == v1alpha1.ReplicaServing && r.placement.HasStarted()
	return mayServe && !r.isToRestart(pod) && (objects.IsServing(pod) || r.isSizedForTraffic(pod))
}

// isSizedForTraffic reports whether a member could take all that the set may send to its version.
// After a rebuild, that includes the users of a step for which the replica has said that it has grown.
func (r *Replica) isSizedForTraffic(pod *corev1.Pod) bool {
	// A measured member has its limits in its own spec, and so need not wait for an agent that is away.
	needsNoAgent := r.isMeasured() && objects.IsReady(pod) && r.placement.Report != nil
	if instance := r.placement.Instance(pod); !needsNoAgent && (!instance.Running || instance.Outdated) {
		return false
	}
	mayGetUsers := placement.UsersMayHaveMoved(r.order) && r.order.To == objects.VersionOf(pod)
	return !mayGetUsers || r.order.ID == r.placement.Report.Begun || r.order.ID == r.placement.Report.Done
}

// isInServices reports whether the set's Services select a Pod, or their endpoints have yet to drop it.
func (r *Replica) isInServices(pod *corev1.Pod) bool {
	_, isEndpoint := r.placement.EndpointsSince[pod.UID]
	return isEndpoint || objects.IsServing(pod) && !objects.IsTerminating(pod)
}
