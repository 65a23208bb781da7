package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file is what a set's replica does differently. It gets to its spec's counts as
// any PolyPod with no handover does, and then mirrors the set's step, with the set as
// the handover. The set waits for each replica that serves, so only one that has yet
// to join ever takes a step of its own.

func (v *view) isReplica() bool { return v.spec.Replica != nil }

// setStep returns the set's open step, or nil.
func (v *view) setStep() *v1alpha1.ReplicaStep {
	if !v.isReplica() {
		return nil
	}
	return v.spec.Replica.Step
}

// withSetStep returns the mirror of the set's step as the next action, once there is no
// other. It has an id of its own, since a replica may have to open that step again.
func (v *view) withSetStep(action plan.Action) plan.Action {
	if step := v.setStep(); step != nil && action == (plan.Action{}) {
		action.Order = &v1alpha1.Order{ID: step.ID + "-" + v.NewID, From: step.From, To: step.To, Users: step.Users, Leave: step.Leave}
	}
	return action
}

// mirrorsSetStep reports whether an order, which may be nil, is for the set's open step.
func (v *view) mirrorsSetStep(order *v1alpha1.Order) bool {
	step := v.setStep()
	return step != nil && order != nil && strings.HasPrefix(order.ID, step.ID+"-")
}

// setAnswer is the set's answer as a handover, which the spec gives.
func (v *view) setAnswer() handover.Answer {
	order, counts := v.status.Order, v.counts()
	isDesired := func(name string, users int64) bool {
		version := plan.Version(v.spec.Versions, name)
		return version != nil && version.Users == users
	}
	switch {
	case v.mirrorsSetStep(order):
		return handover.Answer{Outcome: handover.Pending, Message: "waiting for the set " + v.spec.Replica.Set}
	case order.Phase == v1alpha1.PhaseGrowing, isDesired(order.To, counts[order.To]+order.Users):
		return handover.Answer{Outcome: handover.Done}
	}
	return handover.Answer{Outcome: handover.Refused}
}

// isSizedForTraffic reports whether a member could take all that the set may send to
// its version. After a rebuild, that includes the users of a step for which the
// replica has said that it has grown.
func (v *view) isSizedForTraffic(pod *corev1.Pod) bool {
	if instance := v.placement.instance(pod); !instance.Running || instance.Outdated {
		return false
	}
	order, report := v.status.Order, v.placement.Report
	return !usersMayHaveMoved(order) || order.To != versionOf(pod) || order.ID == report.Begun || order.ID == report.Done
}

// syncServing puts members into the set's Services, and takes them out.
func (v *view) syncServing() (changes decision.Changes) {
	if !v.isReplica() {
		return changes
	}
	mayServe := v.spec.Replica.State == v1alpha1.ReplicaServing && v.hasStarted()
	for _, pod := range v.ownPods() {
		if objects.IsAnchor(pod) || objects.IsTerminating(pod) {
			continue
		}
		if want := mayServe && !v.isToRestart(pod) && (objects.IsServing(pod) || v.isSizedForTraffic(pod)); want != objects.IsServing(pod) {
			changes.Update = append(changes.Update, decision.Update{Before: pod, After: objects.WithServing(pod, want)})
		}
	}
	return changes
}

