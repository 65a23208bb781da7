package rollout

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// HeartbeatTimeout is how long a node role may be silent before its report is taken
// to be out of date.
const HeartbeatTimeout = 40 * time.Second

var errWaitingForNode = errors.New("waiting for the node")

func (v *view) silentAt() time.Time { return v.LastHeartbeat.Add(HeartbeatTimeout) }

// checkHeartbeat fails if the node role has reported, and has since gone silent.
func (v *view) checkHeartbeat() error {
	if report := v.status.Report; report.Heartbeats && report.Anchor == v.status.Anchor && v.reached(v.silentAt()) {
		return fmt.Errorf("the node role on %s has stopped renewing its Lease; check PolyPod's Pod on that node", v.status.Node)
	}
	return nil
}

// nodeProblem says what the node is waiting for.
func (v *view) nodeProblem() error {
	if report := v.status.Report; report.Anchor == v.status.Anchor && report.Problem != "" {
		return errors.New(report.Problem)
	}
	return errWaitingForNode
}

// checkAvailable fails unless a version is served by one Pod that is Ready, stays
// up and has the right size.
func (v *view) checkAvailable(version string) error {
	pods := v.placement.Members[version]
	if len(pods) == 0 {
		return fmt.Errorf("%s has no Pod", version)
	}
	switch oldest, newest := pods[0], pods[len(pods)-1]; {
	case objects.IsTerminating(oldest):
		return fmt.Errorf("the Pod %s is stopping", oldest.Name)
	case objects.Gated(newest) && v.placement.checkHooks() != nil:
		return fmt.Errorf("the Pod %s has yet to start: %w", newest.Name, v.placement.checkHooks())
	case !objects.IsReady(newest) && !objects.IsTerminating(newest):
		return notReady(newest)
	case v.placement.isReplacing(version), !v.hasAcceptedTemplate(oldest):
		return fmt.Errorf("the Pod %s is being replaced", oldest.Name)
	case !v.placement.instance(oldest).Running:
		return fmt.Errorf("the agent has not seen Pod %s run", oldest.Name)
	case !v.reached(v.stableAt(oldest)):
		return fmt.Errorf("%s ended soon after its last start, and the Pod %s has yet to stay up for longer than that", version, oldest.Name)
	}
	return nil
}

func (v *view) hasAcceptedTemplate(pod *corev1.Pod) bool {
	version := plan.Version(v.status.Accepted.Versions, versionOf(pod))
	return version != nil && hashOf(pod) == objects.Hash(version.Template)
}

// checkReachable fails unless requests to a member's Service can get to it. Its
// wait goes by the controller's own clock, as a node's may be wrong.
func (v *view) checkReachable(pod *corev1.Pod) error {
	since, isEndpoint := v.EndpointsSince[pod.UID]
	switch service := v.service(versionOf(pod)); {
	case v.isReplica() && v.spec.Replica.State != v1alpha1.ReplicaServing && objects.IsReady(pod): // it is in no Service yet
		return nil
	case !v.isReplica() && (service == nil || service.DeletionTimestamp != nil):
		return fmt.Errorf("%s has no Service", versionOf(pod))
	case !objects.IsReady(pod) || !isEndpoint:
		return fmt.Errorf("the Service %s does not lead to the Pod %s yet", objects.ServiceName(v.PolyPod, versionOf(pod)), pod.Name)
	case !v.reached(since.Add(decision.ProxyDelay)):
		return fmt.Errorf("%s %w", versionOf(pod), handover.ErrNewEndpoint)
	}
	return nil
}

// checkGrown fails unless the node is known to have a step open.
func (v *view) checkGrown(order *v1alpha1.Order) error {
	if err := v.checkHeartbeat(); err != nil {
		return err
	}
	if report := v.placement.Report; report == nil || report.Begun != order.ID || report.Problem != "" {
		return v.nodeProblem()
	}
	return nil
}

// checkDestination fails unless users can move to a step's destination.
func (v *view) checkDestination(order *v1alpha1.Order) error {
	if err := v.checkGrown(order); err != nil {
		return err
	}
	if err := v.checkAvailable(order.To); err != nil {
		return err
	}
	return v.checkReachable(v.placement.Members[order.To][0])
}