// replicaStatus returns what to tell the set, or nil for a lone PolyPod.
func (v *view) replicaStatus(next nextAction, obstacle decision.Cause) *v1alpha1.ReplicaStatus {
	if !v.isReplica() {
		return nil
	}
	status, order := &v1alpha1.ReplicaStatus{ScheduledAt: v.scheduledAt(), NoRoom: v.noRoom(obstacle), Kept: v.keptMemory(), Draining: v.drainingPod()}, v.status.Order
	atCounts := v.hasStarted() && !slices.ContainsFunc(v.spec.Versions, func(version v1alpha1.Version) bool { return version.Users != v.counts()[version.Name] })
	switch problem := cmp.Or(decision.SpecFault(next.err), v.placementProblem(obstacle)); {
	case problem.IsSet():
		status.Behind = problem.Message
	case order != nil && (!atCounts || !v.mirrorsSetStep(order)):
		status.Behind = cmp.Or(v.orderWaitsFor(), errWaitingForNode.Error()) // the set's message names the step
	case !atCounts:
		status.Behind = cmp.Or(v.progressingReason(next, obstacle).Message, errWaitingForNode.Error())
	}

	switch {
	case v.setStep() == nil:
	case !v.mirrorsSetStep(order) || order.Phase != v1alpha1.PhaseHandingOver && order.Phase != v1alpha1.PhaseGrowing:
		status.Growing = cmp.Or(obstacle.Message, v.nodeProblem().Error())
	case order.Phase == v1alpha1.PhaseGrowing:
		status.Growing = v.orderWaitsFor()
	default:
		status.Growing = errorText(v.checkGrown(order))
	}

	for _, version := range v.spec.Versions {
		status.Versions = append(status.Versions, v.replicaVersion(version.Name))
	}
	status.Versions = v.withFaults(status.Versions)
	if v.spec.Replica.State == v1alpha1.ReplicaLeaving && !slices.ContainsFunc(v.ownPods(), v.isInServices) {
		status.LeftAt = new(v.timestamp())
		if saved := v.PolyPod.Status.Replica; saved != nil && saved.LeftAt != nil {
			status.LeftAt = saved.LeftAt
		}
	}
	return status
}

func (v *view) scheduledAt() metav1.Time {
	at := cmp.Or(v.PolyPod.Status.Replica, &v1alpha1.ReplicaStatus{}).ScheduledAt
	if at.IsZero() && v.status.Node != "" {
		return v.timestamp()
	}
	return at
}

// noRoom says why the cluster has no room for the replica. obstacle is a write that has failed.
func (v *view) noRoom(obstacle decision.Cause) string {
	if objects.IsOverQuota(obstacle.Message) {
		return obstacle.Message
	}
	// A node is nominated while other Pods are preempted to make room there.
	if anchor := v.placement.Anchor; v.placement.isAnchored() && isUnschedulable(anchor) && anchor.Status.NominatedNodeName == "" {
		return v.withSearchNote(objects.PodCondition(anchor, corev1.PodScheduled).Message)
	}
	return ""
}

// isInServices reports whether the set's Services select a Pod, or their endpoints have
// yet to drop it.
func (v *view) isInServices(pod *corev1.Pod) bool {
	_, isEndpoint := v.EndpointsSince[pod.UID]
	return isEndpoint || objects.IsServing(pod) && !objects.IsTerminating(pod)
}

func (v *view) replicaVersion(name string) v1alpha1.ReplicaVersion {
	version := v1alpha1.ReplicaVersion{Name: name, Problem: fmt.Sprintf("%s has no Pod", name)}
	if v.status.Accepted != nil {
		version.Problem, version.Stranded = errorText(v.checkAvailable(name)), v.isStranded(name)
	}
	// A replica that moves of its own accord must not be replaced as well: its successor would
	// try the same node, and so on without end.
	version.Unschedulable = v.unschedulablePod(name) != nil && (v.spec.Replica.NeedsAll || v.placement.isAnchored() && v.misfit() == nil)
	for _, pod := range v.placement.Members[name] {
		version.Unplaced = version.Unplaced || v.placement.instance(pod).Placeable && !objects.IsTerminating(pod) && !v.mayPlaceAgain(pod)
		if v.isToRestart(pod) {
			version.Problem = fmt.Sprintf("the Pod %s is being restarted, as it has kept its memory", pod.Name)
		}
		if objects.IsServing(pod) && objects.IsReady(pod) {
			_, isEndpoint := v.EndpointsSince[pod.UID]
			version.Serving, version.Listed = true, version.Listed || isEndpoint
			version.Reachable = version.Reachable || v.checkReachable(pod) == nil
		}
	}
	return version
}

// isStranded holds until a Pod is Ready, and so outlasts each further try.
func (v *view) isStranded(name string) bool {
	return v.strandedMember(name) != nil || v.PolyPod.Status.Replica.Version(name).Stranded && !v.isIdle(name) && !slices.ContainsFunc(v.placement.Members[name], objects.IsReady)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
